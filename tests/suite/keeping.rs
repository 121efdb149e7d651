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
    for line in [
        "report --html a.json b.json",
        "report b.json --html link",
        "compare a.json b.json --html ./b.json",
        "ab signal/self --out x.json --html x-a.json",
        "run signal/self --out x.json --html ./x.json",
        "run signal/self --out old.json --page",
    ] {
        lab.run(&format!("latfloor {line}"))
            .expect(2)
            .says("would replace");
    }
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
    Lab::new()
        .run("touch file; latfloor run --time 1h --results file/results")
        .expect(2)
        .says("--results: can't write");
}

#[test]
fn blocked_output_costs_neither_the_record_nor_the_power_to_end_the_run() {
    let lab = Lab::new();
    let (_never_read, writer) = std::io::pipe().unwrap();
    let size = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
    rustix::io::write(&writer, &vec![0; size]).unwrap();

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
    lab.run("latfloor report f")
        .expect(0)
        .says("1 host")
        .says("b: it is a copy of another")
        .says("down.json: it is empty")
        .says("package.json");

    let compare = "latfloor compare $FIXTURES/boot-mitigations-auto.json f";
    lab.run(compare).expect(0).says("left out f/down.json");
    lab.run(&format!("{compare} --check"))
        .expect(2)
        .says("down.json");
}

#[test]
fn a_fleets_folders_show_on_the_terminal_only() {
    let lab = Lab::new();
    lab.run("mkdir alice bob; cp $FIXTURES/format-1.json alice/r.json")
        .expect(0);
    lab.write("bob/r.json", &slowed("getpid/", 1.01));
    let report = "latfloor report alice/r.json bob/r.json";
    lab.run(report).expect(0).says("alice/r.json");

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
    let expected = lab.run("latfloor report $FIXTURES/format-1.json").output;
    assert_eq!(
        lab.run("gzip <$FIXTURES/format-1.json | latfloor report -")
            .output,
        expected
    );
    lab.run("head -c 70000000 /dev/zero | gzip -1 | latfloor report -")
        .expect(2)
        .says("64 MiB");
    for kind in ["lat", "ref"] {
        let ran = lab
            .run(&format!("{kind}-tcp tcp/local --time 2000\u{3bc}s"))
            .expect(0)
            .says("tcp/local");
        assert!(!ran.output.contains("tcp/spinning"));
    }

    let boots = "$FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json";
    lab.run(&format!("latfloor compare {boots} --markdown"))
        .says("meltdown** A: Vulnerable; B: Mitigation: PTI;");
}

#[test]
fn both_sides_of_one_run_in_a_folder_are_not_judged() {
    let lab = Lab::new();
    lab.run("latfloor ab signal/self --rounds 5 --time 2ms --results both")
        .expect(0);
    lab.run("latfloor compare both/*-a.json both --check")
        .expect(1)
        .says("mixes configurations");
}
