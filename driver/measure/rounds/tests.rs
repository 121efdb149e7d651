//! Pacing, retries and stopping, on scripted rounds.

use super::*;
use crate::measure::job::Job;
use crate::measure::request::Request;
use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, reference_job, round};
use crate::measure::side::JobState;
use latfloor::clock::trust::Choice;
use latfloor::error::{Result, Stop};
use latfloor::record::{Case, RoundResult, Status};

fn steady(launch: &Launch) -> Result<RoundResult> {
    Ok(round(&launch.job, 100, 50))
}

/// Three rounds of the same jobs on each side. Returns the first side's cases.
fn measure(jobs: &[Job], sides: usize, launcher: &mut impl Launcher) -> Vec<Case> {
    let jobs = || jobs.iter().cloned().map(JobState::new).collect();
    let mut sides: Vec<Side> = (0..sides)
        .map(|side| Side::new(side, jobs(), CORE))
        .collect();
    let request = Request {
        rounds: Some(3),
        ..Request::default()
    };
    run(&mut sides, Pace::new(&request, 1, &[]), None, launcher);
    sides
        .remove(0)
        .into_record(Default::default(), |_| CORE)
        .cases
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
fn a_passing_refusal_costs_a_pause_and_no_round() {
    let outage = Duration::from_millis(40)..Duration::from_millis(90);
    let mut launcher = Scripted::new(|launch| {
        if outage.contains(&launch.start) {
            Err(Stop::unsupported("no processes"))
        } else {
            steady(launch)
        }
    });
    let cases = measure(
        &[probe_job("a/a", 1), probe_job("b/b", 1)],
        1,
        &mut launcher,
    );

    assert!(
        cases
            .iter()
            .all(|case| case.samples == 150 && !case.had_trouble())
    );
    let loss = &cases[1].lost[0];
    assert_eq!(
        (loss.round, &*loss.reason, loss.recovered),
        (2, "no processes", true)
    );
}

#[test]
fn rounds_that_a_busy_machine_refuses_are_on_record_and_fail_nothing() {
    let mut launcher = Scripted::new(|launch| match launch.earlier {
        0 => steady(launch),
        _ => Err(Stop::unsupported("the CPU is taken")),
    });
    let cases = measure(&[probe_job("a/a", 1)], 1, &mut launcher);
    assert!(cases[0].lost.iter().any(|loss| !loss.recovered));
    assert!(cases[0].figures().is_some() && !cases[0].had_trouble());
}

#[test]
fn work_that_failed_is_on_record_even_if_a_retry_succeeds() {
    let mut launcher = Scripted::new(|launch| match launch.earlier {
        1 => Err(Stop::Failed("it crashed".into())),
        _ => steady(launch),
    });
    let case = measure(&[probe_job("a/a", 1)], 1, &mut launcher).remove(0);
    assert_eq!((case.status, case.rounds.len()), (Status::Ok, 3));
    assert!(case.had_trouble());
}

#[test]
fn a_lasting_fault_keeps_the_good_rounds_and_pauses_only_once() {
    let mut launcher = Scripted::new(|launch| match launch.earlier {
        0 => steady(launch),
        _ => Err(Stop::NotStarted("it is gone".into())),
    });
    let cases = measure(
        &[probe_job("a/a", 1), probe_job("b/b", 1)],
        1,
        &mut launcher,
    );

    assert!(
        cases
            .iter()
            .all(|case| case.figures().is_some() && case.had_trouble())
    );
    assert_eq!(launcher.elapsed(), Duration::from_millis(8 * 18 + 360));
}

#[test]
fn a_case_that_never_works_gets_one_more_chance() {
    let mut launcher = Scripted::new(|_| Err(Stop::unsupported("no ring")));
    let case = measure(&[probe_job("a/a", 1)], 1, &mut launcher).remove(0);
    assert_eq!((case.status, case.lost.len()), (Status::Unsupported, 0));
    assert_eq!(launcher.elapsed(), Duration::from_millis(2 * 18));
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
        let mut clocks: Vec<Choice> = launcher
            .launches
            .iter()
            .map(|launch| launch.job.clock)
            .collect();
        clocks.dedup();
        (cases[0].had_trouble(), clocks)
    };

    use Choice::{Auto, Counter, Monotonic};
    assert_eq!(attempt(Auto, true), (false, vec![Auto, Monotonic]));
    assert_eq!(attempt(Auto, false), (true, vec![Auto, Monotonic]));
    assert_eq!(attempt(Counter, true), (true, vec![Counter]));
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
