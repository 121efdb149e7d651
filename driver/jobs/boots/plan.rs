//! A campaign's configurations, and the order in which they are booted.

use super::configuration::{
    BootConfiguration, changed_no_status, mechanisms, removed_by, survives_kexec,
};
use super::folder::{Folder, Terms, Way};
use super::parameters::{ALL_OFF, has};
use crate::figure::runs::each_once;
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::running::worth_a_boot;
use crate::machine::mitigations::table::all_off;
use crate::refusal::Checked;
use latfloor::record::{Host, Record, UNKNOWN};
use std::collections::BTreeMap;

/// The folder that keeps the record of a boot which matches none of the configurations.
pub const UNFILED: &str = "unfiled";

pub struct Campaign {
    /// The baseline, then the other side, then with `--each` one for each mitigation.
    pub configurations: Vec<BootConfiguration>,
    pub boots: usize,
    pub unfiled: usize,
    pub(super) has_two_kernels: bool,
    /// The command line of the machine when the campaign began.
    pub(super) began_with: String,
    /// The words of that command line that belong to the machine, and stay in every configuration.
    pub(super) own_words: String,
}

/// The words of the first command line, less those that a side put there. A campaign by hand may
/// begin on a machine that is already booted with one side's parameters, which are in `sides`.
fn own_words(terms: &Terms, sides: [&str; 2]) -> String {
    let began_in = |parameters: &str| {
        let mut words = parameters.split_whitespace();
        terms.way == Way::ByHand && words.all(|word| has(&terms.began_with, word))
    };
    let belongs_to_a_side = |word: &str| {
        let mut giving = sides.into_iter().filter(|side| has(side, word));
        giving.any(|side| word == ALL_OFF || began_in(side))
    };
    let words = terms.began_with.split_whitespace();
    Vec::from_iter(words.filter(|word| !belongs_to_a_side(word))).join(" ")
}

/// A name and the parameters for a configuration without each mitigation. A mitigation gets none if
/// an earlier configuration has all of its parameters, since the two can't be told apart.
fn each_in_turn(baseline: &Host) -> Vec<(String, String)> {
    let mut turns: Vec<(String, String)> = Vec::new();
    for running in worth_a_boot(baseline)
        .into_iter()
        .filter(|running| running.mechanism != Mechanism::Unknown)
    {
        let is_covered = |(_, parameters): &(String, String)| {
            running.parameters.iter().all(|word| has(parameters, word))
        };
        if !turns.iter().any(is_covered) {
            turns.push((
                format!("no-{}", running.mechanism),
                running.parameters.join(" "),
            ));
        }
    }
    turns
}

impl Campaign {
    /// Whether it prices the mitigations, and does not compare two configurations of the user's own.
    pub fn is_of_mitigations(&self) -> bool {
        self.configurations[0].name == "on"
    }

    pub fn read(folder: &Folder) -> Checked<Self> {
        Ok(Self::here(&folder.terms, folder.records(false)?))
    }

    pub fn here(terms: &Terms, records: BTreeMap<String, Vec<Record>>) -> Self {
        Self::new(terms, records, std::env::consts::ARCH)
    }

    /// `arch` is that of the machine that boots.
    pub fn new(terms: &Terms, mut records: BTreeMap<String, Vec<Record>>, arch: &str) -> Self {
        let has_two_kernels = matches!(&terms.way, Way::Guest(guest) if guest.b_kernel.is_some());
        let [a, b] = if terms.a.is_some() || terms.b.is_some() || has_two_kernels {
            ["a", "b"]
        } else {
            ["on", "off"]
        };
        let baseline = records
            .get(a)
            .and_then(|records| records.first())
            .map(|record| record.host.clone());
        let arch = baseline.as_ref().map_or(arch, |host| &host.arch);

        let of_a = terms.a.as_deref().unwrap_or_default();
        let usual_b = if has_two_kernels { of_a } else { all_off(arch) };
        let of_b = terms.b.as_deref().unwrap_or(usual_b);
        let mut sides = vec![(a.into(), of_a.into()), (b.into(), of_b.into())];
        if terms.each
            && let Some(baseline) = &baseline
        {
            sides.extend(each_in_turn(baseline));
        }

        let mut configurations = Vec::new();
        for (name, parameters) in sides {
            let mut each = BootConfiguration {
                // A copy of a record is no further boot.
                records: each_once(&records.remove(&name).unwrap_or_default()).into_owned(),
                name,
                parameters,
                ..BootConfiguration::default()
            };
            if let Some(baseline) = &baseline {
                if each.name != a {
                    each.removes = removed_by(&each.parameters, baseline);
                }
                if let Way::Kexec(_) = terms.way {
                    each.stuck = &survives_kexec(baseline) & &each.removes;
                }
                if let Some(Record { host, .. }) = each.records.first() {
                    let is_the_only_change = of_a.is_empty() && !has_two_kernels;
                    each.changed_no_status =
                        is_the_only_change && changed_no_status(&each.parameters, baseline, host);
                    each.also_removed =
                        &(&mechanisms(baseline) - &mechanisms(host)) - &each.removes;
                }
            }
            configurations.push(each);
        }
        Self {
            configurations,
            boots: terms.boots as usize,
            unfiled: records.get(UNFILED).map_or(0, Vec::len),
            has_two_kernels,
            began_with: terms.began_with.clone(),
            own_words: own_words(terms, [of_a, of_b]),
        }
    }

    pub fn baseline(&self) -> Option<&Host> {
        self.configurations[0]
            .records
            .first()
            .map(|record| &record.host)
    }

    /// The boots still to come. Every other pass runs backwards, and each pair of passes starts one
    /// further on, so that a slow drift affects all configurations equally.
    pub fn to_come(&self) -> Vec<&BootConfiguration> {
        let all = &self.configurations;
        let mut order = Vec::new();
        if all[0].had_no_effect() || all[1..].iter().all(BootConfiguration::had_no_effect) {
            return order;
        }

        for pass in 0..self.boots {
            let mut turn = Vec::from_iter(all);
            turn.rotate_left(pass / 2 % all.len());
            if pass % 2 == 1 {
                turn.reverse();
            }
            turn.retain(|each| each.records.len() <= pass && !each.had_no_effect());
            order.extend(turn);
        }
        order
    }

    pub fn next(&self) -> Option<&BootConfiguration> {
        self.to_come().first().copied()
    }

    pub fn has_measured(&self, host: &Host) -> bool {
        let mut records = self
            .configurations
            .iter()
            .flat_map(|configuration| &configuration.records);
        host.boot_id != UNKNOWN && records.any(|record| record.host.boot_id == host.boot_id)
    }
}
