//! How each of `explain`'s remedies is tried.

use super::remedies::Remedy;
use crate::measure::load::Load;
use crate::measure::request::{Configuration, Effort, Request};
use latfloor::record::Placement;
use latfloor::system::files::Root;
use latfloor::system::interrupts;
use latfloor::system::placement::Machine;
use latfloor::system::proc_stat::ProcStat;
use std::time::Duration;

/// Long enough for deep idle states, and for a hypervisor to stop polling.
const SLEEP_INTERVAL: &str = "sleep.interval=2ms";
/// Enough of those sleeps for a p99.
const SLOW_ROUND: Duration = Duration::from_millis(250);
const FAST_ROUND: Duration = Duration::from_millis(30);

/// The share of `experiments` that one gets of what the user asked for.
pub fn request(remedy: Remedy, mut request: Request, experiments: u32) -> Request {
    request.filters = remedy.cases().iter().map(|id| (*id).into()).collect();
    request.settings.insert(0, SLEEP_INTERVAL.into());

    let time = match remedy {
        Remedy::Slack | Remedy::Awake | Remedy::Cpu => SLOW_ROUND,
        Remedy::Netns | Remedy::Local => FAST_ROUND,
    };
    request.conditions.time.get_or_insert(time);
    if request.sets_a_goal() {
        request.budget = Some(request.budget.unwrap_or(Duration::from_secs(80)) / experiments);
    } else {
        request.rounds.get_or_insert(match request.effort {
            Effort::Quick => 5,
            Effort::Usual => 16,
            Effort::Thorough => 60,
        });
    }
    request
}

/// What a CPU does when we leave it alone. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Disturbance {
    /// In tenths of the time.
    busy: u32,
    /// In hundreds a second.
    interrupts: u64,
    device_interrupts_since_boot: u64,
}

fn quietest(cpus: &[usize]) -> Option<usize> {
    const WATCHED_MS: u64 = 300;
    let root = Root::system();
    let read = || {
        (
            ProcStat::read(&root),
            root.text("proc/interrupts").unwrap_or_default(),
        )
    };
    let (stat_before, table_before) = read();
    std::thread::sleep(Duration::from_millis(WATCHED_MS));
    let (stat, table) = read();

    cpus.iter().copied().min_by_key(|&cpu| {
        let unused = |stat: &ProcStat| stat.cpu(cpu).map_or(0.0, |times| times.unused_ms);
        let lines = |table| interrupts::of_cpu(table, cpu).into_values();
        let taken = |table| lines(table).map(|line| line.count).sum::<u64>();
        Disturbance {
            busy: (10.0 * (1.0 - (unused(&stat) - unused(&stat_before)) / WATCHED_MS as f64))
                as u32,
            interrupts: taken(&table).saturating_sub(taken(&table_before)) * 10 / WATCHED_MS,
            device_interrupts_since_boot: lines(&table)
                .filter(|line| line.is_device)
                .map(|line| line.count)
                .sum(),
        }
    })
}

/// The baseline and the remedy, or why the remedy can't be tried here.
pub fn sides(
    remedy: Remedy,
    plain: Configuration,
    placement: Placement,
) -> Result<[Configuration; 2], String> {
    let mut baseline = Configuration {
        name: format!("without-{remedy}"),
        ..plain.clone()
    };
    let mut tried = Configuration {
        name: remedy.to_string(),
        stand_ins: remedy.stand_ins().into(),
        ..plain
    };
    if placement.peer_cpu.is_none() && matches!(remedy, Remedy::Cpu | Remedy::Local) {
        return Err("it needs two CPUs, and only one is allowed".into());
    }

    match remedy {
        Remedy::Slack | Remedy::Local => {}
        Remedy::Awake if tried.load.is_some() => {
            return Err("its spinner can't run beside another --load".into());
        }
        Remedy::Awake => tried.load = Some(Load::Awake),
        Remedy::Netns => tried.suite = tried.suite.in_empty_network()?,
        Remedy::Cpu => {
            let mut others = Machine::this().usable;
            others.retain(|cpu| *cpu != placement.cpu);
            let cpu = quietest(&others)
                .or(placement.peer_cpu)
                .unwrap_or(placement.cpu);
            tried.cpu = Some(cpu);
            tried.settings.push(format!("jitter.cpus={cpu}"));
            baseline
                .settings
                .push(format!("jitter.cpus={}", placement.cpu));
        }
    }
    Ok([baseline, tried])
}
