//! Classifying slices, on two traces from a shared Zen 3 guest and on made-up machines.

use super::reason::NoFloor;
use super::*;
use crate::record::distribution::Distribution;
use crate::record::{Case, PeerReading, Population, Reading, RoundResult};
use crate::statistics::order::median;
use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

const ONE_CPU: &[u8] = include_bytes!("../../tests/fixtures/witness-one-cpu.csv.gz");
const TWO_CPUS: &[u8] = include_bytes!("../../tests/fixtures/witness-two-cpus.csv.gz");
const TICKS_PER_NS: f64 = 2.445;
const OVERHEAD_TICKS: f64 = 60.0;

/// The traces have no window, so their empty core is told by its width.
const FOUR_WIDE: CoreKind = CoreKind::told_by(Evidence::Width { adders: 4.0 });

type TraceRow = BTreeMap<String, f64>;

fn rows(compressed: &[u8]) -> Vec<TraceRow> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(compressed)
        .read_to_string(&mut text)
        .unwrap();
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

/// `pass` is empty for the reading before a row's samples, and "2" for the one after.
fn reading(row: &TraceRow, pass: &str) -> Reading {
    let net_ns = |column: &str| (row[column] - OVERHEAD_TICKS) / TICKS_PER_NS;
    let ghz = |cpu: &str| (3000.0 / net_ns(&format!("{cpu}chain"))) as f32;
    let width = |cpu: &str| (9700.0 / net_ns(&format!("{cpu}wide{pass}"))) as f32 / ghz(cpu);
    let peer = row.contains_key("line").then(|| PeerReading {
        width: width("p"),
        ghz: ghz("p"),
        window: 0,
        width_apart: width(""),
        core_to_core_ns: (net_ns("line") / 20.0) as f32,
    });
    Reading {
        width: width(""),
        ghz: ghz(""),
        window: 0,
        peer,
    }
}

/// A record of one case, whose rounds have only these slices.
pub fn record_of(
    kind: CoreKind,
    waits: bool,
    rounds: impl IntoIterator<Item = Vec<Slice>>,
) -> Record {
    let mut sum = CaseSum::new(Case {
        waits,
        ..Case::default()
    });
    for (number, slices) in (1..).zip(rounds) {
        sum.add(
            RoundResult {
                slices,
                ..RoundResult::default()
            },
            number,
            0,
            false,
        );
    }

    let mut record = Record::default();
    add_cases(&mut record, &[sum], kind, 0.0);
    record
}

fn classified(waits: bool, rounds: impl IntoIterator<Item = Vec<Slice>>) -> Record {
    record_of(FOUR_WIDE, waits, rounds)
}

/// The trace keeps the start of every quarter of a second, which makes a round.
fn replay(rows: &[TraceRow], column: &str, ms: Range<f64>) -> Record {
    let slice = |row: &TraceRow| Slice {
        ns: row[column] / TICKS_PER_NS,
        length_ns: 1e6,
        crowded: false,
        before: reading(row, ""),
        after: reading(row, "2"),
    };
    let rounds = rows.chunk_by(|a, b| (a["t"] / 250.0).floor() == (b["t"] / 250.0).floor());
    classified(
        false,
        rounds
            .filter(|round| ms.contains(&round[0]["t"]))
            .map(|round| round.iter().map(slice).collect()),
    )
}

fn windows() -> impl Iterator<Item = Range<f64>> {
    (0..12).map(|window| f64::from(window) * 1e4..f64::from(window + 1) * 1e4)
}

fn largest_over_smallest(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = crate::statistics::order::sorted(values);
    values[values.len() - 1] / values[0]
}

fn is_at(floor: &crate::record::Floor, core_to_core_ns: f64) -> bool {
    crate::record::is_same_latency([floor.core_to_core_ns, Some(core_to_core_ns)])
}

#[test]
fn floors_on_one_cpu_repeat_where_the_medians_do_not() {
    let rows = rows(ONE_CPU);
    for column in ["getpid", "yield", "fault"] {
        let found_in = |window: Range<f64>| {
            let inside = rows.iter().filter(|row| window.contains(&row["t"]));
            median(inside.map(|row| row[column]))
        };
        let floor_in = |window| replay(&rows, column, window).cases.remove(0).floor;
        let floors: Vec<Floor> = windows().filter_map(floor_in).collect();

        assert!(floors.len() >= 11, "{column}");
        assert!(
            largest_over_smallest(windows().filter_map(found_in)) > 1.3,
            "{column}"
        );
        assert!(
            largest_over_smallest(floors.iter().map(|floor| floor.ns)) < 1.06,
            "{column}"
        );
        assert!(
            largest_over_smallest(floors.iter().filter_map(|floor| floor.cycles)) < 1.02,
            "{column}"
        );
    }
}

#[test]
fn floors_on_two_cpus_repeat_at_each_core_to_core_latency() {
    let rows = rows(TWO_CPUS);
    for column in ["spin", "block", "pipe"] {
        let cases: Vec<Case> = windows()
            .map(|window| replay(&rows, column, window).cases.remove(0))
            .collect();
        let at = |core_to_core_ns| {
            let floors = cases.iter().flat_map(Case::floors);
            Vec::from_iter(
                floors
                    .filter(|floor| is_at(floor, core_to_core_ns))
                    .map(|floor| floor.ns),
            )
        };
        let near = at(55.0);
        let far = at(216.0);

        assert!(near.len() >= 2 && far.len() >= 6, "{near:?} {far:?}");
        assert!(median(far.clone()) > median(near.clone()).map(|ns| 1.2 * ns));
        assert!(
            largest_over_smallest(near) < 1.06 && largest_over_smallest(far) < 1.06,
            "{column}"
        );
    }

    let whole = replay(&rows, "spin", 0.0..f64::MAX);
    assert!(is_at(whole.cases[0].floor.as_ref().unwrap(), 55.0));
    assert!(is_at(whole.cases[0].other_floors.last().unwrap(), 216.0));
    assert!(whole.witnesses.unwrap().siblings < Some(0.01));
}

#[test]
fn a_neighbour_that_never_rests_leaves_no_floor() {
    let rows = rows(ONE_CPU);
    for ms in [61_000.0..66_000.0, 51_500.0..55_250.0] {
        let record = replay(&rows, "getpid", ms);
        assert_eq!(record.cases[0].floor, None);
        assert_eq!(
            record.cases[0].floor_reason,
            Some(NoFloor::NeverEmpty.to_string())
        );
        assert_eq!(record.witnesses.unwrap().shared, None);
    }
}

/// Five alike rounds, each with so many slices of each time and reading.
fn alike_rounds(parts: &[(usize, f64, Reading)]) -> Vec<Vec<Slice>> {
    let mut round = Vec::new();
    for &(count, ns, reading) in parts {
        round.extend(vec![
            Slice {
                ns,
                length_ns: 1.0,
                crowded: false,
                before: reading,
                after: reading
            };
            count
        ]);
    }
    vec![round; 5]
}

fn made_up(parts: &[(usize, f64, Reading)]) -> Record {
    classified(false, alike_rounds(parts))
}

const EMPTY: Reading = Reading {
    width: 3.95,
    ghz: 3.0,
    window: 0,
    peer: None,
};
const SHARED: Reading = Reading {
    width: 2.4,
    ..EMPTY
};

#[test]
fn a_slice_is_classified_by_its_witnesses_and_never_by_its_samples() {
    let record = made_up(&[(10, 500.0, EMPTY), (30, 100.0, SHARED)]);
    let case = &record.cases[0];
    let floor = case.floor.as_ref().unwrap();
    assert_eq!(
        [floor.ns, floor.cycles.unwrap(), floor.share],
        [500.0, 1500.0, 0.25]
    );
    assert_eq!(case.shared().unwrap().ns, 100.0);
    assert_eq!(case.rounds[0].shared, Some(0.75));
}

#[test]
fn a_quiet_machines_floor_is_its_median_and_not_its_best() {
    let record = made_up(&[(10, 90.0, EMPTY), (11, 100.0, EMPTY), (10, 170.0, EMPTY)]);
    assert_eq!(record.cases[0].floor.as_ref().unwrap().ns, 100.0);
}

#[test]
fn a_throttled_core_is_left_out_unless_the_case_lets_it_sleep() {
    let rounds = alike_rounds(&[
        (10, 100.0, EMPTY),
        (20, 133.0, Reading { ghz: 2.25, ..EMPTY }),
    ]);
    let floor = |waits| classified(waits, rounds.clone()).cases[0].floor_ns();
    assert_eq!([false, true].map(floor), [Some(100.0), Some(133.0)]);
}

#[test]
fn two_threads_of_one_core_have_a_floor_only_if_they_stay_there() {
    let paired_reading = |width, width_apart, core_to_core_ns| Reading {
        width,
        peer: Some(PeerReading {
            width,
            ghz: 3.0,
            window: 0,
            width_apart,
            core_to_core_ns,
        }),
        ..EMPTY
    };
    let siblings = paired_reading(2.0, 3.8, 9.0);
    let apart = paired_reading(3.95, 3.95, 60.0);

    let always = made_up(&[(20, 700.0, siblings)]);
    assert_eq!(always.witnesses.unwrap().siblings, Some(1.0));
    assert_eq!(
        always.cases[0].floor.as_ref().unwrap().core_to_core_ns,
        Some(9.0)
    );

    let sometimes = made_up(&[(5, 700.0, siblings), (15, 900.0, apart)]);
    assert_eq!(sometimes.witnesses.unwrap().siblings, Some(0.25));
    assert_eq!(sometimes.cases[0].floor.as_ref().unwrap().ns, 900.0);
}

#[test]
fn a_wake_that_a_neighbour_speeds_up_has_no_floor_and_a_wait_no_cycles() {
    let waiting = |shared_ns| {
        classified(
            true,
            alike_rounds(&[(10, 80e3, EMPTY), (10, shared_ns, SHARED)]),
        )
        .cases
        .remove(0)
    };
    assert_eq!(
        waiting(30e3).floor_reason,
        Some(
            "it was slower with the core to itself, as when a neighbour keeps a core awake".into()
        )
    );
    assert_eq!(waiting(90e3).floor.unwrap().cycles, None);
}

#[test]
fn a_core_without_a_sibling_is_empty_whatever_its_peer_is() {
    let kind = CoreKind {
        told_by: Evidence::NoneNeeded,
        ..FOUR_WIDE
    };
    let has_floor = |peers_width: Option<f32>| {
        let peer = peers_width.map(|width| PeerReading {
            width,
            ghz: 3.0,
            window: 0,
            width_apart: SHARED.width,
            core_to_core_ns: 50.0,
        });
        let rounds = alike_rounds(&[(10, 100.0, Reading { peer, ..SHARED })]);
        record_of(kind, false, rounds).cases[0].floor.is_some()
    };
    let peers = [None, Some(EMPTY.width), Some(SHARED.width)];
    assert_eq!(peers.map(has_floor), [true, true, false]);
}

#[test]
fn one_round_gives_a_floor_only_if_the_later_ones_were_too_short_to_check_it() {
    let has_floor = |later_slices| {
        let mut sum = CaseSum::new(Case::default());
        for (number, part) in (1..).zip([(10, 100.0, EMPTY), (later_slices, 150.0, SHARED)]) {
            let result = RoundResult {
                slices: alike_rounds(&[part]).remove(0),
                ..RoundResult::default()
            };
            sum.add(result, number, 0, number > 1);
        }
        let states = states_in([&sum], FOUR_WIDE);
        CaseSlices::new(&sum, &states).nearest_floor().is_ok()
    };
    assert_eq!([1, 3].map(has_floor), [true, false]);
}

#[test]
fn a_rare_high_core_to_core_latency_does_not_stand_in_for_the_usual_one() {
    let at = |core_to_core_ns, reading: Reading| Reading {
        peer: Some(PeerReading {
            width: reading.width,
            ghz: 3.0,
            window: 0,
            width_apart: reading.width,
            core_to_core_ns,
        }),
        ..reading
    };
    let floor = |usual_ns| {
        let parts = [
            (4, 200.0, at(200.0, EMPTY)),
            (30, 60.0, at(usual_ns, SHARED)),
        ];
        made_up(&parts).cases[0].floor_ns()
    };
    assert_eq!([55.0, 220.0].map(floor), [None, Some(200.0)]);
}

#[test]
fn two_rounds_that_disagree_are_not_blamed_on_a_neighbour() {
    let reason = |levels: &[f64]| {
        let rounds = levels
            .iter()
            .map(|ns| alike_rounds(&[(20, *ns, EMPTY)]).remove(0));
        classified(false, rounds).cases.remove(0).floor_reason
    };
    assert_eq!(
        reason(&[100.0, 120.0]),
        Some(NoFloor::TwoDisagree.to_string())
    );
    assert_eq!(
        [reason(&[100.0, 105.0]), reason(&[100.0, 120.0, 101.0])],
        [None, None]
    );
}

#[test]
fn a_floor_far_above_the_typical_time_is_none() {
    let floor = |quiet_ns| {
        let mut sum = CaseSum::new(Case::default());
        for (number, slices) in (1..).zip(alike_rounds(&[(10, quiet_ns, EMPTY)])) {
            let result = RoundResult {
                slices,
                ..RoundResult::default()
            };
            sum.add(result, number, 0, true);
        }
        sum.distribution = Distribution::new([(20_000, 100)]);
        let states = states_in([&sum], FOUR_WIDE);
        CaseSlices::new(&sum, &states)
            .nearest_floor()
            .map(|floor| floor.ns)
    };
    assert_eq!(
        [25.0, 90.0].map(floor),
        [Ok(25.0), Err(NoFloor::AboveTypical)]
    );
}

#[test]
fn a_floor_from_short_rounds_is_withheld_if_the_long_one_was_far_from_it() {
    let keeps_floor = |(p50_ns, alone_ns): (f64, Option<f64>)| {
        let mut case = made_up(&[(10, 100.0, EMPTY)]).cases.remove(0);
        case.ns.get_or_insert_default().p50 = Some(p50_ns);
        let alone = &mut case.populations.as_mut().unwrap().alone;
        *alone = alone
            .take()
            .zip(alone_ns)
            .map(|(all, ns)| Population { ns, ..all });
        withhold_if_drifting(&mut case);
        assert_ne!(case.floor.is_some(), case.floor_reason.is_some());
        case.floor.is_some()
    };
    assert!(
        [(200.0, Some(110.0)), (200.0, None)]
            .into_iter()
            .all(keeps_floor)
    );
    let drifting = [(140.0, Some(140.0)), (400.0, None), (72.0, Some(72.0))];
    assert!(!drifting.into_iter().any(keeps_floor));
}
