//! Where the measured tiers agree with the topology that the kernel reports.

use super::tiers::{Partition, Tier, partition};
use crate::record::Matrix;

pub const CORE: &str = "core";

/// The groups of CPUs that share one kind of hardware, according to the kernel.
pub struct KernelGroups {
    /// What they share: a core, a cache or a socket.
    pub hardware: &'static str,
    pub groups: Partition,
}

/// The kernel's groups from the smallest to the largest, without those that it does not report.
pub fn reported(matrix: &Matrix) -> Vec<KernelGroups> {
    let kinds = [
        (CORE, &matrix.kernel.core),
        ("cache", &matrix.kernel.cache),
        ("socket", &matrix.kernel.socket),
    ];
    kinds
        .into_iter()
        .filter(|(_, labels)| labels.len() == matrix.cpus.len())
        .map(|(hardware, labels)| KernelGroups {
            hardware,
            groups: partition(labels),
        })
        .collect()
}

/// The hardware that each of the tier's groups shares, if the kernel reports the same groups.
pub fn shared_within(tier: &Tier, reported: &[KernelGroups]) -> Option<&'static str> {
    let same = reported.iter().find(|kernel| kernel.groups == tier.groups);
    same.map(|kernel| kernel.hardware)
}

impl KernelGroups {
    /// Whether these groups should show in the latencies, and do not. One group of all CPUs, or a
    /// group for each CPU, predicts nothing.
    pub fn is_contradicted_by(&self, tiers: &[Tier]) -> bool {
        let divides_cpus = self.groups.len() > 1 && self.groups.iter().any(|group| group.len() > 1);
        divides_cpus && tiers.iter().all(|tier| tier.groups != self.groups)
    }
}
