//! Each probe and each reference, for real.

use crate::support::*;
use latfloor::record::Reply;
use serde_json::Value;

/// What a machine that runs these tests may lack. CI's lacks nothing.
fn may_be_missing(case: &Value) -> bool {
    let reason = case["reason"].as_str().unwrap_or_default();
    let lacks = [
        "io_uring",
        "Linux 5",
        "two CPUs",
        "no hypervisor",
        "only x86",
        "open files",
        "huge page",
        "cache",
    ];
    case["status"] == "unsupported"
        && std::env::var_os("CI").is_none()
        && lacks.iter().any(|words| reason.contains(words))
}

#[test]
fn every_case_and_reference_measures_and_does_its_work() {
    let lab = Lab::new();
    let record = lab.json("latfloor run --rounds 2 --time 10ms --references $REFS");
    let probes = lab.json("latfloor list");
    let listed = items(&probes)
        .iter()
        .flat_map(|probe| items(&probe["cases"]));
    for entry in listed.filter(|entry| entry["rust"] == true) {
        let id = entry["id"].as_str().unwrap();
        let implementations = if entry["reference"].is_null() { 1 } else { 2 };
        for implementation in ["rust", "c"].into_iter().take(implementations) {
            let case = case(&record, id, implementation);
            let saw_no_gap = id == "jitter/gaps" && case["samples"] == 0;
            if may_be_missing(case) || was_crowded_out(case) || saw_no_gap {
                continue;
            }
            assert_eq!(
                (&case["status"], items(&case["rounds"]).len()),
                (&"ok".into(), 2),
                "{case}"
            );
            let ordered: Vec<f64> = ["min", "p50", "p90", "p99", "p999", "max"]
                .iter()
                .filter_map(|key| case["ns"][key].as_f64())
                .collect();
            assert!(ordered.is_sorted() && ordered[0] > 0.0, "{case}");
            // The kernel's own counts are a witness that does not depend on the probe's checks.
            let used = |key: &str| case["usage"][key].as_f64().unwrap_or(0.0);
            let switches = used("voluntary_switches") + used("involuntary_switches");
            let least_switches = match id {
                "wake/herd" => 60.0,
                "yield/thread" | "yield/process" | "wake/futex" | "wake/pipe" | "tcp/local"
                | "signal/process" | "uring/async" => 1.8,
                "wake/futex-cross" | "wake/idle" | "sleep/default" | "sleep/tight"
                | "sleep/periodic" => 0.8,
                _ => 0.0,
            };
            assert!(switches >= least_switches, "{case}");
            assert!(
                used("page_faults") >= 1.0
                    || id == "exec/thread"
                    || !(id.starts_with("fault/") || id.starts_with("exec/")),
                "{case}"
            );
        }
    }
    assert_eq!(lab.run("ls -A").output, "results\n");
}

/// The test above lets these be refused, so this one gives them the CPU before all other tasks. A neighbour may
/// still fill the core's caches for a while.
#[test]
#[ignore = "needs root and cgroups"]
fn the_cases_that_others_can_crowd_out_measure_when_left_alone() {
    let lab = Lab::new();
    let cgroup = Cgroup::favoured();
    for filter in ["yield", "wake/herd", "memory/l1", "memory/l2"] {
        let line = format!("latfloor run {filter} --references $REFS {BRIEF} --json");
        eventually(&format!("{filter} measures"), || {
            let record = lab.run(&cgroup.around(&line)).json();
            let mut cases = items(&record["cases"]).iter();
            cases.all(|case| case["status"] == "ok")
        });
    }
}

#[test]
fn a_probe_works_alone_in_an_empty_folder_and_prints_only_its_results() {
    let lab = Lab::new();
    lab.run("cp $BIN/lat-exec $BIN/lat-printf .").expect(0);
    let ran = lab
        .run("env -i ./lat-exec --samples 5 && env -i ./lat-printf --samples 120")
        .expect(0);
    let ran = ran.says("exec/bare").says("p99.9").says("floor").says("█");
    assert!(
        !ran.output.contains("hello")
            && !ran.output.contains("unsupported")
            && !ran.output.contains('\x1b'),
        "{}",
        ran.output
    );
}

#[test]
fn a_reference_works_alone() {
    let ran = Lab::new()
        .run("ref-printf --samples 120")
        .expect(0)
        .says("printf/tty")
        .says("120 samples")
        .says("p99 ")
        .says("####");
    assert!(!ran.output.contains("hello") && !ran.output.contains("p99.9"));
}

#[test]
fn a_probe_and_its_reference_give_a_round_the_same_kind_of_result() {
    let lab = Lab::new();
    for line in ["lat-tcp local --round --events none", "ref-tcp local --raw"] {
        let printed = lab
            .run(&format!("{line} --samples 300 --size 100"))
            .expect(0)
            .output;
        let result = serde_json::from_str::<Reply>(&printed)
            .unwrap()
            .result
            .unwrap();

        let (distribution, exact) = result.samples.to_time();
        assert_eq!(distribution.count(), 300, "{line}");
        assert!(
            [1.0, exact.min, exact.mean, exact.max].is_sorted(),
            "{exact:?}"
        );
        assert_eq!(result.settings["size"], 100);
        assert_eq!(result.usage.len(), 5);
    }
}

/// Earlier releases listed their cases in the same way, but without naming a protocol.
#[test]
fn the_programs_of_another_release_are_refused_before_any_round() {
    let lab = Lab::new();
    lab.run("mkdir old").expect(0);
    for (name, listing) in [
        (
            "lat-getpid",
            r#"$BIN/lat-getpid "$@" | sed 's/"protocol":[0-9]*,//'"#,
        ),
        ("ref-getpid", "$REFS/ref-getpid --list"),
    ] {
        let script =
            format!("#!/bin/sh\ncase \"$*\" in *--list*) {listing};; *) touch ran;; esac\n");
        std::fs::write(lab.path(&format!("old/{name}")), script).unwrap();
    }
    lab.run("chmod +x old/*").expect(0);

    for line in [
        "ab getpid --a-dir old",
        "ab getpid --b-dir old --b-wrap env",
        "run getpid --references old",
    ] {
        lab.run(&format!("latfloor {line}"))
            .expect(2)
            .says("in old belong to another release")
            .says("latfloor compare");
    }
    assert_eq!(lab.run("ls -A").output, "old\n");
}

#[test]
fn samples_are_counted_exactly_and_percentiles_need_enough() {
    let record = Lab::new().json("lat-signal self --samples 999");
    let case = case(&record, "signal/self", "rust");
    assert!(
        case["samples"] == 999 && case["ns"]["p99"].is_number() && case["ns"]["p999"].is_null()
    );
}

#[test]
fn wrong_arguments_exit_2_and_name_the_choices() {
    let lab = Lab::new();
    for (line, words) in [
        ("lat-getpid nothing", "syscall, loop, empty"),
        ("lat-getpid --cpu 8000", "choose from"),
        ("lat-getpid --samples 0", "from 1 to"),
        ("lat-getpid --time 9999h", "1ms to 24h"),
        ("lat-getpid --mitigate all", "store-bypass, indirect-branch"),
        ("lat-tcp --size 0", "1048576"),
        ("lat-tcp --cpu 0 --peer-cpu 0", "--peer-cpu"),
        ("lat-jitter --cpus 7-2", "'all' or a list"),
        ("lat-fsync --dir nowhere", "a folder that exists"),
        ("ref-getpid nothing", "syscall"),
        ("ref-tcp --size 0", "1048576"),
        ("ref-getpid --cpu 8000", "out of"),
        ("latfloor run nothing", "getpid, clock"),
        ("latfloor run tcp/nothing", "tcp/blocking, tcp/spinning"),
        ("latfloor run --set tcp.colour=red", "it has size"),
        ("latfloor run getpid --set tcp.size=0", "1048576"),
        ("latfloor run --rounds 0", "from 1 to 1000"),
        (
            "latfloor run --out nowhere/record.json",
            "nowhere/record.json",
        ),
        ("latfloor ab --b-wrap no-such-command", "no-such-command"),
        ("latfloor ab --b-dir .", "no probes"),
    ] {
        assert_eq!(lab.run(line).expect(2).says(words).output, "", "{line}");
    }
}

#[test]
fn sleeping_on_every_cpu_reports_each_and_counts_missed_deadlines() {
    let record = Lab::new().json("lat-sleep periodic --cpus all --interval 1us --time 20ms");
    let case = case(&record, "sleep/periodic", "rust");
    let per_cpu = items(&case["stalls"]["per_cpu"]);
    assert_eq!(
        per_cpu
            .iter()
            .map(|cpu| cpu["cpu"].clone())
            .collect::<Vec<_>>(),
        items(&case["cpus"])
    );
    assert_eq!(
        per_cpu
            .iter()
            .map(|cpu| number(&cpu["samples"]))
            .sum::<f64>(),
        number(&case["samples"])
    );
    assert!(number(&case["counts"]["missed_deadlines"]) > 0.0);
    let age_s = latfloor::clock::monotonic_ns() as f64 / 1e9
        - number(&case["stalls"]["worst"][0]["monotonic_s"]);
    assert!((0.0..60.0).contains(&age_s));
}

#[test]
fn the_fallback_clock_reaches_children_and_references() {
    let record = Lab::new().json(&format!(
        "latfloor run exec printf/first signal/self --clock monotonic --references $REFS {BRIEF}"
    ));
    assert_eq!(
        (&record["clock"]["source"], &record["clock"]["hz"]),
        (&"monotonic".into(), &1_000_000_000.into())
    );
    // A stamp from the other clock would be out by the machine's uptime.
    assert!(
        items(&record["cases"])
            .iter()
            .all(|case| number(&case["ns"]["max"]) < 5e9)
    );
}

#[test]
fn a_mitigation_is_read_back_or_refused_with_the_reason() {
    let lab = Lab::new();
    let can_switch = ["off", "on", "forced on", "always on"]
        .map(Value::from)
        .contains(
            &lab.json("lat-getpid loop --samples 1")["host"]["process"]["speculation"]
                ["store-bypass"],
        );
    let record = lab
        .run("lat-yield process --samples 50 --mitigate store-bypass --json")
        .expect(if can_switch { 0 } else { 3 })
        .json();
    assert_eq!(
        record["host"]["process"]["speculation"]["store-bypass"]
            .as_str()
            .unwrap()
            .ends_with("on"),
        can_switch
    );
}

#[test]
#[ignore = "needs perf_event_open"]
fn events_are_counted_in_peers_too() {
    let lab = Lab::new();
    for line in [
        "lat-fault anon --time 5ms".into(),
        format!("latfloor run fault/anon {BRIEF}"),
    ] {
        let usage = &lab.json(&format!("{line} --events software"))["cases"][0]["usage"];
        assert!(
            (0.99..1.2).contains(&number(&usage["user_page_faults"]))
                && usage["page_faults"].is_number(),
            "{usage}"
        );
    }
    // Nearly all the faults of a start are the child's.
    let faults = |line| lab.json(line)["cases"][0]["usage"]["user_page_faults"].as_f64();
    assert!(faults("lat-exec main --time 5ms --events software") > Some(30.0));
    assert_eq!(faults("lat-fault anon --time 5ms --events none"), None);
}

#[test]
#[ignore = "needs Boost.Context"]
fn boost_runs_as_a_reference_only() {
    let record = Lab::new().json(&format!(
        "latfloor run coroutine/boost --references $REFS {BRIEF}"
    ));
    assert_eq!(
        (
            items(&record["cases"]).len(),
            &case(&record, "coroutine/boost", "c")["status"]
        ),
        (1, &"ok".into())
    );
}
