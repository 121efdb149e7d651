//! The user's own commands, as cases.

use crate::support::*;
use serde_json::Value;

fn ids(record: &Value) -> Vec<&str> {
    Vec::from_iter(
        items(&record["cases"])
            .iter()
            .filter_map(|case| case["id"].as_str()),
    )
}

#[test]
fn a_command_is_the_only_case_and_its_record_holds_no_argument() {
    // No figure in the record is written with zeros at its end.
    let ran = Lab::new().run(
        "latfloor run --command '/bin/sleep 0.01230000' --command 'sleep 0.001' --rounds 2 --json",
    );
    let ran = ran.expect(0);
    assert!(!ran.output.contains("0.01230000") && !ran.output.contains("/bin/"));

    let record = ran.json();
    assert_eq!(ids(&record), ["command/sleep", "command/sleep-2"]);
    let [long, short] = items(&record["cases"]) else {
        panic!()
    };
    assert!(number(&long["ns"]["min"]) >= 12.3e6 && long["floor"].is_null());
    assert!(
        number(&long["usage"]["page_faults"]) > 10.0
            && number(&long["usage"]["voluntary_switches"]) >= 1.0
    );
    assert!(items(&long["rounds"]).len() == 2 && number(&long["rounds"][0]["cpu_ns"]) > 0.0);
    assert_ne!(long["settings"], short["settings"]);
}

#[test]
fn a_command_is_never_named_after_an_argument_and_keeps_its_limits() {
    let lab = Lab::new();
    let record = lab.json(&format!(
        "latfloor run --shell --command 'cat</etc/passwd' --command '(true)' {BRIEF}"
    ));
    assert_eq!(ids(&record), ["command/cat", "command/sh"]);
    lab.run(&format!(
        "ulimit -Sn 99; latfloor run --shell --command 'test $(ulimit -n) = 99' {BRIEF}"
    ))
    .expect(0);
}

#[test]
fn each_run_is_prepared_and_stays_on_its_cpus() {
    let lab = Lab::new();
    lab.run(&format!(
        "latfloor run --prepare 'mkdir folder' --command 'rmdir folder' {BRIEF}"
    ))
    .expect(0);
    let only_0 = "'grep -qx Cpus_allowed_list:.0 /proc/self/status'";
    lab.run(&format!(
        "latfloor run --command-cpus 0 --command {only_0} {BRIEF}"
    ))
    .expect(0);
    lab.run(&format!("lat-command {only_0} --cpu 0 --samples 2"))
        .expect(0);
    lab.run("lat-command --shell --samples 1 \"test \\$(nproc) = $(nproc)\"")
        .expect(0);
}

#[test]
fn a_command_inherits_what_latfloor_did_and_nothing_of_its_own() {
    let lab = Lab::new();
    let show = "grep -E '^(SigIgn|SigBlk|Cpus_allowed_list)' /proc/self/status; cat /proc/self/limits /proc/self/timerslack_ns; \
                ls /proc/self/fd; env | grep -v ^_= | sort";
    lab.write_text("show.sh", show);
    lab.run(&format!(
        "unset LATFLOOR_WAIT; ulimit -Sn 99; echo 7000 >/proc/self/timerslack_ns; sh show.sh >plain; \
         latfloor run --command 'sh show.sh' --output timed {BRIEF} && \
         latfloor cost --floors $ROOT/results/reference.json -- sh -c 'sh show.sh >counted'"
    ))
    .expect(0);
    assert_eq!(lab.text("timed"), lab.text("plain"));
    assert_eq!(lab.text("counted"), lab.text("plain"));
}

#[test]
fn what_a_process_inherits_is_among_a_comparisons_differences() {
    let comparison = Lab::new().json(&format!(
        "latfloor ab --command true --b-wrap 'env LC_ALL=POSIX MALLOC_CONF=secret taskset -c 0 prlimit --stack=1000000' {BRIEF}"
    ));
    let differences = comparison["host_differences"].to_string();
    for name in ["variables", "cpus", "limits"] {
        let name = format!("process.inherited.{name}");
        assert!(differences.contains(&name), "{differences}");
    }
    assert!(!comparison.to_string().contains("secret"));
}

#[test]
fn set_up_comes_once_and_each_run_is_between_its_preparing_and_its_cleaning_up() {
    let lab = Lab::new();
    let record = lab.json(
        "latfloor run --shell --rounds 3 --setup 'printf s >>log' --prepare 'printf p >>log' --cleanup 'printf c >>log' \
         --command 'printf r >>log'",
    );
    // The first run is kept out of the figures.
    let runs = number(&record["cases"][0]["samples"]) as usize + 1;
    assert_eq!(lab.text("log"), format!("s{}", "prc".repeat(runs)));

    let ran = lab
        .run("latfloor run --setup false --command 'touch ran' --command 'touch ran too' --json");
    assert_failed(ran, "--setup exited");
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_server_that_was_set_up_lasts_for_all_runs_and_no_longer() {
    let lab = Lab::new();
    lab.run("latfloor run --shell --rounds 3 --setup 'sleep 99 & echo $! >pid' --command 'kill -0 $(cat pid)'")
        .expect(0);
    assert!(lab.processes().is_empty());
}

#[test]
fn every_run_gets_the_whole_input_and_writes_to_a_pipe_that_is_drained() {
    let lab = Lab::new();
    lab.run(&format!(
        "seq 100000 >in; latfloor run --command 'cmp - in' --input in --rounds 2 && \
         latfloor run --command cat --input in --output out {BRIEF} && cmp in out"
    ))
    .expect(0);

    let record = lab.json(&format!(
        "latfloor run --shell --command 'test -p /dev/stdout && cat in in >&2 && cat in in' {BRIEF}"
    ));
    assert_eq!(record["cases"][0]["revision"], 1);
    lab.run(&format!(
        "latfloor run --command 'test -c /dev/stdout' --output null {BRIEF}"
    ))
    .expect(0);

    // The pipe is full before latfloor looks at it.
    lab.assert_refused(
        "input-without-the-option",
        &[
            "cat in | { head -c 1 >/dev/null; timeout 60 latfloor run --command 'touch ran'; }",
            "<in lat-command 'touch ran'",
            "truncate -s 4G big; <big lat-command 'touch ran'",
        ],
    );
    assert!(!lab.path("ran").exists());

    lab.run(
        "seq 2 >list; while read n; do timeout 60 lat-command \"touch $n\" --samples 1; done <list; ls 1 2",
    )
    .expect(0);
}

#[test]
fn a_command_that_fails_even_once_or_overruns_gives_no_figure_and_leaves_nothing() {
    let lab = Lab::new();
    let run = |options| lab.run(&format!("latfloor run --shell --json --rounds 6 {options}"));
    assert_failed(
        run("--command 'sleep 0.04; echo >>runs; test $(wc -l <runs) != 6'"),
        "exited with status 1",
    );
    assert_failed(run("--command true --prepare false"), "--prepare exited");
    assert_failed(run("--command true --cleanup false"), "--cleanup exited");
    assert_failed(run("--command 'exit 2' --ok-status 0,1"), "status 2");
    run("--command 'exit 1' --ok-status 0,1").expect(0);
    assert_failed(
        run("--command 'setsid sleep 99 & sleep 99' --timeout 200ms"),
        "timed out",
    );
    assert_failed(
        run("--command 'setsid sleep 99 &'"),
        "leaves processes running",
    );
    assert!(lab.processes().is_empty());
}

#[test]
fn a_server_that_the_first_run_starts_lives_on_and_may_write() {
    let lab = Lab::new();
    let script = "test -e pid || { while echo log && echo log >&2; do sleep 0.01; done & echo $! >pid; }; \
                  sleep 0.05; kill -0 $(cat pid)";
    lab.write_text("client.sh", script);
    for starter in [
        "latfloor run --rounds 4 --command",
        "lat-command --samples 4",
    ] {
        lab.run(&format!("rm -f pid; {starter} 'sh client.sh'"))
            .expect(0);
        assert!(lab.processes().is_empty());
    }
}

#[test]
fn nothing_piles_up_beside_the_runs() {
    let lab = Lab::new();
    // The first run's stays, and each later run has its own.
    lab.run(
        "latfloor run --shell --rounds 4 --prepare 'sleep 99 & echo $! >>pids' \
         --command 'for pid in $(sed \"1d;\\$d\" pids); do ! kill -0 $pid || exit; done; kill -0 $(tail -1 pids)'",
    )
    .expect(0);

    let ran = lab.run("latfloor run --shell --command true --command 'sleep 99 &' --json");
    assert_failed(ran, "leaves processes running");
}

#[test]
fn a_run_whose_end_was_not_seen_gives_no_figure() {
    let ran = Lab::new().run("lat-command --json --samples 2 --shell 'sleep 0.5; kill -STOP $PPID; kill -CONT $PPID; sleep 0.5'");
    assert_failed(ran, "suspended");
}

#[test]
fn a_script_saved_with_crlf_is_not_called_missing() {
    let lab = Lab::new();
    lab.run("printf '#!/bin/sh\\r\\ntrue\\r\\n' >job; chmod +x job")
        .expect(0);
    assert_failed(lab.run("latfloor run --command ./job --json"), "CRLF");
    lab.assert_golden(
        "cost-of-a-script-with-crlf",
        &[(1, "latfloor cost -- ./job")],
    );
}

#[test]
fn no_run_is_left_out_for_its_length() {
    let lab = Lab::new();
    lab.write_text(
        "uneven.sh",
        "printf x >>runs; read runs <runs; test $((${#runs} % 5)) != 0 || sleep 0.3",
    );
    for starter in [
        "latfloor run --rounds 5 --command",
        "lat-command --samples 15",
    ] {
        let record = lab.json(&format!("rm -f runs; {starter} 'sh uneven.sh'"));
        let case = &record["cases"][0];
        assert_eq!(case["samples"], lab.text("runs").len() - 1);
        assert!(number(&case["ns"]["p50"]) < 3e8 && number(&case["ns"]["max"]) >= 3e8);
    }
}

#[test]
fn a_command_whose_slow_runs_become_the_rule_fails_the_check() {
    let lab = Lab::new();
    lab.write_text("uneven.sh", "printf x >>runs$SLOW; read runs <runs$SLOW; test $((${#runs} * 3 % 10)) -ge $SLOW || sleep 0.06");
    lab.run("latfloor ab --command 'sh uneven.sh' --a-wrap 'env SLOW=3' --b-wrap 'env SLOW=10' --rounds 12 --check")
        .expect(4);
}

#[test]
fn a_slow_first_run_is_shown_and_counts_towards_the_max() {
    let lab = Lab::new();
    lab.run(
        "latfloor run --shell --command 'test -e made || { sleep 1; touch made; }' --rounds 6 --out a.json \
         --max 'command/test.max < 900ms'",
    )
    .expect(4)
    .says("the first time");
    assert!(number(&lab.read("a.json")["cases"][0]["first_ns"]) >= 1e9);
}

#[test]
fn peak_memory_is_the_commands_own() {
    let lab = Lab::new();
    lab.build_tool("work");
    let record = lab.json(&format!(
        "latfloor run --command './work hold 64' --command './work hold 16' {BRIEF}"
    ));
    for (case, held) in items(&record["cases"]).iter().zip([64.0, 16.0]) {
        let mebibytes = number(&case["usage"]["peak_memory_bytes"]) / 1024.0 / 1024.0;
        assert!((held - 1.0..held + 4.0).contains(&mebibytes), "{mebibytes}");
    }
}

#[test]
fn commands_are_compared_and_held_to_limits_but_never_with_another_command() {
    let lab = Lab::new();
    lab.run("echo 'exec sleep ${PAUSE:-0.01}' >nap.sh; chmod +x nap.sh")
        .expect(0);
    let comparison =
        lab.json("latfloor ab --shell --command ./nap.sh --b-wrap 'env PAUSE=0.1' --rounds 8");
    let change = case(&comparison, "command/nap.sh", "rust");
    assert!(
        change["p50"]["verdict"] == "slower" && change["cpu_time"]["ratio"].is_number(),
        "{change}"
    );

    lab.run("latfloor run --command 'sleep 0.01' --rounds 6 --out a.json --max 'command/sleep.p50 < 5ms'").expect(4);
    lab.run("latfloor check a.json --max 'command/sleep.p50 < 5s'")
        .expect(0);
    lab.run("latfloor run --command 'sleep 0.03' --rounds 6 --out b.json")
        .expect(0);
    let ran = lab.run("latfloor compare a.json b.json --check --json");
    let comparison = ran.expect(1).json();
    let warning = warning(&comparison, "different-settings");
    assert_mentions(&warning["message"], "arguments");
}

#[test]
fn a_command_is_compared_with_the_record_of_a_release_whose_output_was_the_same() {
    let lab = Lab::new();
    lab.run("ln -s /bin/true nap").expect(0);
    let old = "$FIXTURES/release-1d17eed/own.json.gz";
    let compared = |options| {
        lab.run(&format!(
            "latfloor run --command './nap for a while' --prepare 'touch prepared' {options} --rounds 6 --out new.json"
        ))
        .expect(0);
        lab.json(&format!("latfloor compare {old} new.json command"))
    };
    assert_eq!(items(&compared("--output null")["cases"]).len(), 1);
    assert_warns(&compared(""), "different-revision");
}

#[test]
fn mitigations_measures_a_command_or_says_that_it_did_not() {
    let lab = Lab::new();
    let states = &lab.json("latfloor host")["process"]["speculation"];
    let can_switch = |name| states[name] == "off" || states[name] == "on";

    let ran = lab.run(&format!(
        "latfloor mitigations --command true {BRIEF} --verbose"
    ));
    let was_measured = can_switch("store-bypass") || can_switch("indirect-branch");
    ran.expect(if was_measured { 0 } else { 3 })
        .says("command/true");
}

#[test]
fn what_cannot_be_run_is_refused_beforehand() {
    let lab = Lab::new();
    lab.build_functions();
    lab.run("mkfifo fifo").expect(0);
    lab.assert_refused(
        "own-code-wrong-arguments",
        &[
            "latfloor run --command no-such-program",
            "latfloor run --command ' '",
            "latfloor run --command \"echo 'a\"",
            "latfloor run command",
            "latfloor run --call mine.so",
            "latfloor run --call ./other.so:empty",
            "latfloor run --call mine.so:missing",
            "latfloor run --call mine.so:sync",
            "latfloor run getpid --prepare true",
            "latfloor sweep --call mine.so:empty --over call.batch=1,2",
            "latfloor run --command true --output /dev/stdout",
            "latfloor run --command true --output fifo",
            "latfloor run --command true --input missing",
            "latfloor run --command true --ok-status 0-1",
            "latfloor ab --command a --command b --command c",
            "latfloor boots start c --guest /bin/sh -- --command true",
            "latfloor boots start c --kexec -- --call mine.so:empty",
        ],
    );
    assert!(!lab.path("c").exists());
}

/// For limits whose verdicts depend on the machine. Returns the limits.
#[track_caller]
fn expect_status_of_verdicts(ran: Ran) -> Value {
    let limits = ran.json()["limits"].clone();
    let any_is = |verdict| items(&limits).iter().any(|each| each["verdict"] == verdict);
    let status = match (any_is("exceeded"), any_is("undecided")) {
        (true, _) => 4,
        (false, true) => 1,
        (false, false) => 0,
    };
    ran.expect(status);
    limits
}

#[test]
fn a_chain_has_its_limits_file_and_a_sum_says_what_it_covers() {
    let lab = Lab::new();
    let limits = "--limits $ROOT/limits/request-path.toml";
    let ran = lab.run(&format!(
        "latfloor run {limits} --rounds 5 --time 20ms --out chain.json --json"
    ));
    let judged = expect_status_of_verdicts(ran);
    assert!(judged.to_string().contains("wake/chain.p99"), "{judged}");
    assert_eq!(
        case(&lab.read("chain.json"), "wake/chain", "rust")["settings"]["hops"],
        4
    );
    let checked = lab.run("latfloor check chain.json --max '4 * wake/chain.p99 < 1s' --json");
    assert_eq!(expect_status_of_verdicts(checked)[0]["covers"], 0.96);

    let record = lab.json("lat-wake chain --hops 7 --idle 100us --samples 50");
    let switches = number(&record["cases"][0]["usage"]["voluntary_switches"]);
    assert!(switches >= 7.0, "{switches}");
}

#[test]
fn a_budget_holds_while_limits_are_decided() {
    let record = Lab::new()
        .run("latfloor run --command 'sleep 1.5' --budget 2500ms --max 'command/sleep.max < 1h' --json")
        .expect(1)
        .json();
    assert_eq!(record["limits"][0]["verdict"], "undecided");
    assert_eq!(record["cases"][0]["samples"], 1);
}
