//! The time from `kill` to the handler.

use latfloor::prelude::*;
use latfloor::system::signals;
use std::sync::atomic::AtomicI64;

const NOT_YET: Ticks = Ticks::MIN;
static HANDLER_BEGAN: AtomicI64 = AtomicI64::new(NOT_YET);

fn stamp_each_signal() {
    extern "C" fn handler(_: libc::c_int) {
        HANDLER_BEGAN.store(now(), Relaxed);
    }

    // SAFETY: the handler only reads the clock and stores a number.
    unsafe { signals::handle(libc::SIGUSR1, handler) };
}

fn take_stamp() -> Option<Ticks> {
    Some(HANDLER_BEGAN.swap(NOT_YET, Relaxed)).filter(|stamp| *stamp != NOT_YET)
}

#[inline(always)]
fn stamp_and_kill(pid: libc::pid_t) -> Result<Ticks> {
    let start = opening_stamp();
    // SAFETY: no pointers.
    checked(unsafe { libc::kill(pid, libc::SIGUSR1) })
        .or_unsupported("send a signal")
        .map(|_| start)
}

fn to_self(bench: &mut Bench) -> Result {
    stamp_each_signal();
    let pid = std::process::id() as libc::pid_t;
    bench.sample(|| {
        let start = stamp_and_kill(pid)?;
        let began = take_stamp();
        prove(began.is_some(), "the handler did not run").map(|()| began.unwrap_or(start) - start)
    })
}

fn to_process(bench: &mut Bench, on: On) -> Result {
    let mailbox = shared::<Mailbox>()?;
    stamp_each_signal();
    // Blocked except while the peer sleeps, so that no signal slips in before it does.
    signals::block_only(&[libc::SIGUSR1]);
    let peer = bench.peer_process(on, || {
        signals::suspend();
        take_stamp().map_or(Ok(()), |stamp| mailbox.post(stamp))
    });
    signals::block_only(&[]);
    let peer = peer?;
    bench.sample(|| {
        if on == On::OtherCpu {
            settle();
        }
        let start = stamp_and_kill(peer)?;
        Ok(mailbox.take()? - start)
    })
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "signal, one way", about, measure)
            .moved_by(moved_by)
            .with_reference()
    };
    Probe::new("signal", "Waking", "Delivering a signal")
        .case(case(
            "self",
            "from kill to the handler, in one process",
            to_self,
            "kernel entry, and saving the CPU's state in the signal frame",
        ))
        .case(
            case(
                "process",
                "from kill to the handler of a sleeping process on the same CPU",
                |bench| to_process(bench, On::SameCpu),
                "the scheduler, and the switch of address space",
            )
            .blocks(),
        )
        .case(
            case(
                "cross",
                "from kill to the handler of a sleeping process on another CPU",
                |bench| to_process(bench, On::OtherCpu),
                "inter-processor interrupts, idle states and halt polling",
            )
            .two_cpus()
            .varies_with(unseen::IDLE_STATES)
            .blocks(),
        )
        .main()
}
