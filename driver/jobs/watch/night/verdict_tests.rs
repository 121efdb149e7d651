use super::tally::Tally;
use super::tests::{BEGAN_NS, MS, at};
use super::verdict::{Events, Verdict};
use crate::jobs::watch::lines::{
    Header, Interval, Line, Missed, Named, PARTLY_UNSEEN, Priority, Source, Stall, StallCause,
    Waits,
};
use crate::jobs::watch::requests::{Options, Reading, Request};
use latfloor::record::CauseKind::{self, Blocked, Stopped, Task, Throttled};
use latfloor::stalls::service::TimeSpent;

/// Ten minutes of a watch.
struct Scene {
    header: Header,
    lines: Vec<Line>,
    other_turns: Option<u64>,
    time_spent: Option<TimeSpent>,
}

/// Thirty moments, ten seconds apart.
fn turns(first_ms: i64) -> impl Iterator<Item = i64> + Clone {
    (0..30).map(move |turn| first_ms + turn * 10_000)
}

impl Scene {
    fn new(source: Source) -> Self {
        let header = Header {
            started: at(0),
            interval_ns: MS as u64,
            followed: Vec::from_iter((source == Source::Process).then(Named::default)),
            ..Header::default()
        };
        Self {
            header,
            lines: Vec::new(),
            other_turns: None,
            time_spent: None,
        }
    }

    fn with(
        mut self,
        kind: CauseKind,
        name: &str,
        length_ms: i64,
        starts_ms: impl Iterator<Item = i64>,
    ) -> Self {
        let cause = StallCause {
            own: name == "own",
            ..StallCause::new(kind, name, length_ms * MS)
        };
        let source = if name == "the watch" {
            Source::Cpu
        } else {
            self.header.source()
        };
        self.lines.extend(starts_ms.map(|ms| {
            Line::Stall(Stall {
                source,
                start: at(ms),
                length_ns: cause.lost_ns,
                causes: vec![cause.clone()],
                ..Stall::default()
            })
        }));
        self
    }

    fn judge(
        &self,
        ends_ms: impl Iterator<Item = i64>,
        duration_ms: Option<i64>,
        resolution_ms: i64,
    ) -> Events {
        self.judge_each(ends_ms.map(|ms| (ms, duration_ms)), resolution_ms)
    }

    /// Each request is its end and its duration.
    fn judge_each(
        &self,
        requests: impl Iterator<Item = (i64, Option<i64>)>,
        resolution_ms: i64,
    ) -> Events {
        let mut tally = Tally::new(true);
        let interval = Interval {
            start: at(0),
            length_ns: 600_000 * MS as u64,
            other_turns: self.other_turns,
            time_spent: self.time_spent,
            ..Interval::default()
        };
        let first = [
            Line::Watch(self.header.clone().into()),
            Line::Interval(interval),
        ];
        for line in first.into_iter().chain(self.lines.clone()) {
            tally.add(line).unwrap();
        }
        let mut matcher = tally.matcher(&Options::default());
        let mut reading = Reading::default();
        for (ms, duration_ms) in requests {
            reading.duration = duration_ms.map(|_| String::new());
            matcher.add(Request {
                ns: BEGAN_NS + (ms - ms % resolution_ms) * MS,
                resolution_ns: resolution_ms * MS,
                duration_ns: duration_ms.map(|ms| ms * MS),
                ..Request::default()
            });
        }
        let mut night = tally.finish();
        night.conclude(matcher.finish(), reading);
        night.events.unwrap()
    }

    fn verdict(&self, ends_ms: impl Iterator<Item = i64>, duration_ms: Option<i64>) -> Verdict {
        self.judge(ends_ms, duration_ms, 1).verdict
    }
}

/// Thirty moments that are near none of the `turns` below 4,000, and have no rhythm in common with them.
fn between() -> impl Iterator<Item = i64> + Clone {
    turns(5000).zip(0..).map(|(ms, turn)| ms + turn * 130)
}

fn service() -> Scene {
    Scene::new(Source::Process)
}

#[test]
fn each_request_goes_to_the_cause_that_took_most_of_it() {
    let scene = service()
        .with(Task, "backup", 60, turns(1000))
        .with(Task, "cron", 10, turns(1070))
        .with(Throttled, "CPU quota", 50, turns(3000).take(9))
        .with(Task, "own", 90, turns(5000).take(2));
    let ends = turns(1090)
        .chain(turns(3080).take(9))
        .chain(turns(5095).take(7))
        .chain([700_000]);
    let events = scene.judge(ends, Some(100), 1);

    let culprits = events
        .culprits
        .iter()
        .map(|it| (&*it.name, it.events, it.lost_ns as i64 / MS));
    assert_eq!(
        Vec::from_iter(culprits),
        [("backup", 30, 1800), ("CPU quota", 9, 450)]
    );
    assert_eq!(
        (
            events.count,
            events.unwatched,
            events.in_stall,
            events.behind_own_threads
        ),
        (47, 1, 39, 2)
    );
    assert_eq!(events.verdict, Verdict::Machine);
}

#[test]
fn a_stall_explains_only_a_request_that_it_covers_much_of_and_that_outlasts_it() {
    let scene = service().with(Blocked, "the disk", 100, turns(1000));
    assert_eq!(scene.verdict(turns(1140), Some(150)), Verdict::Machine);
    assert_eq!(scene.verdict(turns(1140), Some(900)), Verdict::NotMachine);
    assert_eq!(scene.judge(turns(1060), Some(40), 1).in_stall, 0);
    assert_eq!(
        scene.verdict(turns(1140).chain(between()), Some(150)),
        Verdict::Partly
    );
    // These go by a clock that is a second ahead.
    let ahead = scene.judge(turns(2140), Some(150), 1);
    assert_eq!(
        (ahead.verdict, ahead.fitting_shift_ns),
        (Verdict::Unknown, Some(-1040 * MS))
    );
    // These are logged at their start.
    assert_eq!(scene.verdict(turns(990), Some(150)), Verdict::Unknown);
}

#[test]
fn many_short_waits_explain_a_request_and_hide_no_stall() {
    let mut scene = service().with(Throttled, "CPU quota", 100, turns(4000));
    scene.lines.extend(turns(1000).map(|ms| {
        Line::Waits(Waits {
            start: at(ms),
            causes: vec![StallCause::new(Task, "backup", 70 * MS)],
            spans: vec![vec![0, 100_000, 60_000], vec![2_900_000, 400_000, 10_000]],
        })
    }));
    for (end_ms, name) in [(1080, "backup"), (4110, "CPU quota")] {
        let events = scene.judge(turns(end_ms), Some(70), 1);
        assert!(
            events.in_stall == 30 && events.culprits[0].name == name,
            "{events:?}"
        );
    }
}

#[test]
fn without_durations_only_what_no_stall_is_near_clears_the_machine() {
    let scene = service().with(Stopped, "a freeze", 100, turns(1000));
    assert_eq!(scene.verdict(turns(1101), None), Verdict::Machine);
    assert_eq!(scene.verdict(turns(1140), None), Verdict::Unknown);
    assert_eq!(scene.verdict(between(), None), Verdict::NotMachine);
}

#[test]
fn a_watch_of_the_machine_neither_clears_it_nor_blames_what_may_be_the_service() {
    let one = || Scene::new(Source::Cpu).with(Task, "backup", 20, turns(1000));
    assert_eq!(one().verdict(turns(1021), Some(25)), Verdict::Unknown);
    assert_eq!(one().verdict(between(), Some(25)), Verdict::Unknown);

    let mut two = one().with(Task, "cron", 20, turns(3000));
    let ends = turns(1021).chain(turns(3021));
    for resolution_ms in [1, 1000] {
        assert_eq!(
            two.judge(ends.clone(), None, resolution_ms).verdict,
            Verdict::Machine
        );
    }
    two.header.priority = Priority::Idle;
    assert_eq!(two.verdict(ends, Some(25)), Verdict::Unknown);
}

#[test]
fn a_burst_is_one_piece_of_evidence() {
    let scene = Scene::new(Source::Cpu).with(CauseKind::Host, "the host", 900, turns(1000));
    let burst = scene.judge(1000..1900, None, 1);
    assert!(
        burst.in_stall == 900 && burst.p > 0.04 && burst.verdict == Verdict::Unknown,
        "{burst:?}"
    );

    let scene = service().with(Stopped, "a freeze", 100, turns(1000));
    assert_eq!(
        scene.verdict([1101; 200].into_iter().chain(between()), Some(120)),
        Verdict::Partly
    );
}

#[test]
fn requests_at_random_meet_stalls_as_often_as_chance_says() {
    let scene = Scene::new(Source::Cpu).with(CauseKind::Host, "the host", 200, turns(1000));
    for (duration_ms, resolution_ms) in [(None, 1), (None, 1000), (Some(300), 1), (Some(300), 1000)]
    {
        let mut random = fastrand::Rng::with_seed(23);
        let events = scene.judge(
            (0..50_000).map(|_| random.i64(0..600_000)),
            duration_ms,
            resolution_ms,
        );
        assert!(
            (events.in_stall as f64 / events.by_chance - 1.0).abs() < 0.12,
            "{} {}",
            events.in_stall,
            events.by_chance
        );
        assert_eq!(events.verdict, Verdict::Unknown);
    }
}

#[test]
fn while_the_watch_alone_is_stopped_nothing_is_judged() {
    let scene = service().with(Stopped, "the watch", 5000, turns(1000));
    for duration_ms in [None, Some(100)] {
        assert_eq!(scene.judge(turns(3000), duration_ms, 1).unwatched, 30);
    }
    assert_eq!(scene.verdict(turns(6001), Some(5010)), Verdict::Machine);
}

#[test]
fn time_that_two_threads_lost_counts_once_and_hides_nothing() {
    let beside_own =
        service()
            .with(Task, "backup", 100, turns(1000))
            .with(Task, "own", 100, turns(1001));
    assert_eq!(beside_own.verdict(turns(1103), Some(105)), Verdict::Machine);

    let within_a_long_one = service().with(Task, "backup", 100, turns(1000)).with(
        Blocked,
        "the disk",
        2000,
        turns(500),
    );
    let events = within_a_long_one.judge(turns(1103), Some(105), 1);
    assert!(events.in_stall == 30 && events.culprits[0].name == "backup");

    let twice = service()
        .with(Task, "backup", 22, turns(1000))
        .with(Task, "cron", 22, turns(1001));
    assert_eq!(twice.verdict(turns(1050), Some(100)), Verdict::NotMachine);
}

#[test]
fn a_thread_that_is_held_most_of_the_time_counts_only_if_no_other_can_have_served() {
    let mut scene = service().with(Task, "backup", 80, (0..6000).map(|turn| turn * 100));
    for (other_turns, verdict) in [(30, Verdict::Unknown), (2, Verdict::Machine)] {
        scene.other_turns = Some(other_turns);
        assert_eq!(scene.verdict(turns(1000), Some(300)), verdict);
    }
}

#[test]
fn neither_fast_requests_nor_a_watch_that_saw_only_a_part_clear_the_machine() {
    let mut scene = service().with(Task, "backup", 100, turns(1000));
    let slow = turns(1103).map(|ms| (ms, Some(103)));
    let usual = (0..2000).map(|turn| (5000 + turn * 250, Some(5)));
    assert_eq!(
        scene.judge_each(slow.chain(usual), 1).verdict,
        Verdict::Unknown
    );

    scene.lines.push(Line::Missed(Missed {
        reason: PARTLY_UNSEEN.into(),
        ..Missed::default()
    }));
    assert_eq!(scene.verdict(between(), Some(100)), Verdict::Unknown);
}

#[test]
fn what_may_have_taken_much_of_each_request_does_not_clear_the_machine() {
    let a_third = service().with(Task, "backup", 33, turns(1000));
    let events = a_third.judge(turns(1050), Some(100), 1);
    assert_eq!(
        (events.verdict, events.in_stall, events.in_doubt),
        (Verdict::Unknown, 0, 30)
    );

    // Each look spans 25 ms, of which the thread waited for 8 at an unknown time.
    let mut spread = service();
    spread.lines.extend(turns(1000).map(|ms| {
        Line::Waits(Waits {
            start: at(ms),
            causes: vec![StallCause::new(Task, "backup", 8 * MS)],
            spans: vec![vec![0, 25_000, 8_000]],
        })
    }));
    assert_eq!(spread.verdict(turns(1020), Some(14)), Verdict::Unknown);
    assert_eq!(spread.verdict(turns(1050), Some(60)), Verdict::NotMachine);
}

#[test]
fn a_service_whose_work_went_unseen_does_not_clear_the_machine() {
    let mut scene = service();
    for (unseen_ms, verdict) in [(50, Verdict::NotMachine), (300, Verdict::Unknown)] {
        scene.time_spent = Some(TimeSpent {
            running_ns: 1000 * MS,
            unseen_ns: unseen_ms * MS,
            ..TimeSpent::default()
        });
        assert_eq!(scene.verdict(between(), Some(100)), verdict);
    }
}

#[test]
fn requests_that_are_logged_at_their_start_are_noticed_where_half_fit_either_way() {
    let quota = (0..6000)
        .map(|turn| turn * 100)
        .filter(|ms| ms % 200 == 0 || ms % 20_000 == 900);
    let scene = service().with(Throttled, "CPU quota", 60, quota);
    let events = scene.judge(turns(999), Some(90), 1);
    assert_eq!((events.verdict, events.in_stall), (Verdict::Unknown, 15));
    assert!(events.reason.contains("other end"));
}
