//! Campaigns on a scripted kernel.

use super::folder::{Folder, Kexec, Terms, Way};
use super::parameters::{ALL_OFF, has};
use super::report::Progress;
use super::{Campaign, costs};
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::table::all_off;
use crate::output::report::{Form, Report};
use crate::specimen::{case, record};
use latfloor::record::{Record, Setting};
use latfloor::term::document::Block;
use std::collections::BTreeMap;

/// A kernel on which isolation costs 300 ns and the buffer clear 100, and both together 20 more.
fn boot(parameters: &str, number: usize) -> Record {
    let is_on = |words: &[&str]| {
        !has(parameters, "mitigations=off") && !words.iter().all(|word| has(parameters, word))
    };
    let isolates = is_on(&["pti=off"]);
    let clears = is_on(&["mds=off", "tsx_async_abort=off"]);
    let ns = 50.0
        + 300.0 * f64::from(isolates)
        + 100.0 * f64::from(clears)
        + 20.0 * f64::from(isolates && clears);

    let mut record = record([case("getpid/loop", &[ns; 5])]);
    record.host.boot_id = number.to_string();
    let buffers = (clears, "Mitigation: Clear CPU buffers");
    for (name, (runs, status)) in [
        ("meltdown", (isolates, "Mitigation: PTI")),
        ("mds", buffers),
        ("tsx_async_abort", buffers),
    ] {
        record
            .host
            .vulnerabilities
            .insert(name.into(), if runs { status } else { "Vulnerable" }.into());
    }
    record
}

/// The campaign at its end, and the order of its boots. `obeyed` gives what the kernel makes of
/// parameters.
fn carry_out(terms: &Terms, obeyed: fn(&str) -> &str) -> (Campaign, Vec<String>) {
    let mut records = BTreeMap::<String, Vec<Record>>::new();
    let mut order = Vec::new();
    loop {
        let campaign = Campaign::new(terms, records.clone(), "x86_64");
        let Some(next) = campaign.next() else {
            return (campaign, order);
        };

        let record = boot(obeyed(&next.parameters), order.len());
        let name = campaign
            .recognise(&record.host, &next.parameters)
            .unwrap()
            .name
            .clone();
        records.entry(name.clone()).or_default().push(record);
        order.push(name);
    }
}

fn terms(boots: u32, each: bool) -> Terms {
    Terms {
        boots,
        each,
        ..Terms::default()
    }
}

#[test]
fn the_order_is_balanced() {
    let (_, order) = carry_out(&terms(4, false), |parameters| parameters);
    assert_eq!(order.join(" "), "on off off on off on on off");
}

#[test]
fn each_mitigation_gets_its_cost_and_the_parts_need_not_add_up() {
    let (campaign, _) = carry_out(&terms(3, true), |parameters| parameters);
    let getpid = &costs::of(&campaign).cases[0];

    let parts: Vec<_> = getpid
        .parts
        .iter()
        .map(|part| (&*part.name, part.ns))
        .collect();
    assert_eq!(
        parts,
        [
            ("no-page-table-isolation", 320.0),
            ("no-buffer-clearing", 120.0)
        ]
    );
    assert_eq!(
        (getpid.total.ns, getpid.difference_ns),
        (420.0, Some(-20.0))
    );
    assert!(getpid.total.low <= Some(420.0) && getpid.total.high >= Some(420.0));
}

#[test]
fn a_parameter_without_effect_gets_one_boot_and_no_figure() {
    let (campaign, order) = carry_out(&terms(3, true), |parameters| {
        parameters.trim_start_matches("pti=off")
    });
    assert_eq!(
        order
            .iter()
            .filter(|name| name.contains("isolation"))
            .count(),
        1
    );
    assert_eq!(costs::of(&campaign).cases[0].parts.len(), 1);
}

#[test]
fn a_boot_is_filed_by_what_the_kernel_says() {
    let campaign = Campaign::new(
        &terms(3, false),
        [("on".into(), vec![boot("", 0)])].into(),
        "x86_64",
    );
    let filed = |obeyed, asked| {
        campaign
            .recognise(&boot(obeyed, 1).host, asked)
            .ok()
            .map(|each| each.name.as_str())
    };

    assert_eq!(campaign.next().unwrap().name, "off");
    assert_eq!(filed("", "quiet"), Some("on"));
    assert_eq!(filed("mitigations=off", "quiet"), Some("off"));
    assert_eq!(filed("pti=off", "pti=off"), None);
    assert!(campaign.has_measured(&boot("", 0).host) && !campaign.has_measured(&boot("", 1).host));
}

#[test]
fn arm_needs_more_than_mitigations_off() {
    let campaign = Campaign::new(&terms(1, false), BTreeMap::new(), "aarch64");
    assert_eq!(
        campaign.configurations[1].parameters,
        "mitigations=off kpti=0"
    );
}

#[test]
fn a_part_names_what_went_with_it() {
    let (campaign, _) = carry_out(&terms(1, true), |parameters| {
        parameters
            .strip_prefix("mds")
            .map_or(parameters, |_| "mitigations=off")
    });
    assert_eq!(
        costs::of(&campaign).cases[0].parts[1].without,
        ["page-table isolation", "buffer clearing"]
    );
}

fn against(parameters: &str) -> Terms {
    Terms {
        b: Some(parameters.into()),
        ..terms(3, false)
    }
}

#[test]
fn a_parameter_that_changes_no_status_ends_the_campaign_without_a_figure() {
    for parameters in ["mds=off", "retbleed=off"] {
        let (campaign, order) = carry_out(&against(parameters), |parameters| parameters);
        assert_eq!(order, ["a", "b"]);
        assert!(costs::of(&campaign).comparison.is_none());
    }
    let (_, order) = carry_out(&against("preempt=full"), |parameters| parameters);
    assert_eq!(order.len(), 6);
}

#[test]
fn a_baseline_whose_parameter_is_ignored_ends_the_campaign() {
    let terms = Terms {
        a: Some("preempt=full".into()),
        ..against("pti=off")
    };
    let mut first = boot("", 0);
    let ignored = (Setting::IneffectiveParameters.to_string(), "preempt".into());
    first.host.settings.extend([ignored]);
    let records = [
        ("a".into(), vec![first]),
        ("b".into(), vec![boot("pti=off", 1)]),
    ];

    let campaign = Campaign::new(&terms, records.into(), "x86_64");
    assert!(campaign.next().is_none() && costs::of(&campaign).comparison.is_none());
}

#[test]
fn a_boot_with_more_off_than_its_configuration_is_not_filed_there() {
    let mut records = BTreeMap::from([("a".into(), vec![boot("", 0)])]);
    let is_filed = |records: &BTreeMap<_, _>, obeyed, asked| {
        let campaign = Campaign::new(&against("pti=off"), records.clone(), "x86_64");
        campaign.recognise(&boot(obeyed, 2).host, asked).is_ok()
    };

    assert!(is_filed(&records, "pti=off", "quiet pti=off"));
    for line in [
        "pti=off mitigations=off",
        "pti=off mds=off tsx_async_abort=off",
    ] {
        assert!(!is_filed(&records, line, line));
    }
    records.insert("b".into(), vec![boot("pti=off", 1)]);
    assert!(!is_filed(&records, ALL_OFF, "pti=off"));
}

fn begun_with(command_line: &str, each: bool) -> Campaign {
    let terms = Terms {
        began_with: command_line.into(),
        ..terms(3, each)
    };
    let records = [("on".into(), vec![boot(command_line, 0)])];
    Campaign::new(&terms, records.into(), "x86_64")
}

#[test]
fn a_copy_of_a_record_is_no_further_boot() {
    let records = [("on".into(), vec![boot("", 0); 3])].into();
    let campaign = Campaign::new(&Terms::default(), records, "x86_64");
    assert_eq!(campaign.configurations[0].records.len(), 1);
}

#[test]
fn the_machines_own_parameters_do_not_hide_the_baseline() {
    let campaign = begun_with("quiet mds=off", true);
    let filed = campaign.recognise(&boot("mds=off", 1).host, "quiet mds=off");
    assert_eq!(filed.unwrap().name, "on");

    let terms = Terms {
        began_with: ALL_OFF.into(),
        ..against("preempt=full")
    };
    let campaign = Campaign::new(&terms, BTreeMap::new(), "x86_64");
    let filed = campaign.recognise(&boot(ALL_OFF, 0).host, ALL_OFF);
    assert_eq!(filed.unwrap().name, "a");
}

#[test]
fn edits_keep_the_machines_own_parameters_and_undo_one_not_yet_booted() {
    let own = "quiet mitigations=auto,nosmt";
    let campaign = begun_with(own, false);
    let [on, off] = [0, 1].map(|side| &campaign.configurations[side]);
    let said = |steps: Vec<String>| {
        let words_after = |flag| {
            let quoted = steps.iter().find_map(|step| step.split_once(flag));
            quoted.map_or("", |(_, words)| words.trim_matches('\''))
        };
        format!(
            "-{} +{}",
            words_after("--remove-args="),
            words_after("--args=")
        )
    };
    let back = "-mitigations=off +mitigations=auto,nosmt";

    assert_eq!(
        said(campaign.edit_for(off, own)),
        "-mitigations=auto,nosmt +mitigations=off"
    );
    assert_eq!(said(campaign.edit_for(on, "quiet mitigations=off")), back);
    assert_eq!(said(campaign.edit_for(on, own)), "- +");
    assert_eq!(said(campaign.edit_for_the_end(own)), back);
    assert_eq!(
        said(campaign.edit_for(on, &format!("{own} mds=off"))),
        "-mds=off +"
    );

    let began_with = all_off("aarch64");
    let terms = Terms {
        began_with: began_with.into(),
        ..terms(1, false)
    };
    let arm = Campaign::new(&terms, BTreeMap::new(), "aarch64");
    assert_eq!(
        said(arm.edit_for_the_end(began_with)),
        "-mitigations=off kpti=0 +"
    );
}

#[test]
fn automatic_ibrs_is_not_priced_by_kexec() {
    let begun = |way, cpu: &str| {
        let mut baseline = boot("", 0);
        baseline.host.cpu = cpu.into();
        let status = "Mitigation: Enhanced / Automatic IBRS; RSB filling";
        baseline
            .host
            .vulnerabilities
            .insert("spectre_v2".into(), status.into());
        let terms = Terms {
            way,
            ..terms(3, true)
        };
        Campaign::new(&terms, [("on".into(), vec![baseline])].into(), "x86_64")
    };
    let is_booted = |campaign: Campaign| {
        campaign
            .to_come()
            .iter()
            .any(|next| next.name == "no-enhanced-ibrs")
    };
    let kexec = || {
        Way::Kexec(Kexec {
            kernel: "k".into(),
            initrd: None,
            command_line: String::new(),
        })
    };

    let on_zen = begun(kexec(), "AMD EPYC 9R14");
    assert_eq!(
        on_zen.configurations[1].left_on(),
        [Mechanism::EnhancedIbrs].into()
    );
    assert!(!is_booted(on_zen));
    assert!(
        is_booted(begun(Way::ByHand, "AMD EPYC 9R14")) && is_booted(begun(kexec(), "Intel Xeon"))
    );
}

#[test]
fn either_kind_of_answer_warns_of_what_a_kexec_left_on() {
    let warns = |b: Option<&str>, names: [&str; 2], cpu: &str| {
        let place = tempfile::tempdir().unwrap();
        let way = Way::Kexec(Kexec {
            kernel: "k".into(),
            initrd: None,
            command_line: String::new(),
        });
        let folder = Folder {
            path: place.path().into(),
            terms: Terms {
                way,
                b: b.map(String::from),
                ..terms(1, false)
            },
        };
        let sides = [
            ("", "Mitigation: Enhanced / Automatic IBRS"),
            (ALL_OFF, "Vulnerable"),
        ];
        for (number, (parameters, status)) in sides.into_iter().enumerate() {
            let mut record = boot(parameters, number);
            record.host.cpu = cpu.into();
            let statuses = &mut record.host.vulnerabilities;
            statuses.insert("spectre_v2".into(), status.into());
            folder.file(names[number], &record).unwrap();
        }

        let progress = Progress::of(&folder, false).unwrap();
        let blocks = progress.document(Form::Terminal { is_verbose: false }).0;
        let answer = blocks.iter().find(|block| matches!(block, Block::Lead(_)));
        format!("{:?}", answer.unwrap()).contains("These costs are too low")
    };

    for (b, names) in [(None, ["on", "off"]), (Some(ALL_OFF), ["a", "b"])] {
        assert!(warns(b, names, "AMD EPYC 9R14"), "{names:?}");
        assert!(!warns(b, names, "Intel Xeon"), "{names:?}");
    }
}
