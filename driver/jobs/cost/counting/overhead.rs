//! What counting system calls with a tracepoint adds to a program's time.

use super::activity::Activity;
use super::counter::{Counter, Event, Scope};
use latfloor::statistics::order::median;
use std::time::Instant;

/// A tracepoint adds well under this to a call, so a program with few calls needs no correction.
const MOST_NS_A_CALL: f64 = 1000.0;
const LEAST_SHARE: f64 = 0.02;
/// A neighbour may come or go between the two halves of a try.
const TRIES: usize = 5;

/// The typical time, and not the floor, since the program met the neighbour too.
fn call_ns() -> Option<f64> {
    const CALLS: u32 = 100;
    let time_batch = |_| {
        let began = Instant::now();
        for _ in 0..CALLS {
            std::hint::black_box(rustix::process::getppid());
        }
        began.elapsed().as_nanos() as f64 / f64::from(CALLS)
    };
    median(Vec::from_iter((0..200).map(time_batch)))
}

fn added_to_a_call_ns() -> Option<f64> {
    let mut differences = Vec::new();
    for _ in 0..TRIES {
        let plain_ns = call_ns()?;
        let _counter = Counter::open(Event::SystemCall, &Scope::Threads(vec![std::process::id()]))?;
        differences.push(call_ns()? - plain_ns);
    }
    median(differences)
}

/// Takes it off the CPU time of an activity that was timed while it was counted. No tracepoint may be open.
pub fn take_off(activity: &mut Activity) {
    let calls = activity.counts.syscalls.unwrap_or(0) as f64;
    if calls * MOST_NS_A_CALL < LEAST_SHARE * activity.cpu_ns {
        return;
    }
    let added_ns = added_to_a_call_ns().map_or(0.0, |each_ns| calls * each_ns);
    if (LEAST_SHARE * activity.cpu_ns..activity.cpu_ns).contains(&added_ns) {
        activity.counting_ns = added_ns.round();
        activity.cpu_ns -= activity.counting_ns;
    }
}
