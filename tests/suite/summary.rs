//! The answer comes first, and all fits the terminal.

use crate::support::*;

const REPORT: &str = "latfloor report $ROOT/results/reference.json";
const COMPARE: &str =
    "latfloor compare $FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json";
const NAMES: [&str; 12] = [
    "machine",
    "getpid/syscall",
    "yield/process",
    "wake/idle",
    "sleep/default",
    "exec/main",
    "tcp/blocking",
    "tail",
    "neighbour",
    "finding 1",
    "finding 2",
    "finding 3",
];

#[track_caller]
fn assert_is_the_summary(text: &str) {
    let lines: Vec<&str> = text
        .lines()
        .map(|line| line.trim_start_matches("- **"))
        .collect();
    assert!(
        lines.len() == NAMES.len()
            && lines
                .iter()
                .zip(NAMES)
                .all(|(line, name)| line.starts_with(name)),
        "{text}"
    );
}

#[test]
fn text_markdown_and_the_page_begin_with_twelve_lines() {
    let lab = Lab::new();
    for line in [
        format!("COLUMNS=60 {REPORT}"),
        format!("{REPORT} --markdown --html page.html"),
    ] {
        assert_is_the_summary(
            lab.run(&line)
                .expect(0)
                .output
                .split("\n\n")
                .next()
                .unwrap(),
        );
    }
    let page = std::fs::read_to_string(lab.path("page.html")).unwrap();
    let first_list = page.split_once("</dl>").unwrap().0;
    assert!(
        NAMES
            .iter()
            .all(|name| first_list.contains(&format!("<dt>{name}</dt>")))
    );
    assert_eq!(
        page.matches("<table>").count(),
        page.matches("<table><caption>").count()
    );
}

#[test]
fn a_very_uncertain_floor_shows_its_interval_and_gets_no_rank() {
    let lab = Lab::new();
    let mut record = fixture();
    let cases = record["cases"].as_array_mut().unwrap();
    let getpid = cases.iter_mut().find(|case| case["id"] == "getpid/syscall");
    getpid.unwrap()["floor"] = serde_json::json!({"ns": 100.0, "low": 50.0, "high": 200.0});
    lab.write("wide.json", &record);
    lab.run("latfloor report wide.json")
        .expect(0)
        .says("floor 100 ns: unsure, from 50.0 ns to 200 ns, and so not ranked");
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_terminal_ends_with_them_within_its_width() {
    let ran = Lab::new()
        .run(&format!(
            "NO_COLOR=1 script -qec 'stty cols 72; {REPORT}' /dev/null"
        ))
        .expect(0);
    let text = ran.output.replace('\r', "");
    assert_is_the_summary(text.rsplit("\n\n").next().unwrap());
    assert!(
        text.lines().all(|line| line.chars().count() <= 72),
        "{text}"
    );
}

#[test]
fn no_line_is_wider_than_columns_or_begins_with_half_a_figure() {
    let lab = Lab::new();
    let runs = "$ROOT/results/machines/zen3";
    let commands = [
        REPORT,
        COMPARE,
        "latfloor report $FIXTURES/format-1.json",
        &format!("latfloor report {runs}"),
        &format!("latfloor history {runs}"),
        &format!("latfloor check {runs} --max 'tcp/local.p50 < 1s'"),
        "latfloor list",
        "lat-jitter --time 20ms",
    ];
    for (setting, columns) in [("", 100), ("COLUMNS=80", 80), ("COLUMNS=45", 45)] {
        for command in commands {
            for line in lab
                .run(&format!("{setting} {command}"))
                .expect(0)
                .output
                .lines()
            {
                let first = line.split_whitespace().next().unwrap_or_default();
                assert!(
                    line.chars().count() <= columns && !["ns", "µs", "ms", "%"].contains(&first),
                    "{command}: {line}"
                );
            }
        }
    }
}

#[test]
fn a_comparison_opens_with_its_verdict_and_folds_its_long_tables() {
    let lab = Lab::new();
    let line = "latfloor compare $ROOT/results/machines/zen3/zen3-1.json.gz \
                $ROOT/results/machines/zen3/zen3-2.json.gz --threshold 50 --markdown";
    let markdown = lab
        .run(line)
        .expect(0)
        .says("<details> <summary>The change in p50</summary>")
        .says("| within the threshold |")
        .output;
    assert!(
        markdown.starts_with("**B was not found slower")
            && !markdown.contains("| same |")
            && !markdown.contains("the same in")
    );

    for row in markdown
        .lines()
        .filter(|line| line.starts_with("| ") && !line.contains("very wide"))
    {
        let cells: Vec<&str> = row.split('|').collect();
        assert_eq!(cells[4].contains('×'), cells[5].contains('×'), "{row}");
    }
}

#[test]
fn the_built_in_machines_are_the_published_records_and_against_takes_their_place() {
    let lab = Lab::new();
    assert_eq!(
        lab.run("latfloor machines").expect(0).output,
        lab.run("latfloor machines --against $ROOT/results/machines")
            .expect(0)
            .output
    );

    lab.write("slow-box.json", &slowed("tcp/", 3.0));
    lab.run("latfloor report $FIXTURES/format-1.json --against slow-box.json")
        .expect(0)
        .says("faster than 1 of only 1 known")
        .says("like 1 of only 1 known")
        .says("this run slow-box");
    lab.run("latfloor report $FIXTURES/format-1.json --against $ROOT/results/machines/zen3")
        .expect(0)
        .says("1 known machine")
        .says("5 runs");
    lab.run("latfloor run --against missing")
        .expect(2)
        .says("--against: can't read missing");
}
