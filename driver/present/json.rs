//! What `--json` prints.

use super::view::campaign::shortfall;
use super::view::mitigations::{ALWAYS_ON, why_unpriced};
use crate::analyse::campaign::costs::Costs;
use crate::analyse::campaign::{Campaign, Configuration};
use crate::analyse::compare::Comparison;
use crate::analyse::limits::{Judged, Judgement};
use crate::analyse::mitigations::Price;
use crate::analyse::mitigations::estimate::Estimate;
use crate::analyse::mitigations::mechanism::Pricing;
use crate::analyse::sweep::curves;
use crate::store::rule::LimitUnit;
use latfloor::record::Host;
use latfloor::record::{Record, SweptValue, rounded};
use serde::Serialize;
use serde_json::{Value, json};

pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

/// `value`'s own keys, and some more.
pub fn with_keys<const COUNT: usize>(
    value: &impl Serialize,
    more: [(&str, Value); COUNT],
) -> String {
    let mut object = serde_json::to_value(value).unwrap_or_default();
    for (key, value) in more {
        object[key] = value;
    }
    line(&object)
}

/// An entry for each vulnerability for which something runs.
fn active(host: &Host, estimate: &Estimate) -> Vec<Value> {
    let describe = |(name, status): (&String, &String)| {
        let mut parameters = Vec::new();
        let mut sequences = Vec::new();
        let mut reasons = Vec::new();
        for priced in estimate
            .all
            .iter()
            .filter(|priced| priced.running.vulnerabilities.contains(name))
        {
            let mechanism = priced.running.mechanism;
            let new: Vec<_> = priced
                .running
                .parameters
                .iter()
                .filter(|word| !parameters.contains(*word))
                .copied()
                .collect();
            parameters.extend(new);
            match (&priced.ns, mechanism.pricing()) {
                (Ok(ns), Pricing::Sequence { case, .. }) => {
                    sequences.push(json!({ "case": case, "ns": ns, "paid": mechanism.paid() }))
                }
                (Err(why), _) => {
                    reasons.push(format!("{}: {}", mechanism.title(), why_unpriced(why)))
                }
                (Ok(_), _) => {}
            }
        }

        let parameter = if parameters.is_empty() {
            ALWAYS_ON.into()
        } else {
            parameters.join(" ")
        };
        let reason = (!reasons.is_empty()).then(|| reasons.join("; "));
        let entry = json!({ "name": name, "status": status, "parameter": parameter, "sequences": sequences, "reason": reason });
        (!sequences.is_empty() || reason.is_some()).then_some(entry)
    };
    host.vulnerabilities.iter().filter_map(describe).collect()
}

/// A lone price is printed as a comparison.
pub fn prices(host: &Host, estimate: &Estimate, prices: &[Price]) -> String {
    let mut object = match prices {
        [
            Price {
                comparison: Some(comparison),
                ..
            },
        ] => json!(comparison),
        [Price { reason, .. }] => json!(Comparison::impossible(
            reason.as_deref().unwrap_or_default()
        )),
        _ => json!({ "mitigations": prices }),
    };

    object["active"] = active(host, estimate).into();
    // The first release's name for the same list.
    object["reboot_only"] = object["active"].clone();
    object["getpid"] = json!({ "ns": estimate.getpid_ns, "estimated_ns": estimate.explained_ns() });
    line(&object)
}

pub fn campaign(campaign: &Campaign, costs: &Costs, trouble: Option<String>) -> String {
    let describe = |each: &Configuration| json!({ "name": each.name, "parameters": each.parameters, "boots": each.records.len(), "reason": shortfall(each) });
    line(&json!({
        "configurations": Vec::from_iter(campaign.configurations.iter().map(describe)),
        "boots_to_come": campaign.to_come().len(),
        "trouble": trouble,
        "cases": costs.cases,
        "comparison": costs.overall,
    }))
}

/// The saved record's keys come too, so that every command reads this as it reads that.
pub fn sweep(joined: &Record, records: &[Record]) -> String {
    let values = joined.sweep.iter().flat_map(|sweep| &sweep.values);
    let point = |(each, record): (&SweptValue, &Record)| json!({ "value": each.value, "text": each.text, "record": record });

    let mut object = json!(joined);
    object["points"] = values.zip(records).map(point).collect();
    object["curves"] = json!(curves(joined));
    line(&object)
}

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
            "limit": rule.limit,
            "unit": rule.unit,
            "reason": super::view::limits::reason(judgement),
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
