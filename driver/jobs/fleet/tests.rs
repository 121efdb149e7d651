use super::*;
use crate::output::report::{Form, Report};
use crate::specimen::{beside_neighbour, case, record, runs_with_floors, sampled, zen3_runs};
use latfloor::record::Record;
use std::path::Path;

fn outliers(medians: &[f64], odd_settings_at: Option<usize>) -> Vec<String> {
    let host = |(index, ns): (usize, &f64)| {
        let mut case = case("a/b", &[*ns]);
        case.settings
            .extend((odd_settings_at == Some(index)).then(|| ("size".into(), 9000.into())));
        record([case])
    };
    let fleet = fleet_of(medians.iter().enumerate().map(host));
    fleet
        .hosts
        .into_iter()
        .filter(|host| !host.outliers.is_empty())
        .map(|host| host.name)
        .collect()
}

#[test]
fn a_host_stands_out_only_beyond_the_fleets_own_scatter() {
    assert_eq!(
        outliers(&[100.0, 102.0, 300.0, 98.0, 101.0, 30.0], None),
        ["host2", "host5"]
    );
    assert!(outliers(&[100.0, 100.0, 100.0, 110.0], None).is_empty());
    assert!(outliers(&[50.0, 100.0, 200.0, 300.0, 80.0], None).is_empty());
    assert!(outliers(&[100.0, 900.0], None).is_empty());
    assert!(outliers(&[100.0, 102.0, 300.0, 98.0], Some(2)).is_empty());
}

#[test]
fn a_busy_neighbour_makes_no_outlier_and_a_slow_floor_does() {
    let hosts = [
        (100.0, 0.1),
        (101.0, 0.9),
        (99.0, 0.1),
        (140.0, 0.1),
        (100.0, 0.2),
    ];
    let fleet = fleet_of(hosts.map(|(ns, shared)| record([beside_neighbour(ns, shared)])));
    assert_eq!(fleet.cases[0].outliers, 1);
    assert_eq!(fleet.hosts[0].name, "host3");
}

fn fleet_by_boot(records: impl IntoIterator<Item = Record>) -> Fleet {
    let run = |(number, record)| Machine::of_run(Path::new(&format!("host{number}")), &record);
    let runs = records.into_iter().enumerate().map(run).collect();
    let mut skipped = Vec::new();
    Fleet::new(Machine::by_boot(runs, &mut skipped), skipped)
}

/// Each record is a host of its own.
fn fleet_of(records: impl IntoIterator<Item = Record>) -> Fleet {
    fleet_by_boot(records.into_iter().map(|mut record| {
        record.host.boot_id = latfloor::record::UNKNOWN.into();
        record
    }))
}

#[test]
fn the_runs_of_one_boot_are_one_host_unless_a_label_sets_them_apart() {
    let run = |(boot, label, ns): (&str, Option<&str>, f64)| {
        let mut record = record([beside_neighbour(ns, 0.1)]);
        record.host.boot_id = boot.into();
        record.label = label.map(String::from);
        record
    };
    let runs = [
        ("x", None, 100.0),
        ("y", None, 101.0),
        ("x", None, 300.0),
        ("x", Some("container"), 99.0),
        ("x", None, 102.0),
    ];

    let fleet = fleet_by_boot(runs.map(run));

    let hosts = fleet.hosts.iter();
    let hosts = Vec::from_iter(hosts.map(|host| (&*host.name, host.runs, host.floor["a/b"])));
    assert_eq!(
        hosts,
        [
            ("host0", 3, 102.0),
            ("host1", 1, 101.0),
            ("container", 1, 99.0)
        ]
    );
}

fn outlying(fleet: &Fleet) -> Vec<&str> {
    fleet
        .hosts
        .iter()
        .filter(|host| host.stands_out())
        .map(|host| host.name.as_str())
        .collect()
}

#[test]
fn five_real_runs_of_one_machine_have_no_outlier_and_no_groups() {
    let fleet = fleet_of(zen3_runs());
    assert!(
        outlying(&fleet).is_empty() && fleet.groups.is_empty(),
        "{:?}",
        outlying(&fleet)
    );
}

#[test]
fn a_floor_is_held_against_the_scatter_of_its_own_rounds() {
    let host = |(ns, half_width): (f64, f64)| {
        let mut case = beside_neighbour(ns, 0.1);
        for round in &mut case.floor.as_mut().unwrap().rounds {
            round.ns += half_width * if round.number % 2 == 0 { 1.0 } else { -1.0 };
        }
        record([case])
    };
    let hosts = [
        (100.0, 1.0),
        (101.0, 1.0),
        (99.0, 1.0),
        (100.0, 1.0),
        (140.0, 50.0),
        (120.0, 1.0),
        (100.0, 1.0),
    ];
    assert_eq!(outlying(&fleet_of(hosts.map(host))), ["host5"]);
}

#[test]
fn a_tail_stands_out_by_itself() {
    let host = |slow| {
        record([sampled(
            "a/b",
            &vec![[vec![100.0; 95], vec![slow; 5]].concat(); 5],
        )])
    };
    let fleet = fleet_of([200.0, 210.0, 2000.0, 190.0, 200.0].map(host));
    assert_eq!(outlying(&fleet), ["host2"]);
    assert!(fleet.hosts[0].outliers.is_empty() && fleet.hosts[0].tail_outliers["a/b"] == 10.0);
}

fn host_with(kernel: &str, ns: f64) -> Record {
    let mut record = record(["a/a", "a/b", "a/c"].map(|id| case(id, &[ns; 5])));
    record.host.kernel = kernel.into();
    record
}

#[test]
fn groups_are_found_with_their_facts_and_outliers_are_judged_within_them() {
    let old = [100.0, 101.0, 99.0, 100.0, 102.0, 98.0].map(|ns| host_with("6.1", ns));
    let new = [200.0, 202.0, 198.0, 201.0, 600.0].map(|ns| host_with("6.12", ns));
    let fleet = fleet_of(old.into_iter().chain(new));

    let groups = Vec::from_iter(fleet.groups.iter().map(|group| {
        (
            group.hosts.len(),
            group.facts["kernel"].as_str(),
            group.facts.len(),
        )
    }));
    assert_eq!(groups, [(6, "6.1", 1), (5, "6.12", 1)]);
    assert!((fleet.groups[1].differences["a/a"] - 2.01).abs() < 0.01);
    assert_eq!(outlying(&fleet), ["host10"]);
}

#[test]
fn a_few_slow_hosts_are_a_group_only_if_a_fact_sets_them_apart() {
    for (kernel, groups, outliers) in [("6.1", 0, 2), ("6.12", 2, 0)] {
        let mad = (0..10).map(|number| host_with("6.1", 100.0 + f64::from(number % 3)));
        let fleet = fleet_of(mad.chain([200.0, 201.0].map(|ns| host_with(kernel, ns))));
        assert_eq!(
            (fleet.groups.len(), outlying(&fleet).len()),
            (groups, outliers)
        );
    }
}

#[test]
fn another_kernel_that_moves_nothing_makes_no_group() {
    let hosts = (0..8).map(|number| host_with(["6.1", "6.12"][number % 2], 100.0 + number as f64));
    assert!(fleet_of(hosts).groups.is_empty());
}

#[test]
fn a_host_without_a_floor_stands_out_by_more_than_a_neighbour_costs() {
    let mad = [100.0, 101.0, 99.0, 100.0, 102.0, 100.0, 101.0]
        .map(|ns| record([beside_neighbour(ns, 0.1)]));
    let floorless = [180.0, 300.0].map(|ns| Record {
        witnesses: Some(Default::default()),
        ..record([case("a/b", &[ns; 5])])
    });
    assert_eq!(
        outlying(&fleet_of(mad.into_iter().chain(floorless))),
        ["host8"]
    );
}

#[test]
fn two_floors_are_too_few_and_leave_the_p50s_to_judge() {
    let with_floors = [100.0, 300.0].map(|ns| record([beside_neighbour(ns, 0.1)]));
    let floorless = record([case("a/b", &[105.0; 5])]);
    assert_eq!(
        outlying(&fleet_of(with_floors.into_iter().chain([floorless]))),
        ["host1"]
    );
}

#[test]
fn a_host_without_floors_joins_the_group_whose_facts_it_has() {
    let host = |kernel: &str, case| {
        let mut record = record([case]);
        record.host.kernel = kernel.into();
        record
    };
    let old = (0..5).map(|_| host("6.1", beside_neighbour(100.0, 0.1)));
    let new = (0..4).map(|_| host("6.12", beside_neighbour(190.0, 0.1)));
    let floorless = host("6.12", case("a/b", &[200.0; 5]));

    let fleet = fleet_of(old.chain(new).chain([floorless]));
    let groups = fleet
        .groups
        .iter()
        .map(|group| (group.hosts.len(), group.facts["kernel"].as_str()));
    assert_eq!(Vec::from_iter(groups), [(5, "6.1"), (5, "6.12")]);
}

#[test]
fn a_host_is_compared_only_with_those_of_its_revision() {
    let with_slow_host_at = |revision| {
        let mut records = [100.0, 101.0, 99.0, 300.0].map(|ns| record([case("a/b", &[ns; 5])]));
        records[3].cases[0].revision = revision;
        fleet_of(records)
    };
    assert_eq!(outlying(&with_slow_host_at(0)), ["host3"]);

    let mixed = with_slow_host_at(1);
    assert!(outlying(&mixed).is_empty());
    assert_eq!(
        Vec::from_iter(mixed.cases.iter().map(|case| &case.id)),
        ["a/b revision=0", "a/b revision=1"]
    );
}

#[test]
fn real_runs_beside_a_neighbour_that_comes_and_goes_have_no_outlier() {
    for runs in runs_with_floors() {
        for first in 0..runs.len() {
            let fleet = fleet_of(runs.iter().cycle().skip(first).take(5).cloned());
            assert_eq!(outlying(&fleet), [""; 0], "from run {first}");
        }
    }
}

#[test]
fn copies_and_empty_records_are_no_hosts() {
    let healthy = [100.0, 101.0, 99.0].map(|ns| host_with("6.1", ns));
    let slow = vec![host_with("6.1", 300.0); 3];

    let fleet = fleet_of(healthy.into_iter().chain(slow).chain([record([])]));

    assert_eq!((fleet.hosts.len(), fleet.skipped.len()), (4, 3));
    assert_eq!(outlying(&fleet), ["host3"]);
}

#[test]
fn a_load_or_a_mitigation_is_shown_beside_the_machine() {
    let mut loaded = record([]);
    assert!(
        Machine::of_run(Path::new("quiet"), &loaded)
            .conditions
            .is_empty()
    );

    loaded.run.get_or_insert_default().load = Some("cpu".into());
    loaded
        .host
        .process
        .speculation
        .insert("store-bypass".into(), "on".into());
    loaded.cases = vec![case("a/b", &[100.0; 5])];
    let fleet = fleet_of([loaded]);
    let text =
        crate::output::markdown::render(&fleet.document(Form::Markdown { is_verbose: false }));
    assert!(
        text.contains(", beside a cpu load, with store-bypass mitigated"),
        "{text}"
    );
}
