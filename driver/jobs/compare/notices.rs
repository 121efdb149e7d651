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
use latfloor::term::units::{plural, some_of, time};

/// `predicate` follows the case's name.
fn about(case: &Case, code: &str, predicate: &str) -> Notice {
    Notice::new(code, format!("{} {predicate}", case.title())).about(case.title())
}

/// The first record in which the case failed, and the first round.
pub fn failures(side: &str, entries: &Entries) -> impl Iterator<Item = Notice> {
    let failed =
        |case: &Case, how| Notice::new("failed", format!("in {side}, {} {how}", case.title()));
    let whole = entries.failure.map(|case| failed(case, case.excuse()));
    let round = entries.measured.iter().find_map(|(_, case)| {
        let loss = case.lost.iter().find(|loss| loss.failed)?;
        Some(failed(
            case,
            format!("failed in round {}: {}", loss.round, loss.reason),
        ))
    });
    whole.into_iter().chain(round)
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

    let message = format!(
        "{} was measured in A, and in B is {}",
        case.title(),
        b.presence()
    );
    (a.presence() == MEASURED && b.failure.is_none() && b.records > 0)
        .then(|| Notice::new("missing", message).about(case.title()))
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

/// It also takes away the case's verdict.
fn uneven_runs(case: &mut CaseChange, is_versus: bool) -> Option<Notice> {
    let means = case.check_means(is_versus)?;
    let [typical, mean] =
        [means.typical_ns, means.mean_ns].map(|both| both.map(time).join(" and "));
    let message = format!(
        "in {}, the typical times are {typical}, but occasional slow ones make the averages {mean}",
        case.title()
    );
    Some(Notice::new("uneven-runs", message))
}

fn few_rounds(comparison: &Comparison) -> Option<Notice> {
    let cases = comparison.titles_where(|case| case.usual.has_too_few())?;
    let message = format!(
        "A verdict needs {FEWEST_ROUNDS} rounds a side, and {cases} had fewer. Measure again \
         with more --rounds or a longer --budget."
    );
    Some(Notice::new("few-rounds", message))
}

fn zero_times(comparison: &Comparison) -> Option<Notice> {
    let cases =
        comparison.titles_where(|case| case.any(|change| change.note == Some(Note::Zero)))?;
    Some(Notice::new(
        "zero-times",
        format!("{cases} took no time at all in some rounds"),
    ))
}

fn missed_cache(comparison: &Comparison) -> Option<Notice> {
    let cases = comparison.titles_where(CaseChange::may_hide_regression)?;
    Some(Notice::new(
        "missed-cache",
        format!("in B, {cases} missed the cache that it hit in A"),
    ))
}

fn looks_far_slower(comparison: &Comparison) -> Option<Notice> {
    let cases = comparison.titles_where(CaseChange::looks_far_slower)?;
    let message =
        format!("B looks far slower in {cases}, but it takes more rounds or runs to tell");
    Some(Notice::new("looks-far-slower", message))
}

fn undecided(comparison: &Comparison) -> Option<Notice> {
    let chosen = comparison.gating().filter(|case| case.is_undecided());
    let chosen = Vec::from_iter(chosen.filter(|case| !case.looks_far_slower()));
    let change = chosen.first()?.leading();
    let sizes = chosen.iter().map(|case| {
        let size = view::size(case.leading()).unwrap_or("from none".into());
        format!("{} ({size})", case.title())
    });

    let remedy = match (change.rounds_needed, change.note) {
        (Some(needed), _) => {
            let units = plural(needed as u64, view::unit(change));
            format!("about {units} a side would decide it")
        }
        (_, Some(Note::NeedsRuns)) if chosen[0].is_steady => {
            format!("{FEWEST_RUNS} or more runs a side would decide it")
        }
        _ if change.unit == SamplingUnit::PairedRounds => {
            "it lies too near the threshold, so try a longer --budget or another --threshold".into()
        }
        _ => format!(
            "latfloor ab, in which the sides take turns, would decide it, and {FEWEST_RUNS} or more runs of each side, \
             taken in turn, might"
        ),
    };
    let message = format!(
        "{} measured slower than the threshold of {} %, but that may be noise; {remedy}",
        some_of(&Vec::from_iter(sizes)),
        comparison.threshold_percent
    );
    Some(Notice::new("undecided", message))
}

fn nothing_judged(comparison: &Comparison) -> Option<Notice> {
    let is_judged = |case: &CaseChange| case.leading().was_judged();
    let message = if comparison.gating().next().is_none() {
        "the sides have no measured case in common, apart from any that only check the method"
    } else if comparison.gating().all(CaseChange::was_revised) {
        "no case could be compared, because latfloor's timed code for each has changed"
    } else if comparison.obstacles.is_empty() && !comparison.gating().any(is_judged) {
        "no case could be judged"
    } else {
        return None;
    };
    Some(Notice::new("nothing-judged", message))
}

/// For cases that have their verdicts.
pub fn about_cases(comparison: &mut Comparison) {
    for case in &mut comparison.cases {
        comparison
            .obstacles
            .extend(uneven_runs(case, comparison.is_versus));
    }
    comparison.warn_and_block(few_rounds(comparison));
    for rule in [
        zero_times,
        missed_cache,
        looks_far_slower,
        undecided,
        nothing_judged,
    ] {
        comparison.obstacles.extend(rule(comparison));
    }
}

pub fn repeated_run(side: &str, copies: usize) -> Notice {
    let copies = plural(copies as u64, "record");
    Notice::new(
        "repeated-run",
        format!("Side {side} repeats a run in {copies}. Each run counts once."),
    )
}

fn run_on_both_sides(a: &[Record], b: &[Record]) -> Option<Notice> {
    let message =
        "One run is on both sides. They agree by construction, so compare two different runs.";
    runs::share_a_run(a, b).then(|| Notice::new("run-on-both-sides", message))
}

/// One or two throttled periods are tolerated, since the slices that they hit are left out of the
/// floors.
fn throttled_unevenly(a: &[Record], b: &[Record]) -> Option<Notice> {
    let [a, b] = [a, b].map(|side| {
        // A quota that can't be seen gives only the time. Its usual period is 100 ms.
        let periods = side.iter().map(|record| {
            let from_time = (record.activity.throttled_ms.unwrap_or(0.0) / 100.0) as u64;
            record.activity.throttled_periods.unwrap_or(from_time)
        });
        periods.sum::<u64>() as f64 / side.len() as f64
    });
    let message = "a CPU quota throttled one side far more than the other";
    (a.max(b) > 2.0 * a.min(b) + 2.0).then(|| Notice::new("throttled-unevenly", message))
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

/// What a side's records say of themselves.
fn troubles(side: &str, records: &[Record], filters: &[String]) -> Vec<Notice> {
    let mut warnings = Vec::new();
    if records.iter().any(|record| record.partial) {
        warnings.push(Notice::new(
            "partial",
            format!("Side {side} has a run that was interrupted."),
        ));
    }
    let is_compared = |id: &str| is_users_own(id) && is_chosen(filters, id);
    for saved in records.iter().take(1).flat_map(|record| &record.warnings) {
        if saved.case.as_deref().is_some_and(is_compared) {
            warnings.push(Notice::new(
                "own-case",
                format!("In {side}, {}", saved.message),
            ));
        }
    }
    if records.iter().any(|record| record.activity.was_throttled()) {
        let message = format!(
            "A CPU quota throttled side {side}, so its slowest samples show the quota and not the machine."
        );
        warnings.push(Notice::new("throttled", message));
    }
    warnings
}

fn emulated(a: &[Record], b: &[Record]) -> Option<Notice> {
    let is_emulated = |record: &Record| record.host.runs_on() == Hypervisor::Emulator;
    let message = "These timings come from software emulation, and are not hardware costs.";
    a.iter()
        .chain(b)
        .any(is_emulated)
        .then(|| Notice::new("emulated", message))
}

pub fn about_sides(
    comparison: &mut Comparison,
    a: &[Record],
    b: &[Record],
    interleaved: bool,
    filters: &[String],
) {
    comparison.warn_and_block(run_on_both_sides(a, b));
    comparison.obstacles.extend(throttled_unevenly(a, b));

    let warnings = &mut comparison.warnings;
    warnings.extend(one_boot(a, b).filter(|_| !interleaved));
    warnings.extend(troubles("A", a, filters));
    warnings.extend(troubles("B", b, filters));
    warnings.extend(emulated(a, b));
}
