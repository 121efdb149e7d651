//! What the mitigations cost, found without a reboot.

pub mod estimate;
pub mod json;
pub mod price;
pub mod view;
