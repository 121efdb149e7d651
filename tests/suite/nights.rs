//! `latfloor history`.

use crate::support::*;

const CHECK: &str = "latfloor history nights --check";
/// The same, with a table short enough to reread.
const CHECK_SLEEPS: &str = "latfloor history nights --check --only sleep";

/// The fixture, with the sleeps of each night multiplied. The files' names run against time.
fn write_nights(lab: &Lab, factors: &[f64]) {
    lab.run("rm -rf nights; mkdir nights").expect(0);
    for (night, factor) in factors.iter().enumerate() {
        let mut record = slowed("sleep/default", *factor);
        record["started"] = format!("2026-03-{:02}T02:00:00Z", night + 1).into();
        record["host"]["microcode"] = if *factor > 1.5 { "0x2" } else { "0x1" }.into();
        lab.write(&format!("nights/{}.json", 99 - night), &record);
    }
}

#[test]
fn eight_nights_with_a_step_name_the_night_and_fail_the_check() {
    let lab = Lab::new();
    write_nights(&lab, &[1.0, 1.01, 0.99, 1.0, 1.0, 1.9, 1.92, 1.89]);
    lab.assert_golden("history-check-step", &[(4, CHECK)]);

    let history = lab.json("latfloor history nights");
    let [change] = items(&history["changes"]) else {
        panic!("{history}")
    };
    assert_eq!(
        [
            &change["id"],
            &change["started"],
            &change["host_differences"][0]["key"]
        ],
        ["sleep/default", "2026-03-06T02:00:00Z", "microcode"]
    );
    assert_eq!(change["ratio"], 1.9);
}

#[test]
fn the_check_passes_a_gain_and_not_a_history_that_cannot_be_judged() {
    let lab = Lab::new();
    write_nights(&lab, &[1.9, 1.9, 1.9, 1.0, 1.0, 1.0]);
    lab.run(CHECK).expect(0);
    lab.assert_golden(
        "history-check-gain",
        &[
            (0, CHECK_SLEEPS),
            (
                0,
                "touch nights/cut.json; latfloor history nights --only sleep",
            ),
            (2, CHECK),
        ],
    );

    write_nights(&lab, &[1.0; 4]);
    lab.run(CHECK).expect(1);
    lab.assert_golden("history-check-few-runs", &[(1, CHECK_SLEEPS)]);
}

#[test]
fn the_check_fails_if_the_latest_night_measured_nothing_whatever_its_time_zone() {
    let lab = Lab::new();
    write_nights(&lab, &[1.0; 6]);
    lab.run(CHECK).expect(0);

    let mut empty = fixture();
    empty["started"] = "2026-03-07T03:00:00+01:00".into();
    empty["cases"] = serde_json::json!([]);
    lab.write("nights/empty.json", &empty);
    let complaint = format!("{CHECK} >/dev/null");
    lab.assert_golden("history-check-empty-night", &[(1, &complaint)]);
}
