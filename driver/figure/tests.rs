//! The test of a difference, on made-up rounds and on real ones.

use super::cases::CaseFigures;
use super::change::Change;
use super::thresholds::Criteria;
use super::verdict::{Note, Verdict};
use super::*;
use crate::specimen::{beside_neighbour, case, interruptions, record, sampled};
use latfloor::record::{Case, Floor, Matrix, Record};

const PAIRED: Criteria = Criteria::interleaved(5.0);

fn figure(quantity: Quantity, runs: &[Record]) -> Figure {
    let case = CaseFigures::gather(runs.iter().map(CaseFigures::all_in)).remove(0);
    case.get(quantity).unwrap().clone()
}

/// The change in the p50 of rounds with these medians, as one among sixty.
fn change(a: &[f64], b: &[f64], criteria: Criteria, step_ns: f64) -> Change {
    let [a, b] = [a, b].map(|rounds| {
        let mut run = record([case("a/b", rounds)]);
        run.clock.step_ns = step_ns;
        figure(Quantity::P50, &[run])
    });
    let mut change = Change::between(&a, &b, criteria);
    change.judge(60);
    change
}

#[test]
fn ties_zeros_steps_and_short_runs_give_no_false_verdict() {
    let verdict = |a, b, step_ns| change(a, b, PAIRED, step_ns).verdict;
    assert_eq!(verdict(&[100.0; 10], &[100.0; 10], 10.0), Verdict::Same);
    assert_eq!(verdict(&[100.0; 10], &[102.0; 10], 0.5), Verdict::Same);
    assert_eq!(verdict(&[100.0; 10], &[110.0; 10], 10.0), Verdict::Unclear);
    assert_eq!(verdict(&[100.0; 10], &[110.0; 10], 0.5), Verdict::Slower);
    let from_zero = change(&[0.0; 10], &[110.0; 10], PAIRED, 0.5);
    assert_eq!(
        (from_zero.verdict, from_zero.note),
        (Verdict::Unclear, Some(Note::Zero))
    );
    assert_eq!(verdict(&[100.0; 4], &[900.0; 4], 0.5), Verdict::Unclear);
    assert_eq!(verdict(&[100.0], &[900.0], 0.5), Verdict::Unclear);
}

#[test]
fn swapping_the_sides_mirrors_the_verdict_scaling_changes_nothing_and_the_values_give_the_ratio() {
    let mut random = fastrand::Rng::with_seed(9);
    for criteria in [PAIRED, Criteria::OVER_TIME].repeat(200) {
        let count = random.usize(1..25);
        let noise = random.f64() * 0.2;
        let factor = 0.4 + random.f64() * 1.6;
        let mut side =
            |level: f64| Vec::from_iter((0..count).map(|_| level * (1.0 + noise * random.f64())));
        let [a, b] = [side(100.0), side(100.0 * factor)];
        let [large_a, large_b] =
            [&a, &b].map(|side| Vec::from_iter(side.iter().map(|ns| ns * 1024.0)));

        let forward = change(&a, &b, criteria, 0.0);
        let mirrored = match change(&b, &a, criteria, 0.0).verdict {
            Verdict::Slower => Verdict::Faster,
            Verdict::Faster => Verdict::Slower,
            other => other,
        };
        let scaled = change(&large_a, &large_b, criteria, 0.0).verdict;
        assert_eq!([mirrored, scaled], [forward.verdict; 2]);
        assert!((forward.b / forward.a / forward.ratio.unwrap() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn the_rounds_that_are_advised_settle_the_case() {
    let a = [100.0; 10];
    let b = [
        90.0, 92.0, 95.0, 98.0, 100.0, 101.0, 104.0, 107.0, 109.0, 112.0,
    ];
    let unclear = change(&a, &b, PAIRED, 0.0);
    let times = unclear.rounds_needed.unwrap().div_ceil(10);
    let repeated = change(&a.repeat(times), &b.repeat(times), PAIRED, 0.0);

    assert_eq!(
        [unclear.verdict, repeated.verdict],
        [Verdict::Unclear, Verdict::Same]
    );
    assert!(times <= 3, "the advice is wasteful");
}

#[test]
fn a_change_just_beyond_the_detectable_one_is_found_and_one_just_short_of_it_is_not() {
    let a = [72.0, 86.0, 99.0, 100.0, 101.0, 124.0, 139.0];
    let with = |factor: f64| change(&a, &a.map(|ns| ns * factor), Criteria::OVER_TIME, 0.0);

    let detectable = with(1.0).detectable.unwrap();
    assert!(detectable > 1.6, "the scatter should decide");
    assert_eq!(
        [0.999, 1.001].map(|near| with(near * detectable).verdict),
        [Verdict::Unclear, Verdict::Slower]
    );
}

/// One column of real rounds from a noisy VM, for one side.
fn noisy(side: &str, column: usize) -> Vec<f64> {
    let rows = include_str!("../../tests/fixtures/noise-rounds.csv").lines();
    let rows = rows.map(|line| Vec::from_iter(line.split(',')));
    let own = rows.filter(|row| row[0] == side);
    own.map(|row| row[column].parse().unwrap()).collect()
}

/// The share of interleaved 20-round windows that get `wanted`, with side B multiplied by `factor`.
fn share(b: &str, column: usize, factor: f64, wanted: fn(Verdict) -> bool) -> f64 {
    let a = noisy("A", column);
    let b = Vec::from_iter(noisy(b, column).iter().map(|ticks| ticks * factor));
    let windows = a.windows(20).zip(b.windows(20)).step_by(4);
    let verdicts = Vec::from_iter(windows.map(|(a, b)| change(a, b, PAIRED, 2.0).verdict));
    verdicts.iter().filter(|verdict| wanted(**verdict)).count() as f64 / verdicts.len() as f64
}

#[test]
fn on_real_noise_changes_are_found_and_identical_sides_are_not_accused() {
    let [getpid, pipe] = [1, 2];
    let is_slower = |verdict| verdict == Verdict::Slower;
    assert!(share("B", getpid, 1.0, Verdict::is_change) <= 0.01);
    assert!(share("B", pipe, 1.0, Verdict::is_change) <= 0.01);
    assert!(share("B", getpid, 1.0, |verdict| verdict == Verdict::Same) >= 0.7);
    assert!(share("B", getpid, 1.1, is_slower) >= 0.9);
    assert_eq!(share("indirect-branch", pipe, 1.0, is_slower), 1.0);
}

#[test]
fn runs_taken_in_turn_show_a_smaller_change_than_runs_in_a_row() {
    let side = |ns: f64, hours: [u32; 5]| {
        let run = |hour| Record {
            started: Some(format!("2026-03-01T{hour:02}:00:00Z")),
            ..record([case("a/b", &[ns; 10])])
        };
        figure(Quantity::P50, &hours.map(run))
    };
    let judged = |a, b| {
        let mut change = Change::between(&side(100.0, a), &side(115.0, b), Criteria::OVER_TIME);
        change.judge(1);
        (change.verdict, change.note)
    };

    assert_eq!(
        judged([0, 2, 4, 6, 8], [1, 3, 5, 7, 9]),
        (Verdict::Slower, None)
    );
    assert_eq!(
        judged([0, 1, 2, 3, 4], [5, 6, 7, 8, 9]),
        (Verdict::Unclear, Some(Note::NeedsTurns))
    );
}

#[test]
fn a_function_is_steady_only_if_its_rounds_agree_and_it_never_sleeps() {
    let is_steady = |id: &str, spread: f64, sleeps: f64| {
        let mut function = Case {
            id: id.into(),
            steady: Some(false),
            usage: [("voluntary_switches".into(), sleeps)].into(),
            ..beside_neighbour(100.0, 0.0)
        };
        for round in &mut function.floor.as_mut().unwrap().rounds {
            round.cycles = Some(300.0 * (1.0 + spread * f64::from(round.number % 3)));
        }
        figure(Quantity::Floor, &[record([function])]).is_steady()
    };

    assert!(is_steady("call/hash", 0.005, 0.0));
    assert!(!is_steady("call/hash", 0.1, 0.0));
    assert!(!is_steady("call/hash", 0.005, 1.0));
    assert!(!is_steady("memory/dram", 0.005, 0.0));
}

#[test]
fn a_floors_interval_narrows_with_runs_and_widens_with_a_smaller_risk() {
    let width = |runs: usize, risk| {
        let runs = Vec::from_iter((0..runs).map(|_| record([beside_neighbour(100.0, 0.0)])));
        let (low, high) = figure(Quantity::Floor, &runs).interval(risk);
        assert!(low < 100.0 && 100.0 < high);
        high / low
    };
    assert!(width(7, 0.05) < width(1, 0.05) && width(1, 0.05) < width(1, 0.01));
}

#[test]
fn two_floors_of_one_run_never_join_one_figure() {
    let at = |latencies: &[f64]| {
        let mut case = beside_neighbour(100.0, 0.0);
        let floor = case.floor.take().unwrap();
        case.other_floors.extend(latencies.iter().map(|ns| Floor {
            core_to_core_ns: Some(*ns),
            ..floor.clone()
        }));
        CaseFigures::all_in(&record([case]))
    };
    let case = CaseFigures::gather([at(&[70.0]), at(&[52.0, 95.0])]).remove(0);
    let runs = case.floors().into_iter().map(|floor| floor.runs.len());
    assert_eq!(Vec::from_iter(runs), [2, 1]);
}

#[test]
fn a_single_run_cannot_show_what_a_state_of_the_host_does_to_a_steady_floor() {
    let verdict = |runs: usize, ns: f64| {
        let [a, b] = [100.0, ns].map(|ns| {
            let run = record([beside_neighbour(ns, 0.0)]);
            figure(Quantity::Floor, &vec![run; runs])
        });
        let mut change = Change::between(&a, &b, Criteria::OVER_TIME);
        change.judge(1);
        (change.verdict, change.note)
    };
    assert_eq!(verdict(1, 106.0), (Verdict::Unclear, Some(Note::NeedsRuns)));
    assert_eq!(verdict(1, 108.0), (Verdict::Slower, None));
    assert_eq!(verdict(2, 106.0), (Verdict::Slower, None));
}

#[test]
fn where_the_host_has_put_a_guests_cpus_is_no_change_in_the_matrix() {
    let change = |hypervisor: &str, slower: &[f64]| {
        let run = |ns: &f64| {
            let mut run = record([case("cores/pairs", &[*ns; 6])]);
            run.cases[0].matrix = Some(Matrix::default());
            run.host.hypervisor = hypervisor.into();
            run
        };
        let [a, b] = [&[27.0; 3], slower]
            .map(|side| figure(Quantity::P50, &Vec::from_iter(side.iter().map(run))));
        let mut change = Change::between(&a, &b, Criteria::OVER_TIME);
        change.judge(1);
        (change.verdict, change.looks_far_slower())
    };
    assert_eq!(change("KVM", &[110.0; 3]), (Verdict::Unclear, false));
    assert_eq!(
        change("KVM", &[27.0, 110.0, 27.0]),
        (Verdict::Unclear, false)
    );
    assert_eq!(change("none", &[110.0; 3]), (Verdict::Slower, false));
}

#[test]
fn the_p99_of_all_samples_is_not_that_of_the_faster_runs_alone() {
    let run = |samples| record([sampled("a/b", &vec![vec![100.0; samples]; 5])]);
    let has_p99 = |runs: &[Record]| figure(Quantity::P99, runs).of_all_samples().is_some();
    assert!(has_p99(&[run(100), run(100), run(5)]));
    assert!(!has_p99(&[run(100), run(5)]));
}

#[test]
fn sides_without_a_stall_are_the_same_however_many_runs_they_have() {
    for runs in 1..=6 {
        let quiet = vec![record([interruptions(&[(250, 1e4)])]); runs];
        let side = figure(Quantity::StallRate, &quiet);
        let change = Change::between(&side, &side, Criteria::OVER_TIME);
        assert_eq!(
            (change.verdict, change.note),
            (Verdict::Same, Some(Note::NoneSeen))
        );
    }
}
