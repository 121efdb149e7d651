//! The warnings that any run may get, each with its cause and its remedy. Those of one probe are in its file.

use crate::error::Stop;
use crate::record::{Case, Notice, Record, RoundResult, rounded};
use crate::system::files::Root;
use crate::system::scheduling::Policy;
use crate::system::topology::is_slower_type;
use crate::system::{signals, tasks};
use crate::term::naming::Named;
use crate::term::units::{some_of, time};

/// The round's own notices, and one if it stood still. `title` is its case's.
pub fn of_round(result: &RoundResult, title: &str) -> Vec<Notice> {
    const WORTH_A_WARNING_NS: f64 = 5e8;
    let mut notices = result.notices.clone();
    if result.longest_pause_ns > WORTH_A_WARNING_NS {
        let message = format!(
            "the probe stood still for {}: it was stopped, throttled or its VM was paused. \
             That shows in max if it fell inside a sample, divided by any batch. Run again if \
             you did not mean it.",
            time(result.longest_pause_ns)
        );
        notices.push(Notice::new("paused", message).under_name_of(title));
    }
    notices
}

/// For a search for causes that gave nothing. `None` if the user ended it.
pub fn of_search(stop: &Stop, case: &str) -> Option<Notice> {
    let code = match stop {
        _ if signals::interruption().is_some() => return None,
        Stop::Unsupported(_) => "search-unsupported",
        // It was killed or hung, which fails the run.
        _ => "search-failed",
    };
    let message = format!(
        "the search for the causes of its stalls gave no result, because {}. Its figures are not affected.",
        stop.reason()
    );
    Some(Notice::new(code, message).under_name_of(case))
}

/// For the inherited scheduling state that `inherited::reset` could not undo, or left on purpose.
pub fn of_scheduling(policy: Policy, nice: Option<i32>) -> Vec<Notice> {
    let mut notices = Vec::new();
    if policy.is_real_time() {
        let message = format!(
            "The real-time policy {policy} was kept, so only the cases that block ran. Drop chrt for all."
        );
        notices.push(Notice::new("real-time", message));
    } else if policy.delays_wake_ups() {
        let message = format!(
            "The scheduling policy {policy} was inherited, and delays wake-ups. Unless that is what you are \
             testing, start from another shell."
        );
        notices.push(Notice::new("policy", message));
    }
    if let Some(nice @ 1..) = nice {
        let message = format!(
            "The run had nice {nice}, so other tasks went first and lengthen the tails. Run without nice."
        );
        notices.push(Notice::new("nice", message));
    }
    notices
}

/// `cpus` is `None` if there is no quota, or it is on a cgroup that can't be seen.
pub fn cpu_quota(cpus: Option<f64>, throttled: bool) -> Option<Notice> {
    let quota = match cpus {
        Some(cpus) => format!("A cgroup's CPU quota allows {} CPUs", rounded(cpus)),
        None if throttled => "There is a CPU quota on a cgroup above this container".into(),
        None => return None,
    };
    let effect = if throttled {
        "It throttled this run, so the slowest samples may show the quota and not the machine"
    } else {
        "It was not seen to throttle this run, but it can"
    };
    Some(Notice::new("cpu-quota", format!("{quota}. {effect}.")))
}

/// For a `latfloor watch` that is running on this machine.
pub fn of_watch(root: &Root) -> Option<Notice> {
    let is_a_watch = |pid: &u32| {
        let read = |file| root.text(&format!("proc/{pid}/{file}")).unwrap_or_default();
        read("comm") == "latfloor" && read("cmdline").split('\0').nth(1) == Some("watch")
    };
    let message = "A latfloor watch was running. It wakes its CPUs many times a second and may keep tracepoints on, \
                   which slows switches, wake-ups and interrupts. Stop it, and measure again.";
    tasks::other_processes(root)
        .find(is_a_watch)
        .map(|_| Notice::new("watch-running", message))
}

/// The warnings that follow from a finished record.
pub fn of_record(record: &Record) -> Vec<Notice> {
    const COARSE_STEP_NS: f64 = 20.0;
    const COSTLY_OVERHEAD_NS: f64 = 100.0;
    let mut notices = Vec::new();
    let mut warn = |code, message: &str| notices.push(Notice::new(code, message));

    if let Some(cases) = titles(record, |case| why_lost(case).is_some())
        && let Some(reason) = record.cases.iter().find_map(why_lost)
    {
        let message = format!(
            "Some attempts at {cases} gave no result ({reason}). The figures are of the good rounds."
        );
        warn("lost-rounds", &message);
    }
    if let Some(cases) = titles(record, lacks_tail) {
        warn(
            "few-samples",
            &format!(
                "Too few samples for a p99 in {cases}. Give a longer --time, or a probe more --samples."
            ),
        );
    }
    if let Some(cases) = titles(record, met_other_task) {
        let message = format!(
            "Another task ran on the CPUs of {cases}. The floors leave that time out, and the \
             percentiles include it. Stop it, or choose other CPUs with --cpu and --peer-cpu."
        );
        warn("other-task", &message);
    }
    if let Some(libraries @ [_, ..]) = record.host.process.preloaded.as_deref() {
        let message = format!(
            "A library is preloaded ({}), and may stand in for the calls that are timed. \
             Unless it is what you are testing, run without it.",
            some_of(libraries)
        );
        warn("preloaded", &message);
    }
    if is_slower_type(&record.host.core_type) {
        warn(
            "slow-core",
            "This machine mixes fast and slow cores, and the run was on a slow one. \
             Choose a fast one with --cpu, unless your program will run on a slow one too.",
        );
    }
    if record.partial {
        warn(
            "partial",
            "The run was interrupted, so this record is partial. Run it again for all.",
        );
    }
    if record.clock.step_ns > COARSE_STEP_NS {
        let message = format!(
            "The clock moves in steps of {}, which rounds short figures. Prefer the batched cases.",
            time(record.clock.step_ns)
        );
        warn("coarse-clock", &message);
    }
    if record.clock.floor_ns > COSTLY_OVERHEAD_NS {
        let message = format!(
            "Reading the clock adds {} to every sample. For short figures prefer the batched cases.",
            time(record.clock.floor_ns)
        );
        warn("costly-clock", &message);
    }

    notices.extend(record.cases.iter().filter_map(slow_first_run));
    notices
}

/// Names the first few cases for which something holds. `None` if there is none.
fn titles(record: &Record, holds: fn(&Case) -> bool) -> Option<String> {
    let cases = record.cases.iter().filter(|case| holds(case));
    let titles = Vec::from_iter(cases.map(Case::title));
    (!titles.is_empty()).then(|| some_of(&titles))
}

/// An attempt that the machine refused for a moment, as when others filled a cache, is common and needs no warning.
fn why_lost(case: &Case) -> Option<&str> {
    let mut losses = case.lost.iter();
    Some(
        &losses
            .find(|loss| !(loss.unsupported && loss.recovered))?
            .reason,
    )
}

fn lacks_tail(case: &Case) -> bool {
    case.kind.makes_samples() && !case.is_of_runs() && case.ns.is_some_and(|ns| ns.p99.is_none())
}

fn met_other_task(case: &Case) -> bool {
    let crowded = case
        .populations
        .as_ref()
        .and_then(|all| all.crowded.as_ref());
    let by_our_load = case.load.as_ref().is_some_and(|load| load.shared);
    // One burst of a kernel thread can fill one or two of a case's short rounds, and is in nearly every run.
    let has_short_rounds = case.rounds.len() > 1 && case.floor.is_some();
    let least_share = if has_short_rounds { 0.35 } else { 0.15 };
    crowded.is_some_and(|crowded| crowded.share >= least_share) && !by_our_load
}

/// For a case of the user's own whose first run or call lies far outside what the later ones took.
fn slow_first_run(case: &Case) -> Option<Notice> {
    /// Merely loading a program's pages can take a few milliseconds.
    const WORTH_A_WARNING_NS: f64 = 5e6;
    let (first_ns, ns) = case.first_ns.zip(case.figures())?;
    let p50_ns = ns.p50?;
    let usual_ns = (2.0 * p50_ns).max(1.5 * ns.p90.or(ns.max)?);
    if first_ns <= usual_ns.max(p50_ns + WORTH_A_WARNING_NS) {
        return None;
    }

    let message = format!(
        "it took {} the first time, and typically {} after that. The figures are those of the later times, \
         which may have found the work done or the caches full. To time the first, undo its work with {}.",
        time(first_ns),
        time(p50_ns),
        if case.is_of_runs() {
            "--prepare"
        } else {
            "a _prepare function"
        }
    );
    Some(Notice::new("slow-first-run", message).under_name_of(&case.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(notices: Vec<Notice>) -> Vec<String> {
        notices.into_iter().map(|notice| notice.code).collect()
    }

    #[test]
    fn only_a_coarse_clock_is_warned_of() {
        let mut record = Record::default();
        record.clock.floor_ns = 30.0;
        record.clock.step_ns = 10.0;
        assert_eq!(of_record(&record), []);

        record.clock.step_ns = 40.0;
        assert_eq!(codes(of_record(&record)), ["coarse-clock"]);
    }

    #[test]
    fn only_an_inheritance_that_moves_the_figures_is_warned_of() {
        assert_eq!(codes(of_scheduling(Policy::Fifo, Some(0))), ["real-time"]);
        assert_eq!(of_scheduling(Policy::Other, Some(-5)), []);
    }
}
