//! Comparing two sides, each one record or many. `docs/comparing.md` explains the rule.

mod drift;
mod entries;
pub mod hosts;
pub mod statistics;
pub mod verdict;

use drift::Drift;
use entries::{Entries, P50, P99, gather, pairing};
use latfloor::record::{Case, Implementation, Record, UNKNOWN, Warning};
use latfloor::term::units::{plural, some_of};
use serde::Serialize;
use std::collections::BTreeSet;
use verdict::{Change, FEWEST_BOOTS, FEWEST_ROUNDS, Unit, Verdict};

/// A round's p99 is far noisier than its p50.
const P99_EXTRA_PERCENT: f64 = 20.0;
/// `--check` does not pass an unclear case whose whole interval is above this and the threshold.
const SUSPECT_RATIO: f64 = 1.5;

#[derive(Debug, Serialize)]
pub struct CaseChange {
    pub id: String,
    #[serde(rename = "impl")]
    pub implementation: Implementation,
    pub p50: Change,
    pub p99: Option<Change>,
}

impl CaseChange {
    pub fn title(&self) -> String {
        self.implementation.title(&self.id)
    }

    pub fn regressed(&self) -> bool {
        self.p99
            .iter()
            .chain([&self.p50])
            .any(|change| change.verdict == Verdict::Slower)
    }
}

/// A case that has figures on one side at most.
#[derive(Debug, Serialize)]
pub struct Unmatched {
    pub id: String,
    #[serde(rename = "impl")]
    pub implementation: Implementation,
    pub a: String,
    pub b: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// What each side is, in words.
    pub a: String,
    pub b: String,
    pub threshold_percent: f64,
    pub p99_threshold_percent: f64,
    pub cases: Vec<CaseChange>,
    pub unmatched: Vec<Unmatched>,
    pub host_differences: Vec<hosts::Difference>,
    pub warnings: Vec<Warning>,
    /// What keeps `--check` from passing, apart from regressions.
    pub obstacles: Vec<String>,
    pub summary: String,
}

impl Comparison {
    pub fn impossible(reason: &str) -> Self {
        Self {
            warnings: vec![Warning::new("unsupported", reason)],
            summary: reason.into(),
            ..Self::default()
        }
    }
}

fn boots(side: &[Record]) -> usize {
    side.iter()
        .map(|record| &record.host.boot_id)
        .collect::<BTreeSet<_>>()
        .len()
}

fn describe_side(side: &[Record]) -> String {
    let label = side.first().and_then(|first| {
        first
            .label
            .as_ref()
            .filter(|_| side.iter().all(|record| record.label == first.label))
    });
    let size = match side {
        [record] => record.started.clone().unwrap_or("1 record".into()),
        _ if side.iter().any(|record| record.host.boot_id == UNKNOWN) => {
            plural(side.len() as u64, "record")
        }
        _ => format!(
            "{} from {}",
            plural(side.len() as u64, "record"),
            plural(boots(side) as u64, "boot")
        ),
    };
    label.map_or(size.clone(), |label| format!("{label}, {size}"))
}

impl Comparison {
    fn add(&mut self, case: &Case, [a, b]: &[Entries; 2], records: [usize; 2], interleaved: bool) {
        let id = case.id.clone();
        let implementation = case.implementation;
        let title = case.title();
        let change = |pick, percent: f64| {
            let (from, to) = interleaved
                .then(|| a.paired_with(b, pick))
                .flatten()
                .or_else(|| a.values(pick).zip(b.values(pick)))?;
            Some(Change::estimate(
                &from,
                &to,
                percent / 100.0,
                a.step_ns().max(b.step_ns()),
            ))
        };
        for (side, failed) in [("A", a), ("B", b)]
            .into_iter()
            .filter_map(|(side, entries)| Some((side, entries.failure()?)))
        {
            self.obstacles
                .push(format!("in {side}, {title} {}", failed.excuse()));
        }
        let Some(mut p50) = change(P50, self.threshold_percent) else {
            let saw_no_events = b.measured().any(|(_, case)| case.counts_events());
            if a.values(P50).is_some() && b.failure().is_none() && !saw_no_events {
                self.obstacles.push(format!(
                    "{title} was measured in A, and in B is {}",
                    b.state()
                ));
            }
            return self.unmatched.push(Unmatched {
                id,
                implementation,
                a: a.state(),
                b: b.state(),
            });
        };
        if a.measured().count() == records[0]
            && b.measured().count() < records[1]
            && b.failure().is_none()
        {
            let lack = format!(
                "measured in only {} of B's {} records",
                b.measured().count(),
                records[1]
            );
            self.warnings.push(Warning::about(
                &title,
                "partly-missing",
                &format!("{lack}."),
            ));
            self.obstacles.push(format!("{title} was {lack}"));
        }
        let mut p99 = change(P99, self.p99_threshold_percent);
        let settings = [a, b].map(Entries::settings);
        if settings[0] != settings[1] || settings[0].len() > 1 {
            for change in p99.iter_mut().chain([&mut p50]) {
                change.withhold("different settings");
            }
            let [a, b] = settings.map(|settings| {
                settings
                    .into_iter()
                    .take(3)
                    .collect::<Vec<_>>()
                    .join(" or ")
            });
            let message = format!(
                "not compared, because A has {a} and B has {b}. Measure both with the same \
                 settings."
            );
            self.warnings
                .push(Warning::about(&title, "different-settings", &message));
            self.obstacles
                .push(format!("{title} was measured with different settings"));
        }
        self.cases.push(CaseChange {
            id,
            implementation,
            p50,
            p99,
        });
    }

    fn allow_for(&mut self, drift: Drift) {
        let mut took_a_verdict = false;
        let mut maybe_slower = Vec::new();
        for case in &mut self.cases {
            let taken: Vec<Verdict> = case
                .p99
                .iter_mut()
                .chain([&mut case.p50])
                .filter_map(|change| drift.discount(change))
                .collect();
            took_a_verdict |= !taken.is_empty();
            maybe_slower.extend(taken.contains(&Verdict::Slower).then(|| case.title()));
        }
        if self.cases.iter().any(|case| case.p50.unit == Unit::Rounds) {
            self.warnings.extend(drift.warning(took_a_verdict));
        }
        if !maybe_slower.is_empty() {
            self.obstacles.push(format!(
                "B is slower in {}, but so was the machine itself",
                some_of(&maybe_slower)
            ));
        }
    }

    fn add_cautions(&mut self, a: &[Record], b: &[Record], interleaved: bool) {
        let short: Vec<String> = self
            .cases
            .iter()
            .filter(|case| case.p50.has_too_few())
            .map(CaseChange::title)
            .collect();
        if !short.is_empty() {
            let cause = format!(
                "A verdict needs {FEWEST_ROUNDS} rounds a side, and {} had fewer",
                some_of(&short)
            );
            self.warnings.push(Warning::new(
                "few-rounds",
                format!("{cause}. Use latfloor run, with more --rounds."),
            ));
            self.obstacles.push(cause);
        }
        let suspect = |case: &&CaseChange| {
            case.p50.verdict == Verdict::Unclear
                && case.p50.low > Some(SUSPECT_RATIO + self.threshold_percent / 100.0)
        };
        let suspects: Vec<String> = self
            .cases
            .iter()
            .filter(suspect)
            .map(CaseChange::title)
            .collect();
        if !suspects.is_empty() {
            self.obstacles.push(format!(
                "B looks far slower in {}, but it takes more rounds or boots to tell",
                some_of(&suspects)
            ));
        }
        if self.cases.is_empty() {
            self.obstacles
                .push("the sides have no measured case in common".into());
        }
        if !interleaved && boots(a).min(boots(b)) < FEWEST_BOOTS {
            let message = format!(
                "Boot-to-boot variation is unmeasured: A has {} and B has {}. For a change that \
                 needs a reboot, compare folders with {FEWEST_BOOTS} or more boots each.",
                plural(boots(a) as u64, "boot"),
                plural(boots(b) as u64, "boot"),
            );
            self.warnings.push(Warning::new("one-boot", message));
        }
        for (name, side) in [("A", a), ("B", b)] {
            if side.iter().any(|record| record.partial) {
                self.warnings.push(Warning::new(
                    "partial",
                    format!("Side {name} has a run that was interrupted."),
                ));
            }
            if side
                .iter()
                .any(|record| record.activity.throttled_periods > Some(0))
            {
                self.warnings.push(Warning::new(
                    "throttled",
                    format!("A CPU quota throttled side {name}, so its tails are throttling."),
                ));
            }
        }
        if a.iter()
            .chain(b)
            .any(|record| record.host.hypervisor.contains("emulation"))
        {
            self.warnings.push(Warning::new(
                "emulated",
                "These timings come from software emulation, and are not hardware costs.",
            ));
        }
    }

    /// The cases whose p50 really changed, the largest change first.
    pub fn largest_changes(&self) -> Vec<&CaseChange> {
        let mut changed: Vec<&CaseChange> = self
            .cases
            .iter()
            .filter(|case| case.p50.verdict.is_change())
            .collect();
        let size = |case: &CaseChange| case.p50.ratio.map_or(0.0, |ratio| ratio.ln().abs());
        changed.sort_by(|a, b| size(b).total_cmp(&size(a)));
        changed
    }

    fn sum_up(&self) -> String {
        let p50 = |verdict| {
            self.cases
                .iter()
                .filter(|case| case.p50.verdict == verdict)
                .count()
        };
        let p99 = |verdict| {
            self.cases
                .iter()
                .filter(|case| case.p99.as_ref().is_some_and(|p99| p99.verdict == verdict))
                .count()
        };
        format!(
            "Of {}, B's p50 is slower in {}, faster in {}, the same in {} and unclear in {}; \
             its p99 is slower in {} and faster in {}.",
            plural(self.cases.len() as u64, "case"),
            p50(Verdict::Slower),
            p50(Verdict::Faster),
            p50(Verdict::Same),
            p50(Verdict::Unclear),
            p99(Verdict::Slower),
            p99(Verdict::Faster),
        )
    }
}

pub fn compare(a: &[Record], b: &[Record], threshold_percent: f64) -> Comparison {
    let [runs_a, runs_b] = [a, b].map(|side| {
        side.iter()
            .map(pairing)
            .collect::<Option<BTreeSet<_>>>()
            .filter(|runs| runs.len() == side.len())
    });
    let interleaved = runs_a.is_some() && runs_a == runs_b;
    let (host_differences, warnings) = hosts::compare(a, b, interleaved);
    // Where the hardware or the set-up differs, another speed may be the very thing that is tested.
    let drift = Drift::between(a, b).filter(|_| !warnings.iter().any(hosts::is_spoiler));
    let mut comparison = Comparison {
        a: describe_side(a),
        b: describe_side(b),
        threshold_percent,
        p99_threshold_percent: threshold_percent + P99_EXTRA_PERCENT,
        host_differences,
        warnings,
        ..Comparison::default()
    };
    for (case, entries) in gather([a, b]).iter() {
        comparison.add(case, entries, [a.len(), b.len()], interleaved);
    }
    verdict::judge(comparison.cases.iter_mut().map(|case| &mut case.p50));
    verdict::judge(
        comparison
            .cases
            .iter_mut()
            .filter_map(|case| case.p99.as_mut()),
    );
    if let Some(drift) = drift {
        comparison.allow_for(drift);
    }
    comparison.add_cautions(a, b, interleaved);
    comparison.summary = comparison.sum_up();
    comparison
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record};

    fn boot(id: usize, level: f64) -> Record {
        let mut record = record([case("a/b", &[level; 10])]);
        record.host.boot_id = id.to_string();
        record
    }

    #[test]
    fn with_enough_boots_their_variation_decides() {
        let boots = |levels: &[f64]| {
            levels
                .iter()
                .enumerate()
                .map(|(id, level)| boot(id, *level))
                .collect::<Vec<_>>()
        };
        let a = boots(&[100.0, 125.0, 90.0]);
        let b = boots(&[130.0, 105.0, 140.0]);
        let many = compare(&a, &b, 5.0);
        let one = compare(&a[..1], &b[..1], 5.0);
        assert_eq!(
            (many.cases[0].p50.unit, many.cases[0].p50.verdict),
            (Unit::Boots, Verdict::Unclear)
        );
        assert_eq!(
            (one.cases[0].p50.unit, one.cases[0].p50.verdict),
            (Unit::Rounds, Verdict::Slower)
        );
        assert_eq!(
            [&many, &one].map(|comparison| comparison
                .warnings
                .iter()
                .any(|warning| warning.code == "one-boot")),
            [false, true]
        );
    }

    #[test]
    fn a_case_that_some_boots_lack_or_that_is_probably_far_slower_is_an_obstacle() {
        let mut lacking = [0, 1, 2].map(|id| boot(id, 100.0));
        let whole = lacking.clone();
        lacking[1].cases.clear();
        assert!(compare(&whole, &lacking, 5.0).obstacles[0].contains("2 of B's 3"));
        let among_many = |id, level| {
            let mut record = boot(id, level);
            record
                .cases
                .extend((0..60).map(|other| case(&format!("x/{other}"), &[100.0; 10])));
            record
        };
        let a = [0, 1, 2].map(|id| among_many(id, 100.0));
        let comparison = compare(
            &a,
            &[
                among_many(0, 270.0),
                among_many(1, 300.0),
                among_many(2, 340.0),
            ],
            5.0,
        );
        assert!(
            comparison.cases[0].p50.verdict == Verdict::Unclear
                && comparison.obstacles[0].contains("far slower")
        );
    }

    #[test]
    fn pairing_cancels_shared_noise_but_only_within_one_run() {
        let drifting = [100.0, 180.0, 130.0, 90.0, 160.0, 200.0, 110.0, 150.0];
        let side = |factor: f64, run: &str| {
            let run = Some(latfloor::record::Run {
                pairing: Some(run.into()),
                ..Default::default()
            });
            [Record {
                run,
                ..record([case("a/b", &drifting.map(|ns| ns * factor))])
            }]
        };
        assert_eq!(
            compare(&side(1.0, "x"), &side(1.1, "x"), 5.0).cases[0]
                .p50
                .verdict,
            Verdict::Slower
        );
        assert_eq!(
            compare(&side(1.0, "x"), &side(1.1, "y"), 5.0).cases[0]
                .p50
                .verdict,
            Verdict::Unclear
        );
    }

    #[test]
    fn what_failed_went_missing_or_was_set_differently_is_an_obstacle() {
        let a =
            record(["x/kept", "x/gone", "x/broken", "x/resized"].map(|id| case(id, &[100.0; 10])));
        let mut b =
            record(["x/kept", "x/new", "x/broken", "x/resized"].map(|id| case(id, &[300.0; 10])));
        b.cases[2].stop(&latfloor::error::Stop::Failed("it crashed".into()));
        b.cases[3].settings.insert("size".into(), 1024.into());
        let comparison = compare(&[a], &[b], 5.0);
        assert_eq!(
            comparison
                .cases
                .iter()
                .map(|case| case.p50.verdict)
                .collect::<Vec<_>>(),
            [Verdict::Slower, Verdict::Unclear]
        );
        assert_eq!(
            comparison
                .unmatched
                .iter()
                .map(|case| case.id.as_str())
                .collect::<Vec<_>>(),
            ["x/gone", "x/broken", "x/new"]
        );
        assert_eq!(comparison.obstacles.len(), 3);
    }
}
