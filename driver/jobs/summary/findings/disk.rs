//! Other work on the disk that was measured.

use super::evidence::BusyDisk;
use super::finding::Finding;
use latfloor::record::{Case, Record};

/// An idle machine's logs stay far below this.
const LEAST_BYTES_A_SECOND: f64 = 5e6;
/// A faster sync was not held up, whatever else the disk did.
const LEAST_DELAY_NS: f64 = 2e6;

fn seen_by(case: &Case) -> Option<BusyDisk> {
    let disk = case.disk.as_ref().filter(|disk| disk.observed_ns > 0.0)?;
    let ns = case.figures()?;
    let others = disk.others_bytes();
    let writer = disk
        .writers
        .first()
        .filter(|writer| writer.bytes >= others / 4);

    let busy = BusyDisk {
        case: case.id.clone(),
        bytes_a_second: others as f64 / disk.observed_ns * 1e9,
        is_of_this_disk: disk.device_bytes.is_some(),
        p50: ns.p50?,
        slowest: ns.max?,
        pressure: disk.pressure_ns.map(|ns| ns / disk.observed_ns),
        writer: writer.map(|writer| writer.culprit.clone()),
    };
    let tail = ns.p99.unwrap_or(busy.slowest);
    (busy.bytes_a_second >= LEAST_BYTES_A_SECOND && tail >= LEAST_DELAY_NS).then_some(busy)
}

pub fn busy(record: &Record) -> Option<Finding> {
    let all = record.cases.iter().filter_map(seen_by);
    all.max_by(|a, b| a.slowest.total_cmp(&b.slowest))
        .map(Finding::BusyDisk)
}
