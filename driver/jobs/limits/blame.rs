//! Who a record shows to be behind long delays and slow syncs. Limits and findings name the same culprits.

use latfloor::record::{CauseKind, CauseReport, Culprit, DiskActivity, Writer};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::causes::title;
use latfloor::term::units::percent;
use std::collections::BTreeMap;

/// An idle machine's logs stay far below this.
const LEAST_BYTES_A_SECOND: f64 = 5e6;
/// With the journal and the metadata, a sync writes up to about this much beside its data.
const OVERHEAD_OF_A_SYNC: u64 = 64 << 10;

/// One culprit's part in the long delays of a search for causes.
pub struct Share<'a> {
    pub culprit: &'a Culprit,
    pub of_time: f64,
    pub delays: usize,
}

impl Share<'_> {
    pub fn text(&self) -> String {
        format!("{} ({})", title(self.culprit), percent(self.of_time))
    }
}

/// Of the delays above `least_ns`, the largest share first. What is unexplained counts in the whole, but is not listed.
pub fn shares(report: &CauseReport, least_ns: f64) -> Vec<Share<'_>> {
    let long = report
        .explained
        .iter()
        .filter(|gap| gap.length_ns > least_ns);
    let parts = long.flat_map(|gap| &gap.parts);
    let all_ns: f64 = parts.clone().map(|part| part.ns).sum();

    let mut by_culprit = BTreeMap::new();
    for part in parts.filter(|part| part.culprit.kind != CauseKind::Unexplained) {
        let share = by_culprit.entry(&part.culprit).or_insert(Share {
            culprit: &part.culprit,
            of_time: 0.0,
            delays: 0,
        });
        share.of_time += part.ns / all_ns;
        share.delays += 1;
    }

    let mut shares = Vec::from_iter(by_culprit.into_values());
    shares.order_by_number(|share| -share.of_time);
    shares
}

/// The traffic on a disk that our own syncs can't account for.
pub struct OtherTraffic<'a> {
    pub bytes_a_second: f64,
    /// The largest writer, if it wrote a good part of that.
    pub writer: Option<&'a Writer>,
}

/// `None` unless there was enough to hold up a sync.
pub fn other_traffic(disk: &DiskActivity) -> Option<OtherTraffic<'_>> {
    let overhead = disk.own_syncs.saturating_mul(OVERHEAD_OF_A_SYNC);
    // A file system may write data twice.
    let ours = disk.own_bytes.saturating_mul(2).saturating_add(overhead);
    let of_writers = disk
        .writers
        .iter()
        .fold(0, |sum, writer| writer.bytes.saturating_add(sum));
    let others = disk
        .device_bytes
        .map_or(of_writers, |all| all.saturating_sub(ours));

    let bytes_a_second = others as f64 / disk.observed_ns * 1e9;
    (disk.observed_ns > 0.0 && bytes_a_second >= LEAST_BYTES_A_SECOND).then(|| OtherTraffic {
        bytes_a_second,
        writer: disk
            .writers
            .first()
            .filter(|writer| writer.bytes >= others / 4),
    })
}
