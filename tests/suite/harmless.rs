//! The user's program runs as typed or not at all, gets time to clean up, and keeps its files and its secrets.

use crate::support::*;

const COST: &str = "latfloor cost --floors $ROOT/results/reference.json";

#[test]
fn an_untimed_command_goes_through_the_shell() {
    let lab = Lab::new();
    let script = "'rm -rf build && cp -r src build'";
    for line in [
        format!("latfloor run --command true {BRIEF} --prepare {script}"),
        format!("latfloor run --command true {BRIEF} --setup {script}"),
        format!("lat-command true --samples 1 --cleanup {script}"),
        format!("{COST} --prepare {script} -- true"),
    ] {
        lab.run(&format!(
            "rm -rf build; mkdir -p src; touch src/kept; {line}"
        ))
        .expect(0);
        assert!(
            lab.path("src/kept").exists() && lab.path("build/kept").exists(),
            "{line}"
        );
    }
}

#[test]
fn shell_syntax_without_a_shell_is_refused_before_anything_runs() {
    let lab = Lab::new();
    lab.assert_refused(
        "shell-syntax",
        &[
            "latfloor run --setup 'touch ran' --command 'touch ran' --command 'echo \"a\" >made'",
            "latfloor ab --a-command 'touch ran' --b-command 'ls *'",
            "latfloor ab --command 'touch ran' --a-wrap 'touch ran' --b-wrap 'A=1 env'",
            "latfloor ab getpid --b-wrap 'touch ran && env'",
        ],
    );
    assert_eq!(lab.run("ls").expect(0).output, "fixtures\n");

    let record = lab.json(&format!(
        "latfloor run --shell --command 'A=1 echo a >made' getpid/loop {BRIEF}"
    ));
    assert!(lab.path("made").exists() && record["cases"][0]["id"] == "command/echo");
}

#[test]
fn arguments_and_errors_appear_only_on_the_terminal() {
    let lab = Lab::new();
    for line in [
        "latfloor run --shell --command 'KEY=a/hunter2 true hunter2' --prepare ': hunter2' --setup ': hunter2' OPTIONS",
        "latfloor run --command 'ls hunter2' OPTIONS",
        "latfloor ab --a-command 'true hunter2' --b-command 'true x/hunter2' OPTIONS",
        "latfloor ab --command true --b-wrap 'env KEY=hunter2' OPTIONS",
        "COST --prepare ': hunter2' OPTIONS -- true hunter2",
    ] {
        let pace = if line.starts_with("COST") { "" } else { BRIEF };
        for format in ["--json", "--markdown"] {
            let options = format!("{pace} {format} --html page.html");
            let ran = lab.run(&line.replace("COST", COST).replace("OPTIONS", &options));
            let fails = line.contains("'ls ");
            let ran = ran.expect(i32::from(fails));
            assert!(
                !ran.output.is_empty() && !ran.output.contains("hunter2"),
                "{line} {format}"
            );
            assert_eq!(ran.errors.contains("hunter2"), fails, "{line}");
            lab.run("test -s page.html && ! grep -r hunter2 . && rm page.html")
                .expect(0);
        }
    }

    let record = lab.json(&format!("latfloor run --command 'true hunter2' {BRIEF}"));
    let digest = record["cases"][0]["settings"]["arguments"].as_str();
    assert_eq!(digest.map(str::len), Some(4));
    let refused = lab.run(&format!("{COST} -- KEY=hunter2 true")).expect(2);
    assert!(!refused.errors.contains("hunter2"));
}

#[test]
fn no_output_replaces_an_input_or_a_log() {
    let lab = Lab::new();
    lab.build_functions();
    lab.run(
        "echo 'max = [\"getpid/loop.p50 < 1s\"]' >limits.toml; seq 9 >data; ln data link; cp $FIXTURES/format-1.json a.json; \
         latfloor watch --for 100ms --log night.log && cksum * >../sums.$$ && mv ../sums.$$ sums",
    )
    .expect(0);

    let arguments = [
        "run --limits limits.toml --html limits.toml",
        "run --limits limits.toml --out ./limits.toml",
        "check a.json --limits limits.toml --html limits.toml",
        "run getpid --out night.log",
        "run getpid --html night.log",
        "run getpid --baseline a.json --out a.json",
        "run getpid --out same --html same",
        "run --command cat --input data --output link",
        "run --command 'sort data' --output data",
        "run --command 'sort data' --out data",
        "run --command true --prepare 'cp data copy' --output data",
        "run --command true --output a.json",
        "run --call ./mine.so:empty --out mine.so",
        "ab --a-command true --b-command 'cat data' --html data",
        "cost --html data -- cat data",
        "cost --html data -- cat <data",
        "report night.log --events data --html data",
        "watch --for 100ms --metrics a.json",
    ];
    let mut lines = Vec::from(arguments.map(|arguments| format!("latfloor {arguments}")));
    lines.push("PATH=$PWD:$PATH latfloor run --command data --output ./link".into());
    lines.push("lat-command cat --setup 'cp data new' --input new --output new".into());
    lab.assert_refused("outputs-that-would-replace", &lines);
    lab.run("cksum $(cut -d' ' -f3 sums) | cmp - sums")
        .expect(0);
}

/// It leaves a daemon, and takes a moment to clean up.
const TIDY: &str =
    "trap 'sleep 0.2; touch cleaned; exit' INT TERM; setsid sleep 99 & touch began; wait";

#[test]
fn a_command_cleans_up_and_ends_with_whatever_started_it() {
    for starter in [
        "latfloor run --command 'sh tidy.sh'".into(),
        "latfloor run --command true --prepare 'exec sh tidy.sh'".into(),
        "lat-command 'sh tidy.sh'".into(),
        format!("{COST} -- sh tidy.sh"),
    ] {
        for how in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
            let lab = Lab::new();
            lab.write_text("tidy.sh", TIDY);
            let child = lab.start(&starter);
            eventually("the command begins", || lab.path("began").exists());
            signal(child.id(), how);

            let status = finish(child).status;
            assert_eq!(
                status,
                (how != libc::SIGKILL).then_some(128 + how),
                "{starter}"
            );
            lab.assert_no_process_is_left();
            assert!(lab.path("cleaned").exists(), "{starter}, signal {how}");
        }
    }
}

#[test]
fn nothing_but_the_cleaning_up_runs_after_an_interruption() {
    // This one takes the signal calmly, and ends with success.
    let prepare = "--prepare 'trap \"exit 0\" TERM; echo >>prepared; sleep 99 & wait'";
    for line in [
        format!("latfloor run --command 'touch ran' {prepare}"),
        format!("{COST} --twice {prepare} -- touch ran"),
    ] {
        let lab = Lab::new();
        let child = lab.start(&line);
        eventually("the preparing begins", || lab.path("prepared").exists());
        signal(child.id(), libc::SIGTERM);
        finish(child).expect(128 + libc::SIGTERM);
        assert!(lab.text("prepared") == "\n" && !lab.path("ran").exists());
    }

    let lab = Lab::new();
    let child =
        lab.start("latfloor run --shell --command 'touch began; sleep 99' --cleanup 'rm began'");
    eventually("the command begins", || lab.path("began").exists());
    signal(child.id(), libc::SIGINT);
    finish(child).expect(128 + libc::SIGINT);
    assert!(!lab.path("began").exists());
}

#[test]
fn a_cleaning_up_that_takes_too_long_is_asked_to_end_and_the_user_is_told() {
    let lab = Lab::new();
    let child = lab.start(
        "latfloor run --command true --cleanup 'trap \"touch asked\" TERM; touch began; sleep 99 & wait'",
    );
    eventually("the cleaning up begins", || lab.path("began").exists());
    signal(child.id(), libc::SIGTERM);
    finish(child)
        .expect(128 + libc::SIGTERM)
        .says("may be unfinished");
    assert!(lab.path("asked").exists());
}

#[test]
fn a_command_that_will_not_end_is_killed() {
    let lab = Lab::new();
    let ran =
        lab.run("latfloor run --shell --command 'trap \"\" TERM; sleep 99' --timeout 200ms --json");
    assert_failed(ran, "timed out");
    assert!(lab.processes().is_empty());
}
