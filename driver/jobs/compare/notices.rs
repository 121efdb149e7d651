//! The rules that warn of a comparison or keep it from passing, apart from those about the machines.

use super::case::CaseChange;
use super::comparison::{Comparison, count_boots};
use super::entries::{Entries, MEASURED};
use super::view;
use crate::figure::estimate::SamplingUnit;
use crate::figure::runs;
use crate::figure::thresholds::{FEWEST_ROUNDS, FEWEST_RUNS};
use crate::figure::verdict::Note;
use crate::store::selection::{is_chosen, is_users_own};
use latfloor::record::{Case, Hypervisor, Notice, Record, UNKNOWN};
use latfloor::term::naming::Named;
use latfloor::term::units::{plural, time};

/// `predicate` follows the case's name.
fn about(case: &Case, code: &str, predicate: &str) -> Notice {
    Notice::new(code, format!("{} {predicate}", case.title())).about(case.title())
}

/// The first record in which the case failed, and the first round.
pub fn failures(comparison: &mut Comparison, side: &str, entries: &Entries) {
    let whole = entries.failure.map(|case| (case, case.excuse()));
    let round = entries.measured.iter().find_map(|(_, case)| {
        let loss = case.lost.iter().find(|loss| loss.failed)?;
        Some((
            *case,
            format!("failed in round {}: {}", loss.round, loss.reason),
        ))
    });
    for (case, how) in whole.into_iter().chain(round) {
        comparison.block("failed", format!("in {side}, {} {how}", case.title()));
    }
}

/// For a case that can't be compared.
pub fn missing(case: &Case, a: &Entries, b: &Entries) -> Option<Notice> {
    if is_users_own(&case.id) && b.presence() == MEASURED && a.failure.is_none() {
        return Some(about(
            case,
            "no-baseline",
            "is not in the baseline; save a new one that has it",
        ));
    }

    let words = format!("was measured in A, and in B is {}", b.presence());
    (a.presence() == MEASURED && b.failure.is_none() && b.records > 0)
        .then(|| about(case, "missing", &words))
}

pub fn partly_missing(case: &Case, a: &Entries, b: &Entries) -> Option<Notice> {
    let measured = b.measured.len();
    let words = format!(
        "was measured in only {measured} of B's {} records.",
        b.records
    );
    (a.measured.len() == a.records && measured < b.records && b.failure.is_none())
        .then(|| about(case, "partly-missing", &words))
}

pub fn different_revision(case: &Case, a: &Entries, b: &Entries) -> Option<Notice> {
    let [a, b] = [a, b].map(|side| side.distinct(|case| case.revision));
    let words = if case.id.starts_with("command/") {
        "is not compared, because its output went to /dev/null on one side only, where some programs skip most of \
         their work. Measure the baseline again, or match it with --output null."
    } else {
        "is not compared, because latfloor's own timed code for this case changed between the \
         builds that made these records. Measure the baseline again with the newer build."
    };
    (a.union(&b).count() > 1).then(|| about(case, "different-revision", words))
}

fn options(case: &Case) -> String {
    let each = case.comparable_settings().into_iter();
    each.map(|(name, value)| format!("{name} {value}, "))
        .collect()
}

/// What must be equal for two measurements of a case to be of the same work.
fn settings(case: &Case) -> String {
    let cpus = plural(case.cpus.len() as u64, "CPU");
    format!("{}batch {}, {cpus}", options(case), case.batch)
}

/// With `only_options`, the sides may differ in their batch and their number of CPUs.
pub fn different_settings(
    case: &Case,
    a: &Entries,
    b: &Entries,
    only_options: bool,
) -> Option<Notice> {
    let compared = if only_options { options } else { settings };
    if a.distinct(compared) == b.distinct(compared) && a.distinct(settings).len() == 1 {
        return None;
    }

    let [a, b] =
        [a, b].map(|side| Vec::from_iter(side.distinct(settings).into_iter().take(3)).join(" or "));
    let words = format!(
        "was measured with different settings. A has {a} and B has {b}, so it is not compared. Measure both with \
         the same settings."
    );
    Some(about(case, "different-settings", &words))
}

fn undecided(comparison: &Comparison) -> Option<String> {
    let mut chosen = comparison
        .gating()
        .filter(|case| case.is_undecided() && !case.looks_far_slower())
        .peekable();
    let first = *chosen.peek()?;
    let change = first.leading();
    let sizes = view::listed(chosen.map(|case| {
        let size = view::size(case.leading()).unwrap_or("from none".into());
        format!("{} ({size})", case.title())
    }))?;

    let remedy = if let Some(needed) = change.rounds_needed {
        format!(
            "about {} a side would decide it",
            plural(needed as u64, view::unit(change))
        )
    } else if change.note == Some(Note::NeedsRuns) && first.is_steady {
        format!("{FEWEST_RUNS} or more runs a side would decide it")
    } else if change.unit == SamplingUnit::PairedRounds {
        "it lies too near the threshold, so try a longer --budget or another --threshold".into()
    } else {
        format!(
            "latfloor ab, in which the sides take turns, would decide it, and {FEWEST_RUNS} or more runs of each side, \
             taken in turn, might"
        )
    };
    Some(format!(
        "{sizes} measured slower than the threshold of {} %, but that may be noise; {remedy}",
        comparison.threshold_percent
    ))
}

fn nothing_judged(comparison: &Comparison) -> Option<&'static str> {
    if comparison.gating().next().is_none() {
        Some("the sides have no measured case in common, apart from any that only check the method")
    } else if comparison.gating().all(CaseChange::was_revised) {
        Some("no case could be compared, because latfloor's timed code for each has changed")
    } else {
        let is_any_judged = comparison.gating().any(|case| case.leading().was_judged());
        (comparison.obstacles.is_empty() && !is_any_judged).then_some("no case could be judged")
    }
}

/// For cases that have their verdicts. It takes away those that the averages contradict.
pub fn about_cases(comparison: &mut Comparison) {
    for case in &mut comparison.cases {
        if let Some(means) = case.check_means(comparison.is_versus) {
            let [typical, mean] =
                [means.typical_ns, means.mean_ns].map(|both| both.map(time).join(" and "));
            let clause = format!(
                "in {}, the typical times are {typical}, but occasional slow ones make the averages {mean}",
                case.title()
            );
            comparison
                .obstacles
                .push(Notice::new("uneven-runs", clause));
        }
    }

    if let Some(cases) = comparison.titles_where(|case| case.usual.has_too_few()) {
        let message = format!(
            "A verdict needs {FEWEST_ROUNDS} rounds a side, and {cases} had fewer. Measure again \
             with more --rounds or a longer --budget."
        );
        comparison.warn_and_block(Notice::new("few-rounds", message));
    }
    if let Some(cases) =
        comparison.titles_where(|case| case.any(|change| change.note == Some(Note::Zero)))
    {
        comparison.block(
            "zero-times",
            format!("{cases} took no time at all in some rounds"),
        );
    }

    // A steady case's cache is the core's own, so missing it may well be a regression.
    let missed_own_cache = |case: &CaseChange| {
        case.is_steady && case.newly_missed_cache && case.usual.note == Some(Note::MissedCache)
    };
    if let Some(cases) = comparison.titles_where(missed_own_cache) {
        comparison.block(
            "missed-cache",
            format!("in B, {cases} missed the cache that it hit in A"),
        );
    }

    if let Some(cases) = comparison.titles_where(CaseChange::looks_far_slower) {
        comparison.block(
            "looks-far-slower",
            format!("B looks far slower in {cases}, but it takes more rounds or runs to tell"),
        );
    }
    if let Some(clause) = undecided(comparison) {
        comparison.block("undecided", clause);
    }
    if let Some(clause) = nothing_judged(comparison) {
        comparison.block("nothing-judged", clause);
    }
}

/// How many periods of a CPU quota were throttled in a run, on average.
fn throttled_periods(side: &[Record]) -> f64 {
    // A quota that can't be seen gives only the time. Its usual period is 100 ms.
    let periods = side.iter().map(|record| {
        let from_time = (record.activity.throttled_ms.unwrap_or(0.0) / 100.0) as u64;
        record.activity.throttled_periods.unwrap_or(from_time)
    });
    periods.sum::<u64>() as f64 / side.len() as f64
}

/// Sides that share their one boot can't differ by a reboot.
fn one_boot(a: &[Record], b: &[Record]) -> Option<Notice> {
    let boot = &a.first()?.host.boot_id;
    if boot != UNKNOWN && a.iter().chain(b).all(|record| record.host.boot_id == *boot) {
        return None;
    }

    let boots = [a, b].map(count_boots);
    let [a, b] = boots.map(|count| plural(count as u64, "boot"));
    let message = format!(
        "Figures also vary from one boot to the next, which this can't show: A has {a} and B has {b}. If your change \
         needs a reboot, give each side a folder of records from {FEWEST_RUNS} or more boots."
    );
    (boots[0].min(boots[1]) < FEWEST_RUNS).then(|| Notice::new("one-boot", message))
}

pub fn about_sides(
    comparison: &mut Comparison,
    a: &[Record],
    b: &[Record],
    interleaved: bool,
    filters: &[String],
) {
    if runs::share_a_run(a, b) {
        let message =
            "One run is on both sides. They agree by construction, so compare two different runs.";
        comparison.warn_and_block(Notice::new("run-on-both-sides", message));
    }

    // One or two throttled periods are tolerated, since the slices that they hit are left out of the floors.
    let [in_a, in_b] = [a, b].map(throttled_periods);
    if in_a.max(in_b) > 2.0 * in_a.min(in_b) + 2.0 {
        comparison.block(
            "throttled-unevenly",
            "a CPU quota throttled one side far more than the other",
        );
    }
    comparison
        .warnings
        .extend(one_boot(a, b).filter(|_| !interleaved));

    // What a side's records say of themselves.
    for (side, records) in [("A", a), ("B", b)] {
        if records.iter().any(|record| record.partial) {
            comparison.warn(
                "partial",
                format!("Side {side} has a run that was interrupted."),
            );
        }
        for saved in records.iter().take(1).flat_map(|record| &record.warnings) {
            if saved
                .case
                .as_ref()
                .is_some_and(|id| is_users_own(id) && is_chosen(filters, id))
            {
                comparison.warn("own-case", format!("In {side}, {}", saved.message));
            }
        }
        if records.iter().any(|record| record.activity.was_throttled()) {
            let message = format!(
                "A CPU quota throttled side {side}, so its slowest samples show the quota and not the machine."
            );
            comparison.warn("throttled", message);
        }
    }

    if a.iter()
        .chain(b)
        .any(|record| record.host.runs_on() == Hypervisor::Emulator)
    {
        comparison.warn(
            "emulated",
            "These timings come from software emulation, and are not hardware costs.",
        );
    }
}
