//! Every job that reads records, on damaged ones.

use super::compare::compare;
use super::fleet::{Fleet, brief::Brief};
use super::history::{History, HistoryRun};
use super::limits::rule::Rule;
use super::limits::{Checks, Judged, Limits};
use super::summary::reference::ReferenceMachine;
use super::summary::report::Summary;
use crate::machine::runs::Machine;
use crate::output::page;
use crate::output::report::{Form, Report};
use crate::specimen::REAL;
use crate::store::read::parse;
use latfloor::record::Record;
use serde_json::Value;

/// Its text in both lengths, its page and its JSON.
fn every_form(report: &impl Report) -> String {
    let text = |is_verbose| {
        report
            .document(Form::Terminal { is_verbose })
            .for_terminal()
    };
    let json = serde_json::to_string(report).unwrap();
    [text(false), text(true), page::of(report), json].concat()
}

/// Replaces a few of the values in `value` with awkward ones.
fn mangle(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Array(items) if random.u8(..50) == 0 => items.clear(),
        Value::Array(items) => items.iter_mut().for_each(|item| mangle(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mangle(field, random)),
        Value::Number(number) if number.is_f64() && random.u8(..10) == 0 => {
            *value = [0.0, 1e-300, 9e17][random.usize(..3)].into()
        }
        Value::Number(number) if number.as_u64() > Some(20) && random.u8(..10) == 0 => {
            *value = [1, u64::MAX][random.usize(..2)].into()
        }
        _ => {}
    }
}

#[test]
fn whatever_the_reader_accepts_can_be_shown_and_compared() {
    let mut random = fastrand::Rng::with_seed(7);
    let reference_machines = ReferenceMachine::built_in();
    let rules = [
        "getpid/syscall.p99 + getpid/syscall.floor + jitter/gaps.max < 1ms",
        "jitter/gaps.time_lost < 1%",
        "jitter/gaps.stall_rate < 1/s",
    ];
    let limits = Limits {
        rules: rules.map(|rule| Rule::parse(rule).unwrap()).into(),
        required_options: Vec::new(),
    };
    let mut accepted = 0;
    let real: Value = serde_json::from_str(REAL).unwrap();
    for _ in 0..150 {
        let mut value = real.clone();
        value["cases"]
            .as_array_mut()
            .unwrap()
            .retain(|_| random.u8(..12) == 0);
        mangle(&mut value, &mut random);
        let Ok(record) = parse(value.to_string().as_bytes()) else {
            continue;
        };
        accepted += 1;
        let sides = [record.clone()];
        let comparison = compare(&sides, &sides, 5.0);
        let judged =
            [1, 2].map(|runs| Judged::new(String::new(), &limits, &vec![record.clone(); runs]));
        let machines = || Vec::from_iter((0..4).map(|_| Machine::of_runs(&sides, &[])));
        let brief = Brief::new(&machines(), Vec::new());
        let fleet = Fleet::new(machines(), Vec::new());
        let night = |day| {
            HistoryRun::new(
                "r".as_ref(),
                Record {
                    started: Some(format!("2026-03-0{day}T02:00:00Z")),
                    ..record.clone()
                },
            )
        };
        let history = History::new((1..=6).map(night).collect(), Vec::new(), &[]);
        let shown = [
            every_form(&Summary::of_saved(&record, &reference_machines)),
            every_form(&comparison),
            every_form(&Checks::new(&judged)),
            every_form(&fleet),
            brief.as_ref().map(every_form).unwrap_or_default(),
            every_form(&history),
        ];
        assert!(shown.iter().all(|text| !text.contains("NaN")), "{value}");
    }
    assert!(accepted > 50);
}
