//! The records that a history or a fleet left out.

use crate::store::origin::{ExcludedRun, Exclusion};

/// The name of each, and why.
pub fn describe(unreadable: &[String], excluded: &[ExcludedRun]) -> Vec<String> {
    let describe = |ExcludedRun { name, reason }: &ExcludedRun| match reason {
        Exclusion::NoStartTime => format!("{name}: it does not say when it started"),
        Exclusion::InterleavedSide => format!("{name}: it is one side of an interleaved run"),
        Exclusion::Duplicate => format!("{name}: it is a copy of another"),
        Exclusion::NothingMeasured => format!("{name}: it measured no case"),
        Exclusion::OtherMachine(cpu) => {
            format!("{name}: it is from another kind of machine than the latest run ({cpu})")
        }
    };
    unreadable
        .iter()
        .cloned()
        .chain(excluded.iter().map(describe))
        .collect()
}
