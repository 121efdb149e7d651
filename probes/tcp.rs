//! A round trip over loopback TCP, to an echoing process and back.

use latfloor::prelude::*;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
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

#[inline]
fn send(socket: &TcpStream, mut bytes: &[u8]) -> Result {
    while !bytes.is_empty() {
        let call = || {
            // SAFETY: `bytes` is readable for its length.
            checked(unsafe {
                libc::send(
                    socket.as_raw_fd(),
                    bytes.as_ptr().cast(),
                    bytes.len(),
                    libc::MSG_NOSIGNAL,
                )
            })
        };
        bytes = &bytes[blocking("send", call)? as usize..];
    }
    Ok(())
}

#[inline]
fn receive(socket: &TcpStream, mut bytes: &mut [u8], flags: libc::c_int) -> Result {
    while !bytes.is_empty() {
        let count = blocking("receive", || {
            // SAFETY: `bytes` is writable for its length.
            let received = checked(unsafe {
                libc::recv(
                    socket.as_raw_fd(),
                    bytes.as_mut_ptr().cast(),
                    bytes.len(),
                    flags,
                )
            });
            // Spinning is retrying at once, as after a signal.
            received.map_err(|error| {
                if error.raw_os_error() == Some(libc::EAGAIN) {
                    rustix::io::Errno::INTR.into()
                } else {
                    error
                }
            })
        })?;
        prove(count > 0, "the connection closed")?;
        bytes = &mut bytes[count as usize..];
    }
    Ok(())
}

fn round_trips(bench: &mut Bench, on: On, flags: libc::c_int) -> Result {
    let size = bench.option::<u64>("size")? as usize;
    bench.setting("size", size);
    let (near, far) = connected_pair().or_advise(
        "connect over loopback",
        "bring it up (ip link set lo up) and allow sockets",
    )?;
    let mut message = vec![0u8; size];
    let mut reply = vec![0u8; size];
    bench.peer_process(on, || {
        receive(&far, &mut reply, flags).and_then(|()| send(&far, &reply))
    })?;
    bench.sample(|| {
        let mark = message[0].wrapping_add(1);
        message.fill(mark);
        let (ticks, outcome) =
            timed(|| send(&near, &message).and_then(|()| receive(&near, &mut reply, flags)));
        outcome?;
        prove(reply == message, "other bytes came back").map(|()| ticks)
    })
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "round trip", about, measure)
            .moved_by(moved_by)
            .with_reference()
            .weight(2)
    };
    let size = |text: &str| latfloor::harness::parse::count(text, &(1..=1 << 20));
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
            .two_cpus()
            .blocks(),
        )
        .case(
            case(
                "spinning",
                "a round trip between two CPUs, polling recv",
                |bench| round_trips(bench, On::OtherCpu, libc::MSG_DONTWAIT),
                "the network stack, netfilter, and the distance between the CPUs",
            )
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
