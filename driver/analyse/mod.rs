//! Pure functions of records. They return data, which `present` puts into words.

pub mod campaign;
pub mod compare;
pub mod cost;

pub mod facts;
pub mod figures;
pub mod findings;
pub mod fleet;
pub mod history;
pub mod limits;
pub mod mitigations;
pub mod night;
pub mod origin;
pub mod price;
pub mod reference;
pub mod remedies;

pub mod sweep;
