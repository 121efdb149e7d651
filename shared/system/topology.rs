//! What sets one CPU apart from another.

use super::cgroup;
use super::cpus::{parse_list, union};
use super::files::Root;

/// The kernel's capacity of its fastest CPUs.
const FULL_CAPACITY: u32 = 1024;

pub const CORE: &str = "thread_siblings_list";
pub const SOCKET: &str = "core_siblings_list";

/// The CPUs that share its `CORE` or its `SOCKET`.
pub fn group(root: &Root, cpu: usize, file: &str) -> Option<Vec<usize>> {
    root.cpu_list(&format!("cpu{cpu}/topology/{file}"))
}

/// The threads of the CPU's core. It stands alone where they are not known.
pub fn core(root: &Root, cpu: usize) -> Vec<usize> {
    group(root, cpu, CORE).unwrap_or(vec![cpu])
}

/// The CPUs that share its last-level cache.
pub fn cache_group(root: &Root, cpu: usize) -> Option<Vec<usize>> {
    (0..5)
        .rev()
        .find_map(|index| root.cpu_list(&format!("cpu{cpu}/cache/index{index}/shared_cpu_list")))
}

pub fn node(root: &Root, cpu: usize) -> Option<usize> {
    let names = root.names_in(&format!("sys/devices/system/cpu/cpu{cpu}"));
    names
        .iter()
        .find_map(|name| name.strip_prefix("node")?.parse().ok())
}

/// Set apart at boot, or by an isolated cpuset partition.
pub fn isolated(root: &Root) -> Option<Vec<usize>> {
    let at_boot = root.cpu_list("isolated");
    let partitions = cgroup::isolated_cpus(root);
    if at_boot.is_none() && partitions.is_empty() {
        return None;
    }
    Some(union(&at_boot.unwrap_or_default(), &partitions))
}

/// The CPUs that are isolated or run without a tick, and so are meant to be left alone.
pub fn undisturbed(root: &Root) -> Vec<usize> {
    let lists = [isolated(root), root.cpu_list("nohz_full")];
    lists.into_iter().flatten().flatten().collect()
}

/// The cores of a machine that may mix fast and slow ones.
pub struct CoreTypes {
    root: Root,
    /// Hybrid x86 names these, and may give every CPU the full capacity.
    efficiency: Vec<usize>,
    /// The highest frequency that any core can reach.
    top_khz: Option<u64>,
}

fn max_khz(root: &Root, cpu: usize) -> Option<u64> {
    let khz = root.cpu_text(&format!("cpu{cpu}/cpufreq/cpuinfo_max_freq"))?;
    khz.parse().ok().filter(|khz| *khz > 0)
}

/// Whether a host's `core_type` says that the machine has faster cores.
pub fn is_slower_type(core_type: &str) -> bool {
    ["efficiency", "capacity ", "slower"]
        .iter()
        .any(|start| core_type.starts_with(start))
}

impl CoreTypes {
    pub fn read(root: &Root) -> Self {
        let list = |name| parse_list(&root.text(&format!("sys/devices/{name}/cpus"))?);
        let efficiency = ["cpu_atom", "cpu_lowpower"].into_iter().filter_map(list);
        let online = root.cpu_list("online").unwrap_or_default();
        Self {
            root: root.clone(),
            efficiency: efficiency.flatten().collect(),
            top_khz: online
                .into_iter()
                .filter_map(|cpu| max_khz(root, cpu))
                .max(),
        }
    }

    fn capacity(&self, cpu: usize) -> Option<u32> {
        self.root
            .cpu_text(&format!("cpu{cpu}/cpu_capacity"))?
            .parse()
            .ok()
    }

    /// The CPU's highest frequency and the machine's, if they differ by more than those of favoured cores
    /// do. Nothing else tells AMD's compact cores from its full ones.
    fn lower_frequency(&self, cpu: usize) -> Option<[f64; 2]> {
        let [own, top] = [max_khz(&self.root, cpu)?, self.top_khz?].map(|khz| khz as f64 / 1e6);
        (own < 0.85 * top).then_some([own, top])
    }

    /// The rank of a CPU's type, with 0 for the fastest. Differences of a few per cent are ignored,
    /// since cores of one type have them.
    pub fn rank(&self, cpu: usize) -> (bool, u32) {
        let lack = FULL_CAPACITY.saturating_sub(self.capacity(cpu).unwrap_or(FULL_CAPACITY));
        let by_frequency = u32::from(self.lower_frequency(cpu).is_some());
        (
            self.efficiency.contains(&cpu),
            (lack / 100).max(by_frequency),
        )
    }

    pub fn describe(&self, cpu: usize) -> Option<String> {
        if self.efficiency.contains(&cpu) {
            return Some("efficiency".into());
        }
        if !self.efficiency.is_empty() {
            return Some("performance".into());
        }
        Some(match (self.capacity(cpu), self.lower_frequency(cpu)) {
            (Some(capacity), _) if capacity + 100 <= FULL_CAPACITY => {
                format!("capacity {capacity} of {FULL_CAPACITY}")
            }
            (_, Some([own, top])) => {
                format!("slower, at up to {own:.1} GHz where others reach {top:.1}")
            }
            (capacity, None) => capacity.map(|_| "full capacity".into())?,
        })
    }
}
