//! What `--json` prints.

use super::view::campaign::shortfall;
use super::view::cautions::{self, case_title, presence};
use super::view::comparison::{name, side};
use super::view::conclusion::{sensitivity, sum_up};
use super::view::experiments::{findings, why_not_tried};
use super::view::mechanisms::{meaning, title, when_paid};
use super::view::mitigations::{ALWAYS_ON, why_unpriced};
use crate::analyse::campaign::costs::{CaseCosts, Costs, MeasuredCost};
use crate::analyse::campaign::{BootConfiguration, Campaign};
use crate::analyse::compare::hosts::Difference;
use crate::analyse::compare::warning::ComparisonWarning;
use crate::analyse::compare::{CaseChange, Comparison, Unmatched, versus};
use crate::analyse::limits::{Judged, Judgement};
use crate::analyse::mitigations::estimate::CostEstimate;
use crate::analyse::mitigations::mechanism::Pricing;
use crate::analyse::price::Price;
use crate::analyse::remedies::Experiment;
use crate::analyse::sweep::curves;
use crate::figure::change::Change;
use crate::figure::verdict::Note;
use crate::store::rule::LimitUnit;
use latfloor::record::{Host, Kind, Quantity, Record, SavedWarning, SweptValue, rounded};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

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

fn change(change: &Change) -> Value {
    json!({
        "a": change.a,
        "b": change.b,
        "ratio": change.ratio,
        "low": change.low,
        "high": change.high,
        "verdict": change.verdict,
        "p": change.p,
        "detectable": change.detectable,
        "cycles": change.cycles,
        "unit": change.unit,
        "units": change.units,
        "rounds_needed": change.rounds_needed,
        "note": change.note.map(cautions::note),
    })
}

/// Each later case of the user's own against the first.
pub fn ratios(record: &Record) -> Vec<Value> {
    let describe = |ratio: &versus::Ratio| {
        let mut object = change(&ratio.change);
        object["id"] = ratio.case.id.clone().into();
        object["against"] = ratio.first.id.clone().into();
        object
    };
    versus::ratios(record).iter().map(describe).collect()
}

fn case_change(case: &CaseChange) -> Value {
    let mut object = json!({
        "id": case.name.id,
        "impl": case.name.implementation,
        "steady": case.is_steady,
        "gates": case.gates,
        "floor": null,
    });
    if let Some(floors) = &case.floors {
        object["floor"] = change(&floors.change);
        if let Some(core_to_core_ns) = floors.core_to_core_ns {
            object["floor"]["distance_ns"] = json!(core_to_core_ns);
        }
    }

    if let Some(cpu_time) = &case.cpu_time {
        object["cpu_time"] = change(cpu_time);
    }
    let tail = case.tail.as_ref();
    match case.kind {
        Kind::Latency => {
            object["p50"] = change(&case.usual);
            object["p99"] = tail.map(change).into();
        }
        Kind::Interruptions => {
            object["time_lost"] = change(&case.usual);
            object["stall_rate"] = tail.map(change).into();

            // A script may read the verdicts of `p50` and `p99` in every case. Here those figures
            // are not judged, so they carry the two verdicts above.
            let lend =
                |judged: &Change, [a, b]: [f64; 2], note| change(&judged.lend_verdict(a, b, note));
            object["p50"] = lend(&case.usual, case.p50s, Note::OfTimeLost);
            object["p99"] = tail
                .map(|tail| lend(tail, case.p99s, Note::OfStallRate))
                .into();
        }
    }
    object
}

/// This is here, and not derived, because `meaning` is a sentence. A history holds these too.
impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = json!({ "key": self.key, "a": self.a, "b": self.b });
        if let Some(protection) = &self.meaning {
            object["meaning"] = meaning(protection).into();
        }
        object.serialize(serializer)
    }
}

pub fn comparison(comparison: &Comparison) -> Value {
    let unmatched = |case: &Unmatched| {
        json!({
            "id": case.name.id,
            "impl": case.name.implementation,
            "a": presence(&case.a),
            "b": presence(&case.b),
        })
    };
    let warning = |warning: &ComparisonWarning| SavedWarning {
        code: warning.code().into(),
        message: cautions::warning(warning),
        case: warning.case().map(case_title),
    };
    json!({
        "a": side(&comparison.a),
        "b": side(&comparison.b),
        "threshold_percent": comparison.threshold_percent,
        "p99_threshold_percent": comparison.threshold_of(Quantity::P99),
        "cases": Vec::from_iter(comparison.cases.iter().map(case_change)),
        "unmatched": Vec::from_iter(comparison.unmatched.iter().map(unmatched)),
        "host_differences": comparison.host_differences,
        "warnings": Vec::from_iter(comparison.warnings.iter().map(warning)),
        "obstacles": Vec::from_iter(comparison.obstacles.iter().map(cautions::obstacle)),
        "overall": comparison.overall,
        "frequency": comparison.frequency,
        "sensitivity": sensitivity(comparison),
        "summary": sum_up(comparison),
    })
}

/// All the keys of a comparison, so that a script can read one that could not be made.
fn impossible_comparison(reason: &str) -> Value {
    json!({
        "a": "",
        "b": "",
        "threshold_percent": 0.0,
        "p99_threshold_percent": 0.0,
        "cases": [],
        "unmatched": [],
        "host_differences": [],
        "warnings": [{ "code": "unsupported", "message": reason }],
        "obstacles": [],
        "overall": null,
        "frequency": null,
        "sensitivity": null,
        "summary": reason,
    })
}

pub fn experiments(host: &Host, experiments: &[Experiment]) -> String {
    let describe = |experiment: &Experiment| {
        let mut object = json!({ "name": experiment.name });
        if let Some(why) = &experiment.reason {
            object["reason"] = why_not_tried(why).into();
        }
        if let Some(compared) = &experiment.comparison {
            object["comparison"] = comparison(compared);
        }
        object
    };
    line(&json!({
        "experiments": Vec::from_iter(experiments.iter().map(describe)),
        "findings": findings(host, experiments),
    }))
}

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
            "watched_ns": judgement.watched_ns.map(rounded),
            "limit": rule.limit,
            "covers": rule.share_covered().map(rounded),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analyse::compare::compare;
    use crate::specimen::{interruptions, record};

    #[test]
    fn the_percentiles_of_interruptions_carry_the_verdicts_on_time_lost_and_stalls() {
        let verdicts = |a, b| {
            let [a, b] = [a, b].map(|each_round| [record([interruptions(&[each_round])])]);
            let case = case_change(&compare(&a, &b, 5.0).cases[0]);
            ["p50", "time_lost", "p99", "stall_rate"].map(|key| case[key]["verdict"].clone())
        };

        assert_eq!(
            verdicts((100, 5e3), (1000, 5e3)),
            ["slower", "slower", "same", "same"]
        );
        assert_eq!(
            verdicts((1000, 80e3), (40, 2e6)),
            ["same", "same", "slower", "slower"]
        );
    }

    #[test]
    fn a_comparison_that_could_not_be_made_has_the_keys_of_any_other() {
        let keys = |value: Value| Vec::from_iter(value.as_object().unwrap().keys().cloned());
        let made = comparison(&compare(&[record([])], &[record([])], 5.0));
        assert_eq!(keys(impossible_comparison("no")), keys(made));
    }
}
