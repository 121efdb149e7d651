//! Waiting for floors and stopping, on scripted machines.

use super::*;
use crate::measure::job::Job;
use crate::measure::pace::Goal;
use crate::measure::request::Request;
use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, round, witnessed_round};
use crate::measure::side::JobState;
use latfloor::error::Result;
use latfloor::record::{Case, RoundResult, StopReason};

const BUDGET: Duration = Duration::from_secs(50);

struct Outcome {
    /// Those of the first side, with their floors.
    cases: Vec<Case>,
    stopping: Stopping,
    launches: Vec<Launch>,
    elapsed: Duration,
}

/// Runs the jobs as a default run does, on each of `sides`.
fn pursue(
    jobs: &[Job],
    sides: usize,
    script: impl FnMut(&Launch) -> Result<RoundResult>,
) -> Outcome {
    let side = |position| {
        Side::new(
            position,
            jobs.iter().cloned().map(JobState::new).collect(),
            CORE,
        )
    };
    let mut sides: Vec<Side> = (0..sides).map(side).collect();
    let request = Request::default();
    let mut pace = Pace::new(&request, sides.len() as u32, &[]);
    pace.goal = Some(Goal {
        precision_percent: 1.5,
        budget: BUDGET,
        most: BUDGET,
        assured_rounds: pace.rounds,
        includes_variable_cases: false,
    });

    let mut launcher = Scripted::new(script);
    launcher.start_up = Duration::from_millis(5);
    let stopping = run(&mut sides, pace, None, &mut launcher).stopping.unwrap();
    assert!(launcher.elapsed() < BUDGET + Duration::from_secs(1));

    let numbers = |side: &Side| {
        let sums = side.jobs.iter().map(|state| &state.sum);
        Vec::from_iter(sums.map(|sum| Vec::from_iter(sum.all_rounds().map(|round| round.number))))
    };
    for other in &sides[1..] {
        assert_eq!(
            numbers(&sides[0]),
            numbers(other),
            "the sides stop together"
        );
    }
    Outcome {
        cases: sides
            .remove(0)
            .into_record(Default::default(), |_| CORE)
            .cases,
        stopping,
        elapsed: launcher.elapsed(),
        launches: launcher.launches,
    }
}

fn always(_cpu: usize, _time: Duration) -> bool {
    true
}

fn variable(mut job: Job) -> Job {
    job.info.steady = Some(false);
    job
}

#[test]
fn a_quiet_machine_stops_early_however_far_its_sides_differ() {
    for factor in [0, 1] {
        let outcome = pursue(&[probe_job("a/a", 1)], 2, |launch| {
            Ok(witnessed_round(
                launch,
                100 + 900 * factor * launch.side as u64,
                always,
            ))
        });
        assert_eq!(outcome.stopping.reason, StopReason::Precision);
        assert!(outcome.launches.iter().all(|launch| launch.wait.is_zero()));
    }
}

#[test]
fn a_neighbours_pauses_go_to_the_floor_and_do_not_bias_the_percentiles() {
    let is_empty = |_, time: Duration| time.as_millis() % 100 >= 96;
    let jobs = ["a/a", "a/b", "a/c"].map(|id| probe_job(id, 1));
    let outcome = pursue(&jobs, 1, |launch| {
        Ok(witnessed_round(launch, 100, is_empty))
    });

    assert_eq!(outcome.stopping.reason, StopReason::Precision);
    assert_eq!(outcome.launches.last().unwrap().full_window, Some(224));
    for case in outcome.cases {
        let floor = case.floor.unwrap();
        assert!(floor.rounds.len() >= 6);
        assert_eq!(
            [floor.ns, case.ns.unwrap().p50.unwrap().round()],
            [100.0, 150.0]
        );
    }
}

#[test]
fn a_neighbour_that_never_rests_is_waited_for_and_gives_no_floor() {
    let outcome = pursue(&[probe_job("a/a", 1)], 1, |launch| {
        Ok(witnessed_round(launch, 100, |_, _| false))
    });
    assert_eq!(outcome.stopping.reason, StopReason::Budget);
    assert_eq!(outcome.cases[0].floor, None);
}

#[test]
fn an_erratic_case_gets_more_rounds_only_if_it_is_steady_and_then_all_through_the_run() {
    let mut jobs = Vec::from_iter((0..20).map(|number| probe_job(&format!("a/{number}"), 1)));
    jobs.extend([
        probe_job("b/steady", 1),
        variable(probe_job("b/variable", 1)),
    ]);
    let mut random = fastrand::Rng::with_seed(13);
    let outcome = pursue(&jobs, 1, |launch| {
        let ns = if launch.job.info.probe() == "a" {
            100
        } else {
            random.u64(100..900)
        };
        Ok(witnessed_round(launch, ns, always))
    });
    assert_eq!(outcome.stopping.reason, StopReason::Rounds);
    assert_eq!(outcome.stopping.unsettled, ["b/steady"]);

    let starts = |id| {
        let launches = outcome
            .launches
            .iter()
            .filter(|launch| launch.job.info.id == id);
        Vec::from_iter(launches.map(|launch| launch.start.div_duration_f64(outcome.elapsed)))
    };
    assert_eq!(starts("b/variable").len(), 6);
    assert!((14..=15).contains(&starts("b/steady").len()));
    assert!(
        starts("b/steady")
            .iter()
            .filter(|share| **share > 0.9)
            .count()
            <= 6
    );
}

#[test]
fn a_case_without_witnesses_gets_the_regular_rounds() {
    let outcome = pursue(&[probe_job("a/a", 1)], 1, |launch| {
        Ok(round(&launch.job, 100, 50))
    });
    assert_eq!(outcome.stopping.reason, StopReason::Floorless);
    assert_eq!(outcome.cases[0].rounds.len(), 6);
}
