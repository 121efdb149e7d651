//! `latfloor check`, and `run` with limits.

use crate::support::*;
use serde_json::Value;

const CHECK: &str = "latfloor check $FIXTURES/format-1.json";

fn verdicts(output: &Value) -> Vec<&str> {
    items(&output["limits"])
        .iter()
        .map(|limit| limit["verdict"].as_str().unwrap())
        .collect()
}

#[test]
fn each_verdict_has_its_exit_status_and_the_worst_decides() {
    let lab = Lab::new();
    let p99 = number(&case(&fixture(), "tcp/local", "rust")["ns"]["p99"]);
    let rules = ["< 1s".into(), format!("< {p99}ns"), "< 1ns".into()]
        .map(|bound: String| format!(" --max 'tcp/local.p99 {bound}'"));
    for (count, status) in [(1, 0), (2, 1), (3, 4)] {
        let output = lab
            .run(&format!("{CHECK} --json {}", rules[..count].concat()))
            .expect(status)
            .json();
        assert_eq!(verdicts(&output), ["met", "undecided", "exceeded"][..count]);
        let [low, ns, high] = ["low", "ns", "high"].map(|key| number(&output["limits"][0][key]));
        assert!(low < ns && ns == p99 && ns < high);
    }
    lab.run(&format!("{CHECK} --max 'file/read.p50 < 1s'"))
        .expect(1)
        .says("file/read was not measured");
}

#[test]
fn a_mistake_exits_2_with_its_line_and_the_choices() {
    let lab = Lab::new();
    for (line, words) in [
        (
            "'fsync/apend.p99 < 1ms',]",
            "choose from fsync/append, fsync/overwrite",
        ),
        ("'fsink/append.p99 < 1ms',]", "choose from getpid, clock"),
        ("'fsync/append.p99 < 10',]", "ns, us, ms"),
        ("'fsync/append.time_lost < 1%',]", "jitter/gaps does"),
        ("10]", "rules in quotes"),
        ("fsync/append.p99 < 1ms]", "not TOML"),
    ] {
        std::fs::write(
            lab.path("l.toml"),
            format!("# a note\nmax = ['tcp/local.p50 < 1s',\n{line}\n"),
        )
        .unwrap();
        for command in [CHECK, "latfloor run"] {
            lab.run(&format!("{command} --limits l.toml"))
                .expect(2)
                .says("l.toml, line 3")
                .says(line)
                .says(words);
        }
    }
    for (line, words) in [
        ("set.fsync.sise = 1", "choose from dir, size"),
        ("set.fsync.size = 'big'", "give a size"),
        ("maxx = []", "choose from max, set"),
        ("set.fsync.size =\u{a0}512", "no-break spaces"),
    ] {
        std::fs::write(
            lab.path("l.toml"),
            format!("max = 'tcp/local.p50 < 1s'\n{line}\n"),
        )
        .unwrap();
        lab.run(&format!("{CHECK} --limits l.toml"))
            .expect(2)
            .says("line 2")
            .says(words);
    }
    lab.run(&format!("{CHECK} --limits /dev/null"))
        .expect(2)
        .says("has no rule");
    lab.run(&format!("{CHECK} --max 'tcp/local.stall_rate < 1/s'"))
        .expect(2)
        .says("choose from jitter/gaps");
    std::fs::write(
        lab.path("l.toml"),
        "max = 'tcp/local.p50 < 1s'\nset.fsync = { size = 512, dir = '/elsewhere' }",
    )
    .unwrap();
    lab.run(&format!("{CHECK} --limits l.toml")).expect(0);
    lab.run("latfloor run --limits l.toml")
        .expect(2)
        .says("give a folder that exists");
    lab.run(&format!(
        "{CHECK} --limits l.toml --limits $ROOT/limits/etcd.toml"
    ))
    .expect(2)
    .says("another value");
    lab.run(CHECK).expect(2).says("--max RULE or --limits FILE");
}

#[test]
fn a_file_reads_the_same_from_windows_and_holds_records_to_its_options() {
    let lab = Lab::new();
    let text = std::fs::read_to_string(format!("{ROOT}/limits/etcd.toml")).unwrap();
    std::fs::write(
        lab.path("windows.toml"),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    )
    .unwrap();
    let check = |file| {
        lab.run(&format!("{CHECK} --limits {file}"))
            .expect(1)
            .says("not measured with fsync.size=2300")
            .output
    };
    assert_eq!(check("windows.toml"), check("$ROOT/limits/etcd.toml"));
    lab.run(&format!("{CHECK} --limits $ROOT/limits/low-latency.toml"))
        .expect(4);
}

#[test]
fn a_file_in_another_encoding_is_read_or_refused_with_the_cause() {
    let lab = Lab::new();
    let check = |bytes: &[u8]| {
        std::fs::write(lab.path("l.toml"), bytes).unwrap();
        lab.run(&format!("{CHECK} --limits l.toml --json"))
    };
    let limit = |bytes: &[u8]| number(&check(bytes).expect(0).json()["limits"][0]["limit"]);
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));

    // Windows-1252 writes µ as the byte B5.
    assert_eq!(limit(b"# 900 \xb5s\nmax = 'tcp/local.p50 < 900us'"), 9e5);
    check(b"\nmax = 'tcp/local.p50 < 900\xb5s'")
        .expect(2)
        .says("line 2")
        .says("not UTF-8");
    check(b"max = 'tcp/local.p50 < 1s'\nset.wake.idle = '50\xb5s'")
        .expect(2)
        .says("line 2")
        .says("not UTF-8");

    assert_eq!(limit(&utf16("\u{feff}max = 'tcp/local.p50 < 900µs'")), 9e5);
    check(&utf16("max = 'tcp/local.p50 < 900µs'"))
        .expect(2)
        .says("UTF-16 without a byte-order mark");
}

#[test]
fn a_fleet_is_judged_host_by_host_and_no_host_is_skipped() {
    let lab = Lab::new();
    lab.run("cp -r $FIXTURES/zen3-455cc90 fleet; cp $FIXTURES/format-1.json fleet")
        .expect(0);
    let line = "latfloor check fleet --max 'getpid/syscall.p50 < 300ns'";
    lab.run(line)
        .expect(4)
        .says("6 records: 1 met, 5 exceeded")
        .says("met format-1");
    lab.run(&format!("touch fleet/dead.json; {line}"))
        .expect(2)
        .says("dead.json");
}

#[test]
fn a_run_measures_only_what_its_rules_need_and_check_agrees() {
    let lab = Lab::new();
    std::fs::write(
        lab.path("l.toml"),
        "max = ['2 * tcp/local.p50 + signal/self.p90 < 1s']\n[set]\ntcp.size = '1K'",
    )
    .unwrap();
    let limits = "--limits l.toml --max 'signal/self.p50 < 1ns' --json";
    let ran = lab
        .run(&format!(
            "latfloor run {limits} --budget 8s --references $REFS --out r.json"
        ))
        .expect(4)
        .json();
    assert_eq!(verdicts(&ran), ["met", "exceeded"]);
    assert_eq!(items(&ran["cases"]).len(), 2);
    assert_eq!(case(&ran, "tcp/local", "rust")["settings"]["size"], 1024);

    let checked = lab
        .run(&format!("latfloor check r.json {limits}"))
        .expect(4)
        .json();
    assert_eq!(checked["limits"][0]["high"], ran["limits"][0]["high"]);
}

#[test]
fn with_a_filter_the_rules_add_no_case() {
    let ran = Lab::new().run(
        "latfloor run clock/vdso signal/self --budget 2s --max 'signal/self.p50 < 1s' --max \
         'tcp/local.p50 < 1s' --json",
    );
    assert_eq!(verdicts(&ran.expect(1).json()), ["met", "undecided"]);
}

#[test]
fn check_looks_into_subfolders_and_other_commands_say_that_they_do_not() {
    let lab = Lab::new();
    lab.run("mkdir -p fleet/rack/shelf; ln -s .. fleet/rack/up")
        .expect(0);
    lab.write("fleet/good.json", &fixture());
    lab.write("fleet/rack/fine.json", &fixture());
    lab.write(
        "fleet/rack/shelf/unknown.json",
        &serde_json::json!({ "format": 1, "cases": [] }),
    );

    lab.run("latfloor check fleet --max 'getpid/syscall.p50 < 1s'")
        .expect(1)
        .says("Limits in 3 records");
    lab.run("latfloor report fleet")
        .expect(0)
        .says("left out the folders in fleet: rack");
}

#[test]
fn too_many_terms_are_refused_at_a_stated_limit() {
    let lab = Lab::new();
    for (terms, words) in [(2000, "the limit is 1000"), (100_000, "limit of 128 KiB")] {
        let rule = vec!["tcp/local.p99"; terms].join("+");
        std::fs::write(lab.path("long.toml"), format!("max = ['{rule} < 1s']")).unwrap();
        lab.run("latfloor check $FIXTURES/format-1.json --limits long.toml")
            .expect(2)
            .says(words);
    }
}
