//! What the mitigations cost, found without a reboot.

pub mod estimate;
pub mod price;
pub mod report;
pub mod view;
