//! Pricing the counts, on this machine and on others.

use super::counting::activity::Activity;
use super::floors::{FAULT, FORK, SWITCH, SYSTEM_CALL};
use crate::figure::Figure;
use crate::figure::case::is_same_cpu_model;
use crate::figure::identity::Identity;
use crate::jobs::mitigations::estimate::CostEstimate;
use crate::jobs::summary::reference::ReferenceMachine;
use crate::machine::mitigations::words::title;
use latfloor::record::{Host, Implementation, Quantity, Record, differ, rounded};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

/// A count, and what it costs.
#[derive(Serialize)]
pub struct Amount {
    pub name: String,
    #[serde(skip)]
    pub title: String,
    pub count: Option<u64>,
    pub each_ns: Option<f64>,
    pub ns: Option<f64>,
    pub share: Option<f64>,
}

/// One kind of operation.
#[derive(Serialize)]
pub struct Part {
    #[serde(flatten)]
    pub amount: Amount,
    pub case: &'static str,
    /// `floor`, or `p50` where its case has none.
    pub basis: &'static str,
    /// For system calls: what each mitigation takes of them. This is within the part, and not beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mitigations: Option<Vec<Amount>>,
}

/// The same counts on another machine.
#[derive(Serialize)]
pub struct Elsewhere {
    pub name: String,
    /// How much more they would take there. `None` if it has a price for none of the parts.
    pub change_ns: Option<f64>,
    ns: Option<f64>,
    /// The names of the parts that have a price here and none there.
    pub left_out: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Cost {
    #[serde(flatten)]
    pub activity: Activity,
    pub per_second: BTreeMap<&'static str, Option<f64>>,
    /// What sets the machine of the prices apart from the one that counted, if anything does.
    pub floors_differ_in: Vec<&'static str>,
    #[serde(serialize_with = "only_priced")]
    pub parts: Vec<Part>,
    pub against: Vec<Elsewhere>,

    /// The share of the CPU time that all parts took.
    #[serde(skip)]
    pub share: Option<f64>,
    /// The machine that counted.
    #[serde(skip)]
    pub host: Host,
    /// Whether the other machines are latfloor's reference machines.
    #[serde(skip)]
    pub against_built_in: bool,
}

fn only_priced<S: Serializer>(parts: &[Part], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(parts.iter().filter(|part| part.amount.ns.is_some()))
}

/// The price of a case's operation on the first machine, without what the case also does that is counted
/// elsewhere. `record` tells how many faults and switches a fork has.
fn price(case: &str, machines: [&ReferenceMachine; 2], record: &Record) -> Option<f64> {
    let of = |other| price(other, machines, record);
    let counted_elsewhere = match case {
        SWITCH => of(SYSTEM_CALL)?,
        FORK => {
            let usage = &record.case(FORK, Implementation::Rust)?.usage;
            let switches = usage.get("voluntary_switches")? + usage.get("involuntary_switches")?;
            of(SYSTEM_CALL)? + usage.get("page_faults")? * of(FAULT)? + switches * of(SWITCH)?
        }
        _ => 0.0,
    };
    Some((comparable(machines, case, record)?.value() - counted_elsewhere).max(0.0))
}

/// A case's figure on the first machine: its floor if both have one, and otherwise its p50. Both must have measured it
/// as `record` did.
fn comparable<'a>(
    machines: [&'a ReferenceMachine; 2],
    id: &str,
    record: &Record,
) -> Option<&'a Figure> {
    let identity = Identity::of(record.case(id, Implementation::Rust)?);
    let on_both = |quantity| {
        let [own, other] = machines.map(|machine| machine.figure(&identity, quantity));
        other.and(own)
    };
    on_both(Quantity::Floor).or(on_both(Quantity::P50))
}

/// The facts that move the prices, and that are known to differ.
fn differences(a: &Host, b: &Host) -> Vec<&'static str> {
    let list_mitigations = !a.vulnerabilities.is_empty() && !b.vulnerabilities.is_empty();
    let facts = [
        ("CPU", !is_same_cpu_model(a, b)),
        ("hypervisor", differ(&a.hypervisor, &b.hypervisor)),
        ("kernel", differ(&a.kernel, &b.kernel)),
        (
            "mitigations",
            list_mitigations && a.vulnerabilities != b.vulnerabilities,
        ),
    ];
    facts
        .into_iter()
        .filter(|(_, differs)| *differs)
        .map(|(name, _)| name)
        .collect()
}

/// `total_ns` is what the parts take here.
fn elsewhere(
    parts: &[Part],
    [here, there]: [&ReferenceMachine; 2],
    record: &Record,
    total_ns: f64,
) -> Elsewhere {
    let mut change_ns = None;
    let mut left_out = Vec::new();
    for Part { amount, case, .. } in parts.iter().filter(|part| part.amount.ns.is_some()) {
        let ours = price(case, [here, there], record);
        let theirs = price(case, [there, here], record);
        match (ours, theirs, amount.count) {
            (Some(ours), Some(theirs), Some(count)) => {
                *change_ns.get_or_insert(0.0) += (theirs - ours) * count as f64
            }
            _ => left_out.push(amount.name.clone()),
        }
    }
    Elsewhere {
        name: there.name.clone(),
        change_ns: change_ns.map(rounded),
        ns: change_ns.map(|change_ns| rounded(total_ns + change_ns)),
        left_out,
    }
}

impl Cost {
    /// `record` gives the prices, and `host` is the machine that counted.
    pub fn of(
        activity: Activity,
        host: Host,
        record: &Record,
        others: &[ReferenceMachine],
    ) -> Self {
        let here = ReferenceMachine::of_run(record);
        let each_ns = |case| price(case, [&here, &here], record);
        let counts = activity.counts;
        let operations = [
            (
                "syscalls",
                "Entering the kernel",
                SYSTEM_CALL,
                counts.syscalls,
            ),
            ("faults", "Page faults", FAULT, counts.faults),
            ("switches", "Context switches", SWITCH, counts.switches),
            ("processes", "New processes", FORK, counts.processes),
        ];
        let total_ns = operations
            .iter()
            .filter_map(|&(.., case, count)| Some(count? as f64 * each_ns(case)?))
            .fold(0.0, |sum, ns| sum + ns);

        // Prices that add up to more than all of the CPU time are plainly not this program's.
        let floors_differ_in = differences(&host, &record.host);
        let cpu_ns = activity.cpu_ns;
        let has_shares = floors_differ_in.is_empty() && cpu_ns > 0.0 && total_ns <= 1.1 * cpu_ns;
        let share_of = |ns: f64| has_shares.then(|| (ns / cpu_ns * 1e6).round() / 1e6);
        let amount = |name: String, title: String, count: Option<u64>, each_ns: Option<f64>| {
            let ns = count
                .zip(each_ns)
                .map(|(count, each_ns)| count as f64 * each_ns);
            Amount {
                name,
                title,
                count,
                each_ns: each_ns.map(rounded),
                ns: ns.map(rounded),
                share: ns.and_then(share_of),
            }
        };

        let mut cost = Self {
            activity,
            floors_differ_in,
            share: share_of(total_ns),
            host,
            ..Self::default()
        };
        for (name, title, case, count) in operations {
            let rate = count.map(|count| rounded(count as f64 * 1e9 / cost.activity.wall_ns));
            cost.per_second.insert(name, rate);

            let figure = comparable([&here, &here], case, record);
            let lacks_floor = figure.is_some_and(|figure| figure.quantity == Quantity::P50);
            cost.parts.push(Part {
                amount: amount(name.into(), title.into(), count, each_ns(case)),
                case,
                basis: if lacks_floor { "p50" } else { "floor" },
                mitigations: None,
            });
        }

        let mitigations = cost.parts[0].mitigations.insert(Vec::new());
        for (mechanism, ns) in CostEstimate::of(record).in_getpid() {
            let title = format!("  of which {}*", title(mechanism));
            mitigations.push(amount(
                mechanism.to_string(),
                title,
                counts.syscalls,
                Some(ns),
            ));
        }

        for there in others {
            cost.against
                .push(elsewhere(&cost.parts, [&here, there], record, total_ns));
        }
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::cost::counting::activity::Counts;
    use crate::specimen::{case, record};

    fn machine(syscall_ns: f64) -> Record {
        let mut fork = case(FORK, &[50_000.0 + syscall_ns]);
        let usage = [
            ("page_faults", 10.0),
            ("voluntary_switches", 1.0),
            ("involuntary_switches", 1.0),
        ];
        fork.usage = usage.map(|(key, count)| (key.to_owned(), count)).into();
        record([
            case(SYSTEM_CALL, &[syscall_ns]),
            case(SWITCH, &[1000.0 + syscall_ns]),
            case(FAULT, &[2000.0]),
            fork,
        ])
    }

    fn cost(cpu_ns: f64, there: &Record) -> Cost {
        let counts = Counts {
            syscalls: Some(1000),
            switches: Some(10),
            faults: None,
            processes: Some(2),
        };
        let there = ReferenceMachine::of_run(there);
        Cost::of(
            Activity {
                cpu_ns,
                counts,
                ..Activity::default()
            },
            machine(400.0).host,
            &machine(400.0),
            &[there],
        )
    }

    #[test]
    fn nothing_is_counted_twice_and_an_unknown_count_has_no_cost() {
        let cost = cost(1e6, &machine(100.0));
        assert_eq!(
            Vec::from_iter(cost.parts.iter().map(|part| part.amount.ns)),
            [Some(400e3), None, Some(10e3), Some(56e3)]
        );
        assert_eq!(cost.parts[0].amount.share, Some(0.4));
        assert_eq!(cost.against[0].change_ns, Some(-300e3));
    }

    #[test]
    fn prices_that_exceed_the_cpu_time_give_no_share_and_a_missing_case_is_named() {
        let cost = cost(2e5, &record([case(SYSTEM_CALL, &[500.0])]));
        assert_eq!(cost.parts[0].amount.share, None);
        assert_eq!(cost.against[0].change_ns, Some(100e3));
        assert_eq!(cost.against[0].left_out, ["switches", "processes"]);
    }

    #[test]
    fn a_revised_case_still_has_its_price_and_is_not_held_against_older_machines() {
        let mut revised = machine(400.0);
        revised.cases[0].revision = 1;
        let activity = Activity {
            counts: Counts {
                syscalls: Some(1000),
                ..Counts::default()
            },
            ..Activity::default()
        };
        let older = ReferenceMachine::of_run(&machine(100.0));

        let cost = Cost::of(activity, revised.host.clone(), &revised, &[older]);

        assert_eq!(cost.parts[0].amount.ns, Some(400e3));
        assert_eq!(cost.against[0].left_out, ["syscalls"]);
    }
}
