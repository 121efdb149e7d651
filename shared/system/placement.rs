//! Choosing the CPUs to measure on.

use crate::record::Placement;
use crate::system::cpus::{self, format_list};
use crate::system::files::Root;
use crate::system::topology::{self, CORE, CoreTypes, SOCKET};

/// What the choice depends on. Tests fill it with machines that we don't have.
pub struct Machine {
    /// The inherited mask, plus the isolated CPUs unless the user narrowed the mask.
    pub usable: Vec<usize>,
    isolated: Vec<usize>,
    core_types: CoreTypes,
    root: Root,
    accepts_pin: fn(usize) -> bool,
}

fn accepts_pin(cpu: usize) -> bool {
    let Ok(before) = cpus::affinity(0) else {
        return false;
    };
    let accepted = cpus::set_affinity(&[cpu]).is_ok();
    // Restoring the mask can't be refused where changing it was not.
    let _ = cpus::set_affinity(&before);
    accepted
}

impl Machine {
    pub fn this() -> Self {
        // Without a readable mask, offer the current CPU: pinning to it then fails with the real
        // cause.
        let inherited = cpus::affinity(0).unwrap_or_else(|_| vec![rustix::thread::sched_getcpu()]);
        Self::new(Root::system(), inherited, accepts_pin)
    }

    fn new(root: Root, mut usable: Vec<usize>, accepts_pin: fn(usize) -> bool) -> Self {
        let isolated = topology::isolated(&root).unwrap_or_default();
        let online = root.cpu_list("online").unwrap_or_else(|| usable.clone());
        let narrowed = online
            .iter()
            .any(|cpu| !usable.contains(cpu) && !isolated.contains(cpu));
        if !narrowed {
            let mut missing = isolated.clone();
            missing.retain(|cpu| !usable.contains(cpu) && accepts_pin(*cpu));
            usable = cpus::union(&usable, &missing);
        }
        Self {
            usable,
            isolated,
            core_types: CoreTypes::read(&root),
            root,
            accepts_pin,
        }
    }

    /// Checks a CPU that the user named with `flag`.
    pub fn check(&self, flag: &str, cpu: usize) -> Result<usize, String> {
        if self.usable.contains(&cpu) || (self.accepts_pin)(cpu) {
            return Ok(cpu);
        }
        // A container's list of online CPUs may be made up, so the ones that we have count as well.
        let listed =
            ["possible", "online"].map(|file| self.root.cpu_list(file).unwrap_or_default());
        let mut valid = listed.concat();
        valid.retain(|cpu| (self.accepts_pin)(*cpu));
        Err(format!(
            "{flag}: CPU {cpu} is not allowed here; choose from {}",
            format_list(&cpus::union(&valid, &self.usable))
        ))
    }

    /// Reads `all` or a list of CPUs that the user gave with `flag`.
    pub fn select(&self, flag: &str, list: &str) -> Result<Vec<usize>, String> {
        if list == "all" {
            return Ok(self.usable.clone());
        }
        let cpus = cpus::parse_list(list).filter(|cpus| !cpus.is_empty());
        let cpus = cpus.ok_or_else(|| {
            format!(
                "{flag}: give 'all' or a list from {}",
                format_list(&self.usable)
            )
        })?;
        cpus.into_iter().map(|cpu| self.check(flag, cpu)).collect()
    }

    /// The best usable CPU to go with `partner`, if there is one yet.
    fn best(&self, partner: Option<usize>) -> Option<usize> {
        let root = &self.root;
        let around = |group: &dyn Fn(usize) -> Option<Vec<usize>>| {
            partner.and_then(group).unwrap_or_default()
        };
        let same_core = around(&|cpu| topology::group(root, cpu, CORE));
        let same_package = around(&|cpu| topology::group(root, cpu, SOCKET));
        let same_cache = around(&|cpu| topology::cache_group(root, cpu));
        let same_node = around(&|cpu| {
            let node = topology::node(root, cpu)?;
            cpus::parse_list(&root.text(&format!("sys/devices/system/node/node{node}/cpulist"))?)
        });
        let partners_type = partner.map(|cpu| self.core_types.rank(cpu));
        // CPU 0 takes most of the housekeeping, and its SMT sibling feels it.
        let first_core = topology::core(root, 0);

        // The drawbacks, with the most serious first.
        let drawbacks = |cpu: &usize| {
            let core_type = self.core_types.rank(*cpu);
            let misplaced = [
                same_core.contains(cpu),
                !self.isolated.contains(cpu),
                partners_type.is_some_and(|wanted| wanted != core_type),
            ];
            let far = [&same_package, &same_node, &same_cache].map(|near| !near.contains(cpu));
            (
                misplaced,
                core_type,
                far,
                *cpu == 0,
                first_core.contains(cpu),
                *cpu,
            )
        };
        let candidates = self
            .usable
            .iter()
            .copied()
            .filter(|cpu| Some(*cpu) != partner);
        candidates.min_by_key(drawbacks)
    }

    /// A few of the usable CPUs, among which every kind of core-to-core latency should show: our
    /// two, a sibling, and adjacent CPUs at places spread over the machine.
    pub fn sample(&self, placement: Placement) -> Vec<usize> {
        const SPOTS: usize = 4;
        let mut cpus = topology::core(&self.root, placement.cpu);
        cpus.retain(|cpu| self.usable.contains(cpu));
        cpus.truncate(2);

        // A core's second thread is often numbered after all the first threads, so spreading over
        // the numbers would pick the same cores twice.
        let is_first_of_core = |cpu: &usize| {
            let core = topology::core(&self.root, *cpu);
            !core
                .iter()
                .any(|other| other < cpu && self.usable.contains(other))
        };
        let cores = Vec::from_iter(self.usable.iter().copied().filter(is_first_of_core));
        for spot in cores.chunks(cores.len().div_ceil(SPOTS).max(1)) {
            cpus.extend(spot.iter().take(2));
        }
        cpus::union(&placement.cpus(), &cpus)
    }

    /// The peer's CPU, if a case on one CPU takes as long there as on its own.
    pub fn like_core(&self, placement: Placement) -> Option<usize> {
        let peer = placement.peer_cpu?;
        let tickless = self.root.cpu_list("nohz_full").unwrap_or_default();
        let is_set_up_alike = [&self.isolated, &tickless]
            .iter()
            .all(|cpus| cpus.contains(&peer) == cpus.contains(&placement.cpu));
        let threads = |cpu| topology::core(&self.root, cpu).len().max(1);
        let is_alike = is_set_up_alike
            && threads(peer) == threads(placement.cpu)
            && !placement.peer_is_sibling
            && placement.peer_is_same_type == Some(true)
            && placement.peer_node == placement.node;
        is_alike.then_some(peer)
    }

    pub fn place(&self, cpu: Option<usize>, peer_cpu: Option<usize>) -> Result<Placement, String> {
        let cpu = cpu.map(|cpu| self.check("--cpu", cpu)).transpose()?;
        let peer_cpu = peer_cpu
            .map(|cpu| self.check("--peer-cpu", cpu))
            .transpose()?;
        let cpu = cpu.or_else(|| self.best(peer_cpu));
        let Some(cpu) = cpu.filter(|cpu| Some(*cpu) != peer_cpu) else {
            return Err(format!(
                "--cpu and --peer-cpu must differ; choose two of {}",
                format_list(&self.usable)
            ));
        };
        let peer_cpu = peer_cpu.or_else(|| self.best(Some(cpu)));
        let siblings = topology::core(&self.root, cpu);
        let same_cache = topology::cache_group(&self.root, cpu);
        let rank = |cpu| self.core_types.rank(cpu);
        Ok(Placement {
            cpu,
            peer_cpu,
            isolated: self.isolated.contains(&cpu),
            peer_is_sibling: peer_cpu.is_some_and(|peer| siblings.contains(&peer)),
            node: topology::node(&self.root, cpu),
            peer_node: peer_cpu.and_then(|peer| topology::node(&self.root, peer)),
            peer_shares_cache: peer_cpu.and_then(|peer| Some(same_cache?.contains(&peer))),
            peer_is_same_type: peer_cpu.map(|peer| rank(peer) == rank(cpu)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CPUs n and n + 4 share a core.
    fn choose(mask: &[usize], isolated: &str, cpu: Option<usize>) -> Result<Placement, String> {
        let file =
            |name: &str, text: &str| (format!("sys/devices/system/cpu/{name}"), text.to_owned());
        let siblings = |n| {
            file(
                &format!("cpu{n}/topology/thread_siblings_list"),
                &format!("{},{}", n % 4, n % 4 + 4),
            )
        };
        let files = (0..8)
            .map(siblings)
            .chain([file("online", "0-7"), file("isolated", isolated)]);
        let (_folder, root) = Root::fake(files);
        Machine::new(root, mask.to_vec(), |cpu| cpu < 7).place(cpu, None)
    }

    fn pair(mask: &[usize], isolated: &str) -> (usize, Option<usize>) {
        choose(mask, isolated, None)
            .map(|placement| (placement.cpu, placement.peer_cpu))
            .unwrap()
    }

    #[test]
    fn cpu_zero_comes_last_and_the_peer_gets_another_core() {
        assert_eq!(pair(&[0, 1, 2, 3, 4, 5, 6, 7], ""), (1, Some(2)));
        assert_eq!(pair(&[0, 1, 5], ""), (1, Some(0)));
        assert_eq!(pair(&[3, 6], ""), (3, Some(6)));
        assert_eq!(pair(&[1500, 4000], ""), (1500, Some(4000)));
        assert_eq!(pair(&[0], ""), (0, None));
    }

    #[test]
    fn isolated_cpus_win_unless_the_mask_was_narrowed_or_they_refuse() {
        assert_eq!(pair(&[0, 1, 2, 3, 4], "5-7"), (5, Some(6)));
        assert_eq!(pair(&[0, 1, 2, 3, 4, 5, 6], "7"), (1, Some(2)));
        assert_eq!(pair(&[2, 3], "5-7"), (2, Some(3)));
    }

    #[test]
    fn a_sibling_peer_is_flagged() {
        assert!(choose(&[1, 5], "", None).unwrap().peer_is_sibling);
        assert!(!choose(&[1, 2], "", None).unwrap().peer_is_sibling);
    }

    #[test]
    fn a_named_cpu_only_has_to_accept_a_pin() {
        assert_eq!(choose(&[0, 1], "", Some(6)).unwrap().cpu, 6);
        assert!(
            choose(&[0, 1], "", Some(7))
                .unwrap_err()
                .ends_with("choose from 0-6")
        );
    }

    fn machine(mask: &[usize], files: &[(&str, &str)]) -> (tempfile::TempDir, Machine) {
        let (folder, root) = Root::fake(
            files
                .iter()
                .map(|(path, text)| (format!("sys/devices/{path}"), text)),
        );
        (folder, Machine::new(root, mask.to_vec(), |cpu| cpu == 1))
    }

    #[test]
    fn cores_that_differ_only_in_their_top_frequency_are_told_apart() {
        let khz = ["5200000", "3900000", "3900000", "5100000"];
        let paths = [0, 1, 2, 3].map(|cpu| format!("system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq"));
        let mut files = Vec::from_iter(paths.iter().map(String::as_str).zip(khz));
        files.push(("system/cpu/online", "0-3"));
        let (_folder, mixed) = machine(&[0, 1, 2, 3], &files);

        let placement = mixed.place(None, None).unwrap();
        assert_eq!((placement.cpu, placement.peer_cpu), (3, Some(0)));
        let is_slower = |cpu| {
            mixed
                .core_types
                .describe(cpu)
                .is_some_and(|kind| topology::is_slower_type(&kind))
        };
        assert_eq!([0, 1, 3].map(is_slower), [false, true, false]);
    }

    #[test]
    fn a_fast_core_wins_and_the_peer_stays_near() {
        let chosen = |mask, files| machine(mask, files).1.place(None, None).unwrap();
        let little = [
            ("system/cpu/cpu0/cpu_capacity", "1024"),
            ("system/cpu/cpu1/cpu_capacity", "280"),
        ];
        let placement = chosen(&[0, 1], &little[..]);
        assert_eq!(
            (placement.cpu, placement.peer_is_same_type),
            (0, Some(false))
        );

        assert_eq!(
            chosen(&[0, 1, 2, 3], &[("cpu_atom/cpus", "1-2")]).cpus(),
            [3, 0]
        );

        let placement = chosen(
            &[0, 1, 2, 3],
            &[("system/cpu/cpu1/cache/index3/shared_cpu_list", "1,3")],
        );
        assert_eq!(
            (placement.peer_cpu, placement.peer_shares_cache),
            (Some(3), Some(true))
        );

        let nodes = [
            ("system/cpu/cpu1/node4/x", ""),
            ("system/node/node4/cpulist", "1,3"),
        ];
        let placement = chosen(&[0, 1, 2, 3], &nodes);
        assert_eq!((placement.peer_cpu, placement.node), (Some(3), Some(4)));
    }

    #[test]
    fn a_like_core_differs_in_nothing_that_moves_a_floor() {
        let like_core = |files: &[(&str, &str)]| {
            let (_folder, machine) = machine(&[0, 1], files);
            machine.like_core(machine.place(None, None).unwrap())
        };
        assert_eq!(like_core(&[]), Some(0));
        assert_eq!(like_core(&[("system/cpu/nohz_full", "0-1")]), Some(0));
        for difference in [
            ("system/cpu/nohz_full", "1"),
            ("system/cpu/isolated", "1"),
            ("system/cpu/cpu1/topology/thread_siblings_list", "0-1"),
            ("system/cpu/cpu0/topology/thread_siblings_list", "0,2"),
            ("system/cpu/cpu1/node1/x", ""),
            ("cpu_atom/cpus", "0"),
        ] {
            assert_eq!(like_core(&[difference]), None, "{difference:?}");
        }
    }

    #[test]
    fn the_sample_spreads_over_cores_and_not_over_their_second_threads() {
        let siblings = |cpu: usize| {
            (
                format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"),
                format!("{},{}", cpu % 32, cpu % 32 + 32),
            )
        };
        let (_folder, root) = Root::fake((0..64).map(siblings));
        let machine = Machine::new(root, (0..64).collect(), |_| true);
        assert_eq!(
            machine.sample(machine.place(None, None).unwrap()),
            [0, 1, 2, 8, 9, 16, 17, 24, 25, 33]
        );
    }

    #[test]
    fn the_choices_are_the_cpus_that_take_a_pin_whatever_a_container_lists() {
        let (_folder, machine) = machine(&[1], &[("system/cpu/online", "0")]);
        assert!(
            machine
                .check("--cpu", 9)
                .unwrap_err()
                .ends_with("choose from 1")
        );
    }
}
