//! Telling runs apart, however their records have been copied, renamed or labelled.

use latfloor::record::Record;
use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The id that the records of one interleaved run share.
pub fn pairing(record: &Record) -> Option<&str> {
    record.run.as_ref()?.pairing.as_deref()
}

pub fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A hash that identifies a run, since no two runs have the same times in every round.
pub fn fingerprint(record: &Record) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&record.host.boot_id, &record.started, record.duration_ms).hash(&mut hasher);
    for case in &record.cases {
        (&case.id, case.implementation).hash(&mut hasher);
        for round in &case.rounds {
            (round.start_ms, round.samples).hash(&mut hasher);
            round
                .ns
                .values()
                .map(|ns| ns.map(f64::to_bits))
                .hash(&mut hasher);
        }
        for round in case.floor.iter().flat_map(|floor| &floor.rounds) {
            round.ns.to_bits().hash(&mut hasher);
        }
    }
    hasher.finish()
}

pub fn each_once(side: &[Record]) -> Cow<'_, [Record]> {
    let mut seen = HashSet::new();
    let firsts: Vec<&Record> = side
        .iter()
        .filter(|record| seen.insert(fingerprint(record)))
        .collect();
    if firsts.len() == side.len() {
        return Cow::Borrowed(side);
    }
    firsts.into_iter().cloned().collect()
}

pub fn share_a_run(a: &[Record], b: &[Record]) -> bool {
    let in_a: HashSet<u64> = a.iter().map(fingerprint).collect();
    b.iter().any(|record| in_a.contains(&fingerprint(record)))
}

/// Whether several sides of one interleaved run have been put together. They may differ in
/// something that no record shows, such as the folder of the build.
pub fn holds_several_sides_of_one_run(side: &[Record]) -> bool {
    let mut seen = HashSet::new();
    !side.iter().filter_map(pairing).all(|run| seen.insert(run))
}
