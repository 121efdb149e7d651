//! `latfloor watch`, beside stalls whose cause is known.

use crate::support::*;
use latfloor::record::encoding;
use serde_json::Value;
use std::process::Child;
use std::time::Duration;

/// Longer than any delay that a busy machine causes by itself.
const PAUSE: Duration = Duration::from_secs(1);
/// Only a pause is as long as this.
const ONLY_A_PAUSE: &str = "--threshold 900ms";

pub fn lines_of(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn log_of(lab: &Lab) -> Vec<Value> {
    let text = std::fs::read_to_string(lab.path("log")).unwrap_or_default();
    lines_of(text.rsplit_once('\n').map_or("", |(whole, _)| whole))
}

/// Returns once the watch has begun its log.
pub fn start_watch(lab: &Lab, wrapper: &str, options: &str) -> Child {
    let watch = lab.start(&format!(
        "{wrapper} latfloor watch --for 1m --log log {options} >/dev/null"
    ));
    await_watching(lab);
    watch
}

fn await_watching(lab: &Lab) {
    eventually("the watch begins", || !log_of(lab).is_empty());
}

pub fn stop(watch: Child) {
    signal(watch.id(), libc::SIGTERM);
    finish(watch).expect(143);
}

/// Waits for a stall that has such a cause, and returns both. The machine has stalls of its own, so
/// `is_it` gets the cause and the stall, and must tell the planted one from all others.
pub fn await_stall(lab: &Lab, is_it: impl Fn(&Value, &Value) -> bool) -> (Value, Value) {
    let find = || {
        let log = log_of(lab);
        let mut stalls = log.iter().filter(|line| line["type"] == "stall");
        stalls.find_map(|stall| {
            let mut causes = items_if_any(&stall["causes"]).iter();
            let cause = causes.find(|cause| is_it(cause, stall))?;
            Some((cause.clone(), stall.clone()))
        })
    };
    eventually("the stall is logged", || find().is_some());
    find().unwrap()
}

fn await_stop(lab: &Lab) -> Value {
    await_stall(lab, |cause, _| cause["kind"] == "stopped").1
}

fn assert_names_a_burst_and_a_short_lived_task(wrapper: &str, method: &str) {
    let lab = Lab::new();
    lab.build_tool("bursts");
    lab.run("cp bursts brief; cp /bin/sh starter").expect(0);

    // A thread at idle priority waits for every busy task, and a burst would be lost among those. Even a
    // favoured one waits for the next tick, so often that the watch would have no time left for names.
    let options = "--priority idle --threshold 9ms";
    let cgroup = Cgroup::favoured();
    let favoured = cgroup.wrapper();
    let watch = start_watch(&lab, &format!("{favoured} {wrapper}"), options);
    assert_eq!(log_of(&lab)[0]["method"], method);

    let bursts = lab.start(&format!("{favoured} taskset -c 1 ./bursts 1000 100"));
    let (cause, _) = await_stall(&lab, |cause, stall| {
        // Its process is at first that of the wrappers, and may cause a stall under their names.
        let is_it = cause["pid"] == bursts.id() && cause["name"] == "bursts";
        let is_on_its_cpu = items(&stall["cpus"]).contains(&1.into());
        is_it && cause["cgroup"].is_string() && is_on_its_cpu && number(&cause["lost_ns"]) > 5e6
    });
    assert_eq!(cause["inferred"] == true, method == "schedstat");
    end(bursts);

    let turns = "until test -e seen; do ./brief 1; sleep 0.1; done";
    let starter = lab.start(&format!("{favoured} taskset -c 1 ./starter -c '{turns}'"));
    await_stall(&lab, |cause, _| {
        cause["name"] == "brief" && cause["parent"]["name"] == "starter"
    });
    lab.write_text("seen", "");
    finish(starter).expect(0);
    stop(watch);
}

#[test]
#[ignore = "needs root, cgroups, tracepoints and two CPUs"]
fn tracepoints_name_a_burst_and_a_short_lived_task() {
    assert_names_a_burst_and_a_short_lived_task("", "tracepoints");
}

#[test]
#[ignore = "needs root, cgroups, user namespaces and two CPUs"]
fn counters_name_a_burst_and_a_short_lived_task() {
    assert_names_a_burst_and_a_short_lived_task("unshare -U", "schedstat");
}

#[test]
fn a_stop_is_one_stall_on_every_cpu_and_nobody_is_blamed() {
    for options in ["", "--spin"] {
        let lab = Lab::new();
        let watch = start_watch(&lab, "", options);
        pause(&watch, PAUSE);

        let stall = await_stop(&lab);
        assert!(
            number(&stall["length_ns"]) > 0.97 * PAUSE.as_nanos() as f64,
            "{stall}"
        );
        assert_eq!(stall["cpus"], log_of(&lab)[0]["cpus"], "{stall}");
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
        // On a busy machine, an ordinary cgroup never gets enough time to reach its quota.
        let quota = Cgroup::favoured();
        let wrappers = format!("{} {} {wrapper}", freezer.wrapper(), quota.wrapper());
        let watch = start_watch(&lab, &wrappers, "");

        freezer.set([("freezer.state", "FROZEN"), ("cgroup.freeze", "1")]);
        std::thread::sleep(PAUSE);
        freezer.set([("freezer.state", "THAWED"), ("cgroup.freeze", "0")]);
        await_stop(&lab);

        quota.set([("cpu.cfs_quota_us", "30000"), ("cpu.max", "30000 100000")]);
        let hog = lab.start(&format!("{} sh -c 'while :; do :; done'", quota.wrapper()));
        await_stall(&lab, |cause, _| cause["kind"] == "throttled");
        end(hog);
        stop(watch);
    }
}

#[test]
#[ignore = "needs a disk"]
fn a_slow_sync_names_the_writer_beside_it() {
    let lab = Lab::new();
    let watch = start_watch(&lab, "", "--disk . --threshold 5ms");

    let writing = "while :; do sleep 1; dd if=/dev/zero of=big bs=32M count=8 conv=fsync; done";
    let writer = lab.start(&format!("sh -c '{writing} 2>/dev/null'"));

    // What a process has written goes to its parent when it ends.
    let (cause, stall) = await_stall(&lab, |cause, _| {
        let is_ours = [&cause["pid"], &cause["parent"]["pid"]].contains(&&writer.id().into());
        is_ours && cause["written_bytes"].is_number()
    });
    assert_eq!(stall["source"], "disk", "{cause}");
    end(writer);
    stop(watch);
    lab.assert_no_process_is_left();
}

#[test]
fn the_command_gets_its_facts_as_text_and_ends_before_the_watch_does() {
    let lab = Lab::new();
    let command = "sleep 0.2; echo noise; printf %s \"$LATFLOOR_KIND $LATFLOOR_STALL\" >facts";
    let options = format!("{ONLY_A_PAUSE} --stop-after 1 --json --on-stall '{command}'");
    let watch = lab.start(&format!("latfloor watch --for 1m --log log {options}"));
    await_watching(&lab);
    pause(&watch, PAUSE);

    let ran = finish(watch).expect(4);
    assert!(ran.errors.contains("noise"), "{}", ran.errors);
    assert_eq!(lines_of(&ran.output), log_of(&lab));

    let facts = lab.text("facts");
    let stall = facts.strip_prefix("stopped ").unwrap();
    assert_eq!(lines_of(stall), [await_stop(&lab)]);
}

#[test]
fn the_command_is_asked_to_end_with_the_watch_however_that_ends() {
    for how in [libc::SIGTERM, libc::SIGKILL] {
        let lab = Lab::new();
        let command = "sleep 99 & trap \"touch cleaned; kill $!\" TERM; touch began; wait";
        let watch = start_watch(&lab, "", &format!("{ONLY_A_PAUSE} --on-stall '{command}'"));
        pause(&watch, PAUSE);
        eventually("the command begins", || lab.path("began").exists());
        signal(watch.id(), how);
        let status = finish(watch).status;
        assert_eq!(status, (how != libc::SIGKILL).then_some(128 + how));
        lab.assert_no_process_is_left();
        assert!(lab.path("cleaned").exists());
    }
}

#[test]
fn a_signal_ends_the_wait_for_the_last_command() {
    for how in [libc::SIGINT, libc::SIGTERM] {
        let lab = Lab::new();
        let options = format!(
            "{ONLY_A_PAUSE} --stop-after 1 --on-stall 'touch began; sleep 50; touch waited'"
        );
        let watch = start_watch(&lab, "", &options);
        pause(&watch, PAUSE);
        eventually("the watch is over", || {
            log_of(&lab).iter().any(|line| line["type"] == "interval")
        });
        eventually("the command begins", || lab.path("began").exists());
        signal(watch.id(), how);
        finish(watch).expect(4);
        assert!(!lab.path("waited").exists());
    }
}

#[test]
#[ignore = "needs root, cgroups, tracepoints and user namespaces"]
fn neither_the_watch_nor_its_command_is_a_culprit() {
    for wrapper in ["", "unshare -U"] {
        let lab = Lab::new();
        lab.build_tool("bursts");
        let cgroup = Cgroup::favoured();
        let options = "--priority idle --on-stall './bursts 1 0 60; touch done'";
        let watch = start_watch(&lab, &format!("{} {wrapper}", cgroup.wrapper()), options);
        let own = watch.id();
        pause(&watch, PAUSE);
        eventually("the command has run", || lab.path("done").exists());
        stop(watch);

        for cause in log_of(&lab)
            .iter()
            .filter_map(|line| line["causes"].as_array())
            .flatten()
        {
            assert!(cause["name"] != "bursts" && cause["pid"] != own, "{cause}");
        }
    }
}

#[test]
fn the_stalls_add_up_to_no_more_than_the_thread_was_late() {
    for options in ["", "--priority idle", "--interval 100us"] {
        let lab = Lab::new();
        let line = format!("latfloor watch --for 1s --cpus 0 --threshold 5us --json {options}");
        let lines = lines_of(&lab.run(&line).expect(0).output);

        let mut stalled_ns = 0.0;
        let mut late_ns = 0.0;
        for line in &lines {
            match line["type"].as_str().unwrap() {
                "stall" => stalled_ns += number(&line["length_ns"]),
                "storm" => stalled_ns += number(&line["stalled_ns"]),
                "interval" => {
                    let bins =
                        encoding::decode(line["cpus"][0]["histogram"].as_str().unwrap()).unwrap();
                    late_ns += bins
                        .iter()
                        .map(|(ns, count)| (ns * count) as f64)
                        .sum::<f64>();
                }
                _ => {}
            }
        }
        // The histogram is precise to 3 %.
        assert!(
            stalled_ns > 0.0 && stalled_ns <= 1.04 * late_ns,
            "{stalled_ns} of {late_ns}"
        );
    }
}

#[test]
#[ignore = "needs root and tracepoints"]
fn a_small_ring_serves_under_a_low_limit_and_lost_events_are_told_of() {
    let lab = Lab::new();
    // Another watch of the same user takes what every user may lock.
    let limited = "prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock";
    let other = lab.start(&format!("{limited} latfloor watch --for 1m --log other"));
    eventually("the other begins", || {
        lab.path("other")
            .metadata()
            .is_ok_and(|file| file.len() > 0)
    });
    let watch = start_watch(&lab, limited, "");
    assert_eq!(log_of(&lab)[0]["method"], "tracepoints");

    signal(watch.id(), libc::SIGSTOP);
    lab.run("for turn in $(seq 500); do sleep 0.001; done")
        .expect(0);
    signal(watch.id(), libc::SIGCONT);
    eventually("the loss is logged", || {
        log_of(&lab)
            .iter()
            .any(|line| line["reason"] == "events-lost")
    });
    await_stop(&lab);
    stop(watch);
    stop(other);
}

#[test]
fn the_watch_ends_with_its_reader_and_a_fifo_needs_none_at_first() {
    let lab = Lab::new();
    for options in ["", "--log /dev/stdout"] {
        let line =
            format!("timeout 60 latfloor watch --threshold 1h --json {options} || touch hung");
        lab.run(&format!("({line}) | head -n 1; ! test -e hung"))
            .expect(0);
    }
    let late =
        "mkfifo fifo; latfloor watch --for 200ms --log fifo >/dev/null & latfloor report fifo";
    assert!(number(&lab.json(late)["watched_ns"]) >= 2e8);
}

#[test]
fn a_run_notices_a_watch() {
    let lab = Lab::new();
    let watch = start_watch(&lab, "", "");
    assert_warns(
        &lab.json(&format!("latfloor run getpid/loop {BRIEF}")),
        "watch-running",
    );
    stop(watch);
}

#[test]
fn the_log_survives_rotation_and_a_kill() {
    let lab = Lab::new();
    let watch = start_watch(&lab, "", "");
    lab.run("mv log log.1").expect(0);
    pause(&watch, PAUSE);
    await_stop(&lab);
    end(watch);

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
                  latfloor watch --for 3s --threshold 1us --interval 20ms --log small/log --json >printed & \
                  until test -s printed || ! kill -0 $!; do sleep 0.05; done; \
                  sleep 0.5; rm small/filler; wait $! && cp small/log .";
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
    let (_never_read, writer) = full_pipe();
    let mut command = lab.command("latfloor watch --for 500ms --log log");
    let ran = finish(command.stdout(writer).spawn().unwrap());

    ran.expect(1).says("writing is blocked");
    assert_eq!(log_of(&lab).pop().unwrap()["type"], "interval");
}

#[test]
fn wrong_arguments_watch_nothing_and_harm_no_file() {
    let lab = Lab::new();
    lab.run("cp $FIXTURES/format-1.json r.json; mkfifo fifo")
        .expect(0);
    let others = [
        "{\"type\":\"interval\",\"user\":7}\n",
        "apt_upgrades_pending 3\n",
    ];
    lab.write_text("app.log", others[0]);
    lab.write_text("other.prom", others[1]);
    lab.assert_refused(
        "watch-wrong-arguments",
        &[
            "latfloor watch --for 1ms --cpus 99999",
            "latfloor watch --for 1ms --interval 0",
            "latfloor watch --for 1ms --disk nowhere",
            "latfloor watch --for 1ms --log r.json",
            "latfloor watch --for 1ms --metrics r.json",
            "latfloor watch --for 1ms --log nowhere/log",
            "latfloor watch --for 1ms --log app.log",
            "latfloor watch --for 1ms --log new.gz",
            "latfloor watch --for 1ms --log fifo --html page.html",
            "latfloor watch --for 1ms --log /dev/stdout --markdown",
            "latfloor watch --for 1ms --metrics counters",
            "latfloor watch --for 1ms --metrics other.prom",
        ],
    );
    assert_eq!([lab.text("app.log"), lab.text("other.prom")], others);
    assert_eq!(lab.read("r.json"), fixture());
}
