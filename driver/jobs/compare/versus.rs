//! Comparing two of the user's own commands or functions with each other, by the test that compares two sides.

use super::case::{CaseChange, Role};
use crate::figure::cases::Measured;
use crate::figure::change::{Change, judge};
use crate::figure::means::mean_ns;
use crate::figure::runs::pairing;
use crate::figure::thresholds::Criteria;
use crate::figure::verdict::Note;
use crate::store::selection::is_users_own;
use latfloor::record::{Case, Notice, Record, Status, probe_of};
use serde::Serialize;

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

/// Gives both cases of a pair one id, and leaves any other records as they are.
pub(super) fn make_one_case([a, b]: &mut [Vec<Record>; 2]) {
    if is_pair(a, b)
        && let ([first], [second]) = (&mut a[0].cases[..], &mut b[0].cases[..])
        && first.id != second.id
        && let Some((_, name)) = second.id.split_once('/')
    {
        first.id += &format!("-vs-{name}");
        second.id = first.id.clone();
    }
}

/// Leaves one verdict, or gives an obstacle if reading the clock is much of one function's time and not of the other's.
pub(super) fn keep_fair_verdict(change: &mut CaseChange, sides: [Measured; 2]) -> Option<Notice> {
    const MOST_SHARE_OF_THE_CLOCK: f64 = 0.1;
    let is_mostly_own = |(record, case): Measured| {
        let sample_ns = case.ns.and_then(|ns| ns.p50).unwrap_or(0.0) * case.batch as f64;
        record.clock.floor_ns < MOST_SHARE_OF_THE_CLOCK * sample_ns
    };

    // Only the typical time says which is faster. Of two programs, the faster may well use more CPU time.
    change.cpu_time = None;
    change.tail = None;
    change.floors = None;
    if sides[0].1.batch == sides[1].1.batch || sides.into_iter().all(is_mostly_own) {
        return None;
    }

    change.withhold(Note::DifferentBatches);
    Some(Notice::new(
        "different-batches",
        "only one was timed in batches, and reading the clock is much of the other's time. Give both or neither a \
         _prepare function, and the same --set call.batch=N",
    ))
}

/// A later case of a run against the first of its kind.
#[derive(Serialize)]
pub struct Ratio<'a> {
    pub against: &'a str,
    pub id: &'a str,
    /// In the typical time.
    #[serde(flatten)]
    pub change: Change,
    #[serde(skip)]
    pub of_means: Option<f64>,
}

/// Empty unless the record's own cases took turns.
pub fn ratios(record: &Record) -> Vec<Ratio<'_>> {
    if !is_versus(record) {
        return Vec::new();
    }
    let criteria = Criteria::interleaved(THRESHOLD_PERCENT);
    let is_chosen = |case: &&Case| is_users_own(&case.id) && case.status == Status::Ok;
    let own = Vec::from_iter(record.cases.iter().filter(is_chosen));
    let mut changes = Vec::new();
    for alike in own.chunk_by(|a, b| probe_of(&a.id) == probe_of(&b.id)) {
        let first = alike[0];
        for &case in &alike[1..] {
            let sides = [(record, first), (record, case)];
            if let Some(mut change) =
                CaseChange::between([&sides[..1], &sides[1..]], Role::Chosen, criteria)
            {
                keep_fair_verdict(&mut change, sides);
                changes.push((first, case, change));
            }
        }
    }

    judge(changes.iter_mut().map(|(.., change)| &mut change.usual));
    let mut ratios = Vec::new();
    for (first, case, mut change) in changes {
        change.check_means(true);
        let is_fair = change.usual.note != Some(Note::DifferentBatches);
        let means = mean_ns(&case.rounds).zip(mean_ns(&first.rounds));
        ratios.push(Ratio {
            against: &first.id,
            id: &case.id,
            change: change.usual,
            of_means: means.filter(|_| is_fair).map(|(own, first)| own / first),
        });
    }
    ratios
}
