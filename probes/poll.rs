//! The cost of finding the one ready descriptor among many.

use latfloor::prelude::*;
use rustix::event::{EventfdFlags, epoll, eventfd};
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::null_mut;

/// Only the last is ready.
fn descriptors(count: usize) -> Result<Vec<OwnedFd>> {
    let open = |number| eventfd(u32::from(number == count), EventfdFlags::CLOEXEC);
    (1..=count)
        .map(open)
        .collect::<rustix::io::Result<_>>()
        .or_unsupported(&format!("open {count} descriptors"))
}

fn with_poll<const COUNT: usize>(bench: &mut Bench) -> Result {
    let descriptors = descriptors(COUNT)?;
    let mut watched: Vec<_> = descriptors
        .iter()
        .map(|fd| libc::pollfd {
            fd: fd.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        })
        .collect();
    bench.sample(|| {
        // SAFETY: `watched` holds this many entries.
        let (ticks, ready) =
            timed(|| unsafe { libc::poll(watched.as_mut_ptr(), COUNT as libc::nfds_t, 0) });
        let found = std::mem::take(&mut watched[COUNT - 1].revents) == libc::POLLIN;
        prove(
            ready == 1 && found,
            "poll did not find the ready descriptor",
        )
        .map(|()| ticks)
    })
}

fn with_select<const COUNT: usize>(bench: &mut Bench) -> Result {
    let descriptors = descriptors(COUNT)?;
    let numbers: Vec<usize> = descriptors
        .iter()
        .map(|fd| fd.as_raw_fd() as usize)
        .collect();
    let last = numbers[COUNT - 1];
    if last >= libc::FD_SETSIZE {
        return Err(Stop::unsupported(
            "too many inherited open files leave select no room; close them",
        ));
    }

    let mut watched = [0u64; libc::FD_SETSIZE / 64];
    for number in numbers {
        watched[number / 64] |= 1 << (number % 64);
    }
    bench.sample(|| {
        let mut set = watched;
        let mut no_wait = libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        };
        let (ticks, ready) = timed(|| {
            // SAFETY: `set` has the layout of an `fd_set`.
            unsafe {
                libc::select(
                    last as i32 + 1,
                    set.as_mut_ptr().cast(),
                    null_mut(),
                    null_mut(),
                    &mut no_wait,
                )
            }
        });
        prove(
            ready == 1 && set[last / 64] == 1 << (last % 64),
            "select did not find the ready descriptor",
        )
        .map(|()| ticks)
    })
}

fn with_epoll<const COUNT: usize>(bench: &mut Bench) -> Result {
    let set = epoll::create(epoll::CreateFlags::CLOEXEC).or_unsupported("create an epoll set")?;
    let descriptors = descriptors(COUNT)?;
    for (number, fd) in (1..).zip(&descriptors) {
        let added = epoll::add(
            &set,
            fd,
            epoll::EventData::new_u64(number),
            epoll::EventFlags::IN,
        );
        added.or_advise(
            "watch a descriptor",
            "raise sysctl fs.epoll.max_user_watches",
        )?;
    }
    bench.sample(|| {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; 2];
        // SAFETY: `events` holds this many entries.
        let (ticks, ready) =
            timed(|| unsafe { libc::epoll_wait(set.as_raw_fd(), events.as_mut_ptr(), 2, 0) });
        prove(
            ready == 1 && { events[0].u64 } == COUNT as u64,
            "epoll did not find the ready descriptor",
        )
        .map(|()| ticks)
    })
}

fn main() -> ExitCode {
    let poll = |name, about, measure| {
        CaseSpec::new(name, "call", about, measure)
            .moved_by("the number of descriptors, and mitigations on indirect calls")
    };
    let epoll = |name, about, measure| {
        CaseSpec::new(name, "call", about, measure)
            .moved_by("kernel entry, and not the number of descriptors")
    };
    Probe::new("poll", "Input and output", "Finding a ready descriptor")
        .case(poll(
            "poll-10",
            "poll on 10 descriptors, one of them ready",
            with_poll::<10>,
        ))
        .case(poll(
            "poll-1000",
            "poll on 1,000 descriptors, one of them ready",
            with_poll::<1000>,
        ))
        .case(
            poll(
                "poll-10000",
                "poll on 10,000 descriptors, one of them ready",
                with_poll::<10_000>,
            )
            // Its floor moves between runs, probably as so many files outgrow the core's own caches.
            .varies_with(unseen::SHARED_MEMORY)
            .weight(2),
        )
        .case(poll(
            "select-10",
            "select on 10 descriptors, one of them ready",
            with_select::<10>,
        ))
        .case(poll(
            "select-1000",
            "select on 1,000 descriptors, one of them ready",
            with_select::<1000>,
        ))
        .case(epoll(
            "epoll-10",
            "epoll_wait on 10 descriptors, one of them ready",
            with_epoll::<10>,
        ))
        .case(epoll(
            "epoll-1000",
            "epoll_wait on 1,000 descriptors, one of them ready",
            with_epoll::<1000>,
        ))
        .case(epoll(
            "epoll-10000",
            "epoll_wait on 10,000 descriptors, one of them ready",
            with_epoll::<10_000>,
        ))
        .main()
}
