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
    let unmeasured = format!("{CHECK} --max 'file/read.p50 < 1s'");
    lab.assert_golden("check-unmeasured-case", &[(1, &unmeasured)]);
}

#[test]
fn a_mistake_in_a_rule_exits_2_with_its_line_and_the_choices() {
    let lab = Lab::new();
    let mut lines = Vec::new();
    for (name, rule) in [
        ("case", "'fsync/apend.p99 < 1ms',]"),
        ("probe", "'fsink/append.p99 < 1ms',]"),
        ("unit", "'fsync/append.p99 < 10',]"),
        ("figure", "'fsync/append.time_lost < 1%',]"),
        ("number", "10]"),
        ("quotes", "fsync/append.p99 < 1ms]"),
    ] {
        let text = format!("# a note\nmax = ['tcp/local.p50 < 1s',\n{rule}\n");
        lab.write_text(&format!("{name}.toml"), text);
        lines.push(format!("{CHECK} --limits {name}.toml"));
        lines.push(format!("latfloor run --limits {name}.toml"));
    }

    lines.push(format!("{CHECK} --limits /dev/null"));
    lines.push(format!("{CHECK} --max 'tcp/local.stall_rate < 1/s'"));
    lines.push(CHECK.into());
    lab.assert_refused("limits-wrong-rules", &lines);
}

#[test]
fn a_mistake_in_an_option_exits_2_with_its_line_and_the_choices() {
    let lab = Lab::new();
    let mut lines = Vec::new();
    for (name, option) in [
        ("option", "set.fsync.sise = 1"),
        ("value", "set.fsync.size = 'big'"),
        ("key", "maxx = []"),
        ("space", "set.fsync.size =\u{a0}512"),
    ] {
        let text = format!("max = 'tcp/local.p50 < 1s'\n{option}\n");
        lab.write_text(&format!("{name}.toml"), text);
        lines.push(format!("{CHECK} --limits {name}.toml"));
    }

    // Only a run needs the folder to exist.
    let text = "max = 'tcp/local.p50 < 1s'\nset.fsync = { size = 512, dir = '/elsewhere' }";
    lab.write_text("folder.toml", text);
    lab.run(&format!("{CHECK} --limits folder.toml")).expect(0);
    lines.push("latfloor run --limits folder.toml".into());

    lab.run("cp $ROOT/limits/etcd.toml .").expect(0);
    lines.push(format!("{CHECK} --limits folder.toml --limits etcd.toml"));
    lab.assert_refused("limits-wrong-options", &lines);
}

#[test]
fn a_file_reads_the_same_from_windows_and_holds_records_to_its_options() {
    let lab = Lab::new();
    lab.run("cp $ROOT/limits/etcd.toml .").expect(0);
    let with_crlf = lab.text("etcd.toml").replace('\n', "\r\n");
    lab.write_text("windows.toml", format!("\u{feff}{with_crlf}"));

    let check = |file| format!("{CHECK} --limits {file}");
    let output = |file| lab.run(&check(file)).expect(1).output;
    assert_eq!(output("windows.toml"), output("etcd.toml"));
    lab.assert_golden("check-other-options", &[(1, &check("etcd.toml"))]);
    lab.run(&check("$ROOT/limits/low-latency.toml")).expect(4);
}

#[test]
fn a_file_in_another_encoding_is_read_or_refused_with_the_cause() {
    let lab = Lab::new();
    let check = |name: &str, bytes: &[u8]| {
        lab.write_text(name, bytes);
        format!("{CHECK} --limits {name}")
    };
    let limit = |bytes: &[u8]| number(&lab.json(&check("l.toml", bytes))["limits"][0]["limit"]);
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));

    // Windows-1252 writes µ as the byte B5.
    assert_eq!(limit(b"# 900 \xb5s\nmax = 'tcp/local.p50 < 900us'"), 9e5);
    assert_eq!(limit(&utf16("\u{feff}max = 'tcp/local.p50 < 900µs'")), 9e5);
    lab.assert_refused(
        "limits-wrong-encodings",
        &[
            check("rule.toml", b"\nmax = 'tcp/local.p50 < 900\xb5s'"),
            check(
                "option.toml",
                b"max = 'tcp/local.p50 < 1s'\nset.wake.idle = '50\xb5s'",
            ),
            check("no-mark.toml", &utf16("max = 'tcp/local.p50 < 900µs'")),
        ],
    );
}

#[test]
fn a_fleet_is_judged_host_by_host_and_no_host_is_skipped() {
    let lab = Lab::new();
    lab.run("cp -r $FIXTURES/zen3-455cc90 fleet; cp $FIXTURES/format-1.json fleet")
        .expect(0);
    let line = "latfloor check fleet --max 'getpid/syscall.p50 < 300ns'";
    let with_a_dead_host = format!("touch fleet/dead.json; {line}");
    lab.assert_golden("check-every-host", &[(4, line), (2, &with_a_dead_host)]);
}

#[test]
fn a_run_measures_only_what_its_rules_need_and_check_agrees() {
    let lab = Lab::new();
    lab.write_text(
        "l.toml",
        "max = ['2 * tcp/local.p50 + signal/self.p90 < 1s']\n[set]\ntcp.size = '1K'",
    );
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
        "latfloor run clock/vdso signal/self --rounds 6 --time 3ms --max 'signal/self.p50 < 1s' --max \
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

    lab.assert_golden(
        "subfolders",
        &[
            (1, "latfloor check fleet --max 'getpid/syscall.p50 < 1s'"),
            (0, "latfloor report fleet >/dev/null"),
        ],
    );
}

#[test]
fn too_many_terms_are_refused_at_a_stated_limit() {
    let lab = Lab::new();
    let lines = [2000, 100_000].map(|terms| {
        let rule = vec!["tcp/local.p99"; terms].join("+");
        lab.write_text(&format!("{terms}.toml"), format!("max = ['{rule} < 1s']"));
        format!("{CHECK} --limits {terms}.toml")
    });
    lab.assert_refused("limits-too-many-terms", &lines);
}
