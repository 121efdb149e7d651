//! The remedies that a process can try without changing the machine, and what each one saved.

use crate::figure::change::Change;
use crate::figure::verdict::Verdict;
use crate::jobs::compare;
use crate::jobs::compare::warning::ComparisonWarning;
use crate::jobs::compare::{CaseChange, Comparison};
use latfloor::record::{Implementation, Quantity, Record};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Remedy {
    Slack,
    Awake,
    Netns,
    Cpu,
    Local,
}

impl Remedy {
    /// The cases that it may help.
    pub fn cases(self) -> &'static [&'static str] {
        match self {
            Self::Slack => &["sleep/default"],
            Self::Awake => &["wake/idle", "sleep/tight", "tcp/blocking"],
            Self::Netns => &["tcp/blocking", "tcp/local"],
            Self::Cpu => &["sleep/tight", "jitter/gaps"],
            Self::Local => &["wake/futex-cross", "wake/pipe-cross", "tcp/blocking"],
        }
    }

    /// Pairs of a case and its stand-in: another case that does the same work with the remedy
    /// applied.
    pub fn stand_ins(self) -> &'static [[&'static str; 2]] {
        match self {
            Self::Slack => &[["sleep/default", "sleep/tight"]],
            Self::Local => &[
                ["wake/futex-cross", "wake/futex"],
                ["wake/pipe-cross", "wake/pipe"],
                ["tcp/blocking", "tcp/local"],
            ],
            Self::Awake | Self::Netns | Self::Cpu => &[],
        }
    }
}

/// Why an experiment has no comparison.
pub enum NotTried {
    /// It can't run here, for the reason that the machine or a case gave.
    Impossible(String),
    /// The run was interrupted before the experiment began.
    NotStarted,
    /// The run was interrupted before both of its sides had a result.
    Unfinished,
}

pub struct Experiment {
    pub name: Remedy,
    pub reason: Option<NotTried>,
    pub comparison: Option<Comparison>,
    /// The baseline's and the remedy's, with each stand-in under the id that it stands for.
    pub records: Vec<Record>,
}

/// A remedy that cuts the time lost by this much in each second ranks above any saving on a single
/// operation.
const MUCH_TIME_LOST_NS: f64 = 1e7;

/// A figure of a case that a remedy improved.
#[derive(Clone, Copy)]
pub struct Saving<'a> {
    pub case: &'a CaseChange,
    pub quantity: Quantity,
    pub change: &'a Change,
}

impl Saving<'_> {
    pub fn amount(self) -> f64 {
        self.change.a - self.change.b
    }

    /// The time saved on each operation. `None` if the saving is in a tail or in interruptions.
    pub fn ns(self) -> Option<f64> {
        matches!(self.quantity, Quantity::Floor | Quantity::P50).then(|| self.amount())
    }

    /// Savings of different quantities can't be weighed against each other, so they are ranked
    /// by the class of their quantity first, and only then by their size.
    fn worth(self) -> (u8, u64) {
        let class = match self.quantity {
            Quantity::TimeLost if self.amount() >= MUCH_TIME_LOST_NS => 4,
            Quantity::Floor | Quantity::P50 | Quantity::CpuTime => 3,
            Quantity::TimeLost => 2,
            Quantity::P99 => 1,
            Quantity::StallRate => 0,
        };
        (class, self.amount() as u64)
    }
}

/// Gives each stand-in the id, settings and revision of the case that it stands for. The two differ
/// only by the remedy, and a comparison would otherwise refuse to match them.
fn match_stand_ins(remedy: Remedy, baseline: &mut Record, tried: &mut Record) {
    for [id, stand_in] in remedy.stand_ins() {
        let original = baseline.cases.iter_mut().find(|case| case.id == *id);
        let other = tried.cases.iter_mut().find(|case| case.id == *stand_in);
        let Some((original, other)) = original.zip(other) else {
            continue;
        };

        other.id = original.id.clone();
        other.settings = original.settings.clone();
        other.revision = original.revision;
        other.cpus = original.cpus.clone();
        original.other_floors.clear();
        if let Some(floor) = &mut original.floor {
            floor.core_to_core_ns = None;
        }
    }
}

impl Experiment {
    pub fn refused(name: Remedy, reason: NotTried) -> Self {
        Self {
            name,
            reason: Some(reason),
            comparison: None,
            records: Vec::new(),
        }
    }

    pub fn judge(
        name: Remedy,
        mut baseline: Record,
        mut tried: Record,
        threshold_percent: f64,
    ) -> Self {
        match_stand_ins(name, &mut baseline, &mut tried);
        let records = vec![baseline, tried];
        let mut comparison = compare::compare(&records[..1], &records[1..], threshold_percent);
        if comparison.cases.is_empty() {
            let mut cases = records.iter().flat_map(|record| &record.cases);
            let reason = cases.find_map(|case| case.reason.clone());
            return Self::refused(
                name,
                reason.map_or(NotTried::Unfinished, NotTried::Impossible),
            );
        }

        // A remedy either moves the case to another CPU on purpose or changes nothing that a record
        // shows, so neither deserves a warning.
        comparison.warnings.retain(|warning| {
            !matches!(
                warning,
                ComparisonWarning::NoDifference | ComparisonWarning::DifferentPlacement
            )
        });
        Self {
            name,
            reason: None,
            comparison: Some(comparison),
            records,
        }
    }

    pub fn cases(&self) -> impl Iterator<Item = &CaseChange> {
        self.comparison
            .iter()
            .flat_map(|comparison| &comparison.cases)
            .filter(|case| case.name.implementation == Implementation::Rust)
    }

    /// Its most valuable saving.
    pub fn best(&self) -> Option<Saving<'_>> {
        let mut savings = Vec::new();
        for case in self.cases() {
            for quantity in [case.lead(), case.kind.tail()] {
                let change = case
                    .of(quantity)
                    .filter(|change| change.verdict == Verdict::Faster);
                savings.extend(change.map(|change| Saving {
                    case,
                    quantity,
                    change,
                }));
            }
        }
        savings.into_iter().max_by_key(|saving| saving.worth())
    }
}

/// The largest saving first, then those that saved nothing, then those that could not run.
pub fn rank(experiments: &mut [Experiment]) {
    experiments.order_by_key(|experiment| {
        let worth = experiment.best().map(Saving::worth);
        Reverse((worth, experiment.comparison.is_some()))
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, interruptions, record, sampled};

    fn tried(name: Remedy, [before, after]: [(&str, f64); 2]) -> Experiment {
        let side = |(id, ns): (&str, f64)| {
            let mut case = case(id, &[ns; 8]);
            case.settings.insert("which".into(), id.into());
            // A stand-in is another case, so it may be at another revision too.
            case.revision = id.len() as u32;
            record([case])
        };
        Experiment::judge(name, side(before), side(after), 5.0)
    }

    #[test]
    fn remedies_are_ranked_by_the_time_that_they_saved() {
        let mut all = [
            Experiment::refused(Remedy::Cpu, NotTried::Impossible("one CPU".into())),
            tried(Remedy::Netns, [("tcp/local", 9e3), ("tcp/local", 12e3)]),
            tried(Remedy::Local, [("tcp/blocking", 20e3), ("tcp/local", 2e3)]),
            tried(
                Remedy::Slack,
                [("sleep/default", 90e3), ("sleep/tight", 40e3)],
            ),
        ];
        rank(&mut all);

        let savings = all.map(|each| (each.name, each.best().and_then(Saving::ns).map(f64::round)));
        assert_eq!(
            savings,
            [
                (Remedy::Slack, Some(50e3)),
                (Remedy::Local, Some(18e3)),
                (Remedy::Netns, None),
                (Remedy::Cpu, None)
            ]
        );
    }

    #[test]
    fn a_cpu_given_back_comes_first_and_a_better_tail_counts() {
        let lost = |ns| record([interruptions(&[(40, ns)])]);
        let tail = |ns| {
            let round = [vec![100.0; 950], vec![ns; 50]].concat();
            record([sampled("sleep/tight", &vec![round; 8])])
        };
        let mut all = [
            Experiment::judge(Remedy::Awake, tail(9e5), tail(1e3), 5.0),
            tried(Remedy::Local, [("tcp/blocking", 20e3), ("tcp/local", 2e3)]),
            Experiment::judge(Remedy::Cpu, lost(3e6), lost(1e3), 5.0),
        ];
        rank(&mut all);

        assert_eq!(
            all.map(|each| each.best().map(|saving| saving.quantity)),
            [Quantity::TimeLost, Quantity::P50, Quantity::P99].map(Some)
        );
    }
}
