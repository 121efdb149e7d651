//! Pure functions of records.

pub mod amounts;
pub mod campaign;
pub mod compare;
pub mod digest;
pub mod facts;
pub mod figures;
pub mod findings;
pub mod fleet;
pub mod floors;
pub mod history;
pub mod known;
pub mod limits;
pub mod mitigations;
pub mod price;
pub mod remedies;
pub mod statistics;
pub mod sweep;
