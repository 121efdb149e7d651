//! The budget and the stopping of commands' rounds, on scripted runs.

use super::*;
use crate::measure::group::groups;
use crate::measure::request::Effort;
use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, round};
use latfloor::error::Stop;

const MILLISECOND: u64 = 1_000_000;

fn which_is_faster(budget_seconds: u64, is_budget_given: bool) -> Turns {
    Turns {
        rounds: None,
        budget: Duration::from_secs(budget_seconds),
        is_budget_given,
        has_limits: false,
        question: Question::WhichIsFaster,
        threshold_percent: 1.0,
    }
}

/// Runs one command on each of two sides. `ns` gives the length of a launch's runs, or `None` for a failure.
fn take_turns(turns: Turns, ns: impl Fn(&Launch) -> Option<u64>) -> (Vec<Launch>, Duration) {
    let mut job = probe_job("command/mine", 10);
    job.info.whole_runs = true;
    job.info.timeout_ms = Some(60_000);
    let mut sides = [0, 1].map(|side| Side::new(side, vec![JobState::new(job.clone())], CORE));
    let mut pace = Pace::fixed(Effort::Usual, true);
    pace.turns = turns;

    let mut launcher = Scripted::new(|launch| {
        let ns = ns(launch).ok_or(Stop::Failed("it failed".into()))?;
        Ok(round(&launch.job, ns, launch.job.runs.unwrap().into()))
    });
    run(&mut groups(&sides)[0], &mut sides, &pace, &mut launcher);
    let took = launcher.elapsed();
    (launcher.launches, took)
}

/// Side B's rounds are by turns 30 % slower and faster than A's, so that no answer is ever clear.
fn undecidable(launch: &Launch, ns: u64) -> u64 {
    match (launch.side, launch.earlier % 2) {
        (0, _) => ns,
        (_, 0) => ns * 13 / 10,
        _ => ns * 10 / 13,
    }
}

#[test]
fn a_budget_holds_however_much_slower_one_side_is() {
    for factor in [1, 7, 300, 1500] {
        let turns = Turns {
            question: Question::HowLong,
            ..which_is_faster(4, true)
        };
        let (launches, took) =
            take_turns(turns, |launch| Some([1, factor][launch.side] * MILLISECOND));
        assert!(took <= turns.budget, "{factor}: {took:?}");
        assert!(took > turns.budget / 2 && launches.len() % 2 == 0);
    }
}

#[test]
fn a_slow_command_gets_six_rounds_unless_the_user_has_set_a_budget() {
    let rounds = |is_budget_given| {
        let slow = |_: &Launch| Some(5000 * MILLISECOND);
        take_turns(which_is_faster(28, is_budget_given), slow)
            .0
            .len()
            / 2
    };
    assert_eq!([rounds(false), rounds(true)], [6, 2]);
}

#[test]
fn a_clear_difference_ends_the_rounds_early_and_an_unclear_one_takes_the_budget() {
    let turns = which_is_faster(28, false);
    let (_, took) = take_turns(turns, |launch| Some([10, 12][launch.side] * MILLISECOND));
    assert!((TIME_BEFORE_A_LOOK..2 * TIME_BEFORE_A_LOOK).contains(&took));

    let (_, took) = take_turns(turns, |launch| Some(undecidable(launch, 100 * MILLISECOND)));
    assert!((27.0..28.1).contains(&took.as_secs_f64()), "{took:?}");
}

#[test]
fn the_number_of_runs_is_odd_and_the_same_on_like_sides() {
    let (launches, _) = take_turns(which_is_faster(3, true), |launch| {
        Some(undecidable(launch, 2 * MILLISECOND))
    });
    let runs = Vec::from_iter(launches.iter().map(|launch| launch.job.runs.unwrap()));
    assert!(runs.iter().all(|runs| runs % 2 == 1) && runs.last() > Some(&9));
    assert!(runs.chunks(2).all(|pair| pair[0] == pair[1]), "{runs:?}");
}

#[test]
fn a_failure_on_one_side_ends_the_runs_on_both() {
    let (launches, _) = take_turns(which_is_faster(28, false), |launch| {
        (launch.side == 0 || launch.earlier < 2).then_some(10 * MILLISECOND)
    });
    assert_eq!(launches.iter().filter(|launch| launch.side == 0).count(), 3);
}
