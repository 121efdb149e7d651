//! `latfloor compare`, `ab` and `mitigations`.

use crate::support::*;

#[test]
fn check_tells_a_regression_from_a_gain_and_from_a_missing_case() {
    let lab = Lab::new();
    let mut incomplete = fixture();
    incomplete["cases"].as_array_mut().unwrap().remove(0);
    for (name, record) in [
        ("a", fixture()),
        ("slow", slowed("sleep/default", 1.6)),
        ("incomplete", incomplete),
    ] {
        lab.write(name, &record);
    }
    lab.run("latfloor compare a a --check")
        .expect(1)
        .says("one run is on both sides")
        .says("No recorded setting differs")
        .says("vary from one boot to the next");
    let ran = lab
        .run("latfloor compare a slow --check")
        .expect(4)
        .says("slower than the baseline A in 1 of")
        .says("+60.0 %");
    assert!(ran.output.lines().all(|line| line.chars().count() <= 100));
    lab.run("latfloor compare a slow --markdown --verbose")
        .expect(0)
        .says("| **▲ slower** |");
    lab.run("latfloor compare slow a --check")
        .expect(0)
        .says("faster in 1 of");
    lab.run("latfloor compare a slow --check --threshold 80")
        .expect(0);
    lab.run("latfloor compare a incomplete --check")
        .expect(1)
        .says("getpid/syscall was measured in A, and in B is absent");
    lab.run("lat-signal self --time 3ms --json >one && latfloor compare one one --check")
        .expect(1)
        .says("needs 5 rounds");
}

#[test]
fn check_passes_a_case_that_was_timed_by_other_code() {
    let lab = Lab::new();
    let mut revised = slowed("sleep/default", 3.0);
    for case in revised["cases"].as_array_mut().unwrap() {
        if case["id"] == "sleep/default" {
            case["revision"] = 1.into();
        }
    }
    lab.write("old", &fixture());
    lab.write("new", &revised);

    let comparison = lab
        .run("latfloor compare old new --check --json")
        .expect(0)
        .json();
    let p50 = &case(&comparison, "sleep/default", "rust")["p50"];
    assert_eq!(p50["verdict"], "unclear");
    assert!(p50["ratio"].is_null());
    assert!(codes(&comparison["warnings"]).contains(&"different-revision"));
}

#[test]
fn two_real_boots_show_the_kernels_words_and_the_price_of_pti() {
    let comparison = Lab::new().json(
        "latfloor compare $FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json",
    );
    let difference = |key: &str| {
        items(&comparison["host_differences"])
            .iter()
            .find(|difference| difference["key"] == key)
            .map(|found| [&found["a"], &found["b"]])
    };
    assert_eq!(
        difference("vulnerabilities.meltdown").unwrap(),
        ["Vulnerable", "Mitigation: PTI"]
    );
    assert_eq!(
        difference("boot_parameters.mitigations").unwrap(),
        ["off", "auto"]
    );
    assert_eq!(
        case(&comparison, "getpid/loop", "rust")["p50"]["verdict"],
        "slower"
    );
    assert!(codes(&comparison["warnings"]).contains(&"emulated"));
}

#[test]
fn an_unreadable_record_exits_2_with_its_name() {
    let lab = Lab::new();
    lab.run(
        "mkdir empty mixed && cp $FIXTURES/format-1.json mixed && head -c 999 mixed/format-1.json \
         >mixed/cut.json && truncate -s 65M huge",
    )
    .expect(0);
    for (path, words) in [
        ("missing", "missing: No such file"),
        ("empty", "no record (*.json) in empty"),
        ("mixed", "cut.json: it is cut short"),
        ("huge", "64 MiB"),
        ("/dev/zero", "64 MiB"),
    ] {
        lab.run(&format!("latfloor compare $FIXTURES/format-1.json {path}"))
            .expect(2)
            .says(words);
    }
}

#[test]
fn ab_wraps_one_side_saves_both_and_pairs_their_rounds() {
    let lab = Lab::new();
    let comparison = lab.json(
        "latfloor ab signal/self --b-wrap 'nice -n 2' --a-dir $BIN --time 2ms --out pair.json",
    );
    let p50 = &case(&comparison, "signal/self", "rust")["p50"];
    assert_eq!(
        (
            &p50["unit"],
            &p50["units"],
            items(&comparison["cases"]).len()
        ),
        (&"paired-rounds".into(), &20.into(), 1)
    );
    assert!(
        items(&comparison["host_differences"])
            .iter()
            .any(|difference| difference["key"] == "process.nice")
    );
    assert_eq!(
        lab.json("latfloor compare pair-a.json pair-b.json"),
        comparison
    );
}

#[test]
fn mitigations_are_priced_only_where_they_can_be_switched() {
    let lab = Lab::new();
    let states = lab.json("lat-getpid loop --samples 1")["host"]["process"]["speculation"].clone();
    for name in ["store-bypass", "indirect-branch"] {
        let switchable = states[name] == "off" || states[name] == "on";
        let ran = lab.run(&format!(
            "latfloor mitigations yield/process --enable {name} --rounds 5 --time 2ms --json"
        ));
        let comparison = ran.expect(if switchable { 0 } else { 3 }).json();
        let key = format!("process.speculation.{name}");
        let switched = serde_json::json!([{"key": key, "a": "off", "b": "on"}]);
        assert_eq!(
            (
                items(&comparison["cases"]).len() == 1,
                comparison["host_differences"] == switched
            ),
            (switchable, switchable)
        );
    }
}

#[test]
fn ab_compares_what_it_can_with_a_build_that_lacks_a_probe() {
    let lab = Lab::new();
    lab.run("mkdir older && ln -s $BIN/lat-signal older")
        .expect(0);
    let line = "latfloor ab signal/self clock/vdso --rounds 5 --time 2ms --threshold 900";

    let comparison = lab.json(&format!("{line} --a-dir older"));
    assert_eq!(comparison["cases"][0]["id"], "signal/self");
    assert_eq!(comparison["unmatched"][0]["id"], "clock/vdso");
    assert_eq!(comparison["unmatched"][0]["a"], "absent");

    lab.run(&format!("{line} --b-dir older --check"))
        .expect(1)
        .says("clock/vdso was measured in A, and in B is absent");
    lab.run(&format!("{line} --a-dir older --b-dir older"))
        .expect(2)
        .says("no side's build has lat-clock");
}

#[test]
fn filters_narrow_a_comparison_a_history_and_a_report_and_a_misspelt_one_is_refused() {
    let lab = Lab::new();
    lab.write("a", &fixture());
    lab.write("slow", &slowed("sleep/default", 3.0));

    lab.run("latfloor compare a slow getpid tcp/local --check")
        .expect(0)
        .says("can see a slowdown of");
    lab.run("latfloor compare a slow sleep --check")
        .expect(4)
        .says("than the baseline A in 1 of 3 cases: sleep/default");
    for line in ["compare a slow", "history a --only", "report a --only"] {
        let chosen = lab.json(&format!("latfloor {line} sleep/tight"));
        assert!(
            items(&chosen["cases"])
                .iter()
                .all(|case| case["id"] == "sleep/tight")
        );
        assert!(!items(&chosen["cases"]).is_empty());
        lab.run(&format!("latfloor {line} sleep/tigth"))
            .expect(2)
            .says("choose from sleep/default");
    }
}

#[test]
fn a_run_is_held_to_its_baseline_and_measures_a_suspect_again() {
    let lab = Lab::new();
    let run = "latfloor run signal/self --rounds 6 --time 2ms";
    lab.run(&format!("{run} --out baseline.json")).expect(0);

    // The threshold is beyond all noise, and the baseline that follows is faster still.
    let gate = format!("{run} --threshold 900 --out now.json --baseline");
    let record = lab
        .run(&format!("{gate} baseline.json --json"))
        .expect(0)
        .json();
    assert_eq!(record["comparison"]["cases"][0]["id"], "signal/self");

    let mut fast = lab.read("baseline.json");
    for case in fast["cases"].as_array_mut().unwrap() {
        for round in case["rounds"].as_array_mut().unwrap() {
            round["ns"]["p50"] = 1.0.into();
        }
    }
    lab.write("fast.json", &fast);
    lab.run(&format!("{gate} fast.json"))
        .expect(4)
        .says("measuring signal/self again");
    assert!(codes(&lab.read("now.json")["warnings"]).contains(&"measured-again"));
    lab.run("latfloor compare fast.json now.json signal/self --threshold 900 --check")
        .expect(4);

    lab.run(&format!("{gate} now.json"))
        .expect(2)
        .says("would replace now.json");
    lab.run(&format!("{gate} missing"))
        .expect(2)
        .says("missing: No such file");
}
