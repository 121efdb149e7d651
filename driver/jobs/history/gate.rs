//! What `history --check` fails on.

use super::steps::FEWEST_AFTER;
use super::{CaseHistory, FEWEST_RUNS, History, HistoryRun};
use crate::figure::case::is_control;
use latfloor::system::exit::Exit;
use latfloor::term::units::some_of;
use std::collections::BTreeSet;

impl History {
    pub(super) fn find_regressions(&self) -> Vec<String> {
        let stepped = self
            .changes
            .iter()
            .filter(|change| change.is_latest && change.ratio > 1.0);
        let above = self
            .cases
            .iter()
            .filter(|case| case.is_current && case.above_established.is_some());

        let ids: BTreeSet<&String> = stepped
            .map(|change| &change.id)
            .chain(above.map(|case| &case.id))
            .collect();
        let gating = ids.into_iter().filter(|id| self.gates(id));
        gating.cloned().collect()
    }

    /// A case that only checks the method can't fail a check, unless it was named.
    fn gates(&self, title: &str) -> bool {
        !is_control(title) || self.named.iter().any(|id| id == title)
    }

    /// The steady cases that missed their cache in each of the latest runs, and not in an earlier one.
    pub fn newly_missing_their_cache(&self) -> Vec<String> {
        let (earlier, latest) = self
            .runs
            .split_at(self.runs.len().saturating_sub(FEWEST_AFTER));
        let missed_in_all =
            |runs: &[HistoryRun], id| runs.iter().all(|run| run.missed_cache.contains(id));
        let missed = latest.last().into_iter().flat_map(|run| &run.missed_cache);
        missed
            .filter(|id| missed_in_all(latest, *id) && !missed_in_all(earlier, *id))
            .cloned()
            .collect()
    }

    /// The cases that earlier runs measured, and that the machine could not run in the latest.
    pub fn newly_unsupported(&self) -> Vec<String> {
        let was_measured = |id: &&String| {
            self.cases
                .iter()
                .any(|case| case.id.split(' ').next() == Some(id))
        };
        let unsupported = self
            .runs
            .last()
            .into_iter()
            .flat_map(|run| &run.unsupported);
        unsupported.filter(was_measured).cloned().collect()
    }

    /// The cases that ended worse than they had been, and that the latest runs left out.
    pub fn lapsed_regressions(&self) -> Vec<String> {
        let ends_worse = |case: &&CaseHistory| {
            let step = case.standing_step();
            case.above_established.is_some()
                || step.is_some_and(|[before, after]| after.value > before.value)
        };
        let lapsed = self.cases.iter().filter(|case| !case.is_current);
        lapsed
            .filter(|case| ends_worse(case) && self.gates(&case.id))
            .map(|case| case.id.clone())
            .collect()
    }

    /// Whether any case that is still measured has enough runs to show a step. The runs of all its
    /// revisions count, so that a new build of latfloor does not fail a check that was passing.
    pub fn can_be_judged(&self) -> bool {
        self.cases.iter().any(|case| {
            let runs = case.values.iter().flatten().count() + case.runs_at_other_revisions;
            case.is_current && runs >= FEWEST_RUNS && self.gates(&case.id)
        })
    }

    /// Why a history without regressions still can't pass.
    fn obstacle(&self) -> Option<String> {
        let latest = self.runs.last()?;
        let lapsed = self.lapsed_regressions();
        let unsupported = [self.newly_unsupported(), self.newly_missing_their_cache()].concat();

        Some(if !lapsed.is_empty() {
            format!(
                "{} got worse, and the latest runs did not measure that",
                some_of(&lapsed)
            )
        } else if !unsupported.is_empty() {
            format!(
                "the latest run could no longer measure {}",
                some_of(&unsupported)
            )
        } else if let Some(name) = &self.undated {
            format!("{name} has no start time, and may be the latest run")
        } else if latest.failed.is_empty() && latest.is_empty {
            "the latest run measured no case".into()
        } else if !self.can_be_judged() {
            format!("a step takes {FEWEST_RUNS} runs of a case that is still measured")
        } else if !latest.failed.is_empty() {
            format!("in the latest run, {} failed", some_of(&latest.failed))
        } else {
            return None;
        })
    }

    /// The exit status of a check that fails, and the reason.
    pub fn failure(&self) -> Option<(Exit, String)> {
        if self.regressions.is_empty() {
            return Some((Exit::Failed, self.obstacle()?));
        }
        let reason = format!(
            "the latest level is worse in {}",
            some_of(&self.regressions)
        );
        Some((Exit::Regression, reason))
    }
}
