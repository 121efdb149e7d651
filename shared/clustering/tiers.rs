//! Single-linkage clustering of the CPUs, cut wherever the sorted latencies have a wide gap.

use super::pairs::{self, CpuPair};
use crate::record::Matrix;
use crate::statistics::order::{median, sorted};

/// A latency starts a new tier if it is at least this many times the next lower one.
const GAP: f64 = 1.25;

/// Groups of CPUs. Each group is in ascending order, and the groups are ordered by their first CPU.
pub type Partition = Vec<Vec<usize>>;

/// The groups that form when every pair up to some latency is joined.
#[derive(Debug)]
pub struct Tier {
    /// The median latency of the pairs that this tier joins.
    pub ns: f64,
    pub groups: Partition,
    /// The latencies of slower pairs that end up in one group because other CPUs link them.
    pub indirect_ns: Vec<f64>,
}

/// Groups the CPUs that have the same label.
pub fn partition(labels: &[usize]) -> Partition {
    let mut groups = Partition::new();
    for (position, label) in labels.iter().enumerate() {
        match groups.iter_mut().find(|group| labels[group[0]] == *label) {
            Some(group) => group.push(position),
            None => groups.push(vec![position]),
        }
    }
    groups
}

/// Merges the groups of a pair's two CPUs, by giving them one label.
fn join(labels: &mut [usize], pair: &CpuPair) {
    let kept = labels[pair.row];
    let dropped = labels[pair.column];
    if kept == dropped {
        return;
    }

    for label in labels.iter_mut().filter(|label| **label == dropped) {
        *label = kept;
    }
}

/// The tiers from the fastest to the slowest. The last one joins every CPU.
pub fn find(matrix: &Matrix) -> Vec<Tier> {
    let pairs = pairs::all(matrix);
    let latencies = sorted(pairs.iter().map(|pair| pair.ns));
    let mut labels: Vec<usize> = (0..matrix.cpus.len()).collect();
    let mut tiers = Vec::new();

    for band in latencies.chunk_by(|faster, slower| *slower < GAP * faster) {
        let fastest = band[0];
        let slowest = band[band.len() - 1];
        let earlier = labels.clone();
        for pair in &pairs {
            if (fastest..=slowest).contains(&pair.ns) {
                join(&mut labels, pair);
            }
        }
        if labels == earlier {
            continue;
        }

        let indirect = pairs.iter().filter(|pair| {
            pair.ns > slowest
                && labels[pair.row] == labels[pair.column]
                && earlier[pair.row] != earlier[pair.column]
        });
        tiers.push(Tier {
            ns: median(band.iter().copied()).unwrap_or(0.0),
            groups: partition(&labels),
            indirect_ns: indirect.map(|pair| pair.ns).collect(),
        });
    }
    tiers
}

/// Orders the CPUs so that those of each group, in every tier, stand side by side.
pub fn order_by_nearness(matrix: &Matrix) -> Vec<usize> {
    let mut order: Vec<usize> = (0..matrix.cpus.len()).collect();

    // Each pass keeps the previous one's order within a group, as in a radix sort.
    for tier in find(matrix) {
        let previous = std::mem::take(&mut order);
        for group in &tier.groups {
            order.extend(previous.iter().filter(|position| group.contains(position)));
        }
    }
    order
}
