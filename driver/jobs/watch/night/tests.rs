use super::tally::Tally;
use crate::jobs::watch::lines::{Header, Interval, Line, Stall, StallCause};
use crate::store::date;
use latfloor::record::{CauseKind, Culprit};

pub const MS: i64 = 1_000_000;
pub const BEGAN_NS: i64 = 1_772_331_300_000 * MS;

pub fn at(ms: i64) -> String {
    date::utc(BEGAN_NS + ms * MS, 3)
}

fn stall(ms: i64, length_ms: u64, name: &str) -> Line {
    let cause = StallCause {
        culprit: Culprit::new(CauseKind::Task, name),
        pid: Some(ms as u32),
        lost_ns: length_ms * MS as u64,
        ..StallCause::default()
    };
    Line::Stall(Stall {
        start: at(ms),
        length_ns: cause.lost_ns,
        cpus: vec![1],
        causes: vec![cause],
        ..Stall::default()
    })
}

/// Ten minutes in which a backup takes 20 ms every 10 s, and one other stall takes 300.
fn lines() -> Vec<Line> {
    let header = Header {
        started: at(0),
        interval_ns: MS as u64,
        ..Header::default()
    };
    let mut lines = vec![Line::Watch(header.into()), stall(777, 300, "once")];
    for minute in 0..10 {
        lines
            .extend((0..6).map(|turn| stall(minute * 60_000 + turn * 10_000 + 5000, 20, "backup")));
        lines.push(Line::Interval(Interval {
            start: at(minute * 60_000),
            length_ns: 60_000 * MS as u64,
            ..Interval::default()
        }));
    }
    lines
}

fn tally(lines: Vec<Line>) -> Tally {
    let mut tally = Tally::default();
    for line in lines {
        tally.add(line).unwrap();
    }
    tally
}

#[test]
fn culprits_get_their_share_and_period_and_a_copy_counts_once() {
    let night = tally([lines(), lines()].concat()).finish();
    assert_eq!((night.stalls, night.watched_ns), (61, 600_000 * MS));
    assert_eq!(night.worst[0].causes[0].culprit.name, "once");

    let backup = &night.culprits[0];
    assert_eq!(
        (backup.stalls, backup.share, backup.period_ns),
        (60, 0.8, Some(1e10))
    );
}

#[test]
fn a_watch_that_was_killed_counts_until_its_last_stall_and_not_until_the_next_watch() {
    let mut lines = lines();
    lines.push(stall(630_000, 20, "backup"));
    lines.push(Line::Watch(
        Header {
            started: at(660_000),
            ..Header::default()
        }
        .into(),
    ));
    lines.push(stall(661_000, 20, "backup"));
    assert_eq!(tally(lines).finish().watched_ns, (630_020 + 1020) * MS);
}

#[test]
fn the_main_culprit_is_found_among_thousands_of_names_and_of_its_own_cgroups() {
    let mut lines = Vec::from_iter((0..3000).map(|job| stall(job * 10, 2, &format!("job-{job}"))));
    for turn in 0..3000 {
        let Line::Stall(mut stall) = stall(40_000 + turn * 100, 20, "backup") else {
            panic!()
        };
        stall.causes[0].cgroup = Some(format!("/run-{turn}.scope"));
        lines.push(Line::Stall(stall));
    }
    let main = &tally(lines).finish().culprits[0];
    assert!(
        main.name == "backup" && main.cgroup.is_none() && main.share > 0.9,
        "{main:?}"
    );
}

#[test]
fn the_parts_of_a_stall_that_lasted_are_one_stall_even_if_it_never_ended() {
    let part = |ms, ongoing, continued| match stall(ms, 4000, "hog") {
        Line::Stall(stall) => Line::Stall(Stall {
            ongoing,
            continued,
            ..stall
        }),
        other => other,
    };
    let ended = [
        part(0, true, false),
        part(4000, true, true),
        part(8000, false, true),
    ];
    let unfinished = [part(20_000, true, false), part(24_000, true, true)];
    let mut tally = tally([&ended[1..], &unfinished, &ended].concat());
    tally.add_lasting().unwrap();
    let worst = tally.finish().worst.into_iter();
    let wholes = worst.map(|stall| (stall.length_ns / MS as u64, stall.ongoing));
    assert_eq!(Vec::from_iter(wholes), [(12_000, false), (8000, true)]);
}

#[test]
fn logs_of_other_thresholds_or_of_the_same_time_give_no_rate() {
    let with = |line| tally([lines(), vec![line]].concat()).finish();
    let header = |threshold_ns| {
        let started = at(700_000);
        Line::Watch(
            Header {
                started,
                threshold_ns,
                interval_ns: MS as u64,
                ..Header::default()
            }
            .into(),
        )
    };
    assert_eq!(with(header(0)).stalls_per_hour, Some(366.0));

    let elsewhere = Line::Interval(Interval {
        start: at(7),
        length_ns: 60_000 * MS as u64,
        ..Interval::default()
    });
    for (line, words) in [
        (header(20_000_000), "thresholds"),
        (elsewhere, "overlapping"),
    ] {
        let night = with(line);
        assert!(night.stalls_per_hour.is_none() && night.mixed[0].contains(words));
    }
}

#[test]
fn a_rotated_log_counts_only_its_own_time_and_like_stalls_all_count() {
    let header = Header {
        started: at(0),
        resumed: Some(at(50_000)),
        ..Header::default()
    };
    let interval = Interval {
        start: at(0),
        length_ns: 60_000 * MS as u64,
        ..Interval::default()
    };
    let twin = stall(55_000, 1, "backup");
    let file = [
        Line::Watch(header.into()),
        twin.clone(),
        twin,
        Line::Interval(interval),
    ];
    let night = tally([file.clone(), file].concat()).finish();
    assert_eq!((night.stalls, night.stalls_per_hour), (2, Some(720.0)));
}
