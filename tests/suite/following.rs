//! `latfloor watch --pid`, beside `tests/tools/service.c`.

use crate::support::*;
use crate::watching::{await_stall, log_of, start_watch, stop};
use serde_json::Value;
use std::process::Child;
use std::time::Duration;

fn lab() -> Lab {
    let lab = Lab::new();
    lab.build_tool("service");
    lab
}

fn follow(lab: &Lab, wrapper: &str, service: &Child, options: &str) -> Child {
    let _ = std::fs::remove_file(lab.path("log"));
    start_watch(lab, wrapper, &format!("--pid {} {options}", service.id()))
}

/// Until the service has logged more than so many further ones.
fn await_slow_requests(lab: &Lab, count: usize) {
    let logged = || lab.text("requests").lines().count();
    let earlier = logged();
    eventually("requests are slow", || logged() > earlier + count);
}

#[test]
fn a_stop_is_one_stall_for_all_threads_and_explains_the_request_that_spans_it() {
    let lab = lab();
    let service = lab.start("./service 2 50 100 >requests");
    let watch = follow(&lab, "", &service, "--threshold 900ms");
    pause(&service, Duration::from_millis(1500));
    let (_, stall) = await_stall(&lab, |cause, _| cause["kind"] == "stopped");
    assert!(
        stall["source"] == "process" && stall["victim"]["pid"] == service.id(),
        "{stall}"
    );
    assert_eq!(stall["victim"]["name"], "service");

    eventually("the request is logged", || {
        let durations_us = lab.text("requests");
        durations_us
            .split(['=', 'u'])
            .any(|us| us.len() == 7 && us.parse::<u32>().is_ok())
    });
    stop(watch);
    end(service);

    let report = lab.json("latfloor report log --events requests --slower-than 1.2s");
    assert!(
        report["stalls"] == 1 && number(&report["time_spent"]["stopped_ns"]) > 1e9,
        "{report}"
    );
    assert_eq!(report["events"]["verdict"], "machine");
    assert_eq!(report["events"]["culprits"][0]["kind"], "stopped");
}

#[test]
fn a_later_thread_of_a_later_child_is_followed_until_all_have_ended() {
    let lab = lab();
    let script = "until test -e go; do sleep 0.05; done; ./service 2 3 300000 block >/dev/null & echo $! >child; wait";
    let shell = lab.start(&format!("sh -c '{script}'"));
    let watch = follow(&lab, "", &shell, "--threshold 200ms");
    lab.write_text("go", "");

    // Both workers block at about the same time, and one stands for both, until they have drifted apart.
    let (cause, stall) = await_stall(&lab, |cause, _| cause["kind"] == "blocked");
    assert_mentions(&cause["name"], "an uninterruptible sleep");
    let child: u32 = lab.text("child").trim().parse().unwrap();
    assert_eq!(stall["victim"]["pid"], child);

    let pid = shell.id();
    signal(child, libc::SIGKILL);
    finish(shell);
    finish(watch).expect(0);
    let ended = Vec::from_iter(
        log_of(&lab)
            .into_iter()
            .filter(|line| line["reason"] == "process-ended"),
    );
    assert!(
        ended.len() == 1 && ended[0]["process"]["pid"] == pid,
        "{ended:?}"
    );
}

#[test]
fn threads_that_wait_for_each_other_are_not_put_down_to_the_machine() {
    let lab = lab();
    let service = lab.start("taskset -c 0 ./service 6 0 30000 >requests");
    let watch = follow(&lab, "", &service, "");
    await_slow_requests(&lab, 30);
    stop(watch);
    end(service);

    let report = lab.json("latfloor report log --events requests");
    let own = items(&report["culprits"])
        .iter()
        .find(|culprit| culprit["own"] == true);
    assert_eq!(own.unwrap()["name"], "its own threads");
    assert!(
        items_if_any(&report["events"]["culprits"])
            .iter()
            .all(|it| it["name"] != "service" && it["name"] != "its own threads")
    );
}

#[test]
fn a_wait_for_a_child_of_vfork_is_not_put_down_to_the_machine() {
    let lab = lab();
    let service = lab.start("./service 1 0 200000 spawn >requests");
    let watch = follow(&lab, "", &service, "--threshold 150ms");
    await_slow_requests(&lab, 5);
    stop(watch);
    end(service);

    let spent = &lab.json("latfloor report log")["time_spent"];
    assert!(
        4.0 * number(&spent["blocked_ns"]) < number(&spent["running_ns"]),
        "{spent}"
    );
}

#[test]
fn work_in_children_too_brief_to_be_read_is_counted_as_unseen() {
    let lab = lab();
    for (way, is_unseen) in [("spawn", true), ("", false)] {
        let service = lab.start(&format!("./service 1 0 2000 {way} >/dev/null"));
        let floors = "--floors $ROOT/results/reference.json";
        let cost = lab.json(&format!(
            "latfloor cost --pid {} --for 2s {floors}",
            service.id()
        ));
        end(service);

        let spent = &cost["time_spent"];
        let share = number(&spent["unseen_ns"]) / number(&spent["running_ns"]);
        assert_eq!(share > 0.1, is_unseen, "{spent}");
    }
}

#[test]
fn what_is_no_process_is_refused() {
    let lab = lab();
    lab.run("latfloor watch --pid 4194303")
        .expect(2)
        .says("no process with PID 4194303");
    let thread = rustix::thread::gettid().as_raw_pid();
    lab.run(&format!("latfloor watch --pid {thread}"))
        .expect(2)
        .says("is a thread of the process");
}

#[test]
#[ignore = "needs root and PID namespaces"]
fn a_pid_that_is_used_again_is_not_followed() {
    let lab = lab();
    // The watch sleeps through the change, and the second process keeps it going.
    let script = "./service 1 0 100 >/dev/null & first=$!; sleep 60 & \
                  latfloor watch --pid $first --pid $! --log log --threshold 200ms >/dev/null & watch=$!; \
                  until test -s log; do sleep 0.05; done; kill -STOP $watch; kill $first; wait $first; \
                  echo $((first - 1)) >/proc/sys/kernel/ns_last_pid; ./service 1 0 300000 block >/dev/null & \
                  test $! = $first || exit 9; kill -CONT $watch; sleep 2; kill $watch; wait $watch; exit 0";
    lab.run(&format!(
        "unshare --pid --fork --mount-proc sh -c '{script}'"
    ))
    .expect(0);
    let log = log_of(&lab);
    assert!(log.iter().any(|line| line["reason"] == "process-ended"));
    assert!(log.iter().all(|line| line["victim"].is_null()), "{log:?}");
}

#[test]
#[ignore = "needs root, cgroups, user namespaces, tracepoints and two CPUs"]
fn a_task_a_quota_and_a_freeze_are_told_apart() {
    let lab = lab();
    lab.build_tool("bursts");
    for wrapper in ["", "unshare -U"] {
        let cpu = Cgroup::new("cpu");
        let freezer = Cgroup::new("freezer");
        let service = lab.start(&format!(
            "{} {} taskset -c 1 ./service 1 5 4000 >/dev/null",
            cpu.wrapper(),
            freezer.wrapper()
        ));
        let watch = follow(&lab, wrapper, &service, "--threshold 9ms");
        let await_cause = |key: &str, value: &str| -> Value {
            await_stall(&lab, |cause, stall| {
                cause[key] == value && 2.0 * number(&cause["lost_ns"]) > number(&stall["length_ns"])
            })
            .0
        };

        cpu.set([("cpu.shares", "2"), ("cpu.weight", "1")]);
        let bursts = lab.start("taskset -c 1 ./bursts 1000 100 40 >/dev/null");
        assert_eq!(await_cause("name", "bursts")["pid"], bursts.id());
        end(bursts);

        cpu.set([("cpu.shares", "262144"), ("cpu.weight", "10000")]);
        freezer.set([("freezer.state", "FROZEN"), ("cgroup.freeze", "1")]);
        await_cause("kind", "stopped");
        freezer.set([("freezer.state", "THAWED"), ("cgroup.freeze", "0")]);

        cpu.set([("cpu.cfs_quota_us", "5000"), ("cpu.max", "5000 100000")]);
        await_cause("kind", "throttled");
        let floors = "--floors $ROOT/results/reference.json";
        let cost = lab.json(&format!(
            "{wrapper} latfloor cost --pid {} --for 1s {floors}",
            service.id()
        ));
        let spent = &cost["time_spent"];
        assert!(
            number(&spent["throttled_ns"]) > number(&spent["running_ns"]),
            "{spent}"
        );
        stop(watch);
        end(service);
    }
}
