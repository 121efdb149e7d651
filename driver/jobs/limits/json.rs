//! What `--json` prints.

use crate::jobs::limits::rule::LimitUnit;
use crate::jobs::limits::{Judged, Judgement};
use latfloor::record::rounded;
use serde_json::{Value, json};

/// An entry for each record and rule.
pub fn limits(records: &[Judged]) -> Vec<Value> {
    let describe = |name: &str, judgement: &Judgement| {
        let rule = judgement.rule;
        let value = judgement.value.map(rounded);
        json!({
            "record": name,
            "rule": rule.text,
            "verdict": judgement.verdict,
            "ns": value.filter(|_| rule.unit != LimitUnit::StallsASecond),
            "value": value,
            "low": rounded(judgement.low),
            "high": judgement.high.as_ref().ok().copied().map(rounded),
            "watched_ns": judgement.watched_ns.map(rounded),
            "limit": rule.limit,
            "covers": rule.share_covered().map(rounded),
            "unit": rule.unit,
            "reason": crate::jobs::limits::view::reason(judgement),
        })
    };
    let each = records.iter().flat_map(|record| {
        record
            .judgements
            .iter()
            .map(|judgement| describe(&record.name, judgement))
    });
    each.collect()
}
