//! Nothing that was measured is lost, and records are read as people have them.

use crate::support::*;

#[test]
fn a_round_that_fails_once_is_retried_and_reported() {
    let lab = Lab::new();
    lab.sabotage(
        "lat-clock",
        "echo >>rounds; [ $(wc -l <rounds) = 2 ] && echo someone@somewhere >&2 && exit 9; exec \
         $BIN/lat-clock \"$@\"",
    );
    lab.run("suite/latfloor run clock/vdso --rounds 3 --time 3ms --out run.json")
        .expect(1)
        .says("a retry made up for it")
        .says("someone@somewhere");

    let record = lab.read("run.json");
    let case = case(&record, "clock/vdso", "rust");
    assert_eq!(
        (&case["status"], items(&case["rounds"]).len()),
        (&"ok".into(), 3)
    );
    assert_eq!(case["lost"][0]["round"], 2);
    assert!(!record.to_string().contains("someone"));
}

#[test]
fn no_page_replaces_an_input_or_a_record() {
    let lab = Lab::new();
    lab.run(
        "cp $FIXTURES/format-1.json a.json; cp a.json b.json; ln -s b.json link; cp a.json \
         old.html",
    )
    .expect(0);
    lab.assert_refused(
        "pages-that-would-replace",
        &[
            "latfloor report --html a.json b.json",
            "latfloor report b.json --html link",
            "latfloor compare a.json b.json --html ./b.json",
            "latfloor ab signal/self --out x.json --html x-a.json",
            "latfloor run signal/self --out x.json --html ./x.json",
            "latfloor run signal/self --out old.json --page",
        ],
    );
    lab.run("cmp a.json b.json && cmp a.json $FIXTURES/format-1.json && [ ! -e x-b.json ]")
        .expect(0);
    lab.run("for twice in 1 2; do latfloor report a.json --html page.html || exit; done")
        .expect(0);
}

#[test]
fn a_page_is_written_beside_any_record() {
    let lab = Lab::new();
    lab.run(&format!(
        "latfloor run signal/self --out x.html --page {BRIEF} && latfloor ab signal/self --out \
         y.json --page {BRIEF}"
    ))
    .expect(0);
    assert_eq!(lab.read("x.html")["format"], 1);
    assert!(lab.path("x.page.html").is_file() && lab.path("y.html").is_file());
}

#[test]
fn a_bad_folder_for_results_is_refused_before_measuring() {
    let line = "touch file; latfloor run --time 1h --results file/results";
    Lab::new().assert_refused("run-wrong-results", &[line]);
}

#[test]
fn blocked_output_costs_neither_the_record_nor_the_power_to_end_the_run() {
    let lab = Lab::new();
    let (_never_read, writer) = full_pipe();

    let mut command = lab.command(&format!(
        "exec latfloor run signal/self --out run.json {BRIEF}"
    ));
    let mut run = command.stdout(writer).spawn().unwrap();
    eventually("the record is saved", || lab.path("run.json").exists());
    signal(run.id(), libc::SIGTERM);
    eventually("the run ends", || run.try_wait().unwrap().is_some());
}

#[test]
fn a_file_that_is_no_record_is_named_and_stops_only_a_gate() {
    let lab = Lab::new();
    lab.run(
        "mkdir f; cp $FIXTURES/boot-mitigations-off.json f/a.json; gzip <f/a.json >f/b.json.gz; \
         touch f/down.json; echo '{\"name\": 1}' >f/package.json",
    )
    .expect(0);
    let compare = "latfloor compare $FIXTURES/boot-mitigations-auto.json f";
    lab.assert_golden(
        "files-that-are-no-records",
        &[
            (0, "latfloor report f"),
            (0, &format!("{compare} getpid/loop")),
            (2, &format!("{compare} --check")),
        ],
    );
}

#[test]
fn a_fleet_leaves_out_a_broken_link_but_not_a_misspelt_name() {
    let lab = Lab::new();
    lab.run("mkdir f; cp $FIXTURES/format-1.json f/a.json; ln -s nowhere f/b.json")
        .expect(0);

    assert_mentions(&lab.json("latfloor report f")["skipped"][0], "b.json");
    lab.run("latfloor report f/a.json f/c.json").expect(2);
}

#[test]
fn a_fleets_folders_show_on_the_terminal_only() {
    let lab = Lab::new();
    lab.run("mkdir alice bob; cp $FIXTURES/format-1.json alice/r.json")
        .expect(0);
    let mut other = slowed("getpid/", 1.01);
    other["host"]["boot_id"] = "another".into();
    lab.write("bob/r.json", &other);
    let report = "latfloor report alice/r.json bob/r.json";
    assert!(lab.run(report).expect(0).output.contains("alice/r.json"));

    let posted = lab
        .run(&format!("{report} --markdown --html page && cat page"))
        .expect(0);
    assert!(!posted.output.contains("alice"));
    let fleet = lab.json(report);
    assert_eq!(
        [&fleet["hosts"][0]["name"], &fleet["hosts"][0]["file"]],
        ["r #1", "alice/r.json"]
    );
}

#[test]
fn ordinary_input_is_accepted() {
    let lab = Lab::new();
    let from_a_file = lab.run("latfloor report $FIXTURES/format-1.json");
    let from_a_pipe = lab.run("gzip <$FIXTURES/format-1.json | latfloor report -");
    assert_eq!(from_a_pipe.expect(0).output, from_a_file.expect(0).output);

    let too_much = "head -c 70000000 /dev/zero | gzip -1 | latfloor report -";
    lab.assert_refused("report-too-much-input", &[too_much]);

    for kind in ["lat", "ref"] {
        let ran = lab.run(&format!("{kind}-tcp tcp/local --time 2000\u{3bc}s"));
        let output = ran.expect(0).output;
        assert!(output.contains("tcp/local") && !output.contains("tcp/spinning"));
    }
}

#[test]
fn both_sides_of_one_run_in_a_folder_are_not_judged() {
    let lab = Lab::new();
    lab.run("latfloor ab signal/self --rounds 5 --time 2ms --results both")
        .expect(0);
    let ran = lab.run("latfloor compare both/*-a.json both --check --json");
    let comparison = ran.expect(1).json();
    assert_warns(&comparison, "mixed-side");
    assert_mentions(&comparison["obstacles"][0], "configuration");
}
