//! A program written against a release keeps working. `tests/tools/record_promises.py` wrote down
//! what each offered.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;

const RELEASE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/release-455cc90"
);

fn released_file(name: &str) -> String {
    std::fs::read_to_string(format!("{RELEASE}/{name}")).unwrap()
}

/// One part of what the release offered.
pub fn promised(part: &str) -> serde_json::Map<String, Value> {
    let promises: Value = serde_json::from_str(&released_file("promises.json")).unwrap();
    let part = promises[part].as_object().unwrap();
    assert!(!part.is_empty());
    part.clone()
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_str().unwrap().split(' ')
}

#[test]
fn every_program_keeps_its_flags() {
    let lab = Lab::new();
    for (program, flags) in promised("flags") {
        let help = lab.run(&format!("{program} --help")).expect(0).output;
        let offered: BTreeSet<&str> = help
            .split(|c: char| !c.is_ascii_lowercase() && c != '-')
            .collect();
        for flag in words(&flags) {
            assert!(offered.contains(flag), "{program} lost {flag}");
        }
    }
}

#[test]
fn every_case_keeps_its_id_and_its_reference() {
    let probes = Lab::new().json("latfloor list");
    for (id, released) in promised("cases") {
        let mut cases = items(&probes)
            .iter()
            .flat_map(|probe| items(&probe["cases"]));
        let case = cases.find(|case| case["id"] == id.as_str());
        let case = case.unwrap_or_else(|| panic!("{id} is gone"));
        assert!(case["rust"] == true || released["rust"] == false, "{id}");
        assert!(
            case["reference"] == released["reference"] || released["reference"].is_null(),
            "{id}"
        );
    }
}

#[test]
fn every_command_keeps_its_exit_status() {
    let lab = Lab::new();
    for (line, status) in promised("statuses") {
        assert_eq!(
            lab.run(&line).status.map(i64::from),
            status.as_i64(),
            "{line}"
        );
    }
}

fn collect_key_paths(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    for item in value.as_array().into_iter().flatten() {
        collect_key_paths(item, path, paths);
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        let path = format!("{path}/{key}");
        collect_key_paths(item, &path, paths);
        paths.insert(path);
    }
}

#[test]
fn every_json_output_keeps_its_keys() {
    let lab = Lab::new();
    for (line, keys) in promised("keys") {
        let mut paths = BTreeSet::new();
        collect_key_paths(&lab.run(&line).json(), "", &mut paths);
        for key in words(&keys) {
            assert!(paths.contains(key), "{line} lost {key}");
        }
    }
}

#[test]
fn the_fixtures_print_as_they_did() {
    let lab = Lab::new();
    for (name, line) in promised("printed") {
        let ran = lab.run(line.as_str().unwrap()).expect(0);
        let released = released_file(&name);
        if name.ends_with(".json") {
            assert_holds_all_of(
                &ran.json(),
                &serde_json::from_str(&released).unwrap(),
                &name,
            );
        } else if name.ends_with(".csv") {
            // New columns come after the old.
            assert_eq!(ran.output.lines().count(), released.lines().count());
            for (row, was) in ran.output.lines().zip(released.lines()) {
                assert!(row.starts_with(&format!("{was},")), "{row}");
            }
        } else {
            assert_eq!(ran.output, released, "{name}");
        }
    }
}

/// New keys are welcome, so that a new fact about the host breaks nothing.
#[test]
fn a_record_of_each_format_opens_whole() {
    let reported = Lab::new().json("latfloor report $FIXTURES/format-1.json");
    assert_holds_all_of(&reported, &fixture(), "format-1.json");
}

/// The keys that hold text for people, whose wording is not promised.
const SENTENCES: [&str; 11] = [
    "about",
    "action",
    "floor_reason",
    "meaning",
    "message",
    "note",
    "obstacles",
    "per",
    "reason",
    "subject",
    "summary",
];

fn holds_a_sentence(path: &str) -> bool {
    let key = path.rsplit('/').next().unwrap();
    // The reason why a run stopped is one of a few fixed words.
    SENTENCES.contains(&key) && !path.ends_with("/stopping/reason")
}

/// Asserts that `now` is `released`, apart from further keys and the wording of sentences.
fn assert_holds_all_of(now: &Value, released: &Value, path: &str) {
    match released {
        Value::Object(fields) => {
            for (key, field) in fields {
                let path = format!("{path}/{key}");
                let kept = now.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                assert_holds_all_of(kept, field, &path);
            }
        }
        Value::Array(entries) => {
            assert_eq!(items(now).len(), entries.len(), "{path}");
            for (kept, entry) in items(now).iter().zip(entries) {
                assert_holds_all_of(kept, entry, path);
            }
        }
        Value::String(_) if holds_a_sentence(path) => assert!(now.is_string(), "{path}: {now}"),
        _ => assert_eq!(now, released, "{path}"),
    }
}
