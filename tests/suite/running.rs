//! `latfloor run`, `list` and `host`.

use crate::support::*;

#[test]
fn rounds_are_spread_over_the_run_with_rust_and_c_taking_turns() {
    let record = Lab::new().json(
        "latfloor run getpid/loop tcp/local --rounds 2 --time 3ms --references $REFS --set \
         tcp.size=1024",
    );
    let rounds = items(&record["cases"]).iter().flat_map(|case| {
        items(&case["rounds"])
            .iter()
            .map(move |round| (round["start_ms"].as_u64(), case))
    });
    let mut rounds: Vec<_> = rounds.collect();
    rounds.sort_by_key(|(start, _)| *start);
    let order: Vec<String> = rounds
        .iter()
        .map(|(_, case)| {
            format!(
                "{:.1}{:.1}",
                case["id"].as_str().unwrap(),
                case["impl"].as_str().unwrap()
            )
        })
        .collect();
    assert_eq!(order, ["gr", "gc", "tr", "tc", "gc", "gr", "tc", "tr"]);
    assert!(
        ["rust", "c"].iter().all(
            |implementation| case(&record, "tcp/local", implementation)["settings"]["size"] == 1024
        )
    );
}

#[test]
fn report_repeats_what_the_run_printed_and_the_record_names_no_one() {
    let lab = Lab::new();
    let ran = lab
        .run(&format!(
            "latfloor run getpid fsync --set fsync.dir=$PWD --references $REFS --out run.json \
             --page {BRIEF}"
        ))
        .expect(0);
    assert_eq!(
        lab.run("latfloor report run.json").expect(0).output,
        ran.output
    );
    assert!(lab.path("run.html").is_file());
    let record = lab.read("run.json").to_string();
    for private in [ROOT, SCRATCH, "root=", "127.0.0."] {
        assert!(!record.contains(private), "{private} in {record}");
    }
}

#[test]
fn without_references_it_says_so_once_and_carries_on() {
    let lab = Lab::new();
    let ran = lab
        .run(&format!(
            "mkdir -p a/b/c && cp $BIN/latfloor $BIN/lat-getpid a/b/c && a/b/c/latfloor run \
             getpid {BRIEF}"
        ))
        .expect(0);
    assert_eq!(
        (ran.output + &ran.errors)
            .matches("references were not found")
            .count(),
        1
    );
}

#[test]
fn a_probe_that_crashes_or_hangs_fails_and_the_rest_still_run() {
    for (script, reason) in [
        (
            "echo at /home/someone/x.rs >&2; kill -SEGV $$",
            "Segmentation fault",
        ),
        ("sleep 600", "hung"),
        ("echo nonsense", "no result"),
    ] {
        let lab = Lab::new();
        lab.sabotage("lat-clock", script);
        lab.run("suite/latfloor run clock/vdso signal/self --rounds 2 --time 3ms --out run.json")
            .expect(1);
        let record = lab.read("run.json");
        assert_mentions(&case(&record, "clock/vdso", "rust")["reason"], reason);
        assert_eq!(
            [
                &case(&record, "clock/vdso", "rust")["status"],
                &case(&record, "signal/self", "rust")["status"]
            ],
            ["failed", "ok"]
        );
        assert!(!record.to_string().contains("someone"));
        lab.assert_no_process_is_left();
    }
}

#[test]
fn ctrl_c_keeps_the_rounds_that_are_done() {
    let lab = Lab::new();
    lab.sabotage(
        "lat-clock",
        "echo >>rounds; [ $(wc -l <rounds) = 3 ] && kill -INT $PPID && sleep 600; exec \
         $BIN/lat-clock \"$@\"",
    );
    lab.run("exec suite/latfloor run clock/vdso --time 3ms --out run.json")
        .expect(130)
        .says("partial");
    let record = lab.read("run.json");
    assert_eq!(
        (
            &record["partial"],
            items(&case(&record, "clock/vdso", "rust")["rounds"]).len()
        ),
        (&true.into(), 2)
    );
    lab.assert_no_process_is_left();
}

#[test]
fn a_load_is_recorded_with_whether_it_had_to_share() {
    let lab = Lab::new();
    for kind in ["cpu", "memory", "syscall"] {
        let record = lab.json(&format!("latfloor run getpid/loop --load {kind} {BRIEF}"));
        let case = case(&record, "getpid/loop", "rust");
        assert_eq!(
            (&record["run"]["load"], &case["load"]["shared"]),
            (
                &kind.into(),
                &record["placement"]["peer_cpu"].is_null().into()
            )
        );
    }
    let cpu = &lab.json("lat-getpid loop --samples 1")["placement"]["cpu"];
    let record = lab.json(&format!(
        "latfloor run jitter --load cpu --load-cpus {cpu} --rounds 1 --time 200ms"
    ));
    let stalls = &case(&record, "jitter/gaps", "rust")["stalls"];
    assert!(
        codes(&record["warnings"]).contains(&"load-shared")
            && number(&stalls["per_cpu"][0]["lost_ns"]) > 0.2 * number(&stalls["observed_ns"])
    );
}

#[test]
fn list_and_host_describe_the_suite_and_the_machine() {
    let lab = Lab::new();
    lab.assert_golden("help-of-a-probe", &[(0, "lat-sleep --help")]);

    // The list says which references were built here, so it has no golden file.
    let list = lab.run("latfloor list").expect(0).output;
    assert!(list.contains("tcp/spinning") && list.contains("coroutine/boost"));
    let host = lab.json("latfloor host");
    assert_eq!(host["kernel"], lab.run("uname -r").expect(0).output.trim());
    let files = lab
        .run("ls /sys/devices/system/cpu/vulnerabilities")
        .expect(0)
        .output;
    assert_eq!(
        host["vulnerabilities"].as_object().unwrap().len(),
        files.lines().count()
    );
    assert!(number(&host["background"]["context_switches_per_s"]) > 0.0);
}

#[test]
fn output_that_cannot_be_delivered_loses_nothing() {
    let lab = Lab::new();
    lab.run(&format!(
        "TMPDIR=$PWD/rescue latfloor run signal/self --out /dev/full {BRIEF}"
    ))
    .expect(1)
    .says("No space left")
    .says("signal/self")
    .says("instead");
    let rescued = lab.json("latfloor report rescue");
    assert_eq!(case(&rescued, "signal/self", "rust")["status"], "ok");
    lab.run(&format!(
        "latfloor run signal/self --out kept.json {BRIEF} >/dev/full"
    ))
    .expect(1)
    .says("can't write the output");
    assert_eq!(lab.read("kept.json")["format"], 1);
    for line in [
        "lat-getpid --time 3ms",
        "ref-getpid --time 3ms",
        "latfloor list",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            finish(lab.command(line).stdout(writer).spawn().unwrap())
                .expect(0)
                .errors,
            ""
        );
    }
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_terminal_gets_progress_and_colour_unless_no_color_is_set() {
    let lab = Lab::new();
    let shown = |environment: &str, line: &str| {
        lab.run(&format!(
            "TERM=xterm {environment} script -qec '{line}' /dev/null"
        ))
        .expect(0)
        .output
    };
    let run = format!("latfloor run signal/self {BRIEF}");
    assert!(
        shown("NO_COLOR=", &run).contains("\x1b[1m")
            && !shown("NO_COLOR=1", &run).contains("\x1b[1m")
    );
    assert!(
        shown("", &run).contains("round 1 of 1")
            && shown("", "lat-jitter --time 600ms").contains("s left")
    );
}

#[test]
fn a_reference_whose_clock_is_unsteady_is_started_again_on_the_other() {
    let lab = Lab::new();
    // Once the counter's rough rate is known, the clock that it is calibrated against jumps.
    let library = "#include <time.h>\n#include <unistd.h>\n#include <sys/syscall.h>\nint \
                   clock_gettime(clockid_t id, struct timespec *time) { static int sampling; \
                   sampling |= id == CLOCK_THREAD_CPUTIME_ID; int result = \
                   syscall(SYS_clock_gettime, id, time); if (id == CLOCK_MONOTONIC_RAW && \
                   sampling) time->tv_sec++; return result; }";
    lab.write_text("jump.c", library);
    lab.run(
        "cc -shared -fPIC jump.c -o jump.so; mkdir refs; printf '#!/bin/sh\\nLD_PRELOAD=./jump.so \
         exec $REFS/ref-signal \"$@\"' >refs/ref-signal; chmod +x refs/*",
    )
    .expect(0);

    let line = format!("latfloor run signal/self --references refs {BRIEF}");
    let record = lab.json(&line);
    assert_eq!(case(&record, "signal/self", "c")["status"], "ok");
    assert_warns(&record, "clock-fallback");
    let insisted = lab
        .run(&format!("{line} --clock counter --json"))
        .expect(1)
        .json();
    assert_mentions(
        &case(&insisted, "signal/self", "c")["reason"],
        "changed its rate",
    );
}
