//! Records for tests.

use crate::store::folders::{self, Skip};
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{
    Case, CpuStalls, FORMAT, Floor, Kind, Notice, Population, Populations, Record, Round,
    RoundFloor, Stalls, Summary,
};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const REAL: &str = include_str!("../tests/fixtures/format-1.json");

pub fn real() -> Record {
    crate::store::read::parse(REAL.as_bytes()).unwrap()
}

/// Five runs in a row of one shared guest, from the first release.
pub fn zen3_runs() -> Vec<Record> {
    let path = |number| {
        format!(
            "{}/tests/fixtures/zen3-455cc90/zen3-{number}.json.gz",
            env!("CARGO_MANIFEST_DIR")
        )
    };
    (1..=5)
        .map(|number| crate::store::read::record(path(number).as_ref()).unwrap())
        .collect()
}

/// Sets of default runs, each from one boot of a shared guest whose neighbour came and went: eight of Zen 3 from the
/// second release, eight more, and seven of Zen 5.
pub fn runs_with_floors() -> [Vec<Record>; 3] {
    let zen5 = ["results/machines/zen5", "tests/fixtures/zen5-1d17eed"].map(runs_in);
    let mut zen5 = zen5.concat();
    zen5.sort_by(|a, b| a.started.cmp(&b.started));
    [
        runs_in("tests/fixtures/zen3-d051046"),
        runs_in("results/machines/zen3"),
        zen5,
    ]
}

/// The records in one of the project's folders.
pub fn runs_in(folder: &str) -> Vec<Record> {
    let files = folders::files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    folders::each(&files, Skip::Nothing, |_, record| record)
        .unwrap()
        .kept
}

/// Multiplies a case's floors, in time and in cycles, and the medians of its rounds.
pub fn slow_floors(case: &mut Case, factor: f64) {
    let scale = |value: &mut Option<f64>| *value = value.map(|value| value * factor);
    for round in &mut case.rounds {
        scale(&mut round.ns.p50);
    }
    for floor in case.floor.iter_mut().chain(&mut case.other_floors) {
        floor.ns *= factor;
        for value in [
            &mut floor.low,
            &mut floor.high,
            &mut floor.cycles,
            &mut floor.cycles_low,
            &mut floor.cycles_high,
        ] {
            scale(value);
        }
        for round in &mut floor.rounds {
            round.ns *= factor;
            scale(&mut round.cycles);
        }
    }
}

/// A case whose rounds have exactly these samples.
pub fn sampled(id: &str, rounds: &[Vec<f64>]) -> Case {
    let of = |samples: &[f64]| {
        let exact = Exact {
            min: samples.iter().copied().fold(f64::MAX, f64::min),
            max: samples.iter().copied().fold(0.0, f64::max),
            mean: samples.iter().sum::<f64>() / samples.len() as f64,
        };
        let mut case = case(id, &[]);
        Distribution::new(samples.iter().map(|ns| ((ns * 1e3) as u64, 1))).fill(&mut case, exact);
        case
    };
    let round = |(number, samples): (u32, &Vec<f64>)| Round {
        number: Some(number),
        samples: samples.len() as u64,
        ns: of(samples).ns.unwrap_or_default(),
        ..Round::default()
    };
    Case {
        rounds: (1..).zip(rounds).map(round).collect(),
        ..of(&rounds.concat())
    }
}

/// A case whose rounds have these medians.
pub fn case(id: &str, medians: &[f64]) -> Case {
    let summary = |p50| Summary {
        p50,
        ..Summary::default()
    };
    let round = |(number, ns): (u32, &f64)| Round {
        number: Some(number),
        samples: 50,
        ns: summary(Some(*ns)),
        ..Round::default()
    };
    let mut sorted = medians.to_vec();
    sorted.sort_by(f64::total_cmp);
    let ns = Some(summary(sorted.get(sorted.len() / 2).copied()));
    Case {
        id: id.into(),
        batch: 1,
        ns,
        rounds: (1..).zip(medians).map(round).collect(),
        ..Case::default()
    }
}

/// A floor with ten identical rounds, at 3 GHz.
pub fn floor(ns: f64, core_to_core_ns: Option<f64>) -> Floor {
    let round = |number| RoundFloor {
        number,
        cpu: None,
        ns,
        cycles: Some(3.0 * ns),
    };
    Floor {
        ns,
        cycles: Some(3.0 * ns),
        low: Some(0.9975 * ns),
        high: Some(1.0025 * ns),
        share: 1.0,
        core_to_core_ns,
        rounds: (1..=10).map(round).collect(),
        ..Floor::default()
    }
}

/// A case that a neighbour slowed 1.5 times, for the `shared` part of the time.
pub fn beside_neighbour(floor_ns: f64, shared: f64) -> Case {
    let ns = 1.5 * floor_ns;
    let population = Population {
        ns,
        share: shared,
        histogram: None,
    };
    Case {
        floor: Some(Floor {
            share: 1.0 - shared,
            ..floor(floor_ns, None)
        }),
        populations: Some(Populations {
            alone: Some(Population {
                ns: floor_ns,
                share: 1.0 - shared,
                histogram: None,
            }),
            shared: Some(population),
            ..Populations::default()
        }),
        ..case("a/b", &[if shared > 0.5 { ns } else { floor_ns }; 10])
    }
}

/// Ten rounds of a second on one CPU, each with so many interruptions of each length.
pub fn interruptions(each_round: &[(u64, f64)]) -> Case {
    let mut samples = 0;
    let mut stalls = 0;
    let mut lost_ns = 0.0;
    for &(count, length_ns) in each_round {
        samples += count;
        stalls += if length_ns > 1e6 { count } else { 0 };
        lost_ns += count as f64 * length_ns;
    }

    let p50 = each_round.first().map(|(_, length_ns)| *length_ns);
    let ns = Summary {
        p50,
        mean: p50.map(|_| lost_ns / samples as f64),
        ..Summary::default()
    };
    let cpu = CpuStalls {
        lost_ns: Some(10.0 * lost_ns),
        ..CpuStalls::default()
    };
    Case {
        kind: Kind::Interruptions,
        rounds: vec![
            Round {
                samples,
                ns,
                ..Round::default()
            };
            10
        ],
        stalls: Some(Stalls {
            threshold_ns: 1e6,
            observed_ns: 1e10,
            count: 10 * stalls,
            per_cpu: vec![cpu],
            ..Stalls::default()
        }),
        ..case("jitter/gaps", &[])
    }
}

/// A saved warning about one case.
pub fn warning(code: &str, case: &str) -> Notice {
    Notice {
        action: None,
        code: code.into(),
        message: String::new(),
        case: Some(case.into()),
    }
}

/// A record of these cases. Each call gives another start time, so that no two count as copies.
pub fn record(cases: impl IntoIterator<Item = Case>) -> Record {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    Record {
        format: FORMAT,
        started: Some(MADE.fetch_add(1, Relaxed).to_string()),
        cases: cases.into_iter().collect(),
        ..Record::default()
    }
}
