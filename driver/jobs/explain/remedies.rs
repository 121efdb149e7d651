//! The remedies that a process can try without changing the machine, and what each one saved.

use crate::figure::verdict::Verdict;
use crate::jobs::compare::{CaseChange, Comparison, FigureChange, Names, compare_chosen};
use crate::refusal::Checked;
use latfloor::record::{Implementation, Quantity, Record};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;
use std::cmp::Reverse;
use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display, VariantArray)]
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
    /// All of them, if no name is given.
    pub fn chosen(names: &[String]) -> Checked<Vec<Self>> {
        let known = Vec::from_iter(Self::VARIANTS.iter().map(Self::to_string));
        if let Some(name) = names.iter().find(|name| !known.contains(name)) {
            return Err(format!(
                "there is no experiment '{name}'; choose from {}",
                known.join(", ")
            ));
        }
        let mut chosen = Self::VARIANTS.to_vec();
        chosen.retain(|remedy| names.is_empty() || names.contains(&remedy.to_string()));
        Ok(chosen)
    }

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

#[derive(Serialize)]
pub struct Experiment {
    pub name: Remedy,
    /// Why there is no comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A is the baseline and B has the remedy, with each stand-in under the id that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

/// A remedy that cuts the time lost by this much in each second ranks above any saving on a single
/// operation.
const MUCH_TIME_LOST_NS: f64 = 1e7;

pub fn amount(saving: &FigureChange) -> f64 {
    saving.change.a - saving.change.b
}

/// Savings of different quantities can't be weighed against each other, so they are ranked
/// by the class of their quantity first, and only then by their size.
fn worth(saving: &FigureChange) -> (u8, u64) {
    let class = match saving.quantity {
        Quantity::TimeLost if amount(saving) >= MUCH_TIME_LOST_NS => 4,
        Quantity::Floor | Quantity::P50 | Quantity::CpuTime => 3,
        Quantity::TimeLost => 2,
        Quantity::P99 => 1,
        Quantity::StallRate => 0,
    };
    (class, amount(saving) as u64)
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
    pub fn refused(name: Remedy, reason: &str) -> Self {
        Self {
            name,
            reason: Some(reason.into()),
            comparison: None,
        }
    }

    pub fn judge(
        name: Remedy,
        mut baseline: Record,
        mut tried: Record,
        threshold_percent: f64,
    ) -> Self {
        match_stand_ins(name, &mut baseline, &mut tried);
        let reason = baseline
            .cases
            .iter()
            .chain(&tried.cases)
            .find_map(|case| case.reason.clone());
        let mut comparison = compare_chosen(
            [vec![baseline], vec![tried]],
            threshold_percent,
            &[],
            Names::default(),
        );
        if comparison.cases.is_empty() {
            return Self::refused(name, reason.as_deref().unwrap_or("it was interrupted"));
        }

        // A remedy either moves the case to another CPU on purpose or changes nothing that a record
        // shows, so neither deserves a warning.
        comparison
            .warnings
            .retain(|warning| !["no-difference", "different-placement"].contains(&&*warning.code));
        Self {
            name,
            reason: None,
            comparison: Some(comparison),
        }
    }

    pub fn cases(&self) -> impl Iterator<Item = &CaseChange> {
        self.comparison
            .iter()
            .flat_map(|comparison| &comparison.cases)
            .filter(|case| case.implementation == Implementation::Rust)
    }

    /// Its most valuable saving.
    pub fn best(&self) -> Option<FigureChange<'_>> {
        let figures = self
            .cases()
            .flat_map(|case| [case.figure(case.lead()), case.figure(case.kind.tail())]);
        let savings = figures
            .flatten()
            .filter(|figure| figure.change.verdict == Verdict::Faster);
        savings.max_by_key(worth)
    }
}

/// The largest saving first, then those that saved nothing, then those that could not run.
pub fn rank(experiments: &mut [Experiment]) {
    experiments.order_by_key(|experiment| {
        let worth = experiment.best().as_ref().map(worth);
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
            Experiment::refused(Remedy::Cpu, "one CPU"),
            tried(Remedy::Netns, [("tcp/local", 9e3), ("tcp/local", 12e3)]),
            tried(Remedy::Local, [("tcp/blocking", 20e3), ("tcp/local", 2e3)]),
            tried(
                Remedy::Slack,
                [("sleep/default", 90e3), ("sleep/tight", 40e3)],
            ),
        ];
        rank(&mut all);

        let savings = all.map(|each| (each.name, each.best().map(|best| amount(&best).round())));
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
