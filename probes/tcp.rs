//! A round trip over loopback TCP, to an echoing process and back.

use latfloor::harness::{echo, parse};
use latfloor::prelude::*;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::time::Duration;

fn connected_pair() -> std::io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(3))?;
    let (far, caller) = listener.accept()?;
    if caller != near.local_addr()? {
        return Err(std::io::Error::other("another program connected first"));
    }
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}

fn round_trips(bench: &mut Bench, on: On, flags: libc::c_int) -> Result {
    let (near, far) = connected_pair().or_advise(
        "connect over loopback",
        "bring it up (ip link set lo up) and allow sockets",
    )?;
    echo::round_trips(bench, on, [near.as_fd(), far.as_fd()], flags)
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "round trip", about, measure)
            .moved_by(moved_by)
            .with_reference()
            .weight(2)
    };
    let size = |text: &str| parse::size(text, &(1..=1 << 20));
    Probe::new("tcp", "Input and output", "A round trip over loopback TCP")
        .option(
            ["size", "BYTES"],
            Some("64"),
            "The size of the message, each way",
            size,
        )
        .case(
            case(
                "blocking",
                "a round trip between two CPUs, sleeping in recv",
                |bench| round_trips(bench, On::OtherCpu, 0),
                "two wakes of an idle CPU, and the network stack",
            )
            .varies_with(unseen::IDLE_STATES)
            .two_cpus()
            .blocks(),
        )
        .case(
            case(
                "spinning",
                "a round trip between two CPUs, polling recv",
                |bench| round_trips(bench, On::OtherCpu, libc::MSG_DONTWAIT),
                "the network stack, netfilter, and the core-to-core latency",
            )
            .varies_with(unseen::CACHE_LINES)
            .two_cpus(),
        )
        .case(
            case(
                "local",
                "a blocking round trip with both ends on one CPU",
                |bench| round_trips(bench, On::SameCpu, 0),
                "the network stack, and two process switches",
            )
            .blocks(),
        )
        .main()
}
