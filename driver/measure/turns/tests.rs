//! The budget and the stopping of commands' rounds, on scripted runs.

use super::*;
use crate::measure::launch::Launcher;
use crate::measure::request::Request;
use crate::measure::rounds;
use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, round};
use crate::measure::side::Side;
use latfloor::error::Stop;
use latfloor::record::Bin;

const MILLISECOND: u64 = 1_000_000;

/// Without a budget of the user's, a pair gets 28 seconds.
fn which_is_faster(budget_seconds: Option<u64>) -> Request {
    Request {
        budget: budget_seconds.map(Duration::from_secs),
        question: Question::WhichIsFaster,
        threshold_percent: Some(1.0),
        ..Request::default()
    }
}

/// Runs one command on each of two sides. `ns` gives the length of a launch's runs, or `None` for a failure.
fn take_turns(request: &Request, ns: impl Fn(&Launch) -> Option<u64>) -> (Vec<Launch>, Duration) {
    let mut job = probe_job("command/mine", 10);
    job.info.whole_runs = true;
    job.info.timeout_ms = Some(60_000);
    let mut sides = [0, 1].map(|side| Side::new(side, vec![JobState::new(job.clone())], CORE));
    let pace = Pace::new(request, 2, &[&job.info; 2]);

    let mut launcher = Scripted::new(|launch| {
        let ns = ns(launch).ok_or(Stop::Failed("it failed".into()))?;
        Ok(round(&launch.job, ns, launch.job.runs.unwrap().into()))
    });
    rounds::run(&mut sides, pace, None, &mut launcher);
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
        let budget = Duration::from_secs(4);
        let request = Request {
            question: Question::HowLong,
            ..which_is_faster(Some(4))
        };
        let (launches, took) = take_turns(&request, |launch| {
            Some([1, factor][launch.side] * MILLISECOND)
        });
        assert!(took <= budget, "{factor}: {took:?}");
        assert!(took > budget / 2 && launches.len() % 2 == 0);
    }
}

#[test]
fn a_slow_command_gets_six_rounds_unless_the_user_has_set_a_budget() {
    let rounds = |budget_seconds| {
        let slow = |_: &Launch| Some(5000 * MILLISECOND);
        take_turns(&which_is_faster(budget_seconds), slow).0.len() / 2
    };
    assert_eq!([rounds(None), rounds(Some(28))], [6, 2]);
}

#[test]
fn a_clear_difference_ends_the_rounds_early_and_an_unclear_one_takes_the_budget() {
    let request = which_is_faster(None);
    let (_, took) = take_turns(&request, |launch| Some([10, 12][launch.side] * MILLISECOND));
    assert!((TIME_BEFORE_A_LOOK..2 * TIME_BEFORE_A_LOOK).contains(&took));

    let (_, took) = take_turns(&request, |launch| {
        Some(undecidable(launch, 100 * MILLISECOND))
    });
    assert!((27.0..28.1).contains(&took.as_secs_f64()), "{took:?}");
}

#[test]
fn the_number_of_runs_is_odd_and_the_same_on_like_sides() {
    let (launches, _) = take_turns(&which_is_faster(Some(3)), |launch| {
        Some(undecidable(launch, 2 * MILLISECOND))
    });
    let runs = Vec::from_iter(launches.iter().map(|launch| launch.job.runs.unwrap()));
    assert!(runs.iter().all(|runs| runs % 2 == 1) && runs.last() > Some(&9));
    assert!(runs.chunks(2).all(|pair| pair[0] == pair[1]), "{runs:?}");
}

#[test]
fn a_failure_on_one_side_ends_the_runs_on_both() {
    let (launches, _) = take_turns(&which_is_faster(None), |launch| {
        (launch.side == 0 || launch.earlier < 2).then_some(10 * MILLISECOND)
    });
    assert_eq!(launches.iter().filter(|launch| launch.side == 0).count(), 3);
}

#[test]
fn a_command_that_is_slow_every_nth_time_is_fast_in_most_rounds() {
    for (period, earlier_runs) in [(3, 0), (10, 0), (10, 4), (11, 4), (50, 45)] {
        let request = Request {
            rounds: Some(100),
            ..which_is_faster(None)
        };
        let mut job = probe_job("command/mine", 10);
        job.info.whole_runs = true;
        let mut sides = [Side::new(0, vec![JobState::new(job.clone())], CORE)];

        let mut runs_so_far = earlier_runs;
        let mut launcher = Scripted::new(|launch| {
            let runs = u64::from(launch.job.runs.unwrap());
            let slow = (runs_so_far + runs) / period - runs_so_far / period;
            runs_so_far += runs;

            let mut result = round(&launch.job, 20 * MILLISECOND, runs - slow);
            if slow > 0 {
                let ticks = 220 * MILLISECOND;
                result.samples.bins.push(Bin { ticks, count: slow });
                result.samples.max = ticks as i64;
                result.samples.sum += (ticks * slow) as f64;
            }
            Ok(result)
        });
        rounds::run(
            &mut sides,
            Pace::new(&request, 1, &[&job.info]),
            None,
            &mut launcher,
        );

        let rounds = &sides[0].jobs[0].sum.case.rounds;
        let slow = rounds
            .iter()
            .filter(|round| round.ns.p50 > Some(1e8))
            .count();
        assert!(rounds.len() == 100 && slow <= 10, "{period}: {slow}");
    }
}
