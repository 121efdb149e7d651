//! Measuring until limits are decided.
//!
//! This is a group sequential test. The rules are judged only at a few moments that are fixed
//! beforehand, and each of these looks takes its share of the significance level. Judging after
//! every round and stopping at the first verdict would give false ones.

use super::rule::Rule;
use super::{Judgement, LimitVerdict, Limits};
use crate::figure::thresholds::FEWEST_ROUNDS;
use crate::measure::pace::BUDGET_PER_SIDE;
use crate::measure::request::{Effort, Request};
use crate::measure::rounds::Sequel;
use crate::measure::schedule::{RunSoFar, Schedule, Step};
use crate::measure::side::Side;
use latfloor::record::{Record, Run};
use std::collections::VecDeque;
use std::time::Duration;

/// Each look comes at twice the time of the one before, and the last at the end of the budget.
const LOOKS: u32 = 5;
/// With this many, the first look has a dozen rounds.
const PASSES_IN_A_BUDGET: u32 = 200;

/// A pass that takes this much longer than its rounds should was probably stopped, as by Ctrl-Z.
const LONGEST_OVERRUN: Duration = Duration::from_secs(1);

fn wants_more(judgement: &Judgement) -> bool {
    let may_tell = judgement
        .sum
        .high
        .as_ref()
        .err()
        .is_none_or(|doubt| doubt.may_pass_with_time);
    match judgement.verdict {
        // A quiet second says nothing of the next, so a tail is watched for as long as the user allows.
        LimitVerdict::Met => judgement.rule.has_tail(),
        LimitVerdict::Exceeded => judgement.sum.value.is_none() && may_tell,
        LimitVerdict::Undecided => may_tell,
    }
}

/// The ids of the cases that have limits on their slow samples only. A limit on a function's typical call needs
/// batches, since a single call's time includes reading the clock.
pub fn single_calls(limits: &Limits) -> Vec<String> {
    let mut ids = limits.ids();
    for term in limits.rules.iter().flat_map(|rule| &rule.terms) {
        ids.retain(|id| *id != term.id || term.basis.is_of_tail());
    }
    ids
}

/// `is_alone` says whether only the rules' cases are measured, and only for their sake.
pub fn sequel(limits: &Limits, request: &Request, is_alone: bool) -> Sequel<'static> {
    let budget = request.budget.unwrap_or(match request.effort {
        Effort::Quick => Duration::from_secs(8),
        Effort::Usual => BUDGET_PER_SIDE,
        Effort::Thorough => 10 * BUDGET_PER_SIDE,
    });
    let deciding = Deciding {
        open: limits.ids(),
        limits: limits.clone(),
        budget,
        halvings: LOOKS - 1,
        ..Deciding::default()
    };
    Sequel {
        schedule: Box::new(deciding),
        time_before: (!is_alone).then_some(budget / 2),
        looks: Some(LOOKS),
    }
}

#[derive(Default)]
struct Deciding {
    limits: Limits,
    budget: Duration,
    /// The cases of the rules that more rounds may decide.
    open: Vec<String>,
    /// The next look comes at the budget, halved this often.
    halvings: u32,
    /// How long the run seems to have been stopped.
    stopped: Duration,

    /// When the latest pass began, and how long its rounds were meant to take.
    began: Option<Duration>,
    planned: Duration,
    /// The positions of the groups that it has still to visit.
    to_visit: VecDeque<usize>,
}

impl Deciding {
    fn look(&mut self, side: &Side) {
        let record = Record {
            run: Some(Run {
                looks: Some(LOOKS),
                ..Run::default()
            }),
            ..side.record_so_far()
        };
        let open = self.limits.judge(&[record]).into_iter().filter(wants_more);
        let terms = open.flat_map(|judgement| &judgement.rule.terms);
        self.open = terms.map(|term| term.id.clone()).collect();
    }

    /// Takes the looks that are due between two passes. `None` once the last is.
    fn look_if_due(&mut self, run: &RunSoFar, now: Duration) -> Option<()> {
        let last_pass = match self.began {
            Some(began) => now - began,
            None => now.checked_div(run.passes).unwrap_or_default(),
        };
        // A probe's rounds are short, but one of the user's own can take many times as long as was planned.
        let has_own_cases = run.groups.iter().any(|group| group.info.is_users_own());
        let (room_needed, assured_passes) = if has_own_cases {
            (last_pass, 1)
        } else {
            (Duration::ZERO, FEWEST_ROUNDS as u32)
        };
        // A tail is only as good as the time for which it was watched, so there the time in which
        // the run was stopped does not count against the budget.
        if !has_own_cases && self.began.is_some() && self.limits.rules.iter().any(Rule::has_tail) {
            self.stopped += last_pass.saturating_sub(self.planned + LONGEST_OVERRUN);
        }

        let spent = now - self.stopped;
        while spent >= self.budget / (1 << self.halvings) || spent + room_needed > self.budget {
            if self.halvings == 0 {
                return (run.passes < assured_passes).then_some(());
            }
            self.halvings -= 1;
            self.look(&run.sides[0]);
        }
        Some(())
    }

    /// `None` if no case can take a round.
    fn begin_pass(&mut self, run: &mut RunSoFar, now: Duration) -> Option<()> {
        for (position, group) in run.groups.iter().enumerate() {
            if group.has_case(run.sides, &self.open) && group.can_go_on(run.sides) {
                self.to_visit.push_back(position);
            }
        }
        let share = (self.budget / PASSES_IN_A_BUDGET).checked_div(self.to_visit.len() as u32)?;

        run.passes += 1;
        self.began = Some(now);
        self.planned = Duration::ZERO;
        for position in &self.to_visit {
            let group = &mut run.groups[*position];
            group.least_time = group.least_time.max(share);
            self.planned += group.time_of_round(&run.pace, false);
        }
        Some(())
    }
}

impl Schedule for Deciding {
    fn next(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        if self.to_visit.is_empty() {
            self.look_if_due(run, now)?;
            self.begin_pass(run, now)?;
        }
        Some(Step {
            group: self.to_visit.pop_front()?,
            adapts_length: true,
            label: "until the limits are decided".into(),
            share_done: (now - self.stopped).div_duration_f64(self.budget),
            ..Step::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::launch::Launcher;
    use crate::measure::pace::Pace;
    use crate::measure::rounds;
    use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, round};
    use crate::measure::side::JobState;
    use latfloor::error::{Result, Stop};
    use latfloor::record::RoundResult;

    const BUDGET: Duration = Duration::from_secs(32);

    fn limits(rules: &[&str]) -> Limits {
        Limits {
            rules: Vec::from_iter(rules.iter().map(|rule| Rule::parse(rule).unwrap())),
            ..Limits::default()
        }
    }

    fn measure(limits: &Limits, sides: &mut [Side], launcher: &mut impl Launcher) -> Run {
        let request = Request {
            budget: Some(BUDGET),
            ..Request::default()
        };
        let sequel = sequel(limits, &request, true);
        rounds::run(sides, Pace::new(&request, 1, &[]), Some(sequel), launcher)
    }

    /// The verdicts, and when each of the cases `a/a` and `b/b` had its last round.
    fn decide(
        rules: &[&str],
        script: impl FnMut(&Launch) -> Result<RoundResult>,
    ) -> (Vec<LimitVerdict>, [u64; 2]) {
        let limits = limits(rules);
        let ids = ["a/a", "b/b"];
        let mut sides = [Side::new(
            0,
            ids.map(|id| JobState::new(probe_job(id, 1))).into(),
            CORE,
        )];
        let mut launcher = Scripted::new(script);
        let run = measure(&limits, &mut sides, &mut launcher);

        let record = Record {
            run: Some(run),
            ..sides[0].record_so_far()
        };
        let verdicts = limits
            .judge(&[record])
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
    fn each_rule_stops_at_its_first_verdict_but_a_tail_is_met_only_after_its_budget() {
        let steady = |launch: &Launch| Ok(round(&launch.job, 1000, 500));
        assert_eq!(
            decide(&["a/a.p50 < 2us", "b/b.max < 2us"], steady),
            (vec![LimitVerdict::Met; 2], [2, 32])
        );
        let late = |launch: &Launch| {
            let ns = if launch.start > BUDGET / 4 {
                9000
            } else {
                1000
            };
            Ok(round(&launch.job, ns, 500))
        };
        assert_ne!(decide(&["a/a.p99 < 2us"], late).0, [LimitVerdict::Met]);
        assert_eq!(
            decide(&["b/b.max < 1us"], steady),
            (vec![LimitVerdict::Exceeded], [0, 2])
        );
    }

    #[test]
    fn a_max_is_still_watched_for_its_budget_after_the_run_was_stopped() {
        let mut sides = [Side::new(0, vec![JobState::new(probe_job("a/a", 1))], CORE)];
        let mut launcher = Scripted::new(|launch: &Launch| Ok(round(&launch.job, 1000, 500)));
        launcher.start_up = BUDGET;

        measure(&limits(&["a/a.max < 2us"]), &mut sides, &mut launcher);

        // Each round was held up for a whole budget, of which only a second counts.
        assert!(
            (25..32).contains(&launcher.launches.len()),
            "{}",
            launcher.launches.len()
        );
    }

    #[test]
    fn only_a_function_whose_limits_are_all_on_its_tail_is_timed_call_by_call() {
        let rules = ["call/a.p99 < 1us", "call/b.max < 1us", "call/b.p50 < 1us"];
        assert_eq!(single_calls(&limits(&rules)), ["call/a"]);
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
            (vec![LimitVerdict::Met], [32, 0])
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
