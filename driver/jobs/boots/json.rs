//! What `--json` prints.

use crate::jobs::boots::costs::{CaseCosts, Costs, MeasuredCost};
use crate::jobs::boots::view::shortfall;
use crate::jobs::boots::{BootConfiguration, Campaign};
use crate::jobs::compare::json::comparison;
use crate::jobs::compare::view::name;
use crate::machine::mitigations::words::title;
use crate::output::json::line;
use serde_json::{Value, json};

fn cost(cost: &MeasuredCost) -> Value {
    json!({
        "name": cost.name,
        "without": Vec::from_iter(cost.without.iter().copied().map(title)),
        "ns": cost.ns,
        "low": cost.low,
        "high": cost.high,
        "verdict": cost.verdict,
        "unit": cost.unit,
    })
}

fn case_costs(case: &CaseCosts) -> Value {
    json!({
        "id": case.id,
        "by": name(case.quantity),
        "baseline_ns": case.baseline_ns,
        "total": cost(&case.total),
        "parts": Vec::from_iter(case.parts.iter().map(cost)),
        "difference_ns": case.difference_ns,
    })
}

pub fn campaign(campaign: &Campaign, costs: &Costs, trouble: Option<String>) -> String {
    let describe = |each: &BootConfiguration| json!({ "name": each.name, "parameters": each.parameters, "boots": each.records.len(), "reason": shortfall(each) });
    line(&json!({
        "configurations": Vec::from_iter(campaign.configurations.iter().map(describe)),
        "boots_to_come": campaign.to_come().len(),
        "trouble": trouble,
        "cases": Vec::from_iter(costs.cases.iter().map(case_costs)),
        "comparison": costs.overall.as_ref().map(comparison),
    }))
}
