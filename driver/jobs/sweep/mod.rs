//! Cases measured over the values of an option.

mod charts;
pub mod curves;
pub mod report;
pub mod values;
