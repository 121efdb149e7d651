//! Comparing two of the user's own commands or functions with each other, by the test that compares two sides.

use super::case::CaseChange;
use super::inputs::ComparedCase;
use crate::figure::change::{Change, judge};
use crate::figure::runs::pairing;
use crate::figure::sample::Measured;
use crate::figure::thresholds::Criteria;
use crate::figure::verdict::Note;
use crate::store::selection::{is_users_own, probe_of};
use latfloor::record::{Case, Record, Run, Status};

/// The smallest difference between two commands that is reported, unless the user chooses another. Two copies of one
/// program can differ by less, through where their pages lie.
pub const THRESHOLD_PERCENT: f64 = 1.0;

fn is_versus(record: &Record) -> bool {
    record.run.as_ref().is_some_and(|run| run.versus)
}

/// Whether these are the two sides of one run of `ab` with two commands or two functions.
pub fn is_pair(a: &[Record], b: &[Record]) -> bool {
    let ([a], [b]) = (a, b) else {
        return false;
    };
    is_versus(a) && pairing(a).is_some() && pairing(a) == pairing(b)
}

/// The records of a pair, with one id for both cases. `None` for any others.
pub fn as_one_case(a: &[Record], b: &[Record]) -> Option<[Record; 2]> {
    let mut records = is_pair(a, b).then(|| [a[0].clone(), b[0].clone()])?;
    let mut ids = Vec::from_iter(
        records
            .iter()
            .flat_map(|record| &record.cases)
            .map(|case| case.id.clone()),
    );
    ids.dedup();
    let id = match &ids[..] {
        [first, second] => format!("{first}-vs-{}", second.split_once('/')?.1),
        _ => ids.pop()?,
    };

    for case in records.iter_mut().flat_map(|record| &mut record.cases) {
        case.id = id.clone();
    }
    Some(records)
}

/// Leaves one verdict, or none if reading the clock is much of one function's time and not of the other's.
pub(super) fn keep_fair_verdict(change: &mut CaseChange, sides: [Measured; 2]) -> bool {
    const MOST_SHARE_OF_THE_CLOCK: f64 = 0.1;
    let is_mostly_own = |(record, case): Measured| {
        let sample_ns = case.ns.and_then(|ns| ns.p50).unwrap_or(0.0) * case.batch as f64;
        record.clock.floor_ns < MOST_SHARE_OF_THE_CLOCK * sample_ns
    };
    let is_fair = sides[0].1.batch == sides[1].1.batch || sides.into_iter().all(is_mostly_own);

    change.keep_one_verdict();
    if !is_fair {
        change.withhold(Note::DifferentBatches);
    }
    is_fair
}

/// A later case of a run against the first of its kind.
pub struct Ratio<'a> {
    pub first: &'a Case,
    pub case: &'a Case,
    /// In the typical time.
    pub change: Change,
}

/// Empty unless the record's own cases took turns.
pub fn ratios(record: &Record) -> Vec<Ratio<'_>> {
    if !is_versus(record) {
        return Vec::new();
    }
    // Rounds pair up by number within one pairing, and here both cases are of the same run.
    let paired = Record {
        clock: record.clock.clone(),
        run: Some(Run {
            pairing: Some(String::new()),
            ..Run::default()
        }),
        ..Record::default()
    };
    let criteria = Criteria {
        threshold_percent: THRESHOLD_PERCENT,
        interleaved: true,
        same_setup: true,
        same_cpu_model: true,
    };

    let own = Vec::from_iter(record.cases.iter().filter(|case| is_users_own(&case.id)));
    let mut changes = Vec::new();
    for alike in own.chunk_by(|a, b| probe_of(&a.id) == probe_of(&b.id)) {
        let measured = Vec::from_iter(
            alike
                .iter()
                .copied()
                .filter(|case| case.status == Status::Ok),
        );
        let Some((&first, others)) = measured.split_first() else {
            continue;
        };
        for &case in others {
            let sides = [(&paired, first), (&paired, case)];
            let change = CaseChange::between(
                &ComparedCase::of(case),
                [&sides[..1], &sides[1..]],
                true,
                criteria,
            );
            if let Some(mut change) = change {
                keep_fair_verdict(&mut change, sides);
                changes.push((first, case, change));
            }
        }
    }

    judge(changes.iter_mut().map(|(.., change)| &mut change.usual));
    let mut ratios = Vec::new();
    for (first, case, mut change) in changes {
        change.check_means(true);
        ratios.push(Ratio {
            first,
            case,
            change: change.usual,
        });
    }
    ratios
}
