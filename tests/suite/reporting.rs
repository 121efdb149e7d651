//! `latfloor report` and `export`, each read as its real reader would.

use crate::support::*;

const HOSTILE: &str =
    "=cmd|' /C x'!A0 \x1b[2J\u{9b}\n<script>alert(1)</script><img src=x> \"*[a](b)*\"";

/// The fixture, with hostile text wherever a record has text.
fn hostile() -> serde_json::Value {
    let mut record = fixture();
    for path in [
        "/host/cpu",
        "/host/kernel",
        "/clock/source",
        "/cases/0/about",
        "/cases/0/per",
        "/cases/2/id",
        "/probes/0/about",
        "/probes/0/subject",
    ] {
        *record.pointer_mut(path).unwrap() = HOSTILE.into();
    }
    record["label"] = HOSTILE.into();
    record["host"]["vulnerabilities"][HOSTILE] = HOSTILE.into();
    record["warnings"] = serde_json::json!([{"code": "x", "message": HOSTILE}]);
    record
}

#[test]
fn text_from_a_record_stays_text_everywhere() {
    let lab = Lab::new();
    lab.write("r", &hostile());
    for line in [
        "report r",
        "report r r r",
        "compare r $FIXTURES/format-1.json",
        "history r",
        "report $FIXTURES/format-1.json --against r --verbose",
    ] {
        let shown = lab
            .run(&format!("latfloor {line} --html page.html"))
            .expect(0)
            .output;
        let markdown = lab
            .run(&format!("latfloor {line} --markdown"))
            .expect(0)
            .output;
        let folds = ["<details>", "</details>", "<summary>", "</summary>"];
        let markdown = folds
            .iter()
            .fold(markdown, |text, tag| text.replace(tag, ""));
        let page = lab.text("page.html");
        assert!(
            [&shown, &markdown, &page]
                .iter()
                .all(|text| text.contains("alert") && !text.contains(['\x1b', '\u{9b}'])),
            "{line}"
        );
        assert!(
            !page.contains("<script")
                && !page.contains("<img")
                && !markdown.contains('<')
                && !markdown.contains("[a]("),
            "{line}"
        );
    }
    assert_eq!(lab.json("latfloor report r")["label"], HOSTILE);
}

#[test]
fn csv_has_a_row_for_each_case_and_no_formula() {
    let lab = Lab::new();
    let record = hostile();
    lab.write("r", &record);
    let text = lab.run("latfloor export r --format csv").expect(0).output;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(rows.len(), items(&record["cases"]).len());
    for (row, case) in rows.iter().zip(items(&record["cases"])) {
        assert_eq!(
            (row["p50_ns"].parse().ok(), row["impl"].as_str()),
            (case["ns"]["p50"].as_f64(), case["impl"].as_str().unwrap())
        );
        assert!(
            row["label"].starts_with("'=cmd") && row.values().all(|cell| !cell.starts_with('='))
        );
    }
}

/// The rules are those of Go's benchmark data format: a name, an iteration count, then pairs of a
/// value and a unit.
#[test]
fn benchstat_output_follows_the_format() {
    let lab = Lab::new();
    let record = hostile();
    lab.write("r", &record);
    let text = lab
        .run("latfloor export r --format benchstat")
        .expect(0)
        .output;
    let (results, configuration): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.starts_with("Benchmark"));
    assert_eq!(configuration, ["goos: linux", "pkg: latfloor"]);
    let rounds: Vec<_> = items(&record["cases"])
        .iter()
        .flat_map(|case| items_if_any(&case["rounds"]))
        .collect();
    assert!(!rounds.is_empty());
    assert_eq!(results.len(), rounds.len());
    for (line, round) in results.iter().zip(rounds) {
        let fields: Vec<&str> = line.split_whitespace().collect();
        assert!(
            fields.len() >= 4
                && fields.len().is_multiple_of(2)
                && fields[0].as_bytes()[9].is_ascii_uppercase(),
            "{line}"
        );
        assert!(
            fields[1].parse::<u64>().unwrap() > 0
                && fields[2..]
                    .chunks(2)
                    .all(|pair| pair[0].parse::<f64>().is_ok())
        );
        assert_eq!(
            (fields[2].parse().ok(), fields[3]),
            (round["ns"]["p50"].as_f64(), "ns/op")
        );
    }
}

fn write_fleet(lab: &Lab) {
    lab.run("mkdir fleet").expect(0);
    for (host, factor) in [1.0, 1.02, 3.0, 0.99, 1.01, 0.98, 1.005, 1.03]
        .into_iter()
        .enumerate()
    {
        let mut record = slowed("tcp/", factor);
        record["host"]["boot_id"] = host.to_string().into();
        lab.write(&format!("fleet/web-{host}.json"), &record);
    }
}

#[test]
fn a_fleet_marks_its_outlying_host() {
    let lab = Lab::new();
    write_fleet(&lab);
    lab.assert_golden(
        "report-fleet-with-an-outlier",
        &[(0, "latfloor report fleet")],
    );

    let text = lab.run("latfloor report fleet").expect(0).output;
    let is_marked = |line: &&str| line.starts_with("  tcp/") && line.contains('▲');
    assert_eq!(text.lines().filter(is_marked).count(), 3, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 100));
}

#[test]
#[ignore = "needs the hdrhistogram package for Python"]
fn hdrhistogram_reads_our_percentiles_back() {
    Lab::new()
        .run("python3 $ROOT/tests/tools/read_histograms.py latfloor $FIXTURES/format-1.json")
        .expect(0);
}

#[test]
#[ignore = "needs Chromium, and Playwright for Python"]
fn pages_are_clean_in_a_browser() {
    let lab = Lab::sharing_the_cpus();
    write_fleet(&lab);
    let pages = "latfloor report $ROOT/results/reference.json --html floors.html; latfloor report \
                 $FIXTURES/format-1.json --html one.html; latfloor report fleet --html \
                 fleet.html; latfloor compare $FIXTURES/boot-mitigations-off.json \
                 $FIXTURES/boot-mitigations-auto.json --html boots.html; latfloor compare \
                 fleet/web-0.json fleet/web-2.json --html pair.html; latfloor history \
                 $FIXTURES/zen3-455cc90 --html history.html; latfloor check fleet --max \
                 'wake/idle.p50 < 1s' --html check.html; latfloor sweep --over tcp.size=64..1K \
                 --rounds 2 --time 3ms --html sweep.html; latfloor report \
                 $FIXTURES/watch-format-1.jsonl --html night.html; latfloor report \
                 $FIXTURES/service-format-1.jsonl --events $FIXTURES/service-requests.log \
                 --html service.html";
    lab.run(&format!(
        "set -e; ({pages}) >/dev/null; python3 $ROOT/tests/tools/check_pages.py *.html"
    ))
    .expect(0);
    assert!(lab.path("floors.html").metadata().unwrap().len() < 1_000_000);
}

#[test]
fn an_export_of_many_records_names_and_dates_each() {
    let lab = Lab::new();
    let line = "latfloor export $FIXTURES/zen3-455cc90 --case tcp/local --impl rust --format";
    let export = |format| lab.run(&format!("{line} {format}"));
    let text = export("csv").expect(0).output;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["record"])),
        ["zen3-1", "zen3-2", "zen3-3", "zen3-4", "zen3-5"]
    );
    assert!(
        rows.is_sorted_by(|a, b| a["started"] < b["started"])
            && rows[0]["started"] == "2026-12-25T12:01:52Z"
    );

    let log = export("hlog").expect(0).output;
    let starts: Vec<f64> = log
        .lines()
        .filter_map(|line| line.strip_prefix("Tag=")?.split(',').nth(1)?.parse().ok())
        .collect();
    assert!(
        starts.len() == 5 && starts[0] == 0.0 && starts.is_sorted_by(|a, b| a < b),
        "{starts:?}"
    );
    assert_eq!(
        export("benchstat").expect(0).output.matches("goos").count(),
        1
    );
    lab.assert_refused("export-many-as-hgrm", &[&format!("{line} hgrm")]);
}

#[test]
#[ignore = "needs the Prometheus client for Python"]
fn prometheus_reads_our_figures_back_in_seconds() {
    let lab = Lab::new();
    lab.write("hostile.json", &hostile());
    for records in [
        "$ROOT/results/reference.json",
        "hostile.json hostile.json $ROOT/results/reference.json",
    ] {
        lab.run(&format!(
            "python3 $ROOT/tests/tools/read_metrics.py latfloor {records}"
        ))
        .expect(0);
    }
}
