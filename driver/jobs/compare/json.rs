//! What `--json` prints.

use super::{versus, view};
use crate::figure::change::Change;
use latfloor::record::Record;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "a": self.a,
            "b": self.b,
            "ratio": self.ratio,
            "low": self.low,
            "high": self.high,
            "verdict": self.verdict,
            "p": self.p,
            "detectable": self.detectable,
            "cycles": self.cycles,
            "unit": self.unit,
            "units": self.units,
            "rounds_needed": self.rounds_needed,
            "note": self.note.map(view::note),
        })
        .serialize(serializer)
    }
}

pub fn ratios(record: &Record) -> Vec<Value> {
    versus::ratios(record)
        .iter()
        .map(|ratio| json!(ratio))
        .collect()
}
