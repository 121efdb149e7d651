//! `latfloor watch`, beside stalls whose cause is known.

use crate::support::*;
use serde_json::Value;
use std::process::Child;
use std::time::Duration;

pub fn lines_of(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn log_of(lab: &Lab) -> Vec<Value> {
    let text = std::fs::read_to_string(lab.path("log")).unwrap_or_default();
    lines_of(text.rsplit_once('\n').map_or("", |(whole, _)| whole))
}

/// Returns once the watch has begun its log.
pub fn start_watch(lab: &Lab, wrapper: &str, options: &str) -> Child {
    let watch = lab.start(&format!(
        "{wrapper} latfloor watch --for 1m --log log {options} >/dev/null"
    ));
    eventually("the watch begins", || !log_of(lab).is_empty());
    watch
}

fn stop(watch: Child) {
    signal(watch.id(), libc::SIGTERM);
    finish(watch).expect(143);
}

/// Waits for a stall that has such a cause, and returns both.
fn await_stall(lab: &Lab, is_it: impl Fn(&Value) -> bool) -> (Value, Value) {
    let mut found = None;
    eventually("the stall is logged", || {
        let mut stalls = log_of(lab)
            .into_iter()
            .filter(|line| line["type"] == "stall");
        found = stalls.find_map(|stall| {
            Some((
                items(&stall["causes"])
                    .iter()
                    .find(|cause| is_it(cause))?
                    .clone(),
                stall,
            ))
        });
        found.is_some()
    });
    found.unwrap()
}

fn pause(watch: &Child) {
    signal(watch.id(), libc::SIGSTOP);
    std::thread::sleep(Duration::from_millis(300));
    signal(watch.id(), libc::SIGCONT);
}

fn assert_names_a_burst_and_a_short_lived_task(wrapper: &str, method: &str) {
    let lab = Lab::new();
    lab.build_tool("bursts");
    lab.run("cp bursts brief; cp /bin/sh starter").expect(0);
    let watch = start_watch(&lab, wrapper, "--priority idle");
    assert_eq!(log_of(&lab)[0]["method"], method);

    let bursts = lab.start("taskset -c 1 ./bursts 6 100");
    let (cause, stall) = await_stall(&lab, |cause| cause["name"] == "bursts");
    assert!(
        cause["pid"] == bursts.id()
            && cause["cgroup"].is_string()
            && items(&stall["cpus"]).contains(&1.into())
    );
    assert_eq!(cause["inferred"] == true, method == "schedstat");
    finish(bursts).expect(0);

    lab.run("taskset -c 1 ./starter -c 'for turn in 1 2 3 4 5 6; do ./brief 1; sleep 0.1; done'")
        .expect(0);
    await_stall(&lab, |cause| {
        cause["name"] == "brief" && cause["parent"]["name"] == "starter"
    });
    stop(watch);
}

#[test]
#[ignore = "needs root, tracepoints and two CPUs"]
fn tracepoints_name_a_burst_and_a_short_lived_task() {
    assert_names_a_burst_and_a_short_lived_task("", "tracepoints");
}

#[test]
#[ignore = "needs user namespaces and two CPUs"]
fn counters_name_a_burst_and_a_short_lived_task() {
    assert_names_a_burst_and_a_short_lived_task("unshare -U", "schedstat");
}

#[test]
fn a_stop_is_one_stall_on_every_cpu_and_nobody_is_blamed() {
    for options in ["", "--spin"] {
        let lab = Lab::new();
        let watch = start_watch(&lab, "", options);
        pause(&watch);

        let (_, stall) = await_stall(&lab, |cause| cause["kind"] == "stopped");
        assert!(number(&stall["length_ns"]) > 2.9e8, "{stall}");
        assert_eq!(stall["cpus"], log_of(&lab)[0]["cpus"]);
        assert_eq!(stall["all_cpus"] == true, items(&stall["cpus"]).len() > 1);
        stop(watch);
    }
}

#[test]
#[ignore = "needs root, cgroups and user namespaces"]
fn a_freezer_and_a_quota_are_told_apart_with_and_without_tracepoints() {
    for wrapper in ["", "unshare -U"] {
        let lab = Lab::new();
        let freezer = Cgroup::new("freezer");
        let quota = Cgroup::new("cpu");
        let join = |cgroup: &Cgroup| format!("sh -c '{}' -", cgroup.around("exec \"$@\""));
        let watch = start_watch(
            &lab,
            &format!("{} {} {wrapper}", join(&freezer), join(&quota)),
            "",
        );

        freezer.set([("freezer.state", "FROZEN"), ("cgroup.freeze", "1")]);
        std::thread::sleep(Duration::from_millis(300));
        freezer.set([("freezer.state", "THAWED"), ("cgroup.freeze", "0")]);
        await_stall(&lab, |cause| cause["kind"] == "stopped");

        quota.set([("cpu.cfs_quota_us", "30000"), ("cpu.max", "30000 100000")]);
        let mut hog = lab.start(&format!("{} sh -c 'while :; do :; done'", join(&quota)));
        await_stall(&lab, |cause| cause["kind"] == "throttled");
        hog.kill().unwrap();
        hog.wait().unwrap();
        stop(watch);
    }
}

#[test]
#[ignore = "needs a disk"]
fn a_slow_sync_names_the_writer_beside_it() {
    let lab = Lab::new();
    let watch = start_watch(&lab, "", "--disk .");
    std::thread::sleep(Duration::from_secs(1));
    let mut writer = lab.start(
        "sh -c 'while :; do dd if=/dev/zero of=big bs=32M count=8 conv=fsync; done 2>/dev/null'",
    );

    let (_, stall) = await_stall(&lab, |cause| cause["written_bytes"].is_number());
    assert_eq!(stall["source"], "disk");
    writer.kill().unwrap();
    writer.wait().unwrap();
    stop(watch);
    lab.assert_no_process_is_left();
}

#[test]
fn the_command_gets_its_facts_as_text_and_ends_before_the_watch_does() {
    let lab = Lab::new();
    let command = "sleep 0.2; echo noise; printf %s \"$LATFLOOR_KIND $LATFLOOR_STALL\" >facts";
    let options = format!("--threshold 250ms --stop-after 1 --json --on-stall '{command}'");
    let watch = lab.start(&format!("latfloor watch --for 1m --log log {options}"));
    eventually("the watch begins", || !log_of(&lab).is_empty());
    pause(&watch);

    let printed = lines_of(&finish(watch).expect(4).says("noise").output);
    assert_eq!(printed, log_of(&lab));
    let facts = std::fs::read_to_string(lab.path("facts")).unwrap();
    assert_eq!(
        lines_of(facts.strip_prefix("stopped ").unwrap())[0],
        printed[1]
    );
}

#[test]
fn the_command_is_asked_to_end_with_the_watch_however_that_ends() {
    for how in [libc::SIGTERM, libc::SIGKILL] {
        let lab = Lab::new();
        let command = "sleep 99 & trap \"touch cleaned; kill $!\" TERM; touch began; wait";
        let watch = start_watch(
            &lab,
            "",
            &format!("--threshold 250ms --on-stall '{command}'"),
        );
        pause(&watch);
        eventually("the command begins", || lab.path("began").exists());
        signal(watch.id(), how);
        finish(watch);
        lab.assert_no_process_is_left();
        assert!(lab.path("cleaned").exists());
    }
}

#[test]
fn the_log_survives_rotation_and_a_kill() {
    let lab = Lab::new();
    let mut watch = start_watch(&lab, "", "");
    lab.run("mv log log.1").expect(0);
    pause(&watch);
    await_stall(&lab, |cause| cause["kind"] == "stopped");
    watch.kill().unwrap();
    watch.wait().unwrap();

    assert_eq!(log_of(&lab)[0]["type"], "watch");
    lab.run("printf '{\"type\":\"sta' >>log; gzip log.1")
        .expect(0);
    let report = lab.json("latfloor report log log.1.gz");
    assert!(number(&report["stalls"]) >= 1.0 && report["damaged_lines"] == 1);
}

#[test]
#[ignore = "needs user namespaces"]
fn after_a_full_disk_the_log_is_whole_and_says_what_it_lacks() {
    let lab = Lab::new();
    let script = "mount -t tmpfs -o size=64k none small; cat /dev/zero >small/filler; \
                  latfloor watch --for 2s --threshold 1us --interval 20ms --log small/log >/dev/null & \
                  sleep 1; rm small/filler; wait $! && cp small/log .";
    lab.run(&format!("mkdir small; unshare -rm sh -c '{script}'"))
        .expect(0);

    let log = log_of(&lab);
    assert_eq!(log[0]["type"], "watch");
    assert!(
        log[1]["reason"] == "lines-lost"
            && log[1]["message"].as_str().unwrap().contains("No space")
    );
}

#[test]
fn a_reader_that_blocks_does_not_hold_up_the_log_or_the_end() {
    let lab = Lab::new();
    let line = "mkfifo pipe; exec 3<>pipe; timeout 1 cat /dev/zero >pipe; latfloor watch --for 500ms --log log >pipe";
    lab.run(line).expect(1).says("writing is blocked");
    assert_eq!(log_of(&lab).pop().unwrap()["type"], "interval");
}

#[test]
fn wrong_arguments_watch_nothing_and_harm_no_file() {
    let lab = Lab::new();
    lab.run("cp $FIXTURES/format-1.json r.json").expect(0);
    for (options, words) in [
        ("--cpus 99999", "--cpus"),
        ("--interval 0", "give a time"),
        ("--disk nowhere", "--disk"),
        ("--log r.json", "is not a log"),
        ("--metrics r.json", "holds results"),
        ("--log nowhere/log", "can't write"),
    ] {
        lab.run(&format!("latfloor watch --for 1ms {options}"))
            .expect(2)
            .says(words);
    }
    assert_eq!(lab.read("r.json"), fixture());
}
