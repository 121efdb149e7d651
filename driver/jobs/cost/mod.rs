//! What a program's system calls, switches, faults and new processes cost: their counts, times a
//! machine's floors.

pub mod counting;
pub mod view;

use super::mitigations::estimate::CostEstimate;
use crate::figure::case::is_same_cpu_model;
use crate::jobs::summary::reference::{ReferenceFigures, ReferenceMachine, ReferenceRun};
use crate::machine::mitigations::mechanism::Mechanism;
use latfloor::record::{Host, Implementation, Record, UNKNOWN};
use serde::Serialize;

/// A batch of system calls, because a single one's time includes reading the clock.
const SYSTEM_CALL: &str = "getpid/loop";
/// The cheaper kind of switch, since the counts don't tell the kinds apart.
const SWITCH: &str = "yield/thread";
const FAULT: &str = "fault/anon";
const FORK: &str = "exec/fork";

/// The cases that the prices come from.
pub const CASES: [&str; 4] = [SYSTEM_CALL, SWITCH, FAULT, FORK];

/// Each is `None` if it could not be counted.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub syscalls: Option<u64>,
    pub switches: Option<u64>,
    pub faults: Option<u64>,
    pub processes: Option<u64>,
}

/// Why some counts are missing.
#[derive(Debug)]
pub enum Unknown {
    /// With the privilege that they take.
    NoTracepoints(&'static str),
    TracingRefused(String),
    NeedsSecondRun,
    InputIsGone,
    SecondRunDiffered,
}

#[derive(Debug, Default)]
pub struct Activity {
    pub cpu_ns: f64,
    pub wall_ns: f64,
    /// What counting is estimated to have added, which has been taken off the times.
    pub counting_ns: f64,
    pub counts: Counts,
    /// Whether pages that were mapped in bulk, which cost far less, count as faults.
    pub may_include_mapped_pages: bool,
    pub unknown: Option<Unknown>,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Syscalls,
    Faults,
    Switches,
    Processes,
}

impl Operation {
    pub fn case(self) -> &'static str {
        match self {
            Self::Syscalls => SYSTEM_CALL,
            Self::Faults => FAULT,
            Self::Switches => SWITCH,
            Self::Processes => FORK,
        }
    }
}

#[derive(Debug)]
pub struct Part {
    pub operation: Operation,
    pub count: Option<u64>,
    pub each_ns: Option<f64>,
    /// Whether its case has no floor, so that its p50 stands in.
    pub is_typical: bool,
}

impl Part {
    pub fn ns(&self) -> Option<f64> {
        Some(self.count? as f64 * self.each_ns?)
    }
}

/// The same counts on another machine.
#[derive(Debug)]
pub struct Elsewhere {
    pub name: String,
    /// How much more they would take there. `None` if it has a price for none of the parts.
    pub change_ns: Option<f64>,
    /// The parts that have a price here and none there.
    pub left_out: Vec<Operation>,
}

#[derive(Debug)]
pub struct Cost {
    pub activity: Activity,
    pub parts: Vec<Part>,
    /// What each mitigation takes of one system call. This is within that part, and not beside it.
    pub mitigations: Vec<(Mechanism, f64)>,
    pub elsewhere: Vec<Elsewhere>,
    /// What sets the machine of the prices apart from the one that counted, if anything does.
    pub machines_differ_in: Vec<&'static str>,
}

/// The faults and switches of one fork, which are counted under their own names.
#[derive(Clone, Copy)]
struct WithinFork {
    faults: f64,
    switches: f64,
}

impl WithinFork {
    fn of(record: &Record) -> Option<Self> {
        let usage = &record.case(FORK, Implementation::Rust)?.usage;
        Some(Self {
            faults: *usage.get("page_faults")?,
            switches: usage.get("voluntary_switches")? + usage.get("involuntary_switches")?,
        })
    }
}

/// One operation's price, without what its case also does that is counted elsewhere.
fn price(
    operation: Operation,
    within_fork: Option<WithinFork>,
    figure: &impl Fn(&str) -> Option<f64>,
) -> Option<f64> {
    let of = |other| price(other, within_fork, figure);
    let counted_elsewhere = match operation {
        Operation::Syscalls | Operation::Faults => 0.0,
        Operation::Switches => of(Operation::Syscalls)?,
        Operation::Processes => {
            let WithinFork { faults, switches } = within_fork?;
            of(Operation::Syscalls)?
                + faults * of(Operation::Faults)?
                + switches * of(Operation::Switches)?
        }
    };
    Some((figure(operation.case())? - counted_elsewhere).max(0.0))
}

/// A case's figure on the first machine: its floor if both have one, and otherwise its p50.
fn comparable([own, other]: [&ReferenceMachine; 2], id: &str) -> Option<f64> {
    let ReferenceFigures { floor, p50 } = own.figures_of(id)?;
    Some(other.figures_of(id)?.floor.and(*floor).unwrap_or(*p50))
}

/// The facts that move the prices, and that are known to differ.
fn differences(a: &Host, b: &Host) -> Vec<&'static str> {
    let differ = |a: &str, b: &str| a != b && a != UNKNOWN && b != UNKNOWN;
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

impl Cost {
    /// `record` gives the prices, and `host` is the machine that counted.
    pub fn of(
        activity: Activity,
        host: &Host,
        record: &Record,
        others: &[ReferenceMachine],
    ) -> Self {
        let here =
            ReferenceMachine::new(String::new(), &[ReferenceRun::new(record, String::new())]);
        let within_fork = WithinFork::of(record);
        let price_on = |operation, machines: [&ReferenceMachine; 2]| {
            price(operation, within_fork, &|id| comparable(machines, id))
        };

        let counts = activity.counts;
        let counted = [
            (Operation::Syscalls, counts.syscalls),
            (Operation::Faults, counts.faults),
            (Operation::Switches, counts.switches),
            (Operation::Processes, counts.processes),
        ];
        let parts = Vec::from_iter(counted.map(|(operation, count)| {
            Part {
                operation,
                count,
                each_ns: price_on(operation, [&here, &here]),
                is_typical: here
                    .figures_of(operation.case())
                    .is_some_and(|figures| figures.floor.is_none()),
            }
        }));

        let on_other = |there: &ReferenceMachine| {
            let mut elsewhere = Elsewhere {
                name: there.name.clone(),
                change_ns: None,
                left_out: Vec::new(),
            };
            for part in parts.iter().filter(|part| part.ns().is_some()) {
                let prices = price_on(part.operation, [&here, there])
                    .zip(price_on(part.operation, [there, &here]));
                match prices.zip(part.count) {
                    Some(((ours, theirs), count)) => {
                        *elsewhere.change_ns.get_or_insert(0.0) += (theirs - ours) * count as f64
                    }
                    None => elsewhere.left_out.push(part.operation),
                }
            }
            elsewhere
        };

        Self {
            activity,
            elsewhere: others.iter().map(on_other).collect(),
            machines_differ_in: differences(host, &record.host),
            parts,
            mitigations: CostEstimate::of(record).in_getpid(),
        }
    }

    pub fn total_ns(&self) -> f64 {
        self.parts
            .iter()
            .filter_map(Part::ns)
            .fold(0.0, |sum, ns| sum + ns)
    }

    /// The share of the CPU time. `None` if the prices are another machine's, or if the parts add up to more than
    /// all of it, since the prices are then plainly not this program's.
    pub fn share_of(&self, ns: f64) -> Option<f64> {
        let cpu_ns = self.activity.cpu_ns;
        (self.machines_differ_in.is_empty() && cpu_ns > 0.0 && self.total_ns() <= 1.1 * cpu_ns)
            .then(|| ns / cpu_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
        let there =
            ReferenceMachine::new("there".into(), &[ReferenceRun::new(there, String::new())]);
        Cost::of(
            Activity {
                cpu_ns,
                counts,
                ..Activity::default()
            },
            &machine(400.0).host,
            &machine(400.0),
            &[there],
        )
    }

    #[test]
    fn nothing_is_counted_twice_and_an_unknown_count_has_no_cost() {
        let cost = cost(1e6, &machine(100.0));
        assert_eq!(
            Vec::from_iter(cost.parts.iter().map(Part::ns)),
            [Some(400e3), None, Some(10e3), Some(56e3)]
        );
        assert_eq!(cost.share_of(400e3), Some(0.4));
        assert_eq!(cost.elsewhere[0].change_ns, Some(-300e3));
    }

    #[test]
    fn prices_that_exceed_the_cpu_time_give_no_share_and_a_missing_case_is_named() {
        let cost = cost(2e5, &record([case(SYSTEM_CALL, &[500.0])]));
        assert_eq!(cost.share_of(400e3), None);
        assert_eq!(cost.elsewhere[0].change_ns, Some(100e3));
        assert_eq!(
            cost.elsewhere[0].left_out,
            [Operation::Switches, Operation::Processes]
        );
    }
}
