//! The measured price of the mitigations that a process can turn on for itself.

use crate::jobs::compare::Comparison;
use latfloor::record::Record;

pub struct Price {
    pub name: String,
    /// Why the kernel does not let a process switch them. There is then no comparison.
    pub reason: Option<String>,
    /// A is the baseline, and B is `record`, the run with these mitigations on.
    pub comparison: Option<Comparison>,
    pub record: Option<Record>,
}
