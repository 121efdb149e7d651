//! What `--json` prints.

use serde::Serialize;
use serde_json::Value;

pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

/// `value`'s own keys, and some more.
pub fn with_keys<'a>(
    value: &impl Serialize,
    more: impl IntoIterator<Item = (&'a str, Value)>,
) -> String {
    let mut object = serde_json::to_value(value).unwrap_or_default();
    for (key, value) in more {
        object[key] = value;
    }
    line(&object)
}
