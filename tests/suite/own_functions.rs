//! The user's own functions, as cases.

use crate::support::*;

fn with_functions() -> Lab {
    let lab = Lab::new();
    lab.build_functions();
    lab
}

#[test]
fn a_function_is_prepared_for_each_sample_and_set_up_for_each_round() {
    let lab = with_functions();
    let record = lab.json("latfloor run --call mine.so:hooked --call mine.so:empty --call mine.so:chatter --rounds 2 --time 5ms --events none");
    let batches = ["hooked", "empty", "chatter"]
        .map(|name| number(&case(&record, &format!("call/{name}"), "rust")["batch"]));
    assert_eq!(batches, [1.0, 1000.0, 1.0]);
    // The first is the trial.
    assert_eq!(lab.text("hooks.log"), "setup\nteardown\n".repeat(3));
}

#[test]
fn a_function_that_fails_crashes_or_hangs_gives_the_reason() {
    let lab = with_functions();
    // Only the function that hangs has a short timeout, which a busy machine could reach by itself.
    for (function, words) in [
        ("fail_once --time 1m", "returned 7"),
        ("crash", "crashed, with signal 11"),
        ("fork_and_crash", "crashed"),
        ("leave", "instead of returning"),
        ("hang --timeout 1s", "hung"),
    ] {
        for starter in ["latfloor run --call", "lat-call"] {
            assert_failed(
                lab.run(&format!("{starter} ./mine.so:{function} --json")),
                words,
            );
        }
    }
    lab.assert_no_process_is_left();
}

#[test]
fn a_limit_on_slow_calls_is_never_met_by_averages() {
    let lab = with_functions();
    let rule = "--max 'call/rarely_slow.max < 1ms'";
    lab.run(&format!(
        "latfloor run --call mine.so:rarely_slow --rounds 6 --time 500ms {rule} --out single.json"
    ))
    .expect(4);
    let single = &lab.read("single.json")["cases"][0];
    assert!(
        single["batch"] == 1 && number(&single["ns"]["max"]) >= 5e6,
        "{single}"
    );

    lab.run("latfloor run --call mine.so:rarely_slow --set call.batch=1000 --rounds 6 --out batched.json")
        .expect(0);
    for figure in ["max", "p99"] {
        let rule = format!("--max 'call/rarely_slow.{figure} < 10s'");
        let checked = lab.run(&format!("latfloor check batched.json {rule} --json"));
        assert_mentions(&checked.expect(1).json()["limits"][0]["reason"], "batches");
    }
}

#[test]
fn a_slow_first_call_is_shown_and_counts_towards_the_max() {
    let lab = with_functions();
    let rule = "--max 'call/slow_at_first.max < 250ms'";
    lab.run(&format!(
        "latfloor run --call mine.so:slow_at_first --rounds 5 {rule} --out r.json"
    ))
    .expect(4)
    .says("the first time");
    assert!(number(&lab.read("r.json")["cases"][0]["first_ns"]) >= 3e8);
}

#[test]
fn a_function_with_threads_is_pinned_only_when_the_user_says_so() {
    let lab = with_functions();
    let all = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    for (options, count) in [("two_threads", all), ("two_threads --cpu 0", 1), ("nap", 1)] {
        let record = lab.json(&format!("latfloor run --call mine.so:{options} {BRIEF}"));
        assert_eq!(items(&record["cases"][0]["cpus"]).len(), count, "{options}");
    }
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
