//! The words for all that qualifies a comparison: its warnings, its obstacles and its notes.

use super::inputs::{CaseSettings, ComparedCase, Presence};
use super::obstacle::Obstacle;
use super::warning::ComparisonWarning;
use crate::figure::thresholds::{FEWEST_ROUNDS, FEWEST_RUNS};
use crate::figure::verdict::Note;
use latfloor::term::naming::{self, Named};
use latfloor::term::units::{plural, some_of, time};
use std::collections::BTreeSet;

pub fn case_title(case: &ComparedCase) -> String {
    naming::title(&case.id, case.implementation)
}

fn titles(cases: &[ComparedCase]) -> String {
    some_of(&Vec::from_iter(cases.iter().map(case_title)))
}

pub fn presence(presence: &Presence) -> String {
    match presence {
        Presence::Absent => "absent".into(),
        Presence::Measured => "measured".into(),
        Presence::WithoutFigures(case) => case.excuse(),
    }
}

pub fn note(note: Note) -> &'static str {
    match note {
        Note::Zero => "a time of zero",
        Note::DifferentSettings => "different settings",
        Note::DifferentRevision => "different timed code",
        Note::DifferentBatches => "only one was batched",
        Note::UnevenRuns => "the averages disagree",
        Note::WithinStep => "within a clock step",
        Note::NeedsRuns => "needs 3 runs a side",
        Note::NearThreshold => "near the threshold",
        Note::DifferentConditions => "the host was busier",
        Note::MissedCache => "missed its cache",
        Note::MixedSide => "a mixed side",
        Note::NoneSeen => "none seen",
        Note::OfTimeLost => "the verdict is that of the time lost",
        Note::OfStallRate => "the verdict is that of the stall rate",
    }
}

pub fn obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Failed { side, case } => format!("in {side}, {} {}", case.title(), case.excuse()),
        Obstacle::FailedRound { side, case, loss } => format!(
            "in {side}, {} failed in round {}: {}",
            case_title(case),
            loss.round,
            loss.reason
        ),
        Obstacle::Missing { case, in_b } => format!(
            "{} was measured in A, and in B is {}",
            case_title(case),
            presence(in_b)
        ),
        Obstacle::PartlyMissing {
            case,
            measured,
            records,
        } => format!(
            "{} was measured in only {measured} of B's {records} records",
            case_title(case)
        ),
        Obstacle::DifferentSettings(case) => {
            format!("{} was measured with different settings", case_title(case))
        }
        Obstacle::UnevenRuns(case, means) => {
            let [typical, mean] = [means.typical_ns, means.mean_ns].map(|both| both.map(time).join(" and "));
            format!(
                "in {}, the typical times are {typical}, but occasional slow ones make the averages {mean}",
                case_title(case)
            )
        }
        Obstacle::DifferentBatches => {
            "only one was timed in batches, and reading the clock is much of the other's time. Give both or neither a \
             _prepare function, and the same --set call.batch=N"
                .into()
        }
        Obstacle::FewRounds(cases) => format!(
            "A verdict needs {FEWEST_ROUNDS} rounds a side, and {} had fewer",
            titles(cases)
        ),
        Obstacle::ZeroTimes(cases) => {
            format!("{} took no time at all in some rounds", titles(cases))
        }
        Obstacle::MissedCache(cases) => {
            format!("in B, {} missed the cache that it hit in A", titles(cases))
        }
        Obstacle::LooksFarSlower(cases) => format!(
            "B looks far slower in {}, but it takes more rounds or runs to tell",
            titles(cases)
        ),
        Obstacle::NothingJudged => "no case could be judged".into(),
        Obstacle::NoCaseInCommon => {
            "the sides have no measured case in common, apart from any that only check the method"
                .into()
        }
        Obstacle::EveryCaseRevised => {
            "no case could be compared, because latfloor's timed code for each has changed".into()
        }
        Obstacle::MixedSide => "a side mixes configurations, so it can't be judged".into(),
        Obstacle::RunOnBothSides => "one run is on both sides".into(),
        Obstacle::ThrottledUnevenly => {
            "a CPU quota throttled one side far more than the other".into()
        }
    }
}

pub fn warning(warning: &ComparisonWarning) -> String {
    match warning.case() {
        Some(case) => format!("{}: {}", case_title(case), message(warning)),
        None => message(warning),
    }
}

/// The first few of the settings that a side's records had for one case.
fn settings(all: &BTreeSet<CaseSettings>) -> String {
    let describe = |settings: &CaseSettings| {
        let mut parts = Vec::new();
        for (name, value) in &settings.options {
            parts.push(format!("{name} {value}"));
        }
        parts.push(format!("batch {}", settings.batch));
        parts.push(plural(settings.cpu_count as u64, "CPU"));
        parts.join(", ")
    };
    let sorted: BTreeSet<String> = all.iter().map(describe).collect();
    Vec::from_iter(sorted.into_iter().take(3)).join(" or ")
}

fn measured_with(what: &str) -> String {
    format!("The sides were measured with {what}. Unless that is what you are testing, match them.")
}

fn message(warning: &ComparisonWarning) -> String {
    match warning {
        ComparisonWarning::DifferentHardware => measured_with("different hardware"),
        ComparisonWarning::DifferentClock => {
            measured_with("different clocks, which add different overheads to every sample")
        }
        ComparisonWarning::DifferentPlacement => measured_with("different CPUs of the machine"),
        ComparisonWarning::DifferentLoad => measured_with("different background loads"),
        ComparisonWarning::DifferentBuild => measured_with("different builds of latfloor"),
        ComparisonWarning::DifferentScheduling => {
            measured_with("different governors, quotas or priorities")
        }
        ComparisonWarning::DifferentSettings { a, b, .. } => format!(
            "not compared, because A has {} and B has {}. Measure both with the same \
             settings.",
            settings(a),
            settings(b)
        ),
        ComparisonWarning::OwnCase { side, message } => format!("In {side}, {message}"),
        ComparisonWarning::DifferentRevision(case) if case.id.starts_with("command/") => {
            "not compared, because its output went to /dev/null on one side only, where some programs skip most of \
             their work. Measure the baseline again, or match it with --output null."
                .into()
        }
        ComparisonWarning::DifferentRevision(_) => {
            "not compared, because latfloor's own timed code for this case changed between the \
             builds that made these records. Measure the baseline again with the newer build."
                .into()
        }
        ComparisonWarning::TwoChanges => {
            "The kernel and its mitigations both differ, so a change can't be \
             pinned on either. Change one at a time."
                .into()
        }
        ComparisonWarning::ParameterHadNoEffect => {
            "mitigations= differs, but the kernel reports no other \
             mitigations. The CPU may not be affected, or the value \
             may be misspelt."
                .into()
        }
        ComparisonWarning::MixedSide {
            keys,
            holds_several_sides_of_one_run,
        } => {
            let mut respects = keys.clone();
            if *holds_several_sides_of_one_run {
                respects.insert(0, "their side of one interleaved run".into());
            }
            format!(
                "Records of one side differ among themselves in {}. Keep one configuration to a \
                 folder.",
                some_of(&respects)
            )
        }
        ComparisonWarning::NoDifference => {
            "No recorded setting differs between A and B. Any change is noise, or has a cause that \
 latfloor can't see."
                .into()
        }
        ComparisonWarning::PartlyMissing {
            measured, records, ..
        } => {
            format!("measured in only {measured} of B's {records} records.")
        }
        ComparisonWarning::FewRounds(cases) => format!(
            "A verdict needs {FEWEST_ROUNDS} rounds a side, and {} had fewer. Measure again \
             with more --rounds or a longer --budget.",
            titles(cases)
        ),
        ComparisonWarning::OneBoot { a, b } => format!(
            "Figures also vary from one boot to the next, which this can't show: A has {} and B has {}. If your change \
 needs a reboot, give each side a folder of records from {FEWEST_RUNS} or more boots.",
            plural(*a as u64, "boot"),
            plural(*b as u64, "boot")
        ),
        ComparisonWarning::Partial(side) => format!("Side {side} has a run that was interrupted."),
        ComparisonWarning::Throttled(side) => {
            format!(
                "A CPU quota throttled side {side}, so its slowest samples show the quota and not the machine."
            )
        }
        ComparisonWarning::Emulated => {
            "These timings come from software emulation, and are not hardware costs.".into()
        }
        ComparisonWarning::RepeatedRun { side, copies } => format!(
            "Side {side} repeats a run in {}. Each run counts once.",
            plural(*copies as u64, "record")
        ),
        ComparisonWarning::RunOnBothSides => {
            "One run is on both sides, so they agree by construction. \
             Compare two different runs."
                .into()
        }
    }
}
