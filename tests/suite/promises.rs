//! A program written against a release keeps working. `tests/tools/record_promises.py` wrote down
//! what each offered.

use crate::support::*;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const RELEASES: [&str; 3] = ["release-455cc90", "release-d051046", "release-1d17eed"];

fn released_file(release: &str, name: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{release}/{name}")).unwrap()
}

/// One part of what a release offered.
fn promised(release: &str, part: &str) -> serde_json::Map<String, Value> {
    let promises: Value = serde_json::from_str(&released_file(release, "promises.json")).unwrap();
    let part = promises[part].as_object().unwrap();
    assert!(!part.is_empty());
    part.clone()
}

/// The words that any release promised of each command, so that each command runs only once.
fn promised_words(part: &str) -> BTreeMap<String, BTreeSet<String>> {
    let mut all: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for release in RELEASES {
        for (command, list) in promised(release, part) {
            let words = list.as_str().unwrap().split(' ').map(String::from);
            all.entry(command).or_default().extend(words);
        }
    }
    all
}

#[test]
fn every_program_keeps_its_flags() {
    let lab = Lab::new();
    for (program, flags) in promised_words("flags") {
        let help = lab.run(&format!("{program} --help")).expect(0).output;
        let offered: BTreeSet<&str> = help
            .split(|c: char| !c.is_ascii_lowercase() && c != '-')
            .collect();
        for flag in flags {
            assert!(offered.contains(flag.as_str()), "{program} lost {flag}");
        }
    }
}

/// A program checks its arguments in order, so it reaches `--help` only after a value that it takes.
#[test]
fn every_enumerated_flag_keeps_its_values() {
    let lab = Lab::new();
    for (program, arguments) in promised("release-1d17eed", "values") {
        let arguments = arguments.as_str().unwrap();
        let refused = lab.run(&format!(
            "for each in {arguments}; do {program} $each --help >/dev/null || echo $each; done"
        ));
        assert_eq!(refused.expect(0).output, "", "{program} lost these");

        let (flag, _) = arguments.split_once('=').unwrap();
        lab.run(&format!("{program} {flag}=nothing --help"))
            .expect(2);
    }
}

#[test]
fn every_case_keeps_its_id_and_its_reference() {
    let probes = Lab::new().json("latfloor list");
    let cases: Vec<&Value> = items(&probes)
        .iter()
        .flat_map(|probe| items(&probe["cases"]))
        .collect();

    for release in RELEASES {
        for (id, released) in promised(release, "cases") {
            let case = cases.iter().find(|case| case["id"] == id.as_str());
            let case = case.unwrap_or_else(|| panic!("{id} is gone"));
            assert!(case["rust"] == true || released["rust"] == false, "{id}");
            assert!(
                case["reference"] == released["reference"] || released["reference"].is_null(),
                "{id}"
            );
        }
    }
}

#[test]
fn every_command_keeps_its_exit_status() {
    for release in RELEASES {
        for (line, status) in promised(release, "statuses") {
            let ran = Lab::new().run(&line);
            assert_eq!(
                ran.status.map(i64::from),
                status.as_i64(),
                "{line}: {}{}",
                ran.errors,
                ran.output
            );
        }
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

/// The releases' fleets were made of the runs of one boot, which are one machine. So each gets a boot of its own, and
/// all the slowed runs join, to make a group.
fn with_a_boot_for_each_host(lab: &Lab, line: &str) -> String {
    let Some(paths) = line
        .strip_prefix("latfloor report ")
        .filter(|rest| rest.contains("/history/"))
    else {
        return line.into();
    };
    let paths = paths.trim_end_matches("/1.json.gz --json");
    let rename = r#"sed "s/\(\"boot_id\": *\"\)/\1$number/""#;
    lab.run(&format!(
        "rm -rf hosts; mkdir hosts; number=0; for file in $(find {paths} -type f); do number=$((number + 1)); \
         gzip -dc $file | {rename} >hosts/$number.json; done"
    ))
    .expect(0);
    "latfloor report hosts --json".into()
}

#[test]
fn every_json_output_keeps_its_keys() {
    let lab = Lab::new();
    for (line, keys) in promised_words("keys") {
        let mut paths = BTreeSet::new();
        let ran = lab.run(&with_a_boot_for_each_host(&lab, &line)).expect(0);
        collect_key_paths(&ran.json(), "", &mut paths);

        let lost = &keys - &paths;
        assert!(
            lost.is_empty(),
            "{line} lost {lost:?}: {:.20000}",
            ran.output
        );
    }
}

#[test]
fn the_fixtures_print_as_they_did() {
    let lab = Lab::new();
    for release in RELEASES {
        for (name, line) in promised(release, "printed") {
            let ran = lab.run(line.as_str().unwrap()).expect(0);
            let released = released_file(release, &name);
            let name = format!("{release}/{name}");

            match name.rsplit('.').next().unwrap() {
                "json" => {
                    let released = serde_json::from_str(&released).unwrap();
                    assert_holds_all_of(&ran.json(), &released, &name);
                }
                "csv" => assert_keeps_its_columns(&ran.output, &released, &name),
                "openmetrics" => assert_keeps_its_metrics(&ran.output, &released, &name),
                _ => assert_eq!(ran.output, released, "{name}"),
            }
        }
    }
}

/// New columns may come after the old ones.
fn assert_keeps_its_columns(now: &str, released: &str, name: &str) {
    assert_eq!(now.lines().count(), released.lines().count(), "{name}");
    for (row, was) in now.lines().zip(released.lines()) {
        assert!(
            row == was || row.starts_with(&format!("{was},")),
            "{name}: {row}"
        );
    }
}

/// New metrics are welcome, and a metric's help is text for people.
fn assert_keeps_its_metrics(now: &str, released: &str, name: &str) {
    for line in released.lines().filter(|line| !line.starts_with("# HELP")) {
        assert!(now.lines().any(|kept| kept == line), "{name} lost {line}");
    }
}

/// New keys are welcome, so that a new fact about the host breaks nothing.
fn assert_opens_whole(lab: &Lab, record: &str) {
    let saved = lab.run(&format!("gzip -dcf $FIXTURES/{record}")).expect(0);
    let reported = lab.json(&format!("latfloor report $FIXTURES/{record}"));
    assert_holds_all_of(&reported, &saved.json(), record);
}

#[test]
fn the_records_of_each_release_open_whole() {
    let lab = Lab::new();
    assert_opens_whole(&lab, "format-1.json");
    assert_opens_whole(&lab, "release-d051046/run.json.gz");
    assert_opens_whole(&lab, "release-d051046/sweep.json.gz");
    for name in ["run", "sweep", "own", "campaign/on/boot-1"] {
        assert_opens_whole(&lab, &format!("release-1d17eed/{name}.json.gz"));
    }
}

#[test]
fn a_released_campaign_opens_whole() {
    let lab = Lab::new();
    assert_opens_whole(&lab, "release-d051046/campaign/on/boot-1.json.gz");
    lab.run("cp -r $FIXTURES/release-d051046/campaign .")
        .expect(0);

    let report = lab.json("latfloor boots report campaign");
    let configurations = items(&report["configurations"]);
    assert_eq!(
        Vec::from_iter(configurations.iter().map(|each| &each["name"])),
        ["on", "off", "no-page-table-isolation"]
    );
    assert!(configurations.iter().all(|each| each["boots"] == 3));
    assert_eq!(report["boots_to_come"], 0);

    // Cancelling writes the campaign's file again, which shows whether all of it was read.
    let mut expected = lab.read("campaign/campaign.json");
    expected["cancelled"] = true.into();
    lab.run("latfloor boots cancel campaign").expect(0);
    assert_holds_all_of(
        &lab.read("campaign/campaign.json"),
        &expected,
        "campaign.json",
    );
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

/// Whether the path is to a part of a comparison that the method decides. A later release may correct
/// these, so only their keys are promised. A p50 and its ratio stay as they were.
fn holds_a_judgement(path: &str) -> bool {
    let Some((_, within_case)) = path.split_once("compare.json/cases/") else {
        return false;
    };
    let key = within_case.rsplit('/').next().unwrap();
    within_case.starts_with("p99")
        || ["low", "high", "p", "verdict", "rounds_needed", "note"].contains(&key)
}

/// Asserts that `now` is `released`, apart from further keys, judgements and the wording of sentences.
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
            assert_eq!(items_if_any(now).len(), entries.len(), "{path}");
            for (kept, entry) in items_if_any(now).iter().zip(entries) {
                assert_holds_all_of(kept, entry, path);
            }
        }
        _ if holds_a_judgement(path) => {}
        Value::String(_) if holds_a_sentence(path) => assert!(now.is_string(), "{path}: {now}"),
        _ => assert_eq!(now, released, "{path}"),
    }
}
