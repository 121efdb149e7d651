//! What `--json` prints.

use super::versus;
use latfloor::record::Record;
use serde_json::{Value, json};

pub fn ratios(record: &Record) -> Vec<Value> {
    versus::ratios(record)
        .iter()
        .map(|ratio| json!(ratio))
        .collect()
}
