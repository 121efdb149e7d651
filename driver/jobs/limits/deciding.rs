//! Measuring until limits are decided.
//!
//! This is a group sequential test. The rules are judged only at a few moments that are fixed
//! beforehand, and each of these looks takes its share of the significance level. Judging after
//! every round and stopping at the first verdict would give false ones.

use super::rule::{Figure, Rule};
use super::{Judgement, LimitVerdict};
use crate::figure::thresholds::FEWEST_ROUNDS;
use crate::measure::group::{CaseGroup, groups};
use crate::measure::launch::Launcher;
use crate::measure::pace::Pace;
use crate::measure::request::LimitGoal;
use crate::measure::rounds;
use crate::measure::rounds::RoundsDone;
use crate::measure::side::Side;
use latfloor::record::{Record, Run};
use latfloor::term::progress::Progress;
use std::time::Duration;

/// Each look comes at twice the time of the one before, and the last at the end of the budget.
const LOOKS: u32 = 5;
/// With this many, the first look has a dozen rounds.
const PASSES_IN_A_BUDGET: u32 = 200;

/// A pass that takes this much longer than its rounds should was probably stopped, as by Ctrl-Z.
const LONGEST_OVERRUN: Duration = Duration::from_secs(1);

fn has_max(rule: &Rule) -> bool {
    rule.terms.iter().any(|term| term.figure == Figure::Max)
}

fn wants_more(judgement: &Judgement) -> bool {
    let may_tell = judgement
        .high
        .as_ref()
        .err()
        .is_none_or(|(_, doubt)| doubt.may_pass_with_time());
    match judgement.verdict {
        // A max can only grow, so it is watched for as long as the user allows.
        LimitVerdict::Met => has_max(judgement.rule),
        LimitVerdict::Exceeded => judgement.value.is_none() && may_tell,
        LimitVerdict::Undecided => may_tell,
    }
}

impl LimitGoal {
    /// The cases of the rules that more rounds may decide.
    fn look(&self, side: &Side) -> Vec<String> {
        let record = Record {
            cases: side.cases_so_far(),
            run: Some(Run {
                looks: Some(LOOKS),
                ..Run::default()
            }),
            ..Record::default()
        };
        let open = self.limits.judge(&record).into_iter().filter(wants_more);
        open.flat_map(|judgement| &judgement.rule.terms)
            .map(|term| term.id.clone())
            .collect()
    }

    /// Returns how long its rounds were meant to take, or `None` if no case could take one.
    fn pass(
        &self,
        open: &[String],
        groups: &mut [CaseGroup],
        sides: &mut [Side],
        pace: &Pace,
        launcher: &mut impl Launcher,
    ) -> Option<Duration> {
        let mut due: Vec<&mut CaseGroup> = groups
            .iter_mut()
            .filter(|group| group.has_case(sides, open) && group.can_go_on(sides))
            .collect();
        let share = self.budget / PASSES_IN_A_BUDGET / due.len().max(1) as u32;
        let mut planned = Duration::ZERO;
        for group in &mut due {
            group.least_time = group.least_time.max(share);
            planned += pace.time_at_least(&group.info, group.least_time);
            group.run_round(sides, launcher, pace, None);
            group.allow_for_slow_samples(sides, pace);
        }
        (!due.is_empty()).then_some(planned)
    }

    pub fn run(&self, sides: &mut [Side], pace: &Pace, launcher: &mut impl Launcher) -> RoundsDone {
        let mut done = if self.is_alone {
            RoundsDone {
                groups: groups(sides),
                ..RoundsDone::default()
            }
        } else {
            rounds::run(sides, &pace.within(self.budget / 2), launcher)
        };
        done.looks = Some(LOOKS);

        let mut open = self.limits.ids();
        let mut progress = Progress::new("until the limits are decided");
        // A probe's rounds are short, but one of the user's own can take many times as long as was planned.
        let has_own_cases = done.groups.iter().any(|group| group.info.is_users_own());
        let assured_passes = if has_own_cases {
            1
        } else {
            FEWEST_ROUNDS as u32
        };
        // A maximum is only as good as the time for which it was watched, so there the time in which
        // the run was stopped does not count against the budget.
        let watches_a_max = self.limits.rules.iter().any(has_max);
        let mut stopped = Duration::ZERO;
        let mut last_own_pass = launcher
            .elapsed()
            .checked_div(done.passes)
            .filter(|_| has_own_cases);
        for halvings in (0..LOOKS).rev() {
            let moment = self.budget / (1 << halvings);
            let is_due = |elapsed: Duration, pass: Option<Duration>, passes| {
                let has_room = elapsed + pass.unwrap_or_default() <= self.budget;
                elapsed < moment && has_room || halvings == 0 && passes < assured_passes
            };
            while is_due(launcher.elapsed() - stopped, last_own_pass, done.passes)
                && !launcher.is_interrupted()
            {
                let start = launcher.elapsed();
                progress.show((start - stopped).div_duration_f64(self.budget));
                let Some(planned) = self.pass(&open, &mut done.groups, sides, pace, launcher)
                else {
                    return done;
                };

                let took = launcher.elapsed() - start;
                if has_own_cases {
                    last_own_pass = Some(took);
                } else if watches_a_max {
                    stopped += took.saturating_sub(planned + LONGEST_OVERRUN);
                }
                done.passes += 1;
            }
            open = self.look(&sides[0]);
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::limits::Limits;
    use crate::measure::request::Effort;
    use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, round};
    use crate::measure::side::JobState;
    use latfloor::error::{Result, Stop};
    use latfloor::record::Case;

    const BUDGET: Duration = Duration::from_secs(32);

    /// The verdicts, and when each of the cases `a/a` and `b/b` had its last round.
    fn decide(
        rules: &[&str],
        script: impl FnMut(&Launch) -> Result<Case>,
    ) -> (Vec<LimitVerdict>, [u64; 2]) {
        let rules = rules
            .iter()
            .map(|rule| Rule::parse(rule).unwrap())
            .collect();
        let deciding = LimitGoal {
            limits: Limits {
                rules,
                required_options: Vec::new(),
            },
            budget: BUDGET,
            is_alone: true,
        };
        let ids = ["a/a", "b/b"];
        let mut sides = [Side::new(
            0,
            ids.map(|id| JobState::new(probe_job(id, 1))).into(),
            CORE,
        )];
        let mut launcher = Scripted::new(script);
        let looks = deciding
            .run(
                &mut sides,
                &Pace::fixed(Effort::Usual, false),
                &mut launcher,
            )
            .looks;

        let record = Record {
            cases: sides[0].cases_so_far(),
            run: Some(Run {
                looks,
                ..Run::default()
            }),
            ..Record::default()
        };
        let verdicts = deciding
            .limits
            .judge(&record)
            .iter()
            .map(|judgement| judgement.verdict)
            .collect();
        let end = |id| {
            launcher
                .launches
                .iter()
                .rfind(|launch| launch.job.info.id == id)
                .map_or(0, |launch| (launch.start + launch.time).as_secs())
        };
        (verdicts, ids.map(end))
    }

    #[test]
    fn each_rule_stops_at_its_first_verdict_and_a_max_takes_the_budget() {
        let steady = |launch: &Launch| Ok(round(&launch.job, 1000, 500));
        assert_eq!(
            decide(&["a/a.p99 < 2us", "b/b.max < 2us"], steady),
            (vec![LimitVerdict::Met; 2], [2, 32])
        );
        assert_eq!(
            decide(&["b/b.max < 1us"], steady),
            (vec![LimitVerdict::Exceeded], [0, 2])
        );
    }

    #[test]
    fn a_max_is_still_watched_for_its_budget_after_the_run_was_stopped() {
        let deciding = LimitGoal {
            limits: Limits {
                rules: vec![Rule::parse("a/a.max < 2us").unwrap()],
                required_options: Vec::new(),
            },
            budget: BUDGET,
            is_alone: true,
        };
        let mut sides = [Side::new(0, vec![JobState::new(probe_job("a/a", 1))], CORE)];
        let mut launcher = Scripted::new(|launch: &Launch| Ok(round(&launch.job, 1000, 500)));
        launcher.start_up = BUDGET;

        deciding.run(
            &mut sides,
            &Pace::fixed(Effort::Usual, false),
            &mut launcher,
        );

        // Each round was held up for a whole budget, of which only a second counts.
        assert!(
            (25..32).contains(&launcher.launches.len()),
            "{}",
            launcher.launches.len()
        );
    }

    #[test]
    fn a_slow_disk_is_measured_until_it_has_the_samples() {
        let disk = |launch: &Launch| {
            Ok(round(
                &launch.job,
                14_000_000,
                launch.time.as_millis() as u64 / 14,
            ))
        };
        assert_eq!(
            decide(&["a/a.p99 < 10ms"], disk),
            (vec![LimitVerdict::Exceeded], [2, 0])
        );
        assert_eq!(
            decide(&["a/a.p99 < 20ms"], disk),
            (vec![LimitVerdict::Met], [8, 0])
        );
    }

    #[test]
    fn a_case_that_cannot_run_is_not_waited_for() {
        let refused = |_: &Launch| Err(Stop::unsupported("no"));
        assert_eq!(
            decide(&["a/a.p99 < 1s"], refused),
            (vec![LimitVerdict::Undecided], [0, 0])
        );
    }

    #[test]
    fn looking_again_and_again_invents_few_verdicts() {
        let mut random = fastrand::Rng::with_seed(22);
        let mut invented = 0;
        for _ in 0..60 {
            let at_the_limit =
                |launch: &Launch| Ok(round(&launch.job, random.u64(990..=1009), 500));
            invented += i32::from(
                decide(&["a/a.p50 < 999.5ns"], at_the_limit).0 != [LimitVerdict::Undecided],
            );
        }
        assert!(invented <= 5, "{invented} of 60");
    }
}
