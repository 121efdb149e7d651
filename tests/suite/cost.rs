//! `latfloor cost`.

use crate::support::*;
use latfloor::system::files::Root;
use serde_json::Value;
use std::io::Write;
use std::process::Stdio;

const COST: &str = "latfloor cost --floors $ROOT/results/reference.json";

/// For a line that has its own `--json`, since that must come before the command.
fn json_of(lab: &Lab, line: &str) -> Value {
    lab.run(line).expect(0).json()
}

fn with_work() -> Lab {
    let lab = Lab::new();
    lab.build_tool("work");
    lab.build_tool("surround");
    lab
}

fn assert_counts_of_work(cost: &Value) {
    let counts = &cost["counts"];
    assert!(
        (5000.0..5300.0).contains(&number(&counts["syscalls"])),
        "{counts}"
    );
    assert!(
        (2000.0..2400.0).contains(&number(&counts["faults"])),
        "{counts}"
    );
    assert!(
        counts["processes"] == 3 && number(&counts["switches"]) >= 3.0,
        "{counts}"
    );
}

#[test]
fn a_commands_children_and_threads_are_counted_with_and_without_tracepoints() {
    let lab = with_work();
    let plain = json_of(&lab, &format!("{COST} --twice --json -- ./work count"));
    // Under a seccomp filter no tracepoint is opened.
    let traced = json_of(
        &lab,
        &format!("./surround seccomp {COST} --twice --json -- ./work count"),
    );
    assert_counts_of_work(&plain);
    assert_counts_of_work(&traced);
    assert!(
        (number(&plain["counts"]["syscalls"]) - number(&traced["counts"]["syscalls"])).abs() <= 3.0
    );

    for part in items(&plain["parts"]) {
        let product = number(&part["count"]) * number(&part["each_ns"]);
        assert!(
            (product - number(&part["ns"])).abs() <= 1e-4 * product,
            "{part}"
        );
    }
}

#[test]
fn a_command_runs_once_with_its_input_unless_a_second_run_is_allowed() {
    let lab = with_work();
    for (wrapper, option, runs) in [
        ("", "", 1),
        ("./surround seccomp", "", 1),
        ("", "--twice", 2),
        ("./surround seccomp", "--twice", 2),
        ("./surround seccomp", "--prepare true", 2),
    ] {
        for input in ["seq 3 |", "seq 3 >in; <in"] {
            let line = format!("rm -f out; {input} {wrapper} {COST} {option} --json -- tee -a out");
            let cost = json_of(&lab, &line);
            assert_eq!(lab.text("out"), "1\n2\n3\n".repeat(runs), "{line}");
            if !wrapper.is_empty() {
                assert_eq!(cost["counts"]["syscalls"].is_null(), runs == 1, "{cost}");
                assert_eq!(cost["reason"].to_string().contains("--twice"), runs == 1);
            }
        }
    }
}

#[test]
#[ignore = "needs root and tracepoints"]
fn with_tracepoints_the_one_run_is_counted_and_pages_mapped_in_bulk_are_no_faults() {
    let lab = with_work();
    let line = format!("mkdir t; (cd t; seq 3000 | xargs touch); {COST} --json -- rm -rf t");
    assert!(number(&json_of(&lab, &line)["counts"]["syscalls"]) >= 3000.0);

    let line = format!("{COST} --json -- dd if=/dev/zero of=/dev/null bs=1 count=200000");
    assert!(number(&json_of(&lab, &line)["counting_ns"]) > 0.0);

    let cost = json_of(&lab, &format!("{COST} --json -- ./work map 64"));
    assert!(number(&cost["counts"]["faults"]) < 1000.0, "{cost}");
}

#[test]
fn late_input_reaches_both_runs_and_what_they_leave_may_clean_up() {
    let lab = with_work();
    let daemon = "trap 'echo >>cleaned; exit' TERM; touch ready; sleep 99 & wait";
    lab.write_text("daemon.sh", daemon);
    lab.run(&format!(
        "(sleep 1.2; echo late; until test -e over; do sleep 0.1; done) | {{ ./surround seccomp {COST} --twice -- \
         sh -c 'head -1 >>out; sh daemon.sh & until rm ready; do sleep 0.1; done'; status=$?; touch over; exit $status; }}"
    ))
    .expect(0);
    assert_eq!(
        [lab.text("out"), lab.text("cleaned")],
        ["late\nlate\n", "\n\n"]
    );
}

#[test]
fn it_ends_with_the_command_that_measures() {
    let lab = Lab::new();
    let ran = lab.run("latfloor cost -- sh -c 'echo \"<b>\" >out'");
    let ran = ran.expect(0).says("On the reference machine");

    let suggested = ran.output.lines().last().unwrap();
    let record = lab.json(&format!("rm out; {suggested} {BRIEF}"));
    assert!(case(&record, "command/sh", "rust")["status"] == "ok" && lab.text("out") == "<b>\n");
}

#[test]
fn another_machines_floors_are_called_that_and_give_no_shares() {
    let lab = Lab::new();
    let mut record = fixture();
    record["host"]["kernel"] = "3.10.0-elsewhere".into();
    lab.write("other.json", &record);
    let ran = lab.run("latfloor cost --floors other.json -- true");
    let ran = ran.expect(0).says("not this machine's");
    assert!(!ran.output.contains("of that CPU time"));

    let cost = json_of(&lab, "latfloor cost --floors other.json --json -- true");
    assert!(items(&cost["floors_differ_in"]).contains(&"kernel".into()));
    assert!(
        items(&cost["parts"])
            .iter()
            .all(|part| part["share"].is_null())
    );
}

#[test]
fn a_second_run_that_does_other_work_counts_nothing_unless_it_is_prepared() {
    let lab = with_work();
    let once = "--twice --json -- sh -c 'test -e done || ./work count; : >done'";
    let cost = json_of(&lab, &format!("{COST} {once}"));
    assert!(
        cost["counts"]["syscalls"].is_null()
            && cost["reason"].as_str().unwrap().contains("--prepare")
    );
    assert!(
        number(&json_of(&lab, &format!("{COST} --prepare 'rm done' {once}"))["counts"]["syscalls"])
            > 5000.0
    );
}

#[test]
fn a_failure_gives_no_figure_and_nothing_is_left_running() {
    let lab = with_work();
    let without_floors = "latfloor cost --floors $FIXTURES/release-1d17eed/own.json.gz -- true";
    lab.assert_golden(
        "cost-failures",
        &[
            (1, &format!("{COST} -- false")),
            (2, &format!("{COST} --pid 4194303")),
            (2, without_floors),
        ],
    );

    let daemon =
        "setsid sh -c \"touch began; exec sleep 99\" & until test -e began; do sleep 0.01; done";
    lab.run(&format!("./surround seccomp {COST} -- sh -c '{daemon}'"))
        .expect(0);
    assert!(lab.processes().is_empty());
}

#[test]
fn an_interruption_ends_the_command_but_not_a_child_that_was_inherited() {
    let lab = Lab::new();
    let child = lab.start(&format!(
        "{COST} -- sh -c 'setsid sleep 99 & touch began; sleep 99'"
    ));
    eventually("the command begins", || lab.path("began").exists());
    signal(child.id(), libc::SIGTERM);
    finish(child).expect(128 + libc::SIGTERM);
    assert!(lab.processes().is_empty());

    let inherited = "until test -e over; do sleep 0.05; done; touch survived";
    lab.run(&format!(
        "({inherited}) >/dev/null 2>&1 & exec {COST} -- true"
    ))
    .expect(0);
    lab.write_text("over", "");
    eventually("the child goes on", || lab.path("survived").exists());
}

/// The cost of a shell or the whole machine, for a time in which that shell runs `work count`.
fn cost_while_working(lab: &Lab, wrapper: &str, subject: &str) -> Value {
    let mut shell = lab.command("read go; ./work count; read end; true");
    let mut shell = shell.stdin(Stdio::piped()).spawn().unwrap();
    let subject = subject.replace("PID", &shell.id().to_string());
    let cost = lab.start(&format!("{wrapper} {COST} {subject} --for 2s --json"));

    // It sleeps from its first reading to its last, and at no other time.
    let asleep = format!("{} ", libc::SYS_clock_nanosleep);
    let call = || Root::system().text(&format!("proc/{}/syscall", cost.id()));
    eventually("the counting begins", || {
        call().unwrap().starts_with(&asleep)
    });
    writeln!(shell.stdin.as_mut().unwrap()).unwrap();

    let cost = finish(cost).expect(0).json();
    finish(shell).expect(0);
    cost
}

#[test]
fn without_tracepoints_a_running_process_has_faults_and_the_rest_is_unknown() {
    let lab = with_work();
    for subject in ["--pid PID", "--system"] {
        let cost = cost_while_working(&lab, "./surround seccomp", subject);
        assert!(
            cost["counts"]["syscalls"].is_null() && number(&cost["counts"]["faults"]) >= 2000.0,
            "{cost}"
        );
        assert!(cost["reason"].as_str().unwrap().contains("tracepoints"));
    }
}

#[test]
#[ignore = "needs root and tracepoints"]
fn with_tracepoints_a_running_process_is_counted_with_its_new_children() {
    let lab = with_work();
    let counted = |subject| cost_while_working(&lab, "", subject)["counts"].clone();
    let process = counted("--pid PID");
    assert!(
        process["processes"] == 4 && (5000.0..6000.0).contains(&number(&process["syscalls"])),
        "{process}"
    );
    assert!(number(&counted("--system")["syscalls"]) >= 5000.0);
}

#[test]
fn against_a_record_the_same_counts_are_priced_there() {
    let lab = with_work();
    lab.write("here.json", &fixture());
    lab.write("slow.json", &slowed("getpid", 2.0));
    let cost = json_of(
        &lab,
        "latfloor cost --floors here.json --against slow.json --json -- dd if=/dev/zero of=/dev/null bs=1 count=50000",
    );
    let ratio = number(&cost["against"][0]["change_ns"]) / number(&cost["parts"][0]["ns"]);
    assert!(
        cost["parts"][0]["name"] == "syscalls" && (0.99..1.01).contains(&ratio),
        "{cost}"
    );
}
