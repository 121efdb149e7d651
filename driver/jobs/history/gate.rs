//! What `history --check` fails on.

use super::steps::FEWEST_AFTER;
use super::{CaseHistory, FEWEST_RUNS, History, HistoryRun};
use crate::figure::case::{is_control, is_users_choice};
use crate::jobs::compare::view::{listed, ratio};
use crate::store::selection::is_users_own;
use latfloor::system::exit::Exit;
use std::collections::BTreeSet;

impl History {
    /// The titles of the gating cases that ended worse than they had been, among those that are still measured or are not.
    fn ending_worse(&self, is_current: bool) -> impl Iterator<Item = String> {
        let is_worse = move |case: &&CaseHistory| {
            case.is_current == is_current && case.ends_worse() && self.gates(case)
        };
        self.cases
            .iter()
            .filter(is_worse)
            .map(|case| case.title.clone())
    }

    pub(super) fn find_regressions(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.ending_worse(true)))
    }

    fn is_users_choice(&self, case: &CaseHistory) -> bool {
        is_users_choice(&case.identity.id, &self.named)
    }

    /// Whether the user chose it, and it measured slower, though that is not confirmed.
    pub fn may_be_worse(&self, case: &CaseHistory) -> bool {
        self.is_users_choice(case) && case.is_current && case.unproven.is_some()
    }

    /// A case that only checks the method can't fail a check, unless it was named.
    fn gates(&self, case: &CaseHistory) -> bool {
        !is_control(&case.identity.id) || self.is_users_choice(case)
    }

    /// The case itself, and those that have its id, each once.
    fn namesakes<'a>(&'a self, case: &'a CaseHistory) -> impl Iterator<Item = &'a CaseHistory> {
        let each_once = self
            .cases
            .chunk_by(|a, b| a.identity == b.identity)
            .map(|alike| &alike[0]);
        each_once.filter(|other| other.identity.id == case.identity.id)
    }

    /// Whether the case was measured later with other settings or other timed code.
    pub fn is_superseded(&self, case: &CaseHistory) -> bool {
        let mut others = self.namesakes(case);
        others.any(|other| other.measured_in.last() > case.measured_in.last())
    }

    /// The runs of all a probe's revisions count, so that a new build of latfloor does not fail a check that was passing.
    fn has_enough_runs(&self, case: &CaseHistory) -> bool {
        let alike = self
            .namesakes(case)
            .filter(|it| it.identity.settings == case.identity.settings)
            .filter(|it| it.identity == case.identity || !is_users_own(&case.identity.id));
        alike.map(|it| it.measured_in.len()).sum::<usize>() >= FEWEST_RUNS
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
        let was_measured = |id: &&String| self.cases.iter().any(|case| case.identity.id == **id);
        let unsupported = self
            .runs
            .last()
            .into_iter()
            .flat_map(|run| &run.unsupported);
        unsupported.filter(was_measured).cloned().collect()
    }

    /// The cases that ended worse than they had been, and that the latest runs left out.
    pub fn lapsed_regressions(&self) -> Vec<String> {
        self.ending_worse(false).collect()
    }

    /// Whether any case that is still measured has enough runs to show a step.
    pub fn can_be_judged(&self) -> bool {
        let mut current = self.cases.iter().filter(|case| case.is_current);
        current.any(|case| self.gates(case) && self.has_enough_runs(case))
    }

    /// Why a case that the user named or brought can't pass.
    fn doubt_about(&self, case: &CaseHistory) -> Option<String> {
        let id = &case.identity.id;
        let has_other_settings = self.namesakes(case).any(|it| it.identity != case.identity);
        // A folder may have other kinds of run between those of this case.
        let gaps = case.measured_in.windows(2).map(|pair| pair[1] - pair[0]);
        let is_overdue = self.runs.len() - case.measured_in.last()? > gaps.max().unwrap_or(1);
        Some(if is_overdue || !case.is_current {
            format!(
                "{id} is missing from the latest run; measure it again, or move the records that have it away"
            )
        } else if !self.has_enough_runs(case) && has_other_settings {
            format!(
                "{id} has had other arguments or settings, and only runs with the same ones are compared; it takes \
                 {FEWEST_RUNS} such runs"
            )
        } else if !self.has_enough_runs(case) {
            format!("{id} has fewer than {FEWEST_RUNS} runs")
        } else {
            format!(
                "{id} measured slower in its latest run than in earlier ones ({}), but that may be noise; more runs may \
                 decide it, and latfloor ab, in which the old and the new take turns, would",
                ratio(case.unproven?)
            )
        })
    }

    /// All that keeps a history without regressions from passing, each as a clause.
    pub fn obstacles(&self) -> Vec<String> {
        let Some(latest) = self.runs.last() else {
            return Vec::new();
        };
        let unsupported = [self.newly_unsupported(), self.newly_missing_their_cache()].concat();
        let about_cases = [
            (
                self.lapsed_regressions(),
                "the latest runs did not measure what had got worse:",
            ),
            (unsupported, "the latest run could no longer measure"),
            (latest.failed.clone(), "the latest run failed in"),
        ];
        let mut all = Vec::new();
        for (ids, words) in about_cases {
            all.extend(listed(ids).map(|ids| format!("{words} {ids}")));
        }
        if let Some(name) = &self.undated {
            all.push(format!(
                "{name} has no start time, and may be the latest run"
            ));
        }
        if latest.failed.is_empty() && latest.is_empty {
            all.push("the latest run measured no case".into());
        }

        for case in &self.cases {
            if self.is_users_choice(case)
                && !self.is_superseded(case)
                && !self.regressions.contains(&case.title)
            {
                all.extend(self.doubt_about(case));
            }
        }
        all.dedup();
        all
    }

    /// The exit status of a check that fails, and the reason.
    pub fn failure(&self) -> Option<(Exit, String)> {
        if let Some(cases) = listed(self.regressions.clone()) {
            return Some((
                Exit::Regression,
                format!("the latest level is worse in {cases}"),
            ));
        }
        let too_few =
            || format!("a step takes {FEWEST_RUNS} runs of a case that is still measured");
        let first = self.obstacles().into_iter().next();
        Some((
            Exit::Failed,
            first.or((!self.can_be_judged()).then(too_few))?,
        ))
    }
}
