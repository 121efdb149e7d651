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
    lab.assert_golden(
        "compare-check",
        &[
            (1, "latfloor compare a a --check"),
            (4, "latfloor compare a slow --check"),
            (0, "latfloor compare a slow sleep --markdown --verbose"),
            (0, "latfloor compare slow a --check"),
            (0, "latfloor compare a slow --check --threshold 80"),
            (1, "latfloor compare a incomplete --check"),
        ],
    );

    let line = "lat-signal self --time 3ms --json >one && latfloor compare one one --check --json";
    assert_warns(&lab.run(line).expect(1).json(), "few-rounds");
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
    assert_warns(&comparison, "different-revision");
}

#[test]
fn two_real_boots_show_the_kernels_words_and_the_price_of_pti() {
    let comparison = Lab::new().json(
        "latfloor compare $FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json",
    );
    assert_eq!(
        difference(&comparison, "vulnerabilities.meltdown"),
        ["Vulnerable", "Mitigation: PTI"]
    );
    assert_eq!(
        difference(&comparison, "boot_parameters.mitigations"),
        ["off", "auto"]
    );
    assert_eq!(
        case(&comparison, "getpid/loop", "rust")["p50"]["verdict"],
        "slower"
    );
    assert_warns(&comparison, "emulated");
}

#[test]
fn an_unreadable_record_exits_2_with_its_name() {
    let lab = Lab::new();
    lab.run(
        "mkdir empty mixed && cp $FIXTURES/format-1.json mixed && head -c 999 mixed/format-1.json \
         >mixed/cut.json && truncate -s 65M huge",
    )
    .expect(0);
    lab.assert_refused(
        "compare-unreadable",
        &[
            "latfloor compare $FIXTURES/format-1.json missing",
            "latfloor compare $FIXTURES/format-1.json empty",
            "latfloor compare $FIXTURES/format-1.json mixed",
            "latfloor compare $FIXTURES/format-1.json huge",
            "latfloor compare $FIXTURES/format-1.json /dev/zero",
        ],
    );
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
                items_if_any(&comparison["cases"]).len() == 1,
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

    let checked = lab.run(&format!("{line} --b-dir older --check --json"));
    let checked = checked.expect(1).json();
    assert_eq!(checked["unmatched"][0]["b"], "absent");
    assert_mentions(&checked["obstacles"][0], "clock/vdso");

    let on_neither_side = format!("{line} --a-dir older --b-dir older");
    lab.assert_refused("ab-without-the-probe", &[&on_neither_side]);
}

#[test]
fn filters_narrow_a_comparison_a_history_and_a_report_and_a_misspelt_one_is_refused() {
    let lab = Lab::new();
    lab.write("a", &fixture());
    lab.write("slow", &slowed("sleep/default", 3.0));

    lab.assert_golden(
        "filters",
        &[
            (0, "latfloor compare a slow getpid tcp/local --check"),
            (4, "latfloor compare a slow sleep --check"),
            (2, "latfloor compare a slow sleep/tigth"),
            (2, "latfloor history a --only sleep/tigth"),
            (2, "latfloor report a --only sleep/tigth"),
        ],
    );
    for line in ["compare a slow", "history a --only", "report a --only"] {
        let chosen = lab.json(&format!("latfloor {line} sleep/tight"));
        assert!(
            items(&chosen["cases"])
                .iter()
                .all(|case| case["id"] == "sleep/tight")
        );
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
    // The user is told why the run goes on.
    lab.run(&format!("{gate} fast.json"))
        .expect(4)
        .says("Measuring signal/self again");
    assert_warns(&lab.read("now.json"), "measured-again");
    lab.run("latfloor compare fast.json now.json signal/self --threshold 900 --check")
        .expect(4);

    // However often it is tried, the failed run does not become part of its own baseline.
    lab.run("mkdir results && cp fast.json results").expect(0);
    for _ in 0..2 {
        lab.run(&format!("{run} --threshold 900 --baseline results"))
            .expect(4);
    }
    let compared = lab.run("latfloor compare results now.json signal/self --threshold 900 --check");
    compared.expect(4).says("leaves out 2 runs");
    let pruned = lab.run(&format!("rm results/fast.json && {gate} results"));
    pruned.expect(2).says("every run in results was made with");
    lab.run("latfloor compare now.json baseline.json").expect(0);

    lab.run("latfloor run --command true --rounds 5 --baseline baseline.json")
        .expect(1)
        .says("is not in the baseline");

    lab.assert_refused(
        "run-wrong-baseline",
        &[&format!("{gate} now.json"), &format!("{gate} missing")],
    );
}
