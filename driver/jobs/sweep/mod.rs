//! Cases measured over the values of an option.

pub mod charts;
pub mod curves;
pub mod json;
pub mod values;
pub mod view;
