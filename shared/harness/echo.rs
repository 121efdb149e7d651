//! Round trips over a pair of connected sockets, to an echoing process and back.

use super::bench::Bench;
use super::peer::On;
use super::wait::blocking;
use crate::clock::timed;
use crate::error::{Result, checked, prove};
use std::os::fd::{AsRawFd, BorrowedFd};

#[inline(always)]
fn send(socket: BorrowedFd, mut bytes: &[u8]) -> Result {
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

#[inline(always)]
fn receive(socket: BorrowedFd, mut bytes: &mut [u8], flags: libc::c_int) -> Result {
    while !bytes.is_empty() {
        let count = blocking(
            "receive",
            #[inline(always)]
            || {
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
            },
        )?;
        prove(count > 0, "the connection closed")?;
        bytes = &mut bytes[count as usize..];
    }
    Ok(())
}

/// The message has as many bytes as the probe's option `size` says. `flags` are those of `recv`.
pub fn round_trips(
    bench: &mut Bench,
    on: On,
    [near, far]: [BorrowedFd; 2],
    flags: libc::c_int,
) -> Result {
    let size = bench.option::<u64>("size")? as usize;
    bench.setting("size", size);
    let mut message = vec![0u8; size];
    let mut reply = vec![0u8; size];
    bench.peer_process(on, || {
        receive(far, &mut reply, flags)?;
        send(far, &reply)
    })?;
    bench.sample(|| {
        let mark = message[0].wrapping_add(1);
        message.fill(mark);
        let (ticks, outcome) = timed(
            #[inline(always)]
            || {
                send(near, &message)?;
                receive(near, &mut reply, flags)
            },
        );
        outcome?;
        prove(reply == message, "other bytes came back").map(|()| ticks)
    })
}
