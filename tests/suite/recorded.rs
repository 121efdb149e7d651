//! What each command prints for the recorded runs in `tests/fixtures`, word for word.
//!
//! The exports of a release's own files are in `promises.rs`.

use crate::golden::{assert_golden_text, readable};
use crate::support::*;

const RELEASE: &str = "$FIXTURES/release-1d17eed";
const HISTORY: &str = "$FIXTURES/release-1d17eed/history";

const TEXT: &str = "";
const VERBOSE: &str = "--verbose";
const MARKDOWN: &str = "--markdown";
const JSON: &str = "--json";

/// Holds one command, in each of these forms, to a golden file.
#[track_caller]
fn assert_prints(name: &str, status: i32, arguments: &str, forms: &[&str]) {
    let line = |form| format!("latfloor {arguments} {form}");
    let lines = Vec::from_iter(forms.iter().map(line));
    let expected = Vec::from_iter(lines.iter().map(|line| (status, line.trim_end())));
    Lab::sharing_the_cpus().assert_golden(name, &expected);
}

#[test]
fn the_report_of_a_whole_run() {
    let report = format!("report {RELEASE}/run.json.gz");
    assert_prints("report-run", 0, &report, &[TEXT]);
    assert_prints("report-run-verbose", 0, &report, &[VERBOSE]);
}

#[test]
fn the_report_of_a_busy_machine() {
    let cases = "--only getpid --only wake --only sleep --only jitter --only tcp --only fsync";
    let report = format!("report $FIXTURES/zen3-d051046/busy-1.json.gz {cases}");
    assert_prints("report-busy", 0, &report, &[VERBOSE, MARKDOWN]);
}

#[test]
fn the_report_of_a_run_without_a_latency_still_names_its_machine() {
    let report = format!("report {RELEASE}/run.json.gz --only jitter");
    assert_prints("report-only-jitter", 0, &report, &[TEXT, MARKDOWN]);
}

#[test]
fn the_report_of_a_record_without_floors() {
    let report = "report $FIXTURES/format-1.json";
    assert_prints("report-first-format", 0, report, &[VERBOSE]);
}

#[test]
fn the_report_of_an_emulated_machine() {
    let report = "report $FIXTURES/boot-mitigations-auto.json";
    assert_prints("report-emulated", 0, report, &[TEXT]);
}

#[test]
fn the_report_of_the_users_own_code() {
    let report = format!("report {RELEASE}/own.json.gz");
    assert_prints("report-own-code", 0, &report, &[TEXT, MARKDOWN]);
}

/// The rest is the record itself, which `promises.rs` holds to its file.
#[test]
fn what_a_reports_json_adds_to_the_record() {
    let lab = Lab::sharing_the_cpus();
    let mut text = String::new();
    for name in ["run", "own"] {
        let record = format!("{RELEASE}/{name}.json.gz");
        let saved = lab.run(&format!("gzip -dc {record}")).expect(0).json();
        let mut report = lab.json(&format!("latfloor report {record}"));

        let fields = report.as_object_mut().unwrap();
        fields.retain(|key, _| saved.get(key).is_none());
        text += &format!("{record}\n{}\n\n", readable(&report));
    }
    assert_golden_text("report-json", &text);
}

#[test]
fn the_report_of_a_sweep() {
    let report = format!("report {RELEASE}/sweep.json.gz");
    assert_prints("report-sweep", 0, &report, &[TEXT, VERBOSE, MARKDOWN]);
}

#[test]
fn the_report_of_a_fleet() {
    let lab = Lab::sharing_the_cpus();
    lab.run("mkdir hosts && cp $ROOT/results/machines/*/*-1.json.gz hosts")
        .expect(0);
    let lines = [TEXT, VERBOSE, MARKDOWN, JSON]
        .map(|form| format!("latfloor report hosts --only getpid/syscall,wake/idle {form}"));
    lab.assert_golden(
        "report-fleet",
        &lines.each_ref().map(|line| (0, line.trim_end())),
    );

    let one_boot = "report $FIXTURES/zen3-d051046 --only getpid";
    assert_prints("report-runs-of-one-boot", 0, one_boot, &[TEXT]);
}

#[test]
fn the_brief_report_of_one_machine_and_of_several() {
    let machines = "$ROOT/results/machines";
    let one = format!("report {machines}/zen5 --brief");
    assert_prints("report-brief", 0, &one, &[TEXT, MARKDOWN]);

    let two = format!("report {machines}/zen3 {machines}/zen5 --brief");
    let third = format!("{machines}/icelake $FIXTURES/boot-mitigations-off.json");
    assert_prints(
        "report-brief-side-by-side",
        0,
        &two,
        &[TEXT, MARKDOWN, JSON, &third],
    );
}

#[test]
fn the_comparison_of_two_kinds_of_machine() {
    let compare = "compare $ROOT/results/machines/zen3 $ROOT/results/machines/zen5";
    assert_prints("compare-two-machines", 0, compare, &[TEXT]);
}

#[test]
fn the_check_of_each_machines_runs_together() {
    let check = "check $ROOT/results/machines/zen3 --pool --max 'sleep/default.p99 < 5ms' --max 'getpid/syscall.floor < 300ns'";
    assert_prints(
        "check-pool",
        4,
        check,
        &[TEXT, "$ROOT/results/machines/zen5"],
    );
}

#[test]
fn the_report_of_a_watch() {
    let first = "report $FIXTURES/watch-format-1.jsonl";
    assert_prints("report-watch-first-format", 0, first, &[TEXT, MARKDOWN]);

    let report = format!("report {RELEASE}/watch.jsonl");
    let forms = [TEXT, VERBOSE, MARKDOWN, "--markdown --names", JSON];
    assert_prints("report-watch", 0, &report, &forms);
}

#[test]
fn the_report_of_a_watch_beside_slow_requests() {
    let lab = Lab::sharing_the_cpus();
    let events = "2026-12-30T05:50:34.600Z\n2026-12-30T05:50:35.000Z\n2026-12-30T05:50:35.650Z\n";
    lab.write_text("events", events);

    let line = format!("latfloor report {RELEASE}/watch.jsonl --events events");
    lab.assert_golden("report-watch-events", &[(0, &line)]);
}

#[test]
fn the_comparison_of_two_boots() {
    let compare =
        "compare $FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json";
    assert_prints("compare-boots", 0, compare, &[TEXT, VERBOSE, MARKDOWN]);
}

#[test]
fn the_comparison_of_two_folders() {
    let compare = format!("compare {HISTORY}/before {HISTORY}/slowed --check");
    assert_prints("compare-folders", 4, &compare, &[TEXT, MARKDOWN, JSON]);
}

#[test]
fn the_comparison_of_a_quiet_and_a_busy_run() {
    let runs = "$FIXTURES/zen3-d051046";
    let whole = format!("compare {runs}/quiet-1.json.gz {runs}/busy-1.json.gz");
    let forms = [TEXT, "getpid wake tcp --verbose"];
    assert_prints("compare-quiet-and-busy", 0, &whole, &forms);
}

#[test]
fn the_comparison_of_the_users_own_code() {
    let compare = format!("compare {RELEASE}/own.json.gz {RELEASE}/own-slowed.json.gz");
    let forms = [TEXT, "command --a-name old --b-name new", JSON];
    assert_prints("compare-own-code", 0, &compare, &forms);
}

#[test]
fn the_comparison_of_two_releases_sweeps() {
    let compare =
        format!("compare $FIXTURES/release-d051046/sweep.json.gz {RELEASE}/sweep.json.gz");
    assert_prints("compare-sweeps", 0, &compare, &[TEXT]);
}

#[test]
fn the_check_of_a_record() {
    let rules = "--max 'getpid/syscall.p50 < 1us' --max '2 * tcp/local.p99 + wake/idle.p99 < 100us' \
                 --max 'jitter/gaps.time_lost < 1%' --max 'fsync/append.p99 < 1ms'";
    let check = format!("check {RELEASE}/run.json.gz {rules}");
    assert_prints("check-record", 4, &check, &[TEXT, VERBOSE, MARKDOWN, JSON]);
}

#[test]
fn the_check_of_a_fleet() {
    let hosts = format!("{HISTORY}/before/1.json.gz {HISTORY}/slowed/2.json.gz");
    let check = format!("check {hosts} --max 'getpid/parent.p50 < 1us'");
    assert_prints("check-fleet", 4, &check, &[TEXT, MARKDOWN, JSON]);
}

#[test]
fn the_history_of_a_case_that_slowed_and_recovered() {
    let history = format!("history {HISTORY}/before {HISTORY}/slowed {HISTORY}/restored");
    let forms = [TEXT, VERBOSE, MARKDOWN, JSON];
    assert_prints("history-steps", 0, &history, &forms);
}

#[test]
fn the_history_of_whole_runs() {
    let history = "history $FIXTURES/zen3-455cc90";
    assert_prints("history-of-whole-runs", 0, history, &[TEXT]);
}

#[test]
fn the_report_of_a_campaign() {
    let report = format!("boots report {RELEASE}/campaign");
    assert_prints("boots-report", 0, &report, &[TEXT, VERBOSE, MARKDOWN, JSON]);
}

#[test]
fn the_report_of_a_campaign_of_two_kernels_names_both_and_reads_as_compare_does() {
    let lab = Lab::sharing_the_cpus();
    lab.run(&format!(
        r#"mkdir -p two/b && cp -r {RELEASE}/campaign/off two/a && cp {RELEASE}/campaign/campaign.json two &&
           for boot in 1 2 3; do
               gzip -dc {RELEASE}/campaign/on/boot-$boot.json.gz | sed 's/"kernel": *"[^"]*"/"kernel":"6.12.9"/' >two/b/$boot.json
           done"#
    ))
    .expect(0);
    let mut terms = lab.read("two/campaign.json");
    terms["each"] = false.into();
    terms["way"] = serde_json::json!({"guest": {"kernel": "old", "b_kernel": "new", "kvm": false}});
    lab.write("two/campaign.json", &terms);

    lab.assert_golden("boots-two-kernels", &[(0, "latfloor boots report two")]);
    assert_eq!(
        lab.json("latfloor boots report two")["comparison"]["cases"],
        lab.json("latfloor compare two/a two/b")["cases"]
    );
}

#[test]
fn the_exports_of_one_case() {
    let export = format!("export {RELEASE}/run.json.gz --case getpid/syscall --impl rust --format");
    let formats = ["csv", "benchstat", "openmetrics", "hlog", "hgrm"];
    assert_prints("export", 0, &export, &formats);
}
