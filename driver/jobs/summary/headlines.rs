//! The few cases that stand for a whole run.

use latfloor::record::{Case, Implementation, Kind, Record};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::text::bounded_name;

const HEADLINES: [(&str, &str); 6] = [
    ("getpid/syscall", "System call"),
    ("yield/process", "Process switch"),
    ("wake/idle", "Waking an idle CPU"),
    ("sleep/default", "Oversleep of a timer"),
    ("exec/main", "Process start"),
    ("tcp/blocking", "TCP round trip, loopback"),
];

/// A run that lacks some of the six fills their places with its other cases.
pub fn cases(record: &Record) -> Vec<&Case> {
    let is_latency =
        |case: &&Case| case.implementation == Implementation::Rust && case.kind == Kind::Latency;
    let mut cases: Vec<&Case> = record.cases.iter().filter(is_latency).collect();
    cases.order_by_key(|case| {
        HEADLINES
            .iter()
            .position(|(id, _)| *id == case.id)
            .unwrap_or(HEADLINES.len())
    });
    cases.truncate(HEADLINES.len());
    cases
}

/// In everyday words, or else its id.
pub fn name(case: &Case) -> String {
    let headline = HEADLINES.iter().find(|(id, _)| *id == case.id);
    headline.map_or_else(|| bounded_name(&case.id), |(_, name)| (*name).into())
}
