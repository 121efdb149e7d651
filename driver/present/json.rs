//! What `--json` prints.

use crate::analyse::compare::Comparison;
use crate::analyse::mitigations::{Price, RebootOnly};
use serde::Serialize;

pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

/// `value`'s own keys, and one more.
pub fn with_key(value: &impl Serialize, key: &str, more: &impl Serialize) -> String {
    let mut object = serde_json::to_value(value).unwrap_or_default();
    object[key] = serde_json::to_value(more).unwrap_or_default();
    line(&object)
}

/// A lone price is printed as a comparison.
pub fn prices(prices: &[Price], reboot_only: &[RebootOnly]) -> String {
    let [price] = prices else {
        return line(&serde_json::json!({ "mitigations": prices, "reboot_only": reboot_only }));
    };
    let impossible = Comparison::impossible(price.reason.as_deref().unwrap_or_default());
    with_key(
        price.comparison.as_ref().unwrap_or(&impossible),
        "reboot_only",
        &reboot_only,
    )
}
