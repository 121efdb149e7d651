//! Reading a watch's log. The fixture is a real log of format 1, of a watch beside `tests/tools/bursts.c`.

use crate::support::*;
use crate::watching::lines_of;
use serde_json::Value;

const LOG: &str = "$FIXTURES/watch-format-1.jsonl";

fn saved_lines(kind: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{FIXTURES}/watch-format-1.jsonl")).unwrap();
    let mut lines = lines_of(&text);
    lines.retain(|line| line["type"] == kind);
    assert!(!lines.is_empty());
    lines
}

#[test]
fn a_log_of_the_first_format_opens_whole_however_it_was_saved() {
    let lab = Lab::new();
    let report = lab.json(&format!("latfloor report {LOG}"));
    let mut stalls = saved_lines("stall");
    assert_eq!(report["stalls"], stalls.len());
    assert_eq!(report["watch"]["host"], saved_lines("watch")[0]["host"]);

    stalls.sort_by_key(|stall| stall["length_ns"].as_u64());
    let mut longest = stalls.pop().unwrap();
    longest.as_object_mut().unwrap().remove("type");
    assert_eq!(report["worst"][0], longest);

    for saving in [
        "gzip",
        "sed 's/$/\\r/'",
        "iconv -t UTF-16",
        "sed '1s/^/\\xef\\xbb\\xbf/; G'",
    ] {
        assert_eq!(
            lab.json(&format!("{saving} <{LOG} >copy; latfloor report copy")),
            report,
            "{saving}"
        );
    }
    for piped in ["cat", "gzip -c"] {
        for name in ["-", "/dev/stdin"] {
            assert_eq!(
                lab.json(&format!("{piped} {LOG} | latfloor report {name}")),
                report
            );
        }
    }
}

#[test]
fn a_compressed_log_that_is_cut_short_gives_what_it_has() {
    let report = Lab::new().json(&format!(
        "gzip <{LOG} | head -c -900 >log.gz; latfloor report log.gz"
    ));
    assert!(
        number(&report["stalls"]) > 0.0 && report["damaged_lines"] == 1,
        "{report}"
    );
}

#[test]
fn a_page_and_markdown_hide_names_unless_asked() {
    let lab = Lab::new();
    let report = |options| {
        let line = format!("latfloor report {LOG} {options} --html page.html");
        [lab.run(&line).expect(0).output, lab.text("page.html")]
    };

    let [terminal, page] = report("");
    let [markdown, _] = report("--markdown");
    assert!(terminal.contains("bursts"));
    for posted in [page, markdown] {
        let shows = |words| posted.contains(words);
        assert!(shows("program A") && !["bursts", "PID", "cgroup /"].into_iter().any(shows));
    }

    for posted in report("--names --markdown") {
        assert!(posted.contains("bursts"));
    }
}

#[test]
fn the_log_of_a_service_opens_whole_and_its_page_hides_every_name() {
    let lab = Lab::new();
    let line = "latfloor report $FIXTURES/service-format-1.jsonl --events $FIXTURES/service-requests.log --slower-than 10ms";
    lab.assert_golden(
        "report-service",
        &[(0, line), (0, &format!("{line} --json"))],
    );

    let markdown = lab
        .run(&format!("{line} --markdown --html page.html"))
        .expect(0)
        .output;
    for posted in [markdown, lab.text("page.html")] {
        let shows = |words| posted.contains(words);
        assert!(
            shows("program A held up")
                && !["redis", "backup", "PID", "cgroup /"]
                    .into_iter()
                    .any(shows)
        );
    }
}

#[test]
fn events_are_counted_against_chance_and_a_bad_line_is_named() {
    let lab = Lab::new();
    let stalls = saved_lines("stall");
    let during = stalls
        .iter()
        .map(|stall| format!("{} GET /slow\n", stall["start"].as_str().unwrap()));
    let events = String::from_iter(during) + "2020-01-01T00:00:00Z long before\n";
    lab.write_text("events", &events);

    let counted = &lab.json(&format!("latfloor report {LOG} --events events"))["events"];
    assert!(counted["count"] == stalls.len() + 1 && counted["in_stall"] == stalls.len());
    assert!(number(&counted["by_chance"]) < 0.2 * stalls.len() as f64);

    for line_end in ["\r\n", "\r"] {
        lab.write_text("events", events.replace('\n', line_end));
        let again = lab.json(&format!("latfloor report {LOG} --events events"));
        assert_eq!(&again["events"], counted);
    }

    lab.write_text("events", "\n2026-12-29 03:14:20 slow");
    let line = format!("latfloor report {LOG} --events events");
    lab.assert_refused("report-wrong-events", &[line]);
}

#[test]
fn a_log_is_not_taken_for_a_record() {
    Lab::new().assert_refused(
        "logs-in-place-of-records",
        &[
            format!("latfloor report {LOG} $FIXTURES/format-1.json"),
            format!("latfloor compare {LOG} {LOG}"),
            format!("latfloor export {LOG} --format csv"),
        ],
    );
}

#[test]
#[ignore = "needs Python's hdrh"]
fn hdrhistograms_own_reader_finds_every_wake() {
    let reader = "import sys; from hdrh.histogram import HdrHistogram as H; \
                  print(sum(H.decode(line.split(',')[4]).get_total_count() for line in sys.stdin if line.startswith('Tag=cpu')))";
    let counted = Lab::new()
        .run(&format!(
            "latfloor export {LOG} --format hlog | python3 -c \"{reader}\""
        ))
        .expect(0);
    let intervals = saved_lines("interval");
    let wakes: f64 = intervals
        .iter()
        .flat_map(|line| items(&line["cpus"]))
        .map(|cpu| number(&cpu["samples"]))
        .sum();
    assert_eq!(counted.output.trim(), wakes.to_string());
}
