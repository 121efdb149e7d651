//! The cost of a switch by `sched_yield`.

use latfloor::harness::wait::yield_until;
use latfloor::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicI64};

#[derive(Default)]
struct Turn {
    peers: AtomicBool,
    peer_resumed: AtomicI64,
}

impl Turn {
    #[inline(always)]
    fn serve(&self) -> Result {
        yield_until(|| self.peers.load(Acquire))?;
        self.peer_resumed.store(now(), Relaxed);
        self.peers.store(false, Release);
        Ok(())
    }
}

/// A yield does not promise a switch, so a sample lasts until the peer has run, and yields that did
/// nothing are counted.
fn switches(bench: &mut Bench, start_peer: fn(&mut Bench, &'static Turn) -> Result) -> Result {
    let turn = shared::<Turn>()?;
    start_peer(bench, turn)?;
    let mut repeated = 0;
    bench.sample(|| {
        let start = opening_stamp();
        turn.peers.store(true, Release);
        repeated += u64::from(yield_until(|| !turn.peers.load(Acquire))? > 1);
        Ok(turn.peer_resumed.load(Relaxed) - start)
    })?;
    let switches = bench.operations();
    bench.count("switches", switches);
    bench.count("switches_needing_more_yields", repeated);
    if repeated * 2 > switches {
        return Err(Stop::unsupported(
            "most yields did not switch under this scheduler; see wake/futex for a switch",
        ));
    }
    if repeated * 20 > switches {
        bench.warn("yield-missed", "over 5 % of switches took more than one yield, which lengthens the tail. Use an idle CPU.");
    }
    Ok(())
}

fn alone(bench: &mut Bench) -> Result {
    // SAFETY: no arguments.
    let call = || unsafe { libc::sched_yield() };
    bench.time(call, |result| prove(result == 0, "the yield was refused"))?;
    if bench.usage()?.involuntary_switches * 4 > bench.operations() as i64 {
        return Err(Stop::unsupported(
            "other tasks took the CPU at many yields; choose an idle one with --cpu",
        ));
    }
    Ok(())
}

fn main() -> ExitCode {
    let threads = |bench: &mut Bench| {
        switches(bench, |bench, turn| {
            bench.peer_thread(On::SameCpu, || turn.serve())
        })
    };
    let processes = |bench: &mut Bench| {
        switches(bench, |bench, turn| {
            bench.peer_process(On::SameCpu, || turn.serve()).map(drop)
        })
    };
    Probe::new("yield", "Switching", "Switching by sched_yield")
        .case(
            CaseSpec::new(
                "thread",
                "switch",
                "one switch between two threads on one CPU",
                threads,
            )
            .moved_by("the scheduler and kernel entry")
            .with_reference(),
        )
        .case(
            CaseSpec::new(
                "process",
                "switch",
                "one switch between two processes on one CPU",
                processes,
            )
            .moved_by("the same, and the switch of address space with its IBPB")
            .with_reference(),
        )
        .case(
            CaseSpec::new("alone", "call", "a yield with nothing else to run", alone)
                .moved_by("kernel entry and one pass through the scheduler")
                .with_reference(),
        )
        .main()
}
