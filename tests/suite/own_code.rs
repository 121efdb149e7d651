//! The user's own commands and functions, as cases.

use crate::support::*;
use serde_json::Value;

fn ids(record: &Value) -> Vec<&str> {
    Vec::from_iter(
        items(&record["cases"])
            .iter()
            .filter_map(|case| case["id"].as_str()),
    )
}

fn assert_failed(ran: Ran, words: &str) {
    let record = ran.expect(1).json();
    let case = &record["cases"][0];
    assert!(case["status"] == "failed" && case["ns"].is_null(), "{case}");
    assert!(case["reason"].as_str().unwrap().contains(words), "{case}");
}

fn with_functions() -> Lab {
    let lab = Lab::new();
    lab.run("cc -O2 -Wall -Wextra -Werror -shared -fPIC -o mine.so $ROOT/tests/tools/functions.c")
        .expect(0);
    lab
}

#[test]
fn a_command_is_the_only_case_and_its_record_holds_no_argument() {
    let ran = Lab::new().run(
        "latfloor run --command '/bin/sleep 0.0123' --command 'sleep 0.001' --rounds 2 --json",
    );
    let ran = ran.expect(0).says("will take about");
    assert!(!ran.output.contains("0.0123") && !ran.output.contains("/bin/"));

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
fn there_is_no_shell_unless_it_is_asked_for() {
    let lab = Lab::new();
    let record = lab.json(&format!("latfloor run --command 'echo a >made' {BRIEF}"));
    assert!(!lab.path("made").exists() && codes(&record["warnings"]).contains(&"no-shell"));

    let record = lab.json(&format!(
        "latfloor run --shell --command 'A=1 echo a >made' getpid/loop {BRIEF}"
    ));
    assert!(lab.path("made").exists() && ids(&record)[..2] == ["command/echo", "getpid/loop"]);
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
fn a_command_that_fails_even_once_or_overruns_gives_no_figure_and_leaves_nothing() {
    let lab = Lab::new();
    let run = |options| lab.run(&format!("latfloor run --shell --json --rounds 6 {options}"));
    assert_failed(
        run("--command 'sleep 0.04; echo >>runs; test $(wc -l <runs) != 6'"),
        "exited with status 1",
    );
    assert_failed(run("--command true --prepare false"), "--prepare exited");
    assert_failed(
        run("--command 'setsid sleep 99 & sleep 99' --timeout 200ms"),
        "timed out",
    );
    assert!(lab.processes().is_empty());

    let record = run("--command 'setsid sleep 99 & sleep 0.01'")
        .expect(0)
        .json();
    assert!(codes(&record["warnings"]).contains(&"left-running") && lab.processes().is_empty());
}

#[test]
fn a_command_ends_with_whatever_started_it() {
    for starter in ["latfloor run --command", "lat-command"] {
        for how in [libc::SIGKILL, libc::SIGINT] {
            let lab = Lab::new();
            let child = lab.start(&format!(
                "{starter} 'setsid sleep 99 & touch began; sleep 99' --shell"
            ));
            eventually("the command begins", || lab.path("began").exists());
            signal(child.id(), how);
            finish(child);
            lab.assert_no_process_is_left();
        }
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
    lab.run("latfloor compare a.json b.json --check")
        .expect(1)
        .says("arguments");
}

#[test]
fn what_cannot_be_run_is_refused_beforehand() {
    let lab = with_functions();
    for (arguments, words) in [
        ("run --command no-such-program", "there is no program"),
        ("run --command ' '", "is empty"),
        ("run --command \"echo 'a\"", "closing quote"),
        ("run command", "with --command"),
        ("run --call mine.so", "LIBRARY:FUNCTION"),
        ("run --call ./other.so:empty", "can't load"),
        ("run --call mine.so:missing", "has no function 'missing'"),
        (
            "boots start c --guest /bin/sh -- --command true",
            "can't carry",
        ),
        (
            "boots start c --kexec -- --call mine.so:empty",
            "can't carry",
        ),
    ] {
        lab.run(&format!("latfloor {arguments}"))
            .expect(2)
            .says(words);
    }
    assert!(!lab.path("c").exists());
}

#[test]
fn a_function_is_prepared_for_each_sample_and_set_up_for_each_round() {
    let lab = with_functions();
    let record = lab.json("latfloor run --call mine.so:hooked --call mine.so:empty --call mine.so:chatter --rounds 2 --time 5ms --events none");
    let batches = ["hooked", "empty", "chatter"]
        .map(|name| number(&case(&record, &format!("call/{name}"), "rust")["batch"]));
    assert_eq!(batches, [1.0, 1000.0, 1.0]);
    // The first is the trial.
    assert_eq!(
        std::fs::read_to_string(lab.path("hooks.log")).unwrap(),
        "setup\nteardown\n".repeat(3)
    );
}

#[test]
fn a_function_that_fails_crashes_or_hangs_gives_the_reason() {
    let lab = with_functions();
    for (name, words) in [
        ("fail_once", "returned 7"),
        ("crash", "crashed, with signal 11"),
        ("fork_and_crash", "crashed"),
        ("leave", "instead of returning"),
        ("hang", "hung"),
    ] {
        for starter in ["latfloor run --call", "lat-call"] {
            assert_failed(
                lab.run(&format!(
                    "{starter} ./mine.so:{name} --timeout 100ms --json"
                )),
                words,
            );
        }
    }
    lab.assert_no_process_is_left();
}

/// Builds each example by the commands in its own first lines.
fn run_examples(lab: &Lab, folder: &str, tool: &str) {
    for (file, id) in [
        ("make_folder.c", "call/make_folder"),
        ("allocate.rs", "call/allocate"),
    ] {
        let record = lab.json(&format!(
            "ln -sfn {folder}/examples examples; grep -Eo '(cc|rustc) -O.*' examples/{file} | sh && \
             {tool} $(grep -o 'run --call.*' examples/{file}) {BRIEF}"
        ));
        assert_eq!(case(&record, id, "rust")["status"], "ok");
    }
}

#[test]
fn both_examples_build_and_run() {
    run_examples(&Lab::new(), ROOT, "latfloor");
}

#[test]
#[ignore = "builds the tarball"]
fn the_examples_run_from_the_tarball() {
    let suite = static_suite();
    run_examples(
        &Lab::sharing_the_cpus(),
        suite,
        &format!("{suite}/bin/latfloor"),
    );
}

#[test]
fn a_chain_has_its_limits_file_and_a_sum_says_what_it_covers() {
    let lab = Lab::new();
    lab.run("latfloor run --limits $ROOT/limits/request-path.toml --rounds 5 --time 20ms --out chain.json").says("wake/chain.p99");
    assert_eq!(
        case(&lab.read("chain.json"), "wake/chain", "rust")["settings"]["hops"],
        4
    );
    lab.run("latfloor check chain.json --max '4 * wake/chain.p99 < 1s'")
        .says("covers at least 96 %");

    let record = lab.json("lat-wake chain --hops 7 --idle 100us --samples 50");
    let switches = number(&record["cases"][0]["usage"]["voluntary_switches"]);
    assert!(switches >= 7.0, "{switches}");
}
