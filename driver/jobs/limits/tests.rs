use super::LimitVerdict::{Exceeded, Met, Undecided};
use super::*;
use crate::specimen::{self, interruptions, record, sampled, zen3_runs};
use latfloor::record::{Loss, Run};

fn limits(rule: &str) -> Limits {
    Limits {
        rules: vec![Rule::parse(rule).unwrap()],
        required_options: Vec::new(),
    }
}

fn verdict(rule: &str, record: &Record) -> LimitVerdict {
    limits(rule).judge(std::slice::from_ref(record))[0].verdict
}

fn interval(figure: &str, record: &Record) -> (f64, f64) {
    let limits = limits(&format!("{figure} < 1ms"));
    let judgement = limits.judge(std::slice::from_ref(record)).remove(0);
    (judgement.sum.low, judgement.sum.high.unwrap_or(f64::MAX))
}

#[test]
fn a_slow_disk_gets_a_verdict_on_its_p99_from_rounds_that_have_none() {
    let disk = |rounds| record([sampled("a/b", &vec![vec![14e6; 20]; rounds])]);
    assert_eq!(verdict("a/b.p99 < 10ms", &disk(5)), Exceeded);
    // Of independent samples it takes 368 to show that under 1 % are slower.
    assert_eq!(verdict("a/b.p99 < 20ms", &disk(18)), Undecided);
    assert_eq!(verdict("a/b.p99 < 20ms", &disk(19)), Met);
    assert_eq!(verdict("a/b.p99 < 10ms", &disk(4)), Undecided);
}

#[test]
fn slow_samples_in_one_round_say_less_than_as_many_in_all() {
    let round = |slow: usize| [vec![100.0; 10_000 - slow], vec![900.0; slow]].concat();
    let spread = |slow: usize| record([sampled("a/b", &vec![round(slow); 10])]);
    let bunched = |slow: usize| {
        record([sampled(
            "a/b",
            &[vec![round(0); 9], vec![round(10 * slow)]].concat(),
        )])
    };

    let rule = "a/b.p99 < 500ns";
    assert_eq!(
        [verdict(rule, &spread(50)), verdict(rule, &spread(300))],
        [Met, Exceeded]
    );
    assert_eq!(
        [verdict(rule, &bunched(50)), verdict(rule, &bunched(300))],
        [Undecided; 2]
    );
    assert_eq!(verdict("a/b.p99 < 1us", &bunched(300)), Met);
}

#[test]
fn intervals_hold_the_true_percentile_where_rounds_differ() {
    let mut random = fastrand::Rng::with_seed(21);
    let mut round = |samples: usize| {
        let scale = 1000.0 * (1.0 + random.f64());
        Vec::from_iter((0..samples).map(|_| scale * (1.0 - random.f64().ln())))
    };
    let truth = sampled("a/b", &Vec::from_iter((0..4000).map(|_| round(50))))
        .ns
        .unwrap();

    let mut misses = 0;
    for _ in 0..100 {
        let run = record([sampled("a/b", &Vec::from_iter((0..8).map(|_| round(300))))]);
        for (figure, truth) in [("a/b.p50", truth.p50), ("a/b.p99", truth.p99)] {
            let (low, high) = interval(figure, &run);
            misses += i32::from(!(low..=high).contains(&truth.unwrap()));
            assert!(high < 5.0 * low, "{figure}: {low} to {high}");
        }
    }
    assert!(misses <= 10, "{misses} of 200");
}

#[test]
fn rounds_that_agree_do_not_decide_a_limit_that_another_run_could_cross() {
    let round = Vec::from_iter((1..=2000).map(f64::from));
    let run = record([sampled("a/b", &vec![round; 20])]);
    assert_eq!(
        [1500, 1720, 1880, 1995].map(|ns| verdict(&format!("a/b.p90 < {ns}ns"), &run)),
        [Exceeded, Undecided, Undecided, Met]
    );

    let pooled = limits("a/b.p90 < 1880ns").judge(&vec![run; 9])[0].verdict;
    assert_eq!(pooled, Met);
}

#[test]
fn five_real_runs_of_one_machine_seldom_contradict_each_other() {
    let runs = zen3_runs();
    let ids = runs[0]
        .cases
        .iter()
        .filter(|case| case.implementation == Implementation::Rust);
    let mut contradicted = 0;
    let mut cases = 0;
    for case in ids.filter(|case| case.figures().is_some()) {
        let intervals = Vec::from_iter(
            runs.iter()
                .map(|run| interval(&format!("{}.p99", case.id), run)),
        );
        contradicted += i32::from(
            intervals
                .iter()
                .any(|(low, _)| intervals.iter().any(|(_, high)| high < low)),
        );
        cases += 1;
    }
    assert!(
        cases > 50 && contradicted * 10 <= cases,
        "{contradicted} of {cases}"
    );
}

#[test]
fn a_sum_adds_its_terms_and_is_exceeded_by_any_that_is_too_much_alone() {
    let run = record([
        sampled("a/b", &vec![vec![100.0; 200]; 5]),
        sampled("c/d", &vec![vec![50.0; 200]; 5]),
    ]);
    assert_eq!(
        limits("4 * a/b.p99 + 2 * c/d.p50 < 1us").judge(std::slice::from_ref(&run))[0]
            .sum
            .value,
        Some(500.0)
    );
    assert_eq!(verdict("4 * a/b.p99 + 2 * c/d.p50 < 501ns", &run), Met);
    assert_eq!(verdict("4 * a/b.p99 + 2 * c/d.p50 < 499ns", &run), Exceeded);
    assert_eq!(verdict("a/b.p99 + e/f.p99 < 1s", &run), Undecided);
    assert_eq!(verdict("a/b.p99 + e/f.p99 < 99ns", &run), Exceeded);
}

#[test]
fn what_was_not_measured_whole_or_as_asked_is_never_met() {
    let good = record([sampled("a/b", &vec![vec![100.0; 200]; 5])]);
    assert_eq!(verdict("a/b.p99 < 1s", &good), Met);
    for rule in [
        "a/c.p99 < 1s",
        "a/b.floor < 1s",
        "a/b.stall_rate < 9/s",
        "a/b.p99.99 < 1s",
    ] {
        assert_eq!(verdict(rule, &good), Undecided, "{rule}");
    }

    let faults: [fn(&mut Case); 3] = [
        |case| case.status = Status::Unsupported,
        |case| case.histogram = None,
        |case| {
            case.lost.push(Loss {
                failed: true,
                ..Loss::default()
            })
        },
    ];
    for fault in faults {
        let mut run = good.clone();
        fault(&mut run.cases[0]);
        assert_eq!(verdict("a/b.p99 < 1s", &run), Undecided);
    }

    for (value, expected) in [(4096, Met), (2300, Undecided)] {
        let mut limits = limits("a/b.p99 < 1s");
        limits.required_options.push(RequiredOption {
            text: String::new(),
            ids: vec!["a/b".into()],
            key: "size".into(),
            value,
            default: Some(4096),
        });
        assert_eq!(
            limits.judge(std::slice::from_ref(&good))[0].verdict,
            expected
        );
    }
}

#[test]
fn a_slow_tail_in_every_round_is_exceeded_however_the_rest_drifts() {
    let round = |number: usize| [vec![[1e6, 2e6][number / 4]; 80], vec![50e6; 20]].concat();
    let disk = record([sampled("a/b", &Vec::from_iter((0..8).map(round)))]);
    assert_eq!(verdict("a/b.p99 < 10ms", &disk), Exceeded);
}

#[test]
fn a_max_is_the_longest_delay_that_any_part_of_the_run_saw() {
    let with = |maxima: &[f64]| {
        record([sampled(
            "a/b",
            &Vec::from_iter(maxima.iter().map(|ns| vec![10.0, *ns])),
        )])
    };
    assert_eq!(verdict("a/b.max < 1us", &with(&[1001.0])), Exceeded);
    assert_eq!(
        verdict("a/b.max < 1us", &with(&[800.0, 790.0, 805.0, 810.0, 795.0])),
        Met
    );
    assert_eq!(
        verdict("a/b.max < 1us", &with(&[100.0, 50.0, 810.0, 300.0, 90.0])),
        Met
    );

    let mut record = with(&[800.0; 5]);
    record.cases[0].floor_rounds_max_ns = Some(1001.0);
    assert_eq!(verdict("a/b.max < 1us", &record), Exceeded);

    let mut searched = with(&[800.0; 5]);
    let report =
        r#"{"method": "schedstat", "causes_observed_ns": 1e9, "explained": [{"length_ns": 13e6}]}"#;
    let stalls = searched.cases[0].stalls.get_or_insert_default();
    stalls.observed_ns = 2e9;
    stalls.cause_report = serde_json::from_str(report).unwrap();
    let limits = limits("a/b.max < 1ms");
    let judgement = &limits.judge(std::slice::from_ref(&searched))[0];
    assert_eq!(
        (judgement.verdict, judgement.sum.value, judgement.watched_ns),
        (Exceeded, Some(13e6), Some(3e9))
    );
}

#[test]
fn rates_get_the_poisson_interval_and_none_seen_is_not_zero() {
    let quiet = record([interruptions(&[])]);
    assert_eq!(verdict("jitter/gaps.stall_rate < 0.38/s", &quiet), Met);
    assert_eq!(
        verdict("jitter/gaps.stall_rate < 0.36/s", &quiet),
        Undecided
    );

    // For 100 events it runs from 81.4 to 121.6.
    let busy = record([interruptions(&[(10, 2e6)])]);
    for (limit, expected) in [
        (8.1, Exceeded),
        (8.2, Undecided),
        (12.1, Undecided),
        (12.2, Met),
    ] {
        assert_eq!(
            verdict(&format!("jitter/gaps.stall_rate < {limit}/s"), &busy),
            expected
        );
    }
    assert_eq!(verdict("jitter/gaps.time_lost < 1%", &busy), Exceeded);
    assert_eq!(verdict("jitter/gaps.time_lost < 3%", &busy), Met);
}

#[test]
fn repeated_looks_widen_a_floors_interval() {
    let mut case = specimen::beside_neighbour(100.0, 0.1);
    for round in &mut case.floor.as_mut().unwrap().rounds {
        round.ns += f64::from(round.number % 3) * 4.0 - 4.0;
    }
    let mut run = record([case]);
    let once = interval("a/b.floor", &run);
    run.run = Some(Run {
        looks: Some(5),
        ..Run::default()
    });
    let often = interval("a/b.floor", &run);
    assert!(often.0 < once.0 && once.0 < 100.0 && 100.0 < once.1 && once.1 < often.1);
}

#[test]
fn a_limit_above_every_sample_is_met_once_there_are_enough() {
    let mut random = fastrand::Rng::with_seed(24);
    for _ in 0..20 {
        let round = |_| Vec::from_iter((0..80).map(|_| 2e5 / (0.01 + random.f64())));
        let run = record([sampled("a/b", &Vec::from_iter((0..5).map(round)))]);
        assert_eq!(verdict("a/b.p99 < 1s", &run), Met);
    }
}

#[test]
fn memory_is_no_disk_and_an_interrupted_watch_meets_no_tail() {
    let mut run = record([sampled("a/b", &vec![vec![100.0; 200]; 5])]);
    run.partial = true;
    assert_eq!(
        ["p50", "p99", "max"].map(|figure| verdict(&format!("a/b.{figure} < 1s"), &run)),
        [Met, Undecided, Undecided]
    );
    run.partial = false;
    run.warnings.push(specimen::warning("no-device", "a/b"));
    assert_eq!(verdict("a/b.p99 < 1s", &run), Undecided);
}

#[test]
fn a_case_that_missed_its_cache_gets_no_verdict() {
    let mut record = record([sampled("memory/l3", &vec![vec![90.0; 200]; 6])]);
    assert_eq!(verdict("memory/l3.p50 < 20ns", &record), Exceeded);

    let missed = specimen::warning("missed-level", "memory/l3");
    record.warnings.push(missed);
    assert_eq!(verdict("memory/l3.p50 < 20ns", &record), Undecided);
}

#[test]
fn runs_that_are_each_too_short_decide_together_unless_their_settings_differ() {
    let run = || record([sampled("a/b", &vec![vec![14e6; 20]; 5])]);
    let mut runs = [(); 5].map(|()| run());
    let pooled = |runs: &[Record]| limits("a/b.p99 < 20ms").judge(runs)[0].verdict;
    assert_eq!([pooled(&runs[..1]), pooled(&runs)], [Undecided, Met]);

    runs[4].cases[0].settings.insert("size".into(), 9.into());
    assert_eq!(pooled(&runs), Undecided);
}

#[test]
fn one_slow_run_among_many_is_not_pooled_away() {
    let run = |ns| record([sampled("a/b", &vec![vec![ns; 200]; 5])]);
    let runs = [100.0, 100.0, 900.0, 100.0, 100.0].map(run);
    assert_ne!(limits("a/b.p99 < 500ns").judge(&runs)[0].verdict, Met);
    assert_eq!(limits("a/b.max < 500ns").judge(&runs)[0].verdict, Exceeded);
}

#[test]
fn a_pooled_rule_counts_only_the_runs_that_have_its_case() {
    let runs = ["a/b", "c/d", "a/b"].map(|id| record([sampled(id, &vec![vec![100.0; 200]; 5])]));
    assert_eq!(limits("a/b.p50 < 500ns").judge(&runs)[0].runs, 2);
}

#[test]
fn an_exceeded_tail_names_the_task_behind_delays_of_that_length() {
    use latfloor::record::{CauseKind, CauseReport, Culprit, Gap, Method, Part};
    let gap = |name: &str, length_ns| Gap {
        length_ns,
        parts: vec![Part {
            culprit: Culprit::new(CauseKind::Task, name),
            ns: length_ns,
        }],
        ..Gap::default()
    };
    let mut watcher = interruptions(&[(1, 3e6)]);
    watcher.stalls.as_mut().unwrap().cause_report = Some(CauseReport {
        method: Method::Schedstat,
        causes_observed_ns: 3e9,
        causes: Vec::from_iter(["backup", "cron"].map(|name| latfloor::record::Cause {
            culprit: Culprit::new(CauseKind::Task, name),
            lost_ns: 1e8,
            ..Default::default()
        })),
        explained: [vec![gap("backup", 3e6)], vec![gap("cron", 0.2e6); 30]].concat(),
        lost_events: 0,
    });
    let round = [vec![1e4; 180], vec![3e6; 20]].concat();
    let run = [record([sampled("a/b", &vec![round; 5]), watcher])];
    let cause = |rule| limits(rule).judge(&run)[0].cause.clone();

    let named = cause("a/b.p99 < 1ms").unwrap();
    assert!(
        named.contains("backup") && !named.contains("cron"),
        "{named}"
    );
    assert_eq!(
        [cause("a/b.p99 < 1us"), cause("a/b.p99 < 1s")],
        [None, None]
    );
}

#[test]
fn a_slow_sync_names_a_writer_only_if_its_own_disk_was_busy() {
    use latfloor::record::{CauseKind, Culprit, DiskActivity, Writer};
    let cause = |device_bytes| {
        let mut sync = sampled("a/b", &vec![vec![14e6; 20]; 5]);
        sync.disk = Some(DiskActivity {
            observed_ns: 1e9,
            device_bytes: Some(device_bytes),
            writers: vec![Writer {
                culprit: Culprit::new(CauseKind::Task, "backup"),
                bytes: 500_000_000,
            }],
            ..DiskActivity::default()
        });
        limits("a/b.p99 < 1ms")
            .judge(&[record([sync])])
            .remove(0)
            .cause
    };
    assert!(cause(500_000_000).unwrap().contains("backup"));
    assert_eq!(cause(0), None);
}
