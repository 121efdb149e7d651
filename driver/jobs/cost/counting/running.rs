//! Counting what a running process, or the whole machine, does in a given time.

use super::activity::{Activity, Counts};
use super::counter::{Counter, Event, Scope};
use super::overhead;
use crate::refusal::Checked;
use latfloor::clock::monotonic_ns;
use latfloor::stalls::service::{self, Service, TimeSpent};
use latfloor::system::files::{self, Root};
use latfloor::system::proc_stat::ProcStat;
use latfloor::system::processes::{self, Totals, family};
use latfloor::system::{perf, tasks};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// What `/proc` says at one moment.
#[derive(Default)]
struct Reading {
    cpu_ns: u64,
    faults: Option<u64>,
    /// For each thread, or under 0 for the machine.
    switches: BTreeMap<u32, u64>,
    /// This grows when a child ends, which takes its count of switches with it.
    faults_of_ended_children: u64,
    members: BTreeMap<u32, Totals>,
}

impl Reading {
    /// The earlier CPU time of the processes that have gone, unless a parent waited for them and so inherited it.
    fn taken_away_since(&self, earlier: &Self) -> u64 {
        let gone = || {
            earlier
                .members
                .iter()
                .filter(|(pid, _)| !self.members.contains_key(pid))
                .map(|(_, totals)| totals)
        };
        let inherited_faults = self
            .faults_of_ended_children
            .saturating_sub(earlier.faults_of_ended_children);
        let own_faults: u64 = gone()
            .map(|totals| totals.faults - totals.faults_of_children)
            .sum();
        if inherited_faults < own_faults {
            gone().map(|totals| totals.cpu_ns).sum()
        } else {
            0
        }
    }

    /// `None` if a thread is known to have ended meanwhile.
    fn switches_since(&self, earlier: &Self) -> Option<u64> {
        let is_whole = self.faults_of_ended_children == earlier.faults_of_ended_children
            && !self.switches.is_empty()
            && earlier
                .switches
                .keys()
                .all(|thread| self.switches.contains_key(thread));
        let total = |reading: &Self| reading.switches.values().sum::<u64>();
        total(self).checked_sub(total(earlier)).filter(|_| is_whole)
    }
}

fn read_family(root: &Root, pid: u32) -> Option<Reading> {
    processes::totals(root, pid)?;
    let mut reading = Reading::default();
    for member in family(root, [pid]) {
        let Some(totals) = processes::totals(root, member) else {
            continue;
        };
        reading.members.insert(member, totals);
        reading.cpu_ns += totals.cpu_ns;
        *reading.faults.get_or_insert(0) += totals.faults;
        reading.faults_of_ended_children += totals.faults_of_children;

        for thread in tasks::ids_in(root, &format!("proc/{member}/task")) {
            let status = root
                .text(&format!("proc/{member}/task/{thread}/status"))
                .unwrap_or_default();
            let count = |key| files::field(&status, key)?.parse::<u64>().ok();
            let switches =
                count("voluntary_ctxt_switches").zip(count("nonvoluntary_ctxt_switches"));
            reading
                .switches
                .extend(switches.map(|(voluntary, forced)| (thread, voluntary + forced)));
        }
    }
    Some(reading)
}

fn read_machine(root: &Root) -> Option<Reading> {
    let stat = ProcStat::read(root);
    let vmstat = root.text("proc/vmstat").unwrap_or_default();
    Some(Reading {
        cpu_ns: (stat.times("cpu")?.busy_ms * 1e6) as u64,
        faults: files::field(&vmstat, "pgfault").and_then(|count| count.parse().ok()),
        switches: BTreeMap::from([(0, stat.total("ctxt")?)]),
        ..Reading::default()
    })
}

fn why_not_traced() -> String {
    format!(
        "The unknown counts need the kernel's tracepoints, which take {}, and no seccomp filter. A command that \
         latfloor cost starts itself can be counted without them.",
        perf::privilege_needed(&Root::system())
    )
}

/// `None` if there was nothing left to read at the end.
fn count(
    subject: String,
    scope: &Scope,
    read: impl Fn() -> Option<Reading>,
    wait: impl FnOnce(),
) -> Option<Activity> {
    let counters = [
        Event::SystemCall,
        Event::Switch,
        Event::NewProcess,
        Event::Fault,
    ]
    .map(|event| Counter::open(event, scope));
    let read_counters = || counters.each_ref().map(|counter| counter.as_ref()?.read());

    let before = read()?;
    let first = read_counters();
    let began = Instant::now();
    wait();
    let last = read_counters();
    let wall = began.elapsed();
    let after = read()?;

    let [syscalls, switches, processes, faults] =
        std::array::from_fn(|event| last[event]?.checked_sub(first[event]?));
    let is_traced = syscalls.is_some() && processes.is_some();
    let pages = after
        .faults
        .zip(before.faults)
        .and_then(|(last, first)| last.checked_sub(first));
    let taken_away_ns = after.taken_away_since(&before);
    let pages = pages.filter(|_| taken_away_ns == 0);
    let mut activity = Activity {
        subject,
        may_include_mapped_pages: faults.is_none() && pages.is_some(),
        cpu_ns: (after.cpu_ns + taken_away_ns).saturating_sub(before.cpu_ns) as f64,
        wall_ns: wall.as_nanos() as f64,
        counts: Counts {
            syscalls,
            switches: switches.or(after.switches_since(&before)),
            faults: faults.or(pages),
            processes,
        },
        reason: (!is_traced).then(why_not_traced),
        ..Activity::default()
    };
    drop(counters);
    overhead::take_off(&mut activity);
    Some(activity)
}

pub fn name_of(pid: u32) -> Checked<String> {
    service::name_of(&Root::system(), pid)
}

/// Waits for that time. Returns where the process's time went meanwhile, unless the kernel does not count that.
fn follow(pid: u32, time: Duration) -> Option<TimeSpent> {
    let end_ns = monotonic_ns() + time.as_nanos() as i64;
    let mut service = Service::follow(&[pid]).ok();
    while monotonic_ns() < end_ns {
        let next_ns = service
            .as_ref()
            .map_or(end_ns, Service::next_look_ns)
            .min(end_ns);
        std::thread::sleep(Duration::from_nanos(
            (next_ns - monotonic_ns()).max(0) as u64
        ));
        service.as_mut().map(Service::look);
    }
    service.as_mut()?.cut();
    Some(service?.spent)
}

pub fn process(pid: u32, name: &str, time: Duration) -> Checked<Activity> {
    let root = Root::system();
    let threads = family(&root, [pid])
        .into_iter()
        .flat_map(|member| tasks::ids_in(&root, &format!("proc/{member}/task")));
    let subject = format!("{name} (PID {pid}) and its children");
    let mut time_spent = None;
    let scope = Scope::Threads(threads.collect());
    let activity = count(subject, &scope, || read_family(&root, pid), || time_spent = follow(pid, time))
        .ok_or(format!("process {pid} ended before the time was up; give a shorter --for, or let latfloor cost start it"))?;
    Ok(Activity {
        time_spent,
        ..activity
    })
}

pub fn machine(time: Duration) -> Checked<Activity> {
    let root = Root::system();
    let cpus = root.cpu_list("online").unwrap_or_default();
    count(
        "The machine".into(),
        &Scope::Cpus(cpus),
        || read_machine(&root),
        || std::thread::sleep(time),
    )
    .ok_or("can't read /proc/stat".into())
}
