use super::*;
use crate::specimen::{self, beside_neighbour, record, runs_with_floors, slow_floors, zen3_runs};
use latfloor::record::{Case, Implementation};

fn date(day: usize) -> String {
    format!("2026-{:02}-{:02}T02:00:00Z", 3 + day / 30, 1 + day % 30)
}

fn night(day: usize, ns: f64, shared: f64) -> Record {
    let mut record = record([beside_neighbour(ns, shared)]);
    let floor = record.cases[0].floor.as_mut().unwrap();
    (floor.low, floor.high) = (Some(0.99 * ns), Some(1.01 * ns));
    (floor.cycles_low, floor.cycles_high) = (Some(2.97 * ns), Some(3.03 * ns));
    Record {
        started: Some(date(day)),
        ..record
    }
}

fn nights(floors: &[f64]) -> Vec<Record> {
    floors
        .iter()
        .enumerate()
        .map(|(day, ns)| night(day, *ns, 0.1))
        .collect()
}

fn history(records: impl IntoIterator<Item = Record>) -> History {
    History::new(
        records
            .into_iter()
            .map(|record| HistoryRun::new(Path::new("r"), record))
            .collect(),
        Vec::new(),
        &[],
    )
}

#[test]
fn a_step_has_its_night_its_size_and_what_else_changed() {
    let mut records = nights(&[100.0, 101.0, 99.0, 100.0, 100.0, 190.0, 191.0, 189.0]);
    for (day, record) in records.iter_mut().enumerate() {
        record.host.kernel = if day < 5 { "6.1" } else { "6.12" }.into();
        record.host.boot_id = (day / 5).to_string();
    }
    records.reverse();

    let history = history(records);
    let [change] = &history.changes[..] else {
        panic!("{:?}", history.changes)
    };
    assert_eq!(
        (change.started.as_str(), change.ratio),
        ("2026-03-06T02:00:00Z", 1.9)
    );
    assert_eq!(
        Vec::from_iter(change.host_differences.iter().map(|each| &each.key)),
        ["kernel", "boot_id"]
    );
    assert_eq!(history.regressions, ["a/b"]);
}

#[test]
fn a_regression_that_was_mended_or_is_too_new_is_none() {
    let mended = history(nights(&[[100.0; 4], [150.0; 4], [100.0; 4]].concat()));
    assert!(mended.changes.len() == 2 && mended.regressions.is_empty());

    let new = history(nights(&[100.0, 100.0, 100.0, 100.0, 100.0, 200.0]));
    assert!(new.changes.is_empty());
    assert_eq!(new.cases[0].unconfirmed, Some(2.0));
}

#[test]
fn a_neighbour_that_moves_in_is_no_step() {
    assert!(
        history((0..10).map(|day| night(day, 100.0, if day < 5 { 0.1 } else { 0.9 })))
            .changes
            .is_empty()
    );
    let real = history(zen3_runs());
    assert!(
        real.can_be_judged() && real.changes.is_empty(),
        "{:?}",
        real.changes
    );
}

#[test]
fn a_run_that_missed_its_cache_has_no_figure() {
    let mut records = nights(&[[20.0; 5], [150.0; 5]].concat());
    for record in &mut records[5..] {
        record
            .warnings
            .push(specimen::warning("missed-level", "a/b"));
    }
    let history = history(records);
    assert!(history.changes.is_empty() && history.cases[0].values[5..] == [None; 5]);
}

#[test]
fn a_run_without_the_floor_widens_the_place_of_a_step() {
    let mut records = nights(&[[100.0; 4], [150.0; 4]].concat());
    records[4].cases[0].floor = None;
    let change = history(records).changes.remove(0);
    assert_eq!([change.run_before, change.run], [3, 5]);
}

#[test]
fn copies_sides_and_undated_records_are_left_out() {
    let mut records = nights(&[100.0, 100.0, 200.0, 100.0, 100.0]);
    records.extend([records[2].clone(), records[2].clone()]);
    records[3].started = None;
    records[4].run.get_or_insert_default().pairing = Some("1".into());

    let history = history(records);
    assert_eq!((history.runs.len(), history.skipped.len()), (3, 4));
    assert!(!history.can_be_judged());
}

#[test]
fn a_step_shows_through_a_wandering_frequency() {
    let ghz = [
        3.0, 3.15, 2.85, 3.1, 2.9, 3.0, 3.15, 2.85, 3.0, 3.1, 2.9, 3.0,
    ];
    let with_step = |factor: f64| {
        let night = |(day, ghz): (usize, &f64)| {
            let cycles = if day < 9 { 300.0 } else { 300.0 * factor };
            let mut record = night(day, cycles / ghz, 0.1);
            let floor = record.cases[0].floor.as_mut().unwrap();
            for round in &mut floor.rounds {
                round.cycles = Some(cycles);
            }
            record
        };
        Vec::from_iter(
            history(ghz.iter().enumerate().map(night))
                .changes
                .iter()
                .map(|change| change.run),
        )
    };
    assert_eq!([with_step(1.0), with_step(1.1)], [vec![], vec![9]]);
}

#[test]
fn a_slowdown_that_takes_the_floors_with_it_shows_in_the_p50() {
    let mut records = nights(&[&[100.0; 6][..], &[200.0; 4]].concat());
    for record in &mut records[7..] {
        record.cases[0].floor = None;
    }
    let history = history(records);
    assert_eq!(
        Vec::from_iter(
            history
                .changes
                .iter()
                .map(|change| (change.run, change.basis))
        ),
        [(6, Quantity::P50)]
    );
    assert_eq!(history.regressions, ["a/b"]);
}

#[test]
fn the_p50_counts_only_while_the_latest_runs_lack_their_floors() {
    let regressions = |has_floor: bool| {
        let mut records = nights(&[100.0; 12]);
        for record in &mut records[9..] {
            record.cases[0] = Case {
                floor: record.cases[0].floor.take().filter(|_| has_floor),
                ..specimen::case("a/b", &[170.0; 5])
            };
        }
        history(records).regressions.len()
    };
    assert_eq!([true, false].map(regressions), [0, 1]);
}

#[test]
fn a_case_that_is_no_longer_measured_neither_fails_nor_passes() {
    let mut records = nights(&[[100.0; 4], [200.0; 4], [1.0; 4]].concat());
    for record in &mut records[8..] {
        record.cases.clear();
    }
    let history = history(records);
    assert!(
        history.changes.len() == 1 && history.regressions.is_empty() && !history.can_be_judged()
    );
    assert_eq!(history.lapsed_regressions(), ["a/b"]);
}

fn revised_from(run: usize, floors: &[f64]) -> History {
    let mut records = nights(floors);
    for record in &mut records[run..] {
        record.cases[0].revision = 1;
    }
    history(records)
}

#[test]
fn a_new_revision_is_no_step_and_fails_no_check() {
    for new_runs in 1..=6 {
        let history = revised_from(5, &[vec![100.0; 5], vec![200.0; new_runs]].concat());

        assert!(history.changes.is_empty(), "{new_runs} runs");
        assert!(history.cases.iter().all(|case| case.unconfirmed.is_none()));
        assert!(history.can_be_judged(), "{new_runs} runs");
        assert!(history.lapsed_regressions().is_empty());
    }
}

#[test]
fn a_step_within_a_revision_is_still_found() {
    let history = revised_from(4, &[[100.0; 4], [50.0; 4], [80.0; 4]].concat());
    assert_eq!(history.regressions, ["a/b revision=1"]);
}

#[test]
fn what_no_single_step_shows_is_held_against_the_established_level() {
    let comes_and_goes = [300.0, 300.0, 100.0].repeat(4);
    let worse = [
        [vec![100.0; 20], comes_and_goes.clone()].concat(),
        comes_and_goes.clone(),
        Vec::from_iter((0..40).map(|night| 100.0 * 1.02f64.powi(night))),
        [[100.0; 5], [300.0; 5], [270.0; 5]].concat(),
    ];
    for floors in worse {
        assert_eq!(history(nights(&floors)).regressions, ["a/b"], "{floors:?}");
    }

    let mended = [vec![100.0; 20], comes_and_goes, vec![100.0; 2]].concat();
    assert!(history(nights(&mended)).regressions.is_empty());
}

#[test]
fn a_case_that_has_become_unsupported_is_named() {
    let mut records = nights(&[100.0; 8]);
    assert!(history(records.clone()).newly_unsupported().is_empty());

    records[7].cases[0].stop(&latfloor::error::Stop::unsupported("no"));
    assert_eq!(history(records).newly_unsupported(), ["a/b"]);
}

#[test]
fn another_kind_of_machine_is_left_out_and_makes_no_step() {
    let mut records = nights(&[[100.0; 5], [200.0; 5]].concat());
    for (day, record) in records.iter_mut().enumerate() {
        record.host.cpu = (day / 5).to_string();
    }

    let history = history(records);

    assert_eq!((history.runs.len(), history.skipped.len()), (5, 5));
    assert!(history.changes.is_empty());
}

/// The runs as nights, beginning with the run at `first` and wrapping around.
fn rotated(runs: &[Record], first: usize) -> Vec<Record> {
    let turned = runs[first..].iter().chain(&runs[..first]).enumerate();
    turned
        .map(|(day, run)| Record {
            started: Some(date(day)),
            ..run.clone()
        })
        .collect()
}

#[test]
fn real_runs_show_no_step_until_one_is_put_in() {
    // The Zen 5 runs lack many floors.
    for (runs, least_percent) in runs_with_floors().into_iter().zip([90, 90, 75]) {
        let step = runs.len() - FEWEST_AFTER;
        let mut placed = 0;
        let mut warned = 0;
        let mut cases = 0;
        for first in 0..runs.len() {
            let mut nights = rotated(&runs, first);
            let unchanged = history(nights.clone());
            assert!(unchanged.changes.is_empty(), "{:?}", unchanged.changes);
            assert_eq!(unchanged.regressions, [""; 0]);

            let is_chosen = |case: &Case| {
                crate::figure::case::is_steady(case) && case.implementation == Implementation::Rust
            };
            for case in nights[step..]
                .iter_mut()
                .flat_map(|night| &mut night.cases)
                .filter(|case| is_chosen(case))
            {
                slow_floors(case, 1.1);
            }
            cases += nights[0]
                .cases
                .iter()
                .filter(|case| is_chosen(case))
                .count();
            warned += history(nights[..=step].to_vec())
                .cases
                .iter()
                .filter(|case| case.unconfirmed.is_some())
                .count();
            placed += history(nights)
                .changes
                .iter()
                .filter(|change| change.run == step)
                .count();
        }
        assert!(
            100 * placed.min(warned) >= least_percent * cases,
            "{placed} placed and {warned} warned of {cases}"
        );
    }
}

#[test]
fn slow_nights_without_a_floor_are_a_regression_too() {
    let slow = [12, 13, 15, 16, 18, 19, 21, 23];
    let records = (0..24).map(|day| {
        let mut record = night(day, if slow.contains(&day) { 300.0 } else { 100.0 }, 0.1);
        record.cases[0].floor.take_if(|_| slow.contains(&day));
        record
    });
    assert_eq!(history(records).regressions, ["a/b"]);
}

#[test]
fn a_regression_that_was_partly_mended_is_remembered_when_its_case_is_dropped() {
    let mut records = nights(&[[100.0; 5], [300.0; 5], [270.0; 5], [270.0; 5]].concat());
    for record in &mut records[17..] {
        record.cases[0].id = "another/case".into();
    }
    assert_eq!(history(records).lapsed_regressions(), ["a/b"]);
}

#[test]
fn a_control_fails_a_check_only_when_it_is_named() {
    let mut records = nights(&[[100.0; 5], [300.0; 5]].concat());
    for record in &mut records {
        record.cases[0].id = "getpid/empty".into();
    }
    let mut history = history(records);
    assert!(history.regressions.is_empty() && !history.can_be_judged());

    history.named = vec!["getpid/empty".into()];
    assert_eq!(history.find_regressions(), ["getpid/empty"]);
}

#[test]
fn a_steady_case_that_keeps_missing_its_cache_is_named() {
    let missing_from = |first: usize| {
        let mut records = nights(&[100.0; 8]);
        for record in &mut records[first..] {
            record
                .warnings
                .push(specimen::warning("missed-level", "a/b"));
        }
        history(records).newly_missing_their_cache().len()
    };
    assert_eq!([0, 5, 6].map(missing_from), [0, 1, 0]);
}

#[test]
fn a_control_fails_no_check_across_an_upgrade() {
    let mut records = nights(&[[100.0; 5], [100.0; 5], [300.0; 5]].concat());
    for (day, record) in records.iter_mut().enumerate() {
        record.cases[0].id = "getpid/empty".into();
        record.cases[0].revision = u32::from(day >= 5);
        record.cases.push(beside_neighbour(100.0, 0.1));
    }
    let history = history(records);
    assert!(history.changes.len() == 1 && history.failure().is_none());
}

#[test]
fn a_fall_of_the_frequency_is_a_step_although_the_cycles_stay() {
    let mut records = nights(&[[100.0; 5], [130.0; 5]].concat());
    for round in records
        .iter_mut()
        .flat_map(|it| &mut it.cases[0].floor.as_mut().unwrap().rounds)
    {
        round.cycles = Some(300.0);
    }
    assert_eq!(history(records).regressions, ["a/b"]);
}

/// The status of a check on a probe's case and on a command, which has this time and these arguments on each night.
fn check_with_command(nights: &[Option<(f64, u32)>]) -> Option<latfloor::system::exit::Exit> {
    let night = |(day, command): (usize, &Option<(f64, u32)>)| {
        let mut record = night(day, 100.0, 0.1);
        record.cases.extend(command.map(|(ns, arguments)| Case {
            settings: [("arguments".into(), arguments.to_string().into())].into(),
            ..specimen::case("command/job", &[ns * (1.0 + 0.02 * (day % 3) as f64); 10])
        }));
        record
    };
    let failure = history(nights.iter().enumerate().map(night)).failure();
    failure.map(|(exit, _)| exit)
}

#[test]
fn a_command_that_is_slower_dropped_or_never_the_same_does_not_pass() {
    use latfloor::system::exit::Exit::{Failed, Regression};
    let usual = [Some((1e6, 0)); 5];
    let after = |later: &[Option<(f64, u32)>]| check_with_command(&[&usual, later].concat());

    assert_eq!(after(&usual), None);
    assert_eq!(after(&[Some((1.4e6, 0)); 5]), Some(Regression));
    assert_eq!(after(&[Some((1.1e6, 0)); 5]), Some(Failed));
    assert_eq!(after(&[Some((2e6, 0))]), Some(Failed));
    assert_eq!(after(&[Some((1.14e6, 0))]), Some(Failed));
    assert_eq!(after(&[None]), Some(Failed));
    for (mended, exit) in [(1.4e6, Regression), (1.1e6, Failed)] {
        let later = [[Some((3e6, 0)); 5], [Some((mended, 0)); 5]].concat();
        assert_eq!(after(&later), Some(exit));
    }
    assert_eq!(
        after(&[1, 2, 3, 4, 5].map(|night| Some((1e6, night)))),
        Some(Failed)
    );
    assert_eq!(after(&[Some((3e6, 1)); 5]), None);
}

#[test]
fn a_commands_slow_nights_are_never_what_it_is_held_to() {
    let rise = |levels: &[(usize, f64)]| {
        let times = levels.iter().flat_map(|(nights, ns)| vec![*ns; *nights]);
        let records = times.enumerate().map(|(day, ns)| Record {
            started: Some(date(day)),
            ..specimen::record([specimen::case("command/job", &[ns; 10])])
        });
        let history = history(records);
        assert!(history.failure().is_some());
        history.cases[0].unproven
    };
    assert_eq!(rise(&[(1, 1e6), (5, 1.11e6)]), Some(1.11));
    assert_eq!(rise(&[(2, 1e6), (5, 1.4e6)]), Some(1.4));
    assert_eq!(rise(&[(1, 1.2e6), (5, 1e6), (5, 1.2e6)]), Some(1.2));
}

#[test]
fn a_change_in_cycles_counts_whichever_way_the_frequency_took_the_time() {
    let regressions = |ns: f64, cycles: f64| {
        let mut records = nights(&[[100.0; 5], [ns; 5]].concat());
        for record in &mut records[5..] {
            let rounds = &mut record.cases[0].floor.as_mut().unwrap().rounds;
            rounds
                .iter_mut()
                .for_each(|round| round.cycles = Some(cycles));
        }
        history(records).regressions.len()
    };
    assert_eq!(
        [regressions(102.0, 270.0), regressions(99.0, 336.0)],
        [0, 1]
    );
}
