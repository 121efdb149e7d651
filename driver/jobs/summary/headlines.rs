//! The few cases that stand for a whole run, each with its place among the reference machines.

use super::reference::{Range, ReferenceMachine};
use crate::figure::case::{missed_its_cache, reached_no_disk};
use crate::jobs::compare::headlines::ids_and_names;
use latfloor::record::{Case, Hypervisor, Implementation, Kind, Record};
use latfloor::term::naming::Named;
use latfloor::term::text::bounded_name;

const NO_DISK: &str = "not measured, because the syncs reached no disk";

pub struct Headline<'a> {
    pub case: &'a Case,
    /// In everyday words, or else its id.
    pub name: String,
    /// What stands in place of its figures.
    pub excuse: Option<String>,
    pub range: Option<Range<'a>>,
}

pub fn of<'a>(record: &'a Record, machines: &'a [ReferenceMachine]) -> Vec<Headline<'a>> {
    let is_latency =
        |case: &&Case| case.implementation == Implementation::Rust && case.kind == Kind::Latency;
    let ids = record
        .cases
        .iter()
        .filter(is_latency)
        .map(|case| case.id.as_str());

    // An emulated run says nothing of hardware.
    let is_emulated = record.host.runs_on() == Hypervisor::Emulator;
    let headline = |(id, name)| {
        let case = record.case(id, Implementation::Rust)?;
        let excuse = match case.figures() {
            None => Some(case.excuse()),
            Some(_) => reached_no_disk(record, &case.id).then(|| NO_DISK.into()),
        };
        let is_comparable = excuse.is_none() && !is_emulated && !missed_its_cache(record, case);
        Some(Headline {
            case,
            name: bounded_name(name),
            excuse,
            range: Range::of(case, machines).filter(|_| is_comparable),
        })
    };
    ids_and_names(ids.collect())
        .into_iter()
        .filter_map(headline)
        .collect()
}
