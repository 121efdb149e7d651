//! What else went on during the run: steal, a quota, and other work on the disk.

use super::finding::Finding;
use crate::jobs::limits::blame::other_traffic;
use latfloor::record::{Case, Record};
use latfloor::term::causes::title;
use latfloor::term::units::{number, percent, plural, time};

/// A faster sync was not held up, whatever else the disk did.
const LEAST_DELAY_NS: f64 = 2e6;

pub fn steal(record: &Record) -> Option<Finding> {
    let stolen = record.activity.steal_ms? * 1e6;
    let run = record.duration_ms as f64 * 1e6;

    let action = "Use dedicated CPUs or a quieter host";
    let evidence = format!(
        "The host kept each measuring CPU waiting for {} of the {} run ({} steal), which \
         lengthens every tail.",
        time(stolen),
        time(run),
        percent(stolen / run)
    );
    // The kernel reports steal in steps of 10 ms.
    (stolen >= 20e6 && (0.005 * run..=run).contains(&stolen))
        .then(|| Finding::untested("steal", action, &evidence).of_stalls())
}

pub fn throttling(record: &Record) -> Option<Finding> {
    let activity = Some(&record.activity).filter(|activity| activity.was_throttled())?;
    let run = record.duration_ms as f64 * 1e6;
    let periods = activity.throttled_periods.filter(|periods| *periods > 0);
    // The kernel adds up the time of all CPUs, which may include those of other work in the cgroup.
    let cpus = record
        .placement
        .map_or(1, |placement| placement.cpus().len());
    let held = activity.throttled_ms.map(|ms| ms * 1e6 / cpus as f64);
    let held = held.filter(|ns| *ns < run);

    let mut evidence = match periods {
        Some(periods) => format!("The quota stopped the run {}", plural(periods, "time")),
        None => "A quota on a cgroup above this container stopped the run".into(),
    };
    if let Some(ns) = held {
        evidence += &format!(
            ", and held each CPU back for about {} of its {}",
            time(ns),
            time(run)
        );
    }
    evidence += ". Any sample that it hit shows the quota, and not the machine.";

    let each_time = held.zip(periods).map(|(ns, periods)| ns / periods as f64);
    let finding = Finding::new(
        "throttling",
        "Lift the CPU quota, or use a cpuset",
        &evidence,
    );
    Some(finding.with_effect(each_time).of_stalls())
}

fn busy_disk_of(case: &Case) -> Option<Finding> {
    let disk = case.disk.as_ref()?;
    let others = other_traffic(disk)?;
    let ns = case.figures()?;
    let slowest = ns.max?;
    if ns.p99.unwrap_or(slowest) < LEAST_DELAY_NS {
        return None;
    }

    let rate = number(others.bytes_a_second / 1e6);
    let traffic = match disk.device_bytes {
        Some(_) => format!("the disk moved about {rate} MB a second for something else"),
        None => format!("other programs wrote about {rate} MB a second, to this disk or another"),
    };
    let mut evidence = format!(
        "While {} ran, {traffic}. A sync took {} typically, and up to {}.",
        case.id,
        time(ns.p50?),
        time(slowest)
    );
    if let Some(ns) = disk.pressure_ns {
        let share = percent(ns / disk.observed_ns);
        evidence += &format!(" Tasks were waiting for I/O {share} of that time.");
    }

    let action = match others.writer {
        Some(writer) => {
            let writer = title(&writer.culprit);
            evidence += &format!(
                " The largest writer was {writer}, counting the programs that it started."
            );
            match disk.device_bytes {
                Some(_) => format!("Keep {writer} off the disk that you sync to"),
                None => format!("Check whether {writer} writes to the disk that you sync to"),
            }
        }
        None => {
            evidence += " No program that could be seen wrote that much. It may be a reader, another \
                         user's or container's program, or the kernel writing back earlier data.";
            "Find what else is using the disk".into()
        }
    };
    let finding = Finding::untested("busy-disk", &action, &evidence);
    Some(finding.with_effect(slowest).of_stalls())
}

/// Of the cases whose disk had other work, the one with the slowest sync.
pub fn busy_disk(record: &Record) -> Option<Finding> {
    let slowest = |finding: &Finding| finding.effect_ns.unwrap_or(0.0);
    let all = record.cases.iter().filter_map(busy_disk_of);
    all.max_by(|a, b| slowest(a).total_cmp(&slowest(b)))
}
