//! Round trips over the other local sockets, as `lat-tcp` makes them.

use latfloor::harness::{echo, parse};
use latfloor::prelude::*;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

const LARGEST_DATAGRAM: u64 = 65_507;

fn unix(bench: &mut Bench) -> Result {
    let (near, far) = UnixStream::pair().or_unsupported("make a pair of sockets")?;
    echo::round_trips(bench, On::OtherCpu, [near.as_fd(), far.as_fd()], 0)
}

fn connected_pair() -> std::io::Result<(UdpSocket, UdpSocket)> {
    let near = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let far = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    near.connect(far.local_addr()?)?;
    far.connect(near.local_addr()?)?;
    Ok((near, far))
}

fn udp(bench: &mut Bench) -> Result {
    let (near, far) = connected_pair().or_advise(
        "connect over loopback",
        "bring it up (ip link set lo up) and allow sockets",
    )?;
    echo::round_trips(bench, On::OtherCpu, [near.as_fd(), far.as_fd()], 0)
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "round trip", about, measure)
            .moved_by(moved_by)
            .two_cpus()
            .varies_with(unseen::IDLE_STATES)
            .blocks()
            .weight(2)
    };
    let size = |text: &str| parse::size(text, &(1..=LARGEST_DATAGRAM));

    Probe::new(
        "socket",
        "Input and output",
        "A round trip over Unix and UDP sockets",
    )
    .option(
        ["size", "BYTES"],
        Some("64"),
        "The size of the message, each way",
        size,
    )
    .case(case(
        "unix",
        "a round trip between two CPUs over a Unix stream socket",
        unix,
        "two wakes of an idle CPU, and security modules",
    ))
    .case(case(
        "udp",
        "a round trip between two CPUs over loopback UDP",
        udp,
        "two wakes of an idle CPU, the network stack and netfilter",
    ))
    .main()
}
