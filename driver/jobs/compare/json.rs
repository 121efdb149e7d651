//! What `--json` prints.

use crate::figure::change::Change;
use crate::figure::verdict::Note;
use crate::jobs::compare::caution_words as cautions;
use crate::jobs::compare::caution_words::{case_title, presence};
use crate::jobs::compare::conclusion::{sensitivity, sum_up};
use crate::jobs::compare::hosts::Difference;
use crate::jobs::compare::view::side;
use crate::jobs::compare::warning::ComparisonWarning;
use crate::jobs::compare::{CaseChange, Comparison, Unmatched, versus};
use crate::machine::mitigations::words::meaning;
use latfloor::record::{Kind, Notice, Quantity, Record};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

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
    let warning = |warning: &ComparisonWarning| Notice {
        code: warning.code().into(),
        message: cautions::warning(warning),
        case: warning.case().map(case_title),
        action: None,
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
pub fn impossible_comparison(reason: &str) -> Value {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::compare::compare;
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
