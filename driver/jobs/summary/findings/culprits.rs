//! The tasks and the devices that took enough of a CPU to be blamed.

use super::finding::Finding;
use crate::figure::lookup::{WATCHERS, measured};
use crate::output::text::named_cpus;
use latfloor::record::{Case, Cause, CauseKind, CauseReport, Culprit, Record, Setting};
use latfloor::statistics::sorting::{Sorting, grouped};
use latfloor::system::interrupts::{ALL_TIMERS, FUNCTION_CALLS, TIMER};
use latfloor::term::causes::title;
use latfloor::term::units::{percent, plural, thousands, time};

/// The share of a CPU's time from which a task is blamed. An idle machine's own housekeeping stays
/// below it.
const TASKS_SHARE: f64 = 0.005;
/// A task without a period must take more, because its few appearances in one search estimate its
/// usual share poorly.
const IRREGULAR_TASKS_SHARE: f64 = 0.01;
/// The kernel's own threads can't be stopped, and come in bursts.
const KERNEL_THREADS_SHARE: f64 = 0.015;
const DEVICES_SHARE: f64 = 0.002;
/// The timer's tick takes about half of this on a slow guest.
const INTERRUPTS_SHARE: f64 = 0.01;
const MOST_TASKS: usize = 3;

/// Anything that is seen less often than this may be chance.
pub const FEWEST_TO_RECUR: usize = 3;

struct Blamed<'a> {
    report: &'a CauseReport,
    /// Of the CPU where the culprit took the most.
    cause: &'a Cause,
    /// Every CPU on which it took enough to be blamed.
    cpus: Vec<usize>,
}

impl Blamed<'_> {
    fn share(&self) -> f64 {
        self.cause.lost_ns / self.report.causes_observed_ns
    }

    /// The time that it takes each time it runs. Both estimates can be too low, so the larger is
    /// used: one turn may be split into several gaps, and a task may exist for only part of the
    /// search.
    fn turn_ns(&self) -> f64 {
        let per_gap = self.cause.lost_ns / self.cause.count as f64;
        per_gap.max(self.share() * self.cause.period_ns.unwrap_or(0.0))
    }

    fn evidence(&self) -> String {
        let Self { report, cause, .. } = self;
        let mut text = match cause.period_ns {
            Some(ns) => format!("It takes {} every {}", time(self.turn_ns()), time(ns)),
            None => format!(
                "It came {} in {}",
                plural(cause.count, "time"),
                time(report.causes_observed_ns)
            ),
        };
        text += &format!(", which is {} of CPU {}", percent(self.share()), cause.cpu);
        if cause.inferred {
            return text + ". Its name is inferred from the kernel's counters.";
        }

        let gaps = report.explained.iter().filter(|gap| gap.cpu == cause.cpu);
        let parts = gaps.flat_map(|gap| &gap.parts);
        let own = parts.filter(|part| part.culprit == cause.culprit);
        if let Some(ns) = own.map(|part| part.ns).reduce(f64::max) {
            text += &format!(", and held it for up to {}", time(ns));
        }
        text + "."
    }

    fn rank(&self, finding: Finding) -> Finding {
        let gain = format!("It takes {} of a CPU.", percent(self.share()));
        finding
            .with_effect(self.turn_ns())
            .with_gain(&gain)
            .of_stalls()
    }
}

pub fn shared_with_load(case: &Case) -> bool {
    case.load.as_ref().is_some_and(|load| load.shared)
}

/// The search for causes of the first watching case that has one. The spinning case is preferred,
/// because it sees all of a task's time and a sleeping one sees only some.
fn cause_report(record: &Record) -> Option<&CauseReport> {
    let watchers = WATCHERS.into_iter().filter_map(|id| measured(record, id));
    // Skip a case that shared its CPU with latfloor's own load, which would be named as the
    // culprit.
    watchers
        .filter(|case| !shared_with_load(case))
        .find_map(Case::cause_report)
}

/// The culprits of these kinds that `is_to_blame` holds for, each once however many CPUs it ran on.
/// Within a kind, the largest comes first.
fn blamed<'a>(
    record: &'a Record,
    kinds: &[CauseKind],
    is_to_blame: impl Fn(&Cause, f64) -> bool,
) -> Vec<Blamed<'a>> {
    let Some(report) = cause_report(record).filter(|report| report.causes_observed_ns > 0.0) else {
        return Vec::new();
    };
    let of_kind = |kind| {
        report
            .causes
            .iter()
            .filter(move |cause| cause.culprit.kind == kind)
    };
    let causes = kinds.iter().copied().flat_map(of_kind).filter(|cause| {
        // A cause must recur, because one appearance says nothing about how often it comes.
        cause.count >= FEWEST_TO_RECUR as u64
            && is_to_blame(cause, cause.lost_ns / report.causes_observed_ns)
    });

    let mut culprits = Vec::new();
    for (_, causes) in grouped(causes, |cause| &cause.culprit) {
        let mut cpus = Vec::from_iter(causes.iter().map(|cause| cause.cpu));
        cpus.order_by(Ord::cmp);
        culprits.push(Blamed {
            report,
            cause: causes[0],
            cpus,
        });
    }
    culprits
}

fn busy_tasks(record: &Record) -> impl Iterator<Item = Blamed<'_>> {
    let is_busy = |cause: &Cause, share| match cause.period_ns {
        _ if cause.culprit.is_kernel_thread() => share >= KERNEL_THREADS_SHARE,
        None => share >= IRREGULAR_TASKS_SHARE,
        Some(_) => share >= TASKS_SHARE,
    };
    blamed(record, &[CauseKind::Task], is_busy)
        .into_iter()
        .take(MOST_TASKS)
}

pub fn is_busy_task(record: &Record, culprit: &Culprit) -> bool {
    busy_tasks(record).any(|task| task.cause.culprit == *culprit)
}

pub fn tasks(record: &Record) -> Vec<Finding> {
    let machines_cpus = record.host.topology.split(' ').next();
    let machines_cpus = machines_cpus.and_then(|count| count.parse::<usize>().ok());

    let advise = |task: Blamed| {
        let name = title(&task.cause.culprit);
        // A kernel thread can't be stopped, and works for something else.
        let action = if task.cause.culprit.is_kernel_thread() {
            format!("Find what keeps {name} busy")
        } else if machines_cpus.is_none_or(|count| count > task.cpus.len()) {
            format!("Stop {name}, or move it off {}", named_cpus(&task.cpus))
        } else {
            format!("Stop {name}, which runs on every CPU")
        };
        task.rank(Finding::new("busy-task", &action, &task.evidence()))
    };
    busy_tasks(record).map(advise).collect()
}

/// Whether it is the interrupt of a device that is routed to the measuring CPU.
fn is_device(record: &Record, cause: &Cause) -> bool {
    let devices = record.host.setting(Setting::DeviceInterrupts);
    devices.is_some_and(|all| all.split(", ").any(|name| name == cause.culprit.name))
}

pub fn device(record: &Record) -> Option<Finding> {
    let cpu = record.placement?.cpu;
    let is_ours = |cause: &Cause, share| {
        share >= DEVICES_SHARE && cause.cpu == cpu && is_device(record, cause)
    };
    let device = blamed(record, &[CauseKind::Interrupt], is_ours)
        .into_iter()
        .next()?;

    let name = &device.cause.culprit.name;
    let action = format!("Keep your work off CPU {cpu}, or move the interrupt {name}");
    let evidence = device.evidence()
        + " latfloor explain cpu prices another CPU. Its smp_affinity_list moves it, unless the \
           kernel manages it, as for most disks' queues.";
    Some(device.rank(Finding::new("device-interrupts", &action, &evidence)))
}

/// Interrupts that come from no device of the measuring CPU, and take much more than the tick does.
pub fn interrupts(record: &Record) -> Option<Finding> {
    let is_other = |cause: &Cause, share| {
        share >= INTERRUPTS_SHARE && cause.culprit.name != TIMER && !is_device(record, cause)
    };
    let kinds = [CauseKind::Interrupt, CauseKind::Softirq];
    let largest = blamed(record, &kinds, is_other).into_iter().next()?;
    let cause = largest.cause;
    let cpus = named_cpus(&largest.cpus);

    let rate = cause.count as f64 / largest.report.causes_observed_ns * 1e9;
    let mut evidence = format!(
        "CPU {} lost {} of its time to {}, {} times a second.",
        cause.cpu,
        percent(largest.share()),
        title(&cause.culprit),
        thousands(rate.round() as u64)
    );
    let action = match (
        cause.sender.as_ref().map(title),
        cause.culprit.name.as_str(),
    ) {
        (Some(sender), _) => {
            evidence += &format!(" {sender} sent most of them, from another CPU.");
            format!("Stop {sender}, which keeps interrupting {cpus}")
        }
        (None, FUNCTION_CALLS) => {
            evidence += " Other CPUs send these to flush a TLB, to wake a task or to read a counter. \
                         With tracepoints, on Linux 6.5 or later, latfloor names a sender of most of them.";
            format!("Find what keeps interrupting {cpus}")
        }
        (None, ALL_TIMERS) => {
            evidence += " That is more than the kernel's tick explains. A profiler or a program with \
                         short timers could be the cause.";
            format!("Find what sets timers on {cpus}")
        }
        (None, _) => format!("Keep your work off {cpus}"),
    };
    Some(largest.rank(Finding::untested("frequent-interrupts", &action, &evidence)))
}
