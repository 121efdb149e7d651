//! What `--json` prints.

use crate::jobs::sweep::curves::curves;
use crate::output::json::line;
use latfloor::record::{Record, SweptValue};
use serde_json::json;

/// The saved record's keys come too, so that every command reads this as it reads that.
pub fn sweep(joined: &Record, records: &[Record]) -> String {
    let values = joined.sweep.iter().flat_map(|sweep| &sweep.values);
    let point = |(each, record): (&SweptValue, &Record)| json!({ "value": each.value, "text": each.text, "record": record });

    let mut object = json!(joined);
    object["points"] = values.zip(records).map(point).collect();
    object["curves"] = json!(curves(joined));
    line(&object)
}
