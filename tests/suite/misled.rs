//! Ways in which a case could give a wrong figure that looks right.

use crate::support::*;

/// Builds a library for `LD_PRELOAD`, as `lie.so`.
fn build_library(lab: &Lab, source: &str) {
    lab.write_text("lie.c", source);
    lab.run("cc -shared -fPIC lie.c -o lie.so").expect(0);
}

#[test]
#[ignore = "needs two CPUs and taskset"]
fn a_thread_that_is_moved_fails_its_round() {
    for (program, cpu) in [
        ("wake futex-cross", 1),
        ("tcp spinning", 1),
        ("getpid loop", 0),
        ("sleep tight", 0),
    ] {
        for kind in ["lat", "ref"] {
            let lab = Lab::new();
            let probe = lab.start(&format!("{kind}-{program} --cpu 1 --time 1m"));
            await_sampling(&lab);
            for process in lab.processes() {
                // A peer may have ended already, once the first move was noticed.
                lab.run(&format!("taskset -apc {cpu} {process}"));
            }
            finish(probe).expect(1).says("was moved off CPU");
        }
    }
}

#[test]
#[ignore = "needs two CPUs"]
fn one_probes_own_cpus_are_not_taken_for_the_runs() {
    let lab = Lab::new();
    let record = lab.json(&format!(
        "latfloor run sleep/tight tcp/local --set sleep.cpus=all {BRIEF}"
    ));
    assert_eq!(
        record["placement"]["cpu"],
        case(&record, "tcp/local", "rust")["cpus"][0]
    );
}

#[test]
fn a_second_probe_on_the_cpu_is_named_and_kept_out_of_the_floor() {
    let lab = Lab::new();
    let other = lab.start("lat-getpid loop --time 10m");
    await_sampling(&lab);
    let ran = lab.run(
        "latfloor run yield/thread sleep/tight --rounds 2 --time 100ms --references $REFS --json",
    );
    end(other);

    let record = ran.expect(0).json();
    assert_warns(&record, "other-task");
    assert_eq!(items(&record["cases"]).len(), 4);
    for case in items(&record["cases"]) {
        assert_eq!(
            case["floor_reason"], "another task was on its CPU",
            "{case}"
        );
    }
}

#[test]
fn a_sync_that_does_nothing_is_not_taken_for_a_disk() {
    let lab = Lab::new();
    build_library(&lab, "int fdatasync(int file) { return 0; }");
    let ran = lab.run("LD_PRELOAD=$PWD/lie.so lat-fsync --time 20ms --json");
    let record = ran.json();
    let has_a_figure = items(&record["cases"])
        .iter()
        .any(|case| case["ns"].is_object());
    ran.expect(if has_a_figure { 0 } else { 3 });

    assert_eq!(
        record["host"]["process"]["preloaded"],
        serde_json::json!(["lie.so"])
    );
    let warnings = codes(&record["warnings"]);
    assert!(warnings.contains(&"preloaded"));
    let is_warned_of = warnings.contains(&"no-device") || warnings.contains(&"tmpfs");
    for case in items(&record["cases"]) {
        assert!(case["ns"].is_null() || is_warned_of, "{case}");
    }
}

#[test]
fn under_gvisor_no_peer_is_placed() {
    let lab = Lab::new();
    let stand_in = "#include <string.h>\n#include <sys/utsname.h>\nint uname(struct utsname \
                    *system) { memset(system, 0, sizeof *system); strcpy(system->version, \"#1 \
                    SMP Sun Jan 10 15:06:54 PST 2016\"); return 0; }";
    build_library(&lab, stand_in);
    let line = format!(
        "LD_PRELOAD=$PWD/lie.so latfloor run yield/thread getpid/loop --references $REFS {BRIEF}"
    );
    let record = lab.json(&line);
    assert_unsupported(&record, "yield/thread", "gVisor");
    assert_warns(&record, "unpinned");
}

#[test]
fn incomplete_herds_are_counted() {
    let record = Lab::new().json("lat-wake herd --samples 20");
    let counts = &record["cases"][0]["counts"];
    assert!(number(&counts["herds"]) - number(&counts["incomplete_herds"]) >= 20.0);
}
