//! What is kept when a run is cut short.

use crate::support::*;
use std::process::Child;

fn interrupt_when_sampling(lab: &Lab, driver: Child) -> serde_json::Value {
    await_sampling(lab);
    signal(driver.id(), libc::SIGINT);
    finish(driver).expect(130);
    lab.read("r.json")
}

#[test]
fn ctrl_c_keeps_the_running_round_and_counts_only_the_rounds_that_ran() {
    let lab = Lab::new();
    let driver = lab.start("latfloor run jitter --time 1h --out r.json");
    let record = interrupt_when_sampling(&lab, driver);

    let gaps = case(&record, "jitter/gaps", "rust");
    assert!(number(&gaps["stalls"]["observed_ns"]) > 0.0);
    assert!(record["partial"] == true && record["run"]["rounds"] == 1);
}

#[test]
fn a_references_round_ends_early_with_its_figures() {
    let lab = Lab::new();
    let reference = lab.start("ref-getpid syscall --raw --time 1h");
    await_sampling(&lab);
    signal(reference.id(), libc::SIGINT);
    let reply = finish(reference).expect(0).json();
    assert!(number(&reply["result"]["Ok"]["samples"]["bins"][0]["count"]) > 0.0);
}

const LONG_SEARCHES: [&str; 2] = [
    "latfloor run jitter --rounds 1 --time 10ms --causes 8h --json",
    "lat-jitter --time 10ms --causes 8h --json",
];

#[test]
fn ctrl_c_keeps_the_causes_that_were_found() {
    for line in LONG_SEARCHES {
        let lab = Lab::new();
        let started = lab.start(line);
        await_sampling(&lab);
        signal(started.id(), libc::SIGINT);

        let record = finish(started).expect(130).json();
        assert_eq!(record["partial"], true, "{line}");
        assert!(number(&record["cases"][0]["stalls"]["causes_observed_ns"]) > 0.0);
    }
}

/// Process ids wrap around, so the highest one may not be the youngest.
fn last_descendant(pid: u32) -> u32 {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let youngest = children.split_whitespace().last();
    youngest.map_or(pid, |child| last_descendant(child.parse().unwrap()))
}

#[test]
fn a_search_that_is_killed_fails_the_run_and_keeps_its_figures() {
    for line in LONG_SEARCHES {
        let lab = Lab::new();
        let started = lab.start(line);
        await_sampling(&lab);
        signal(last_descendant(started.id()), libc::SIGKILL);

        let record = finish(started).expect(1).json();
        assert!(
            codes(&record["warnings"]).contains(&"search-failed"),
            "{line}"
        );
        assert_eq!(record["cases"][0]["status"], "ok");
    }
}
