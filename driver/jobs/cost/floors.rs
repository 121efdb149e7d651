//! The record that the prices come from.

use crate::measure::request::{Configuration, Request};
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::read;
use latfloor::harness::events::Events;
use latfloor::record::Record;
use latfloor::term::note;
use std::path::Path;
use std::time::Duration;

/// A batch of system calls, because a single one's time includes reading the clock.
pub const SYSTEM_CALL: &str = "getpid/loop";
/// The cheaper kind of switch, since the counts don't tell the kinds apart.
pub const SWITCH: &str = "yield/thread";
pub const FAULT: &str = "fault/anon";
pub const FORK: &str = "exec/fork";

const CASES: [&str; 7] = [
    SYSTEM_CALL,
    SWITCH,
    FAULT,
    FORK,
    // The mitigations that run in every system call, and the case that they are measured against.
    "mitigation/plain",
    "mitigation/clear-buffers",
    "mitigation/branch-history",
];

pub fn read(path: &Path) -> Checked<Record> {
    let record = read::record(path).map_err(|why| format!("--floors: {why}"))?;
    let mut cases = record.cases.iter();
    if !cases.any(|case| case.id == SYSTEM_CALL && case.figures().is_some()) {
        return Err(format!(
            "--floors: {} has no figure for {SYSTEM_CALL}; give the record of a whole run",
            path.display()
        ));
    }
    Ok(record)
}

pub fn measure() -> Checked<Record> {
    note("Measuring this machine's floors, which takes a few seconds.");
    let mut request = Request {
        filters: CASES.map(String::from).into(),
        budget: Some(Duration::from_secs(5)),
        skips_references: true,
        ..Request::default()
    };
    request.conditions.events = Events::None;
    Ok(Session::new(&request, &[Configuration::plain()?])?
        .measure()
        .remove(0))
}
