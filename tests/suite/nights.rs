//! `latfloor history`.

use crate::support::*;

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
    lab.run("latfloor history nights --check")
        .expect(4)
        .says("On run 6, 2026-03-06T02:00:00Z (94): sleep/default +90.0 %")
        .says("microcode went from \"0x1\" to \"0x2\"")
        .says("▁▁▁▁▁███");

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
    lab.run("latfloor history nights --check")
        .expect(0)
        .says("▼");
    lab.run("touch nights/cut.json; latfloor history nights")
        .expect(0)
        .says("Left out: cut.json");
    lab.run("latfloor history nights --check").expect(2);

    write_nights(&lab, &[1.0; 4]);
    lab.run("latfloor history nights --check")
        .expect(1)
        .says("too few");
}

#[test]
fn the_check_fails_if_the_latest_night_measured_nothing_whatever_its_time_zone() {
    let lab = Lab::new();
    write_nights(&lab, &[1.0; 6]);
    lab.run("latfloor history nights --check").expect(0);

    let mut empty = fixture();
    empty["started"] = "2026-03-07T03:00:00+01:00".into();
    empty["cases"] = serde_json::json!([]);
    lab.write("nights/empty.json", &empty);
    lab.run("latfloor history nights --check")
        .expect(1)
        .says("the latest run measured no case");
}
