//! The gate, replayed on real runs of unchanged machines.

use super::{Comparison, compare};
use crate::figure::change::Change;
use crate::specimen::{runs_with_floors, zen3_runs};
use latfloor::record::{Quantity, Record};
use std::slice::from_ref;

fn passes(comparison: &Comparison) -> bool {
    comparison.regressions().is_empty() && comparison.obstacles.is_empty()
}

fn share(outcomes: &[bool]) -> f64 {
    outcomes.iter().filter(|holds| **holds).count() as f64 / outcomes.len() as f64
}

/// Multiplying side B leaves the scatter as it is, so this tells what would come of it.
fn would_be_found(change: &Change, factor: f64) -> bool {
    change
        .ratio
        .zip(change.detectable)
        .is_some_and(|(ratio, detectable)| ratio * factor > detectable)
}

fn steady_changes_found(comparison: &Comparison, factor: f64) -> impl Iterator<Item = bool> {
    let steady = comparison.gating().filter(|case| case.is_steady);
    steady.map(move |case| would_be_found(case.leading(), factor))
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
    for runs in runs_with_floors() {
        let pairs = every_pair(&runs);
        let passed = Vec::from_iter(pairs.iter().map(passes));
        let found = Vec::from_iter(
            pairs
                .iter()
                .flat_map(|pair| steady_changes_found(pair, 1.1)),
        );
        let tails = pairs
            .iter()
            .flat_map(Comparison::gating)
            .filter_map(|case| case.of(Quantity::P99));
        let tails = Vec::from_iter(tails.map(|tail| would_be_found(tail, 10.0)));

        let shares = [share(&passed), share(&found), share(&tails)];
        assert!(
            shares[0] >= 0.95 && shares[1] >= 0.9 && shares[2] >= 0.97,
            "{shares:?}"
        );
    }
}

#[test]
fn the_first_releases_runs_pass_without_floors_or_witnesses() {
    let pairs = every_pair(&zen3_runs());
    assert!(pairs.iter().all(|pair| pair.regressions().is_empty()));

    // A wake on two CPUs can look far slower where nothing says how far apart they were.
    let passed = Vec::from_iter(pairs.iter().map(passes));
    assert!(share(&passed) >= 0.9, "{passed:?}");
}

#[test]
fn three_runs_a_side_show_a_twentieth() {
    for runs in runs_with_floors() {
        let mut found = Vec::new();
        for first in 0..runs.len() {
            let side = |offsets: [usize; 3]| {
                offsets.map(|offset| runs[(first + offset) % runs.len()].clone())
            };
            let comparison = compare(&side([0, 2, 4]), &side([1, 3, 5]), 3.0);
            found.extend(steady_changes_found(&comparison, 1.05));
        }
        assert!(share(&found) >= 0.75, "{}", share(&found));
    }
}
