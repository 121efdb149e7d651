//! What sets one CPU apart from another.

use super::cgroup;
use super::cpus::parse_list;
use super::files::Root;

/// The kernel's capacity of its fastest CPUs.
const FULL_CAPACITY: u32 = 1024;

/// A list in the CPU's `topology` folder. The CPU stands alone where that is missing.
pub fn group(root: &Root, cpu: usize, file: &str) -> Vec<usize> {
    root.cpu_list(&format!("cpu{cpu}/topology/{file}"))
        .unwrap_or_else(|| vec![cpu])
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
    let mut all = [at_boot.unwrap_or_default(), partitions].concat();
    all.sort_unstable();
    all.dedup();
    Some(all)
}

/// The cores of a machine that may mix fast and slow ones.
pub struct CoreTypes {
    root: Root,
    /// Hybrid x86 names these, and may give every CPU the full capacity.
    efficiency: Vec<usize>,
}

impl CoreTypes {
    pub fn read(root: &Root) -> Self {
        let list = |name| parse_list(&root.text(&format!("sys/devices/{name}/cpus"))?);
        let efficiency = ["cpu_atom", "cpu_lowpower"].into_iter().filter_map(list);
        Self {
            root: root.clone(),
            efficiency: efficiency.flatten().collect(),
        }
    }

    fn capacity(&self, cpu: usize) -> Option<u32> {
        self.root
            .cpu_text(&format!("cpu{cpu}/cpu_capacity"))?
            .parse()
            .ok()
    }

    /// The rank of a CPU's type, with 0 for the fastest. Differences of a few per cent are ignored,
    /// since cores of one type have them.
    pub fn rank(&self, cpu: usize) -> (bool, u32) {
        let lack = FULL_CAPACITY.saturating_sub(self.capacity(cpu).unwrap_or(FULL_CAPACITY));
        (self.efficiency.contains(&cpu), lack / 100)
    }

    pub fn describe(&self, cpu: usize) -> Option<String> {
        let capacity = self.capacity(cpu);
        Some(match (self.rank(cpu), capacity) {
            ((true, _), _) => "efficiency".into(),
            _ if !self.efficiency.is_empty() => "performance".into(),
            ((_, 0), Some(_)) => "full capacity".into(),
            _ => format!("capacity {} of {FULL_CAPACITY}", capacity?),
        })
    }
}
