//! Whole comparisons, from records to verdicts.

use super::{Comparison, Names, compare, compare_chosen};
use crate::figure::estimate::SamplingUnit;
use crate::figure::verdict::Verdict::{Faster, Same, Slower, Unclear};
use crate::figure::verdict::{Note, Verdict};
use crate::output::page;
use crate::output::report::{Form, Report};
use crate::specimen::{beside_neighbour, case, floor, interruptions, record, sampled, warning};
use latfloor::record::{Case, Implementation, Quantity, Record, Run, Witnesses};
use serde_json::{Value, json};

fn obstacles(comparison: &Comparison) -> Vec<&str> {
    let codes = comparison.obstacles.iter().map(|each| each.code.as_str());
    codes.collect()
}

fn boot(id: usize, level: f64) -> Record {
    let mut record = record([case("a/b", &[level; 10])]);
    record.host.boot_id = id.to_string();
    record
}

#[test]
fn with_enough_boots_their_variation_decides() {
    let boots = |levels: &[f64]| {
        levels
            .iter()
            .enumerate()
            .map(|(id, level)| boot(id, *level))
            .collect::<Vec<_>>()
    };
    let a = boots(&[100.0, 125.0, 90.0]);
    let mut b = boots(&[160.0, 105.0, 140.0]);
    let within_one_boot = compare(&a[..1], &b[..1], 5.0);
    for record in &mut b {
        record.host.boot_id += " later";
    }
    let many = compare(&a, &b, 5.0);
    let one = compare(&a[..1], &b[..1], 5.0);
    assert_eq!(
        (many.cases[0].usual.unit, many.cases[0].usual.verdict),
        (SamplingUnit::Boots, Unclear)
    );
    assert_eq!(
        (one.cases[0].usual.unit, one.cases[0].usual.verdict),
        (SamplingUnit::Rounds, Slower)
    );
    assert_eq!(
        [&many, &one, &within_one_boot].map(|comparison| comparison
            .warnings
            .iter()
            .any(|warning| warning.code == "one-boot")),
        [false, true, false]
    );
}

#[test]
fn a_case_that_some_boots_lack_or_that_is_probably_far_slower_is_an_obstacle() {
    let mut lacking = [0, 1, 2].map(|id| boot(id, 100.0));
    let whole = lacking.clone();
    lacking[1].cases.clear();
    assert_eq!(
        compare(&whole, &lacking, 5.0).obstacles[0].message,
        "a/b was measured in only 2 of B's 3 records"
    );
    let among_many = |id, level| {
        let mut record = boot(id, level);
        record
            .cases
            .extend((0..60).map(|other| case(&format!("x/{other}"), &[100.0; 10])));
        record
    };
    let a = [0, 1, 2].map(|id| among_many(id, 100.0));
    let comparison = compare(
        &a,
        &[
            among_many(0, 120.0),
            among_many(1, 300.0),
            among_many(2, 640.0),
        ],
        5.0,
    );
    assert!(
        comparison.cases[0].usual.verdict == Unclear
            && obstacles(&comparison)[0] == "looks-far-slower"
    );
}

#[test]
fn pairing_cancels_shared_noise_but_only_within_one_run() {
    let drifting = [100.0, 180.0, 130.0, 90.0, 160.0, 200.0, 110.0, 150.0];
    let side = |factor: f64, run: &str| {
        let run = Some(Run {
            pairing: Some(run.into()),
            ..Default::default()
        });
        [Record {
            run,
            ..record([case("a/b", &drifting.map(|ns| ns * factor))])
        }]
    };
    assert_eq!(
        compare(&side(1.0, "x"), &side(1.1, "x"), 5.0).cases[0]
            .usual
            .verdict,
        Slower
    );
    assert_eq!(
        compare(&side(1.0, "x"), &side(1.1, "y"), 5.0).cases[0]
            .usual
            .verdict,
        Unclear
    );
}

#[test]
fn what_failed_went_missing_or_was_set_differently_is_an_obstacle() {
    let a = record(["x/kept", "x/gone", "x/broken", "x/resized"].map(|id| case(id, &[100.0; 10])));
    let mut b =
        record(["x/kept", "x/new", "x/broken", "x/resized"].map(|id| case(id, &[300.0; 10])));
    b.cases[2].stop(&latfloor::error::Stop::Failed("it crashed".into()));
    b.cases[3].settings.insert("size".into(), 1024.into());
    let comparison = compare(&[a], &[b], 5.0);
    assert_eq!(
        comparison
            .cases
            .iter()
            .map(|case| case.usual.verdict)
            .collect::<Vec<_>>(),
        [Slower, Unclear]
    );
    assert_eq!(
        comparison
            .unmatched
            .iter()
            .map(|case| case.id.as_str())
            .collect::<Vec<_>>(),
        ["x/gone", "x/broken", "x/new"]
    );
    assert_eq!(
        obstacles(&comparison),
        ["missing", "failed", "different-settings"]
    );
}

fn has_warning(comparison: &Comparison, code: &str) -> bool {
    comparison
        .warnings
        .iter()
        .any(|warning| warning.code == code)
}

#[test]
fn a_run_counts_once_and_never_against_itself() {
    let a = record([case("a/b", &[100.0, 110.0, 90.0, 105.0, 95.0])]);
    let b = record([case("a/b", &[110.0, 120.0, 100.0, 115.0, 105.0])]);
    let copies = |record: &Record| {
        Vec::from_iter((0..10).map(|copy| Record {
            label: Some(copy.to_string()),
            ..record.clone()
        }))
    };

    let repeated = compare(&copies(&a), &copies(&b), 5.0);
    assert_eq!(repeated.cases[0].usual.units, 5);
    assert!(has_warning(&repeated, "repeated-run") && !repeated.cases[0].regressed());

    let overlapping = compare(&copies(&a), &[a, b], 5.0);
    assert!(has_warning(&overlapping, "run-on-both-sides") && !overlapping.obstacles.is_empty());
}

#[test]
fn a_side_of_mixed_configurations_gets_no_verdict() {
    let run = |level, kernel: &str| {
        let mut run = boot(0, level);
        run.host.kernel = kernel.into();
        run
    };
    let comparison = compare(
        &[run(100.0, "old")],
        &[run(100.0, "old"), run(4800.0, "new")],
        5.0,
    );
    assert_eq!(comparison.cases[0].usual.note, Some(Note::MixedSide));
    assert!(!comparison.obstacles.is_empty());
}

#[test]
fn a_large_erratic_change_zeros_and_a_quota_do_not_pass() {
    let obstacles = |b: Record| compare(&[boot(0, 100.0)], &[b], 5.0).obstacles;
    let erratic = [
        100.0, 9000.0, 50.0, 7000.0, 60.0, 8000.0, 55.0, 6000.0, 260.0, 260.0,
    ];
    assert_eq!(
        obstacles(record([case("a/b", &erratic)]))[0].code,
        "looks-far-slower"
    );
    assert_eq!(obstacles(boot(0, 0.0))[0].code, "zero-times");

    let mut throttled = boot(0, 100.0);
    assert!(obstacles(throttled.clone()).is_empty());
    throttled.activity.throttled_periods = Some(1);
    assert!(obstacles(throttled.clone()).is_empty());
    throttled.activity.throttled_periods = Some(3);
    assert_eq!(obstacles(throttled)[0].code, "throttled-unevenly");
}

/// The verdicts on the time lost and on the stall rate.
fn interruption_verdicts(a: &[(u64, f64)], b: &[(u64, f64)]) -> [Verdict; 2] {
    let comparison = compare(
        &[record([interruptions(a)])],
        &[record([interruptions(b)])],
        5.0,
    );
    assert!(comparison.unmatched.is_empty());
    let case = &comparison.cases[0];
    [case.usual.verdict, case.tail.as_ref().unwrap().verdict]
}

#[test]
fn interruptions_are_judged_by_what_they_take_and_not_by_their_length() {
    let ticks = (100, 5e3);
    let devices = (20, 30e3);
    assert_eq!(
        interruption_verdicts(&[ticks], &[(1000, 5e3)]),
        [Slower, Same]
    );
    assert_eq!(
        interruption_verdicts(&[(1000, 5e3), devices], &[devices]),
        [Faster, Same]
    );
    assert_eq!(
        interruption_verdicts(&[(1000, 80e3)], &[(40, 2e6)]),
        [Unclear, Slower]
    );
    assert_eq!(
        interruption_verdicts(&[(2, 2e6)], &[(2, 2e6)]),
        [Unclear, Unclear]
    );
}

#[test]
fn none_seen_is_a_result() {
    assert_eq!(interruption_verdicts(&[], &[]), [Same, Same]);
    assert_eq!(interruption_verdicts(&[], &[(100, 5e3)]), [Slower, Same]);
    assert_eq!(interruption_verdicts(&[(10, 2e6)], &[]), [Faster, Faster]);
}

#[test]
fn rare_long_stalls_are_not_trimmed_from_the_time_lost() {
    let ticks = interruptions(&[(100, 5e3)]);
    let mut stalled = ticks.clone();
    for round in &mut stalled.rounds[..2] {
        round.ns.mean = Some(155e3);
    }
    stalled.stalls.as_mut().unwrap().per_cpu[0].lost_ns = Some(35e6);

    let change = &compare(&[record([ticks])], &[record([stalled])], 5.0).cases[0].usual;
    assert_eq!([change.a, change.b], [0.5e6, 3.5e6]);
    assert_ne!(change.verdict, Same);
}

fn separate(a: Case, b: Case) -> Comparison {
    compare(&[record([a])], &[record([b])], 5.0)
}

fn verdict(comparison: &Comparison, quantity: Quantity) -> (Verdict, Option<Note>) {
    let change = comparison.cases[0].of(quantity).unwrap();
    (change.verdict, change.note)
}

#[test]
fn a_neighbour_that_left_does_not_hide_a_slower_floor() {
    let comparison = separate(beside_neighbour(100.0, 0.8), beside_neighbour(110.0, 0.1));
    assert_eq!(verdict(&comparison, Quantity::Floor), (Slower, None));
    assert_eq!(verdict(&comparison, Quantity::P50).0, Unclear);
    assert!(comparison.cases[0].regressed());
}

#[test]
fn interleaved_sides_keep_a_p50_that_their_own_load_moved() {
    let side = |shared| {
        let run = Some(Run {
            pairing: Some("x".into()),
            ..Run::default()
        });
        [Record {
            run,
            ..record([beside_neighbour(100.0, shared)])
        }]
    };
    assert_eq!(
        verdict(&compare(&side(0.1), &side(0.8), 5.0), Quantity::P50),
        (Slower, None)
    );
}

#[test]
fn floors_are_compared_at_a_core_to_core_latency_that_both_sides_saw() {
    let at = |floors: &[(f64, f64)]| {
        let mut floors = floors
            .iter()
            .map(|(ns, core_to_core_ns)| floor(*ns, Some(*core_to_core_ns)));
        let nearest = floors.next().unwrap();
        let found = case("a/b", &[nearest.ns; 10]);
        Case {
            floor: Some(nearest),
            other_floors: floors.collect(),
            ..found
        }
    };
    let near = (1000.0, 55.0);
    let far = (1500.0, 216.0);

    let common = separate(at(&[near, far]), at(&[(1500.0, 225.0)]));
    assert_eq!(verdict(&common, Quantity::Floor).0, Same);
    assert_eq!(
        common.cases[0].floors.as_ref().unwrap().core_to_core_ns,
        Some([216.0, 225.0])
    );

    let none = separate(at(&[near]), at(&[far]));
    assert_eq!(verdict(&none, Quantity::Floor).0, Unclear);
    assert!(!none.cases[0].looks_far_slower());
}

#[test]
fn between_single_runs_a_p50_or_a_variable_floor_counts_only_beyond_one_and_a_half_times() {
    let variable = |ns| Case {
        steady: Some(false),
        ..beside_neighbour(ns, 0.0)
    };
    for quantity in [Quantity::Floor, Quantity::P50] {
        let against = |ns| verdict(&separate(variable(100.0), variable(ns)), quantity);
        assert_eq!(against(145.0), (Unclear, Some(Note::NeedsRuns)));
        assert_eq!(against(155.0), (Slower, None));
    }
}

#[test]
fn with_three_runs_a_side_a_variable_case_is_judged_by_its_own_scatter() {
    let runs = |floors: [f64; 3]| {
        floors.map(|ns| {
            record([Case {
                steady: Some(false),
                ..beside_neighbour(ns, 0.0)
            }])
        })
    };
    let against = |a, b| {
        let comparison = compare(&runs(a), &runs(b), 5.0);
        let floor = comparison.cases[0].leading();
        (floor.unit, floor.verdict)
    };

    assert_eq!(
        against([99.0, 100.0, 101.0], [129.0, 130.0, 131.0]),
        (SamplingUnit::Runs, Slower)
    );
    assert_eq!(
        against([80.0, 100.0, 125.0], [104.0, 130.0, 162.0]),
        (SamplingUnit::Runs, Unclear)
    );
}

#[test]
fn a_neighbour_accounts_for_a_p50_only_on_the_side_that_had_it_and_only_so_far() {
    let side = |ns, shared| {
        let witnesses = Some(Witnesses {
            shared: Some(shared),
            ..Witnesses::default()
        });
        [Record {
            witnesses,
            ..record([case("a/b", &[ns; 10])])
        }]
    };
    let against = |a, b: [Record; 1]| compare(&side(100.0, a), &b, 5.0).cases[0].usual.verdict;

    assert_eq!(against(0.05, side(200.0, 0.8)), Unclear);
    assert_eq!(against(0.05, side(260.0, 0.8)), Slower);
    assert_eq!(against(0.8, side(200.0, 0.05)), Slower);
}

#[test]
fn the_frequency_is_one_result_and_the_floors_are_judged_in_cycles() {
    let at = |ghz: f64, cycles: f64| {
        let mut case = beside_neighbour(cycles / ghz, 0.0);
        for round in &mut case.floor.as_mut().unwrap().rounds {
            round.cycles = Some(cycles);
        }
        case
    };
    let against = |ghz, cycles| {
        let comparison = separate(at(3.0, 300.0), at(ghz, cycles));
        (
            verdict(&comparison, Quantity::Floor).0,
            comparison.frequency_regression().is_some(),
        )
    };

    assert_eq!(against(2.7, 300.0), (Same, false));
    assert_eq!(against(2.3, 300.0), (Slower, true));
    assert_eq!(against(3.3, 330.0), (Slower, false));

    let mut other_model = record([at(2.7, 300.0)]);
    other_model.host.cpu = "another".into();
    let mut first = record([at(3.0, 300.0)]);
    first.host.cpu = "one".into();
    let comparison = compare(&[first], &[other_model], 5.0);
    assert!(comparison.cases[0].regressed() && comparison.frequency.is_none());
}

#[test]
fn a_tail_is_judged_even_where_it_left_too_few_samples_for_a_p99() {
    let disk = |ns: f64, samples: usize| {
        sampled(
            "a/b",
            &vec![[vec![100.0; samples - 2], vec![ns; 2]].concat(); 6],
        )
    };
    for samples in [10, 50] {
        let comparison = separate(disk(200.0, 150), disk(40_000.0, samples));
        assert_eq!(
            verdict(&comparison, Quantity::P99),
            (Slower, None),
            "{samples} samples"
        );
    }
}

#[test]
fn controls_and_references_fail_a_check_only_when_named() {
    let side = |ns| {
        let reference = Case {
            implementation: Implementation::C,
            ..case("a/b", &[ns; 10])
        };
        [record([
            case("a/b", &[100.0; 10]),
            reference,
            case("getpid/empty", &[ns; 10]),
        ])]
    };
    let failing = |named: &[String]| {
        let sides = [side(100.0).into(), side(300.0).into()];
        compare_chosen(sides, 5.0, named, Names::default())
            .with_verdict(Slower)
            .len()
    };

    assert_eq!(failing(&[]), 0);
    assert_eq!(failing(&["getpid".into(), "a".into()]), 0);
    assert_eq!(failing(&["getpid/empty".into(), "a/b".into()]), 2);
}

#[test]
fn a_case_that_missed_its_cache_is_not_judged_and_alone_is_no_pass() {
    let mut missed = record([case("a/b", &[900.0; 10])]);
    missed.warnings.push(warning("missed-level", "a/b"));

    let comparison = compare(&[boot(0, 100.0)], &[missed], 5.0);

    assert_eq!(
        verdict(&comparison, Quantity::P50),
        (Unclear, Some(Note::MissedCache))
    );
    assert_eq!(obstacles(&comparison), ["missed-cache"]);
}

#[test]
fn only_a_shared_cache_may_go_missing() {
    let missing = |steady| {
        let run = |memory| record([case("a/b", &[100.0; 10]), memory]);
        let mut lost = case("memory/x", &[20.0; 10]);
        lost.stop(&latfloor::error::Stop::unsupported(
            "its loads were too slow to be hits",
        ));
        lost.steady = Some(steady);
        let comparison = compare(&[run(case("memory/x", &[20.0; 10]))], &[run(lost)], 5.0);
        obstacles(&comparison).contains(&"missing")
    };
    assert_eq!([true, false].map(missing), [true, false]);
}

#[test]
fn a_steady_floor_that_is_surely_but_unevenly_slower_is_no_pass() {
    let run = |ns: f64| {
        let others = (0..60).map(|other| Case {
            id: format!("x/{other}"),
            ..beside_neighbour(100.0, 0.0)
        });
        record([beside_neighbour(ns, 0.0)].into_iter().chain(others))
    };
    let comparison = compare(&[100.0; 3].map(run), &[115.0, 130.0, 190.0].map(run), 5.0);

    assert_eq!(verdict(&comparison, Quantity::Floor).0, Unclear);
    assert_eq!(obstacles(&comparison), ["looks-far-slower"]);
}

fn revised(case: Case) -> Case {
    Case {
        revision: 1,
        ..case
    }
}

#[test]
fn a_case_whose_timed_code_changed_gets_no_verdict_and_is_no_obstacle() {
    let kept = || case("x/kept", &[100.0; 10]);
    let old = || record([beside_neighbour(100.0, 0.0), kept()]);
    let new = || {
        let slower = Case {
            batch: 64,
            ..beside_neighbour(400.0, 0.0)
        };
        record([revised(slower), kept()])
    };

    for (a, b) in [
        (vec![old()], vec![new()]),
        (vec![old(), new()], vec![new()]),
        (vec![old(), new()], vec![old(), new()]),
    ] {
        let comparison = compare(&a, &b, 5.0);
        for quantity in [Quantity::Floor, Quantity::P50] {
            assert_eq!(
                verdict(&comparison, quantity),
                (Unclear, Some(Note::DifferentRevision))
            );
        }
        assert!(comparison.cases[1].usual.was_tested());
        assert!(has_warning(&comparison, "different-revision"));
        assert!(comparison.obstacles.is_empty());
    }

    let both_new = compare(&[new()], &[new()], 5.0);
    assert_eq!(verdict(&both_new, Quantity::Floor), (Same, None));
}

#[test]
fn a_comparison_of_nothing_but_revised_cases_does_not_pass() {
    let old = case("a/b", &[100.0; 10]);
    let comparison = separate(old.clone(), revised(old));
    assert_eq!(obstacles(&comparison), ["nothing-judged"]);
    assert!(comparison.obstacles[0].message.contains("timed code"));
}

#[test]
fn a_revised_case_does_not_count_in_the_correction_for_many_cases() {
    let noisy = |level: f64| {
        case(
            "x/kept",
            &[0.9, 0.95, 1.0, 1.05, 1.1].map(|factor| level * factor),
        )
    };
    let other = case("x/other", &[100.0; 10]);

    let alone = separate(noisy(100.0), noisy(130.0));
    let a = record([noisy(100.0), other.clone()]);
    let b = record([noisy(130.0), revised(other)]);
    let beside = compare(&[a], &[b], 5.0);

    assert_eq!(
        beside.cases[0].usual.p.unwrap(),
        alone.cases[0].usual.p.unwrap()
    );
}

#[test]
fn the_percentiles_of_interruptions_carry_the_verdicts_on_time_lost_and_stalls() {
    let verdicts = |a, b| {
        let [a, b] = [a, b].map(|each_round| [record([interruptions(&[each_round])])]);
        let case = json!(compare(&a, &b, 5.0).cases[0]);
        ["p50", "time_lost", "p99", "stall_rate"].map(|key| case[key]["verdict"].clone())
    };

    assert_eq!(
        verdicts((100, 5e3), (1000, 5e3)),
        ["slower", "slower", "same", "same"]
    );
    assert_eq!(
        verdicts((1000, 80e3), (40, 2e6)),
        ["unclear", "unclear", "slower", "slower"]
    );
}

#[test]
fn a_comparison_that_could_not_be_made_has_the_keys_of_any_other() {
    let keys = |value: Value| Vec::from_iter(value.as_object().unwrap().keys().cloned());
    let made = json!(compare(&[record([])], &[record([])], 5.0));
    assert_eq!(keys(json!(Comparison::impossible("no"))), keys(made));
}

#[test]
fn the_first_sentence_of_a_warning_that_blocks_is_the_obstacle() {
    let comparison = separate(case("a/b", &[100.0; 2]), case("a/b", &[101.0; 2]));
    let json = json!(comparison);
    let fact = "verdict needs 5 rounds a side, and a/b had fewer";
    let advice = "Measure again with more --rounds or a longer --budget";

    assert_eq!(json["obstacles"], json!([format!("a {fact}")]));
    assert_eq!(
        json["warnings"][1],
        json!({"code": "few-rounds", "message": format!("A {fact}. {advice}.")})
    );
}

#[test]
fn only_the_terminal_has_the_typed_names() {
    let mut comparison = separate(case("a/b", &[100.0; 10]), case("a/b", &[200.0; 10]));
    comparison.typed_names[1] = Some("secret".into());
    let shows_it = |form| comparison.document(form).for_terminal().contains("secret");

    assert!(!page::of(&comparison).contains("secret"));
    assert!(!json!(comparison).to_string().contains("secret"));
    for is_verbose in [false, true] {
        assert!(!shows_it(Form::Markdown { is_verbose }));
        assert!(shows_it(Form::Terminal { is_verbose }));
    }
}

#[test]
fn a_commands_slow_runs_do_not_pass_because_its_typical_time_rose_a_little_too() {
    let command = |typical_ns: f64, slowest_ns: f64| {
        let runs = vec![typical_ns, typical_ns, typical_ns, typical_ns, slowest_ns];
        let mut case = sampled("command/sh", &vec![runs; 10]);
        for round in &mut case.rounds {
            round.cpu_ns = Some(1e6);
        }
        [record([case])]
    };
    for (typical_ns, threshold_percent) in [(1e6, 5.0), (1.3e6, 5.0), (2e6, 200.0)] {
        let comparison = compare(
            &command(1e6, 1e6),
            &command(typical_ns, 2e8),
            threshold_percent,
        );
        assert!(
            obstacles(&comparison).contains(&"uneven-runs"),
            "{typical_ns}"
        );
    }
}

#[test]
fn a_case_that_the_user_named_or_brought_passes_only_within_the_threshold() {
    use latfloor::system::exit::Exit::{Failed, Measured};
    let exit = |id: &str, filter: &str, ns| {
        let sides = [100.0, ns].map(|ns| vec![record([case(id, &[ns; 10])])]);
        compare_chosen(sides, 5.0, &[filter.into()], Names::default()).exit()
    };

    assert_eq!(exit("command/job", "command", 140.0), Failed);
    assert_eq!(exit("command/job", "command", 104.0), Measured);
    assert_eq!(exit("a/b", "a/b", 110.0), Failed);
    assert_eq!(exit("a/b", "a", 110.0), Measured);
}

#[test]
fn a_tail_is_slower_only_if_most_rounds_show_it() {
    let with_bad_rounds = |bad: usize| {
        let round = |ns| [vec![100.0; 190], vec![ns; 10]].concat();
        sampled(
            "a/b",
            &[vec![round(200.0); 6 - bad], vec![round(2000.0); bad]].concat(),
        )
    };
    let passes = |bad| {
        let exit = separate(with_bad_rounds(0), with_bad_rounds(bad)).exit();
        exit == latfloor::system::exit::Exit::Measured
    };
    assert_eq!([1, 3, 4, 6].map(passes), [true, true, false, false]);
}

#[test]
fn one_burst_of_stalls_is_no_regression() {
    let mut burst = interruptions(&[(100, 5e3)]);
    burst.stalls.as_mut().unwrap().count = 200;
    for (number, round) in burst.rounds.iter_mut().enumerate() {
        round.watch = Some(latfloor::record::Watch {
            observed_ns: 1e9,
            stalls: if number == 3 { 200 } else { 0 },
        });
    }
    let comparison = separate(interruptions(&[(100, 5e3)]), burst);
    assert_eq!(verdict(&comparison, Quantity::StallRate).0, Unclear);
    assert!(comparison.obstacles.is_empty());
}

#[test]
fn like_warnings_on_many_cases_are_one_in_the_text() {
    let side = |size: u32| {
        let sized = |id| Case {
            settings: [("size".into(), size.into())].into(),
            ..case(id, &[100.0; 10])
        };
        [record(["a/a", "a/b", "a/c"].map(sized))]
    };
    let comparison = compare(&side(1), &side(2), 5.0);
    let [only] = &comparison.telling_warnings()[..] else {
        panic!("{:?}", comparison.telling_warnings())
    };
    assert!(
        only.starts_with("a/a was") && only.ends_with("a/b, a/c."),
        "{only}"
    );
}

#[test]
fn a_few_very_slow_runs_or_calls_do_not_pass_and_one_hiccup_does() {
    let exit = |slow_rounds: usize| {
        let round = |slowest| [vec![1e3; 199], vec![slowest]].concat();
        let side = |slow| {
            sampled(
                "call/work",
                &[vec![round(1e3); 12 - slow], vec![round(6e6); slow]].concat(),
            )
        };
        obstacles(&separate(side(0), side(slow_rounds))).contains(&"uneven-runs")
    };
    assert_eq!([1, 3, 12].map(exit), [false, true, true]);
}

#[test]
fn a_case_whose_tail_alone_has_a_verdict_counts_as_judged() {
    let side = |slow_ns| {
        sampled(
            "call/work",
            &vec![[vec![1e3; 180], vec![slow_ns; 20]].concat(); 12],
        )
    };
    let comparison = separate(side(1e3), side(3e4));
    assert_eq!(comparison.cases[0].usual.note, Some(Note::UnevenRuns));
    assert!(
        comparison
            .summary
            .starts_with("B is slower than the baseline A: call/work")
    );
}

#[test]
fn the_users_own_case_does_not_pass_without_a_baseline() {
    let with = |id| [record(["a/b", id].map(|id| case(id, &[100.0; 10])))];
    let before = [record([case("a/b", &[100.0; 10])])];
    assert_eq!(
        obstacles(&compare(&before, &with("call/new"), 5.0)),
        ["no-baseline"]
    );
    assert!(compare(&before, &with("a/new"), 5.0).obstacles.is_empty());
}

#[test]
fn a_watch_of_an_impossible_length_gets_no_verdict() {
    let mut damaged = interruptions(&[(100, 5e3)]);
    let stalls = damaged.stalls.as_mut().unwrap();
    stalls.observed_ns = 1e308;
    for round in &mut damaged.rounds {
        round.watch = Some(latfloor::record::Watch {
            observed_ns: 1e308,
            stalls: 0,
        });
    }
    let comparison = separate(damaged.clone(), damaged);
    assert_eq!(
        verdict(&comparison, Quantity::TimeLost),
        (Unclear, Some(Note::Damaged))
    );
}
