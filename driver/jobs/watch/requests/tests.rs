use super::reader::{NO_TIME, SECOND_NS};
use super::*;
use crate::refusal::Checked;
use clap::Parser;

const MS: i64 = 1_000_000;
/// 2026-03-02T02:15:07Z, which is 03:15:07 in Berlin.
const SECOND: i64 = 1_772_417_707 * SECOND_NS;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn read_around(watched: (i64, i64), text: &str, flags: &str) -> Checked<(Vec<Request>, Reading)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let words = shell_words::split(&format!("report --events file {flags}")).unwrap();
    let options = Arguments::try_parse_from(words)
        .map_err(|error| error.to_string())?
        .options;
    let mut requests = Vec::new();
    let reading = read(file.path(), &options, watched, |request| {
        requests.push(request)
    })?;
    Ok((requests, reading))
}

fn read_text(text: &str, flags: &str) -> Checked<(Vec<Request>, Reading)> {
    read_around((SECOND - 1000 * MS, SECOND + 60_000 * MS), text, flags)
}

fn only(text: &str, flags: &str) -> Request {
    match read_text(text, flags)
        .map(|(requests, _)| requests)
        .as_deref()
    {
        Ok([request]) => *request,
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn each_layout_gives_the_same_moment() {
    let with_a_zone = [
        "2026-03-02T02:15:07.150Z slow",
        "  2026-03-02t02:15:07.150000000000z",
        "[2026-03-02 03:15:07.150 UTC +01:00] slow",
        "2026-03-02 07:45:07,150+0530 slow",
        "2026-03-01 23:15:07.150 -03 [812] LOG:  slow",
        "2026-03-02 03:15:07.150 +0100 CET m=+0.1",
        "2026/03/02 03:15:07.150 GMT+1",
        "20260302T021507.150Z",
        "1772417707.150 slow",
        "1772417707150,/cart",
        "1772417707150000000",
        "request 77 of 3000000000 ended at 1772417707150",
        "<34>1 2026-03-02T03:15:07.150+01:00 web shop 9 - - slow",
        "\u{1b}[32m2026-03-02T02:15:07.150Z\u{1b}[0m slow",
        "level=warn created=2020-01-01T00:00:00Z ts=2026-03-02T02:15:07.150Z",
        r#"{"created":"2020-01-01T00:00:00Z","req":{"time":1600000000},"ts":1.772417707150e+09}"#,
        r#"{"MESSAGE":"slow","__REALTIME_TIMESTAMP":"1772417707150000"}"#,
        r#"{"t":{"$date":"2026-03-02T02:15:07.150+00:00"},"s":"I"}"#,
        r#"{"@timestamp":"2026-03-02T02:15:07.150Z"}"#,
        "Slow requests\n\npath;Time\n/cart;2026-03-02T02:15:07.150Z",
    ];
    let in_berlin = [
        "2026-03-02 03:15:07,150 WARN [main] slow\njava.lang.Exception\n\tat Cart.load(Cart.java:12)",
        "2026-03-02 03:15:07.150 CET [812] LOG:  statement: insert\n\t'2026-03-02 03:15:09.000')",
        "Starting, version 2\n2026-03-02 03:15:07,150 INFO slow",
        "2026-03-02 03:15:07:150 slow",
        "2026/03/02 03:15:07.150000 slow",
        "812:M 02 Mar 2026 03:15:07.150 # slow",
        "haproxy 192.0.2.7:4 [02/Mar/2026:03:15:07.150] web",
        "02-Mar-2026 03:15:07.150 WARNING [main] slow",
        "[Mon Mar 02 03:15:07.150000 2026] [core:warn] slow",
        "Mar 02 03:15:07.150000 web shop[9]: expires 2027-01-01T00:00:00Z",
        "W0302 03:15:07.150000       1 trace.go:236] slow",
        "02.03.2026 03:15:07,150",
    ];
    let in_whole_seconds = [
        "192.0.2.7 - - [02/Mar/2026:03:15:07 +0100] \"GET /cart?id=1&ts=1700000000 HTTP/1.1\" 200 612",
        "Mar  2 03:15:07 web shop[9]: slow",
        "Mar 02, 2026 3:15:07 AM shop.Cart load",
        "[GIN] 2026/03/02 - 03:15:07 | 200 |",
        "[02/Mar/2026 03:15:07] \"GET /cart HTTP/1.1\" 200",
        "2026-03-02 03:15:07,150,/cart",
        "when,rows\n2026-03-02 03:15:07,150",
        "1772417707",
    ];
    let berlin = "--zone Europe/Berlin";
    for (texts, flags, after_ms, resolution_ms) in [
        (&with_a_zone[..], "", 150, 1),
        (&with_a_zone[..], "--zone America/New_York", 150, 1),
        (&in_berlin, berlin, 150, 1),
        (&in_berlin, "--zone +01:00", 150, 1),
        (&in_whole_seconds, berlin, 0, 1000),
    ] {
        for text in texts {
            let request = only(text, flags);
            assert_eq!(
                (request.ns - SECOND, request.resolution_ns),
                (after_ms * MS, resolution_ms * MS),
                "{text}"
            );
        }
    }
    let (padded, _) = read_text(&"2026-03-02T02:15:07.000Z\n".repeat(20), "").unwrap();
    assert_eq!(padded[0].resolution_ns, SECOND_NS);
    assert_eq!(only("Mar 01, 2026 9:15:07 PM", "--zone -05:00").ns, SECOND);
    let format = "--zone Europe/Berlin --time-format '%d/%m/%Y %H.%M.%S %Z'";
    assert_eq!(
        only("id 7 at 02/03/2026 03.15.07.150 CET", format).ns,
        SECOND + 150 * MS
    );
}

#[test]
fn what_could_be_misread_is_refused() {
    let late = "starting\n".repeat(10_000) + "2026-03-02T02:15:07Z";
    for (text, flags, words) in [
        ("2026-03-02 03:15:07 slow", "", "give --zone"),
        ("2026-03-02 03:15:07,150-1234-INFO", "", "give --zone"),
        ("2026-03-02 03:15:07 CET", "", "give --zone"),
        (
            "2026-03-02 03:15:07 EST",
            "--zone Europe/Berlin",
            "marked EST",
        ),
        ("02/03/2026 03:15:07", "--zone UTC", "either way round"),
        ("03:15:07.150 [main] slow", "--zone UTC", "no date"),
        ("slow\n1.77242E+12\n12345", "", "no line has a time"),
        (&late, "", "up to line 10001, no line has a time"),
        ("2026-03-02T02:15:07Z", "--time-format %d.%m", "of the form"),
        (
            "2026-03-02T02:15:07Z took=1,500ms",
            "",
            "decimals or thousands",
        ),
        (
            "2026-03-02T02:15:07Z took=150",
            "--slower-than 1ms",
            "such as took:s",
        ),
        (
            "2026-03-02T02:15:07Z took=150",
            "--duration took",
            "add one",
        ),
        (
            "1772417707 db.duration_ms=2 latency_ms=150",
            "",
            "say which",
        ),
        ("1772417707", "--duration took:weeks", ":ms"),
        (r#"[{"ts":1772417707},{"ts":1772417708}]"#, "", "jq -c"),
        ("1772417707", "--zone Mars/Olympus", "Europe/Berlin"),
    ] {
        let why = read_text(text, flags)
            .map(|(requests, _)| requests)
            .unwrap_err();
        assert!(why.contains(words), "{text}: {why}");
    }
}

#[test]
fn a_duration_is_taken_from_a_field_that_has_a_unit() {
    for (text, flags) in [
        ("TIME msg=slow duration=150ms", ""),
        ("TIME LOG:  duration: 150.000 ms  statement: select", ""),
        ("TIME \"GET /\" 200 urt=0.001 rt=0.150", ""),
        ("TIME request took 0.15 seconds", ""),
        ("TIME elapsed=0m0.15s", ""),
        ("TIME db.duration_ms=2 http.duration_ms=150", ""),
        ("TIME \"GET /search?duration=9s\" rt=0.150", ""),
        ("TIME web shop/a 0/0/-1/148/150 200", "--duration 4:ms"),
        ("\u{1b}[31mTIME\u{1b}[0m took=\u{1b}[1m150\u{a0}ms", ""),
        ("TIME latency=150,000.0µs", ""),
        ("TIME rt=0.150 msec=1772417707.240", ""),
        ("TIME rt=0.150 us: 200", "--duration rt:s"),
        ("TIME duration_ms=150 s_ip=192.0.2.7", ""),
        ("TIME took 150 ms: select 1", ""),
        ("TIME took 0s 149ms 1000us, 7ms of that in the cache", ""),
        ("TIME took 150ms 149ms", ""),
        (
            r#"{"ts":"TIME","db":{"duration_ms":2},"latency_ms":150}"#,
            "",
        ),
        (
            r#"{"ts":"TIME","query":{"duration":"30s"},"took_ms":150}"#,
            "",
        ),
        (
            "# Time: TIME\n# User@Host: shop\n# Query_time: 0.150000  Lock_time: 0.000001\nselect 1;",
            "",
        ),
        (r#"{"ts":"TIME","took":"150ms"}"#, ""),
        (r#"{"t":"TIME","attr":{"durationMillis":150}}"#, ""),
        (r#"{"ts":"TIME","latency_seconds":1.5e-01}"#, ""),
        (
            r#"{"time":"TIME","responseTime":150}"#,
            "--duration responseTime:ms",
        ),
        ("time,path,Duration (ms)\nTIME,\"/a,b\",150", ""),
        ("time;elapsed_s\nTIME;0,15", ""),
        ("TIME \"GET / HTTP/1.1\" 200 150000", "--duration last:us"),
        ("TIME | 150ms | GET", "--duration 3"),
        (
            "TIME Completed 200 OK in 150ms (Views: 3ms)",
            "--duration in",
        ),
    ] {
        let request = only(&text.replace("TIME", "2026-03-02T02:15:07.240Z"), flags);
        let error_ns = request.duration_ns.map(|ns| (ns - 150 * MS).abs());
        assert!(
            matches!(error_ns, Some(0 | 1)) && request.logged_at == LoggedAt::End,
            "{text}: {request:?}"
        );
    }

    let (requests, reading) =
        read_text(r#"{"time":1772417707240,"responseTime":150}"#, "").unwrap();
    assert_eq!(
        (requests[0].duration_ns, reading.unused_field.as_deref()),
        (None, Some("responseTime"))
    );
    let rare = "1772417707 slow\n".repeat(20) + "1772417708 took 5ms\n1772417709 elapsed 3s";
    assert_eq!(read_text(&rare, "").unwrap().0.len(), 22);
    for text in [
        "start,took_ms\n1772417707,5",
        r#"{"startedAt":1772417707,"took_ms":5}"#,
    ] {
        let (requests, reading) = read_text(text, "").unwrap();
        assert!(
            requests[0].logged_at == LoggedAt::Start && reading.skipped.is_empty(),
            "{text}"
        );
    }
    assert_eq!(
        only("start,took_ms\n1772417707,5", "--logged-at end").logged_at,
        LoggedAt::End
    );
}

#[test]
fn a_line_that_is_no_request_is_a_part_of_one_or_is_counted() {
    let lines = [
        "starting",
        "2026-03-02T02:15:07Z took=5ms",
        "Traceback:",
        "  File \"cart.py\"",
        "ValueError",
        "2026-03-02T02:15:08Z checkpoint",
        "1772417709 took=6ms",
        "2026-03-02T02:1",
    ];
    // The last is longer than a line may be.
    for (line_end, copies) in [("\n", 1), ("\r\n", 1), ("\r", 1), ("\r", 40_000)] {
        let text = lines.join(line_end) + line_end;
        let (requests, reading) = read_text(&text.repeat(copies), "").unwrap();
        assert_eq!(requests.len(), 2 * copies);
        assert_eq!(
            reading.skipped,
            [
                (NO_TIME, 2 * copies as u64, 1),
                ("no duration", copies as u64, 6)
            ]
        );
    }
}

#[test]
fn the_watch_tells_the_year_and_which_of_two_like_hours_is_meant() {
    let ns = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64;
    let moments = |from, to, text| {
        let (requests, _) = read_around((ns(from), ns(to)), text, "--zone Europe/Berlin").unwrap();
        Vec::from_iter(requests.iter().map(|request| request.ns))
    };
    let new_year = ["2026-12-31T22:59:59Z", "2026-12-31T23:00:01Z"];
    assert_eq!(
        moments(
            new_year[0],
            new_year[1],
            "Dec 31 23:59:59 a\nJan  1 00:00:01 b"
        ),
        new_year.map(ns)
    );

    let [first, second] = ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"];
    assert_eq!(moments(second, second, "2026-10-25 02:30:00"), [ns(second)]);
    assert_eq!(moments(first, second, "2026-10-25 02:30:00"), [0; 0]);
    assert_eq!(
        moments(
            first,
            second,
            "2026-10-25 02:30:00 CEST\n2026-10-25 02:30:00 CET"
        ),
        [first, second].map(ns)
    );
}

#[test]
fn no_damage_to_a_line_makes_it_panic() {
    let line = Vec::from_iter(
        "{\"ts\":\"2026-03-02 03:15:07,150 UTC+01:00\",\"took\":\"1.5e-01µs\"} 1.772417707e+09"
            .chars(),
    );
    let mut random = fastrand::Rng::with_seed(33);
    let mut read = 0;
    for _ in 0..1000 {
        let mut damaged = line[random.usize(..8)..].to_vec();
        for _ in 0..3 {
            let at = random.usize(..damaged.len());
            damaged[at] = line[random.usize(..line.len())];
        }
        read += read_text(&String::from_iter(damaged), "--zone UTC")
            .map_or(0, |(requests, _)| requests.len());
    }
    assert!(read > 300);
}
