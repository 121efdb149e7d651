//! The order of rounds. Every case gets one before any gets its next, so that each is spread over
//! the whole run.

use super::launch::Launcher;
use super::pace::Pace;
use super::side::{Side, Task};
use super::stopping::is_settled;
use latfloor::record::{StopReason, Stopping};
use latfloor::term::progress::Progress;
use std::time::Duration;

#[derive(Clone, Copy)]
struct Seat {
    side: usize,
    task: usize,
}

/// Everything that measures one case. These run next to each other.
struct Group {
    id: String,
    time: Duration,
    seats: Vec<Seat>,
    wants_more: bool,
    last_round: Duration,
}

fn groups(sides: &[Side], pace: &Pace) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (side, Side { tasks, .. }) in sides.iter().enumerate() {
        for (task, Task { job, .. }) in tasks.iter().enumerate() {
            let seat = Seat { side, task };
            match groups.iter_mut().find(|group| group.id == job.info.id) {
                Some(group) => group.seats.push(seat),
                None => groups.push(Group {
                    id: job.info.id.clone(),
                    time: pace.time(&job.info),
                    seats: vec![seat],
                    wants_more: true,
                    last_round: Duration::ZERO,
                }),
            }
        }
    }
    groups
}

impl Group {
    /// A settled case still gets a round now and then, so that it sees all of a long run.
    fn is_due(&self, elapsed: Duration) -> bool {
        self.wants_more || elapsed - self.last_round > elapsed / 4
    }

    fn run_round(&mut self, sides: &mut [Side], launcher: &mut impl Launcher, number: u32) {
        self.last_round = launcher.elapsed();
        for seat in &self.seats {
            let side = &mut sides[seat.side];
            if !side.tasks[seat.task].merged.has_stopped() && !launcher.is_interrupted() {
                side.run_round(launcher, seat.task, self.time, number);
            }
        }
        // Whatever going first costs, everyone pays it equally often.
        self.seats.rotate_left(1);
    }
}

/// A case goes on while any side wants more of it, so that the sides' rounds stay in pairs.
fn review(groups: &mut [Group], sides: &[Side], pace: &Pace) {
    let states_of = |side: &Side| pace.goal.map(|_| side.states()).unwrap_or_default();
    let states: Vec<_> = sides.iter().map(states_of).collect();
    for group in groups {
        group.wants_more = group.seats.iter().any(|seat| {
            let merged = &sides[seat.side].tasks[seat.task].merged;
            !merged.has_stopped() && !is_settled(merged.so_far(), &states[seat.side], pace)
        });
    }
}

/// How far the rounds went.
pub struct Extent {
    pub passes: u32,
    pub stopping: Option<Stopping>,
}

fn why_stopped(groups: &[Group], pace: &Pace, elapsed: Duration) -> Option<Stopping> {
    let goal = pace.goal?;
    let wanting = groups.iter().filter(|group| group.wants_more);
    let unsettled: Vec<String> = wanting.map(|group| group.id.clone()).collect();
    let reason = if unsettled.is_empty() {
        StopReason::Precision
    } else if elapsed >= goal.budget {
        StopReason::Budget
    } else {
        StopReason::Rounds
    };
    Some(Stopping {
        reason,
        precision_percent: goal.precision_percent,
        budget_ms: goal.budget.as_millis() as u64,
        unsettled,
    })
}

pub fn run(sides: &mut [Side], pace: &Pace, launcher: &mut impl Launcher) -> Extent {
    let mut groups = groups(sides, pace);
    let cost = |group: &Group| group.time * group.seats.len() as u32;
    let planned = groups.iter().map(cost).sum::<Duration>() * pace.rounds;
    let most_passes = pace.goal.map_or(pace.rounds, |goal| goal.most_rounds);
    let is_over_budget = |pass, elapsed| {
        pace.goal
            .is_some_and(|goal| pass > goal.assured_rounds && elapsed >= goal.budget)
    };

    let mut progress = Progress::new("");
    let mut done = Duration::ZERO;
    let mut passes = 0;
    while passes < most_passes && groups.iter().any(|group| group.wants_more) {
        if launcher.is_interrupted() || is_over_budget(passes + 1, launcher.elapsed()) {
            break;
        }
        passes += 1;
        for group in &mut groups {
            let elapsed = launcher.elapsed();
            if !group.is_due(elapsed) || is_over_budget(passes, elapsed) {
                continue;
            }
            if let Some(goal) = pace.goal {
                progress.label = format!("round {passes}, {}", group.id);
                progress.show(elapsed.div_duration_f64(goal.budget));
            } else {
                progress.label = format!("round {passes} of {most_passes}, {}", group.id);
                progress.show(done.div_duration_f64(planned));
            }
            group.run_round(sides, launcher, passes);
            done += cost(group);
        }
        review(&mut groups, sides, pace);
    }

    let stopping = why_stopped(&groups, pace, launcher.elapsed());
    Extent {
        passes,
        stopping: stopping.filter(|_| !launcher.is_interrupted()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::job::Job;
    use crate::measure::pace::Goal;
    use crate::measure::request::Effort;
    use crate::measure::scripted::{
        Launch, Scripted, probe_job, reference_job, round, witnessed_round,
    };
    use latfloor::clock::trust::Choice;
    use latfloor::error::{Result, Stop};
    use latfloor::record::{Case, Status};

    fn steady(launch: &Launch) -> Result<Case> {
        Ok(round(&launch.job, 100, 50))
    }

    /// Three rounds of the same jobs on each side. Returns the first side's cases.
    fn measure(jobs: &[Job], sides: usize, launcher: &mut impl Launcher) -> Vec<Case> {
        let tasks = || jobs.iter().cloned().map(Task::new).collect();
        let mut sides: Vec<Side> = (0..sides).map(|side| Side::new(side, tasks())).collect();
        let mut pace = Pace::fixed(Effort::Usual, false);
        pace.rounds = 3;
        run(&mut sides, &pace, launcher);
        sides.remove(0).into_record().cases
    }

    #[test]
    fn rounds_are_spread_by_weight_and_sides_take_turns_to_go_first() {
        let mut launcher = Scripted::new(steady);
        let cases = measure(
            &[probe_job("a/a", 1), probe_job("b/b", 5)],
            2,
            &mut launcher,
        );

        let describe = |launch: &Launch| format!("{}{}", launch.job.info.name(), launch.side);
        let order: Vec<String> = launcher.launches.iter().map(describe).collect();
        assert_eq!(order.join(" "), "a0 a1 b0 b1 a1 a0 b1 b0 a0 a1 b0 b1");
        assert_eq!(launcher.launches[2].time, Duration::from_millis(90));
        assert_eq!(launcher.launches[2].start, Duration::from_millis(36));

        let starts: Vec<u64> = cases[0].rounds.iter().map(|round| round.start_ms).collect();
        assert_eq!(starts, [0, 234, 432]);
    }

    #[test]
    fn a_failed_case_gets_no_more_rounds_and_the_rest_go_on() {
        let mut launcher = Scripted::new(|launch| match (launch.job.info.name(), launch.earlier) {
            ("a", 1) => Err(Stop::Failed("it crashed".into())),
            _ => steady(launch),
        });
        let cases = measure(
            &[probe_job("a/a", 1), probe_job("b/b", 1)],
            1,
            &mut launcher,
        );

        assert_eq!(launcher.launches.len(), 5);
        assert_eq!(cases[0].reason.as_deref(), Some("it crashed (in round 2)"));
        assert_eq!(cases[0].ns, None);
        assert_eq!(cases[0].rounds.len(), 1);
        assert_eq!(cases[1].samples, 150);
    }

    #[test]
    fn an_unsteady_counter_is_given_up_for_good_unless_it_was_asked_for() {
        let attempt = |clock, works_without_counter| {
            let mut launcher = Scripted::new(|launch| {
                let fell_back = launch.job.clock == Choice::Monotonic;
                if launch.earlier == 0 || fell_back && works_without_counter {
                    steady(launch)
                } else {
                    Err(Stop::UnsteadyClock)
                }
            });
            let cases = measure(
                &[Job {
                    clock,
                    ..reference_job("a/a", 1)
                }],
                1,
                &mut launcher,
            );
            let clocks: Vec<Choice> = launcher
                .launches
                .iter()
                .map(|launch| launch.job.clock)
                .collect();
            (cases[0].status, clocks)
        };

        use Choice::{Auto, Counter, Monotonic};
        assert_eq!(
            attempt(Auto, true),
            (Status::Ok, vec![Auto, Auto, Monotonic, Monotonic])
        );
        assert_eq!(
            attempt(Auto, false),
            (Status::Failed, vec![Auto, Auto, Monotonic])
        );
        assert_eq!(
            attempt(Counter, true),
            (Status::Failed, vec![Counter, Counter])
        );
    }

    #[test]
    fn an_interruption_keeps_the_finished_rounds_and_fails_nothing() {
        let mut launcher = Scripted::new(|launch| match launch.job.info.name() {
            "b" => Err(Stop::Failed("interrupted".into())),
            _ => steady(launch),
        });
        launcher.interruption = Duration::from_millis(20);
        let cases = measure(
            &["a/a", "b/b", "c/c"].map(|id| probe_job(id, 1)),
            1,
            &mut launcher,
        );

        assert_eq!(launcher.launches.len(), 2);
        assert_eq!(cases.len(), 1);
        assert_eq!(cases[0].status, Status::Ok);
    }

    /// Runs two sides of the jobs towards 1 % within 10 s. Returns the first side's cases.
    fn pursue(ids: &[&str], script: impl FnMut(&Launch) -> Result<Case>) -> (Vec<Case>, Stopping) {
        let tasks = || ids.iter().map(|id| Task::new(probe_job(id, 1))).collect();
        let mut sides = [Side::new(0, tasks()), Side::new(1, tasks())];
        let mut pace = Pace::fixed(Effort::Usual, false);
        pace.goal = Some(Goal {
            precision_percent: 1.0,
            budget: Duration::from_secs(10),
            assured_rounds: 1,
            least_rounds: 6,
            most_rounds: 1000,
        });

        let mut launcher = Scripted::new(script);
        let stopping = run(&mut sides, &pace, &mut launcher).stopping.unwrap();
        assert!(launcher.elapsed() < Duration::from_millis(10_040));
        let [a, b] = sides.map(|side| side.into_record().cases);
        let numbers = |case: &Case| Vec::from_iter(case.rounds.iter().map(|round| round.number));
        assert!(
            a.iter().map(numbers).eq(b.iter().map(numbers)),
            "the sides stop together"
        );
        (a, stopping)
    }

    #[test]
    fn a_quiet_machine_stops_early_however_far_its_sides_differ() {
        for factor in [0, 1] {
            let (cases, stopping) = pursue(&["a/a"], |launch| {
                Ok(witnessed_round(
                    &launch.job,
                    100 + 900 * factor * launch.side as u64,
                    true,
                ))
            });
            assert_eq!(stopping.reason, StopReason::Precision);
            assert_eq!(cases[0].rounds.len(), 6);
        }
    }

    #[test]
    fn a_case_that_rarely_has_the_core_on_one_side_gets_more_rounds() {
        let (cases, stopping) = pursue(&["a/a"], |launch| {
            let is_alone = launch.side == 0 || launch.earlier % 7 == 6;
            Ok(witnessed_round(&launch.job, 100, is_alone))
        });
        assert_eq!(stopping.reason, StopReason::Precision);
        assert_eq!(cases[0].rounds.len(), 35);
    }

    #[test]
    fn an_erratic_case_takes_the_budget_and_a_settled_one_still_spans_the_run() {
        let mut random = fastrand::Rng::with_seed(13);
        let (cases, stopping) = pursue(&["a/steady", "a/erratic"], |launch| {
            let ns = if launch.job.info.name() == "steady" {
                100
            } else {
                random.u64(100..900)
            };
            Ok(witnessed_round(&launch.job, ns, true))
        });
        assert_eq!(stopping.reason, StopReason::Budget);
        assert_eq!(stopping.unsettled, ["a/erratic"]);
        assert!(cases[0].rounds.len() * 10 < cases[1].rounds.len());
        assert!(cases[0].rounds.last().unwrap().start_ms > 7000);
    }

    #[test]
    fn a_case_without_witnesses_gets_the_usual_rounds() {
        let (cases, _) = pursue(&["a/a"], steady);
        assert_eq!(cases[0].rounds.len(), 10);
    }
}
