//! The gate, replayed on real runs of unchanged machines.

use super::{Comparison, compare};
use crate::figure::change::Change;
use crate::specimen::{runs_with_floors, zen3_runs};
use latfloor::record::{Quantity, Record};
use latfloor::system::exit::Exit;
use std::slice::from_ref;

fn share(outcomes: impl Iterator<Item = bool>) -> f64 {
    let outcomes = Vec::from_iter(outcomes);
    outcomes.iter().filter(|holds| **holds).count() as f64 / outcomes.len() as f64
}

fn share_passed(comparisons: &[Comparison]) -> f64 {
    share(comparisons.iter().map(|each| each.exit() == Exit::Measured))
}

/// Multiplying side B leaves the scatter as it is, so this tells what would come of it.
fn would_be_found(change: &Change, factor: f64) -> bool {
    change
        .ratio
        .zip(change.detectable)
        .is_some_and(|(ratio, detectable)| ratio * factor > detectable)
}

fn share_found_in_steady_cases(comparisons: &[Comparison], factor: f64) -> f64 {
    let cases = comparisons.iter().flat_map(Comparison::gating);
    let steady = cases.filter(|case| case.is_steady);
    share(steady.map(|case| would_be_found(case.leading(), factor)))
}

fn every_pair(runs: &[Record]) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for a in runs {
        let others = runs.iter().filter(|b| b.started != a.started);
        comparisons.extend(others.map(|b| compare(from_ref(a), from_ref(b), 5.0)));
    }
    comparisons
}

#[test]
fn single_runs_pass_unchanged_and_show_a_tenth_in_a_floor_or_ten_times_in_a_tail() {
    // Some of the Zen 5 runs were beside other work, which did make a tail over ten times as long.
    for (runs, least_passed) in runs_with_floors().into_iter().zip([0.95, 0.95, 0.85]) {
        let pairs = every_pair(&runs);
        let cases = pairs.iter().flat_map(Comparison::gating);
        let tails = cases.filter_map(|case| case.of(Quantity::P99));

        let shares = [
            share_passed(&pairs),
            share_found_in_steady_cases(&pairs, 1.1),
            share(tails.map(|tail| would_be_found(tail, 10.0))),
        ];
        assert!(
            shares[0] >= least_passed && shares[1] >= 0.78 && shares[2] >= 0.8,
            "{shares:?}"
        );
    }
}

#[test]
fn three_rounds_that_all_drew_the_slow_speed_are_no_regression() {
    let [.., zen5] = runs_with_floors();
    for pair in every_pair(&zen5) {
        let mut cases = pair.gating();
        let two_speeds = cases
            .find(|case| case.id == "mitigation/return-stack")
            .unwrap();
        assert!(!two_speeds.regressed() && !two_speeds.looks_far_slower());
    }
}

#[test]
fn the_first_releases_runs_pass_without_floors_or_witnesses() {
    let pairs = every_pair(&zen3_runs());
    assert!(pairs.iter().all(|pair| pair.regressions().is_empty()));

    // A wake on two CPUs can look far slower where nothing says how far apart they were.
    assert!(share_passed(&pairs) >= 0.9);
}

#[test]
fn three_runs_a_side_show_a_twentieth() {
    for runs in runs_with_floors() {
        let comparisons = Vec::from_iter((0..runs.len()).map(|first| {
            let side = |offsets: [usize; 3]| {
                offsets.map(|offset| runs[(first + offset) % runs.len()].clone())
            };
            compare(&side([0, 2, 4]), &side([1, 3, 5]), 3.0)
        }));
        let shares = [
            share_passed(&comparisons),
            share_found_in_steady_cases(&comparisons, 1.05),
        ];
        assert!(shares[0] >= 0.85 && shares[1] >= 0.7, "{shares:?}");
    }
}
