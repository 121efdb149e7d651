//! What `--json` prints.

use crate::jobs::compare::json::{comparison, impossible_comparison};
use crate::jobs::mitigations::estimate::CostEstimate;
use crate::jobs::mitigations::price::Price;
use crate::jobs::mitigations::view::{ALWAYS_ON, why_unpriced};
use crate::machine::mitigations::mechanism::Pricing;
use crate::machine::mitigations::words::{title, when_paid};
use crate::output::json::line;
use latfloor::record::Host;
use serde_json::{Value, json};

/// An entry for each vulnerability for which something runs.
fn active(host: &Host, estimate: &CostEstimate) -> Vec<Value> {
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
                    sequences.push(json!({ "case": case, "ns": ns, "paid": when_paid(mechanism) }))
                }
                (Err(why), _) => {
                    reasons.push(format!("{}: {}", title(mechanism), why_unpriced(why)))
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

fn price(price: &Price) -> Value {
    json!({
        "name": price.name,
        "reason": price.reason,
        "comparison": price.comparison.as_ref().map(comparison),
    })
}

/// A lone price is printed as a comparison.
pub fn prices(host: &Host, estimate: &CostEstimate, prices: &[Price]) -> String {
    let mut object = match prices {
        [only] => match &only.comparison {
            Some(compared) => comparison(compared),
            None => impossible_comparison(only.reason.as_deref().unwrap_or_default()),
        },
        _ => json!({ "mitigations": Vec::from_iter(prices.iter().map(price)) }),
    };

    object["active"] = active(host, estimate).into();
    // The first release's name for the same list.
    object["reboot_only"] = object["active"].clone();
    object["getpid"] = json!({ "ns": estimate.getpid_ns, "estimated_ns": estimate.explained_ns() });
    line(&object)
}
