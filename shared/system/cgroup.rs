//! A process's limits on CPU time, CPUs and memory, under either version of cgroups.

use super::cpus::parse_list;
use super::files::{Root, field};

pub struct Quota {
    /// How many CPUs' worth of time the tightest limit allows.
    pub cpus: f64,
    folder: String,
}

fn folders(root: &Root, controller: &str) -> Option<Vec<String>> {
    folders_of(root, "self", controller)
}

/// The process's cgroup for that controller, after each of its ancestors that is visible.
fn folders_of(root: &Root, process: &str, controller: &str) -> Option<Vec<String>> {
    let memberships = root.text(&format!("proc/{process}/cgroup"))?;
    let mounts = root.text("proc/self/mountinfo")?;
    let names_it = |list: &str| list.split(',').any(|name| name == controller);
    let memberships: Vec<(&str, &str)> = memberships
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'))
        .collect();
    let version_1 = memberships
        .iter()
        .find(|(controllers, _)| names_it(controllers));
    let (_, path) = version_1.or_else(|| {
        memberships
            .iter()
            .find(|(controllers, _)| controllers.is_empty())
    })?;
    let (mounted_part, mount_point) = mounts.lines().rev().find_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let ours = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => version_1.is_some() && names_it(options),
            ["cgroup2", ..] => version_1.is_none(),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3);
        fields.next().zip(fields.next()).filter(|_| ours)
    })?;
    // A container sees only its own part of the tree, mounted as the top. Another process may lie outside that.
    let is_within = path
        .strip_prefix(mounted_part)
        .is_some_and(|rest| !rest.contains(".."));
    if process != "self" && !is_within {
        return None;
    }
    let mut folders = vec![mount_point.trim_start_matches('/').to_owned()];
    for name in path
        .strip_prefix(mounted_part)
        .unwrap_or("")
        .split('/')
        .filter(|name| !name.is_empty())
    {
        folders.push(format!("{}/{name}", folders[folders.len() - 1]));
    }
    Some(folders)
}

/// Whether the controller's hierarchy can be seen from its real root down to this process. Whatever is
/// set above a container holds inside it too.
pub fn sees_all(root: &Root, controller: &str) -> bool {
    let folders = folders(root, controller).unwrap_or_default();
    let (Some(top), Some(own)) = (folders.first(), folders.last()) else {
        return false;
    };
    let has = |folder: &str, file| root.path(&format!("{folder}/{file}")).exists();
    // In version 1 only the root has the first file, and in version 2 only the root lacks the last.
    let is_root =
        has(top, "release_agent") || has(top, "cgroup.controllers") && !has(top, "cgroup.events");
    // A cgroup namespace that kept its parent's mounts hides the way from their top down to us.
    let mounts = root.text("proc/self/mountinfo").unwrap_or_default();
    is_root && !mounts.contains(" /..") && has(own, "cgroup.procs")
}

/// The CPUs of the isolated partitions that can be seen from here.
pub fn isolated_cpus(root: &Root) -> Vec<usize> {
    let mut cpus = Vec::new();
    for folder in folders(root, "cpuset").unwrap_or_default() {
        let read = |file| root.text(&format!("{folder}/{file}"));
        // Only the top of the tree lists them all, and only since Linux 6.7.
        let is_isolated = read("cpuset.cpus.partition").as_deref() == Some("isolated");
        let list = read(if is_isolated {
            "cpuset.cpus.effective"
        } else {
            "cpuset.cpus.isolated"
        });
        cpus.extend(parse_list(&list.unwrap_or_default()).unwrap_or_default());
    }
    cpus
}

/// How deep the process lies in the two hierarchies that charge each level for its work.
pub fn depths(root: &Root) -> Option<String> {
    let depth = |controller| {
        let folders = folders(root, controller)?;
        sees_all(root, controller).then(|| folders.len() - 1)
    };
    Some(format!(
        "{} for CPU, {} for memory",
        depth("cpu")?,
        depth("memory")?
    ))
}

/// The kinds of limit on block I/O, without their devices. `None` if none was found, but not
/// every cgroup could be seen.
pub fn io_limits(root: &Root) -> Option<Vec<String>> {
    let mut limits = Vec::new();
    for folder in folders(root, "blkio")? {
        let read = |file: &str| root.text(&format!("{folder}/{file}")).unwrap_or_default();
        let set = |word: &&str| word.contains('=') && !word.ends_with("=max");
        limits.extend(
            read("io.max")
                .split_whitespace()
                .filter(set)
                .map(String::from),
        );
        for kind in ["read_bps", "write_bps", "read_iops", "write_iops"] {
            let lines = read(&format!("blkio.throttle.{kind}_device"));
            limits.extend(
                lines
                    .lines()
                    .filter_map(|line| Some(format!("{kind}={}", line.split_once(' ')?.1))),
            );
        }
    }
    (!limits.is_empty() || sees_all(root, "blkio")).then_some(limits)
}

/// How much more memory the machine and the tightest cgroup can give, counting what can be evicted.
pub fn spare_memory_bytes(root: &Root) -> Option<u64> {
    let number = |text: &str| text.split(' ').next()?.parse::<u64>().ok();
    let meminfo = root.text("proc/meminfo").unwrap_or_default();
    let mut spare = Vec::from_iter(
        field(&meminfo, "MemAvailable")
            .and_then(number)
            .map(|kib| kib * 1024),
    );

    for folder in folders(root, "memory").unwrap_or_default() {
        let read = |file| root.text(&format!("{folder}/{file}")).unwrap_or_default();
        let stat = read("memory.stat");
        // Version 1 has both names for a tmpfs's pages, and its total covers the children.
        let first_of = |names: [&str; 2]| {
            names
                .into_iter()
                .find_map(|name| number(field(&stat, name)?))
        };
        let held: u64 = [["total_rss", "anon"], ["total_shmem", "shmem"]]
            .into_iter()
            .filter_map(first_of)
            .sum();
        for limit in ["memory.max", "memory.high", "memory.limit_in_bytes"] {
            spare.extend(number(&read(limit)).map(|limit| limit.saturating_sub(held)));
        }
    }
    spare.into_iter().min()
}

fn limit_in(root: &Root, folder: &str) -> Option<f64> {
    let read = |file| root.text(&format!("{folder}/{file}"));
    let limit = read("cpu.max").or_else(|| {
        Some(format!(
            "{} {}",
            read("cpu.cfs_quota_us")?,
            read("cpu.cfs_period_us")?
        ))
    })?;
    let (quota, period) = limit.split_once(' ')?;
    Some(quota.parse::<f64>().ok()? / period.parse::<f64>().ok()?)
        .filter(|cpus| *cpus > 0.0 && cpus.is_finite())
}

impl Quota {
    /// The tightest that can be seen.
    pub fn read(root: &Root) -> Option<Self> {
        Self::among(root, folders(root, "cpu")?)
    }

    fn among(root: &Root, folders: Vec<String>) -> Option<Self> {
        let limits = folders.into_iter().filter_map(|folder| {
            Some(Self {
                cpus: limit_in(root, &folder)?,
                folder,
            })
        });
        limits.min_by(|a, b| a.cpus.total_cmp(&b.cpus))
    }
}

/// The counters of the time for which quotas have kept this process off its CPUs.
pub struct Throttling {
    /// The file of the tightest quota that can be seen.
    of_quota: Option<String>,
    /// Since Linux 6.6, a file that also counts the quotas of ancestors that can't be seen.
    local: Option<String>,
}

/// The milliseconds so far, added up over all CPUs, from the text of a `Throttling`'s file.
pub fn throttled_ms(stat: &str) -> Option<f64> {
    let number = |key| field(stat, key)?.parse::<f64>().ok();
    let in_version_1 = || Some(number("throttled_time")? / 1e6);
    number("throttled_usec")
        .map(|us| us / 1e3)
        .or_else(in_version_1)
}

impl Throttling {
    /// `None` if there is no counter.
    pub fn find(root: &Root) -> Option<Self> {
        let found = Self::among(root, folders(root, "cpu")?);
        found.file().is_some().then_some(found)
    }

    fn among(root: &Root, folders: Vec<String>) -> Self {
        let has_counter =
            |file: &String| root.text(file).as_deref().and_then(throttled_ms).is_some();
        let nearest_first = folders.iter().rev();
        Self {
            local: nearest_first
                .map(|folder| format!("{folder}/cpu.stat.local"))
                .find(has_counter),
            of_quota: Quota::among(root, folders).map(|quota| format!("{}/cpu.stat", quota.folder)),
        }
    }

    /// The file that counts for another process, or that will once its cgroup is given a quota.
    pub fn file_of(root: &Root, process: &str) -> Option<String> {
        let folders = folders_of(root, process, "cpu")?;
        let own = format!("{}/cpu.stat", folders.last()?);
        Some(Self::among(root, folders).file().cloned().unwrap_or(own))
    }

    /// How many periods the visible quota has cut short.
    pub fn periods(&self, root: &Root) -> Option<u64> {
        let stat = root.text(self.of_quota.as_ref()?)?;
        field(&stat, "nr_throttled")?.parse().ok()
    }

    fn file(&self) -> Option<&String> {
        self.local.as_ref().or(self.of_quota.as_ref())
    }

    pub fn ms(&self, root: &Root) -> Option<f64> {
        throttled_ms(&root.text(self.file()?)?)
    }
}

/// The files that may tell whether the process is frozen. A machine can have both versions of the freezer.
pub fn freezers(root: &Root, process: &str) -> Vec<String> {
    let file = |(controller, name)| {
        let folder = folders_of(root, process, controller)?.pop()?;
        Some(format!("{folder}/{name}"))
    };
    let versions = [
        ("freezer", "freezer.state"),
        ("only in version 2", "cgroup.events"),
    ];
    versions.into_iter().filter_map(file).collect()
}

/// From the text of one of the `freezers`.
pub fn is_frozen(text: &str) -> bool {
    matches!(text, "FROZEN" | "FREEZING") || field(text, "frozen") == Some("1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let (_folder, root) = Root::fake([
            ("proc/self/cgroup", "0::/pod/app"),
            (
                "proc/self/mountinfo",
                "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
            ),
            ("sys/fs/cgroup/pod/cpu.max", "50000 100000"),
            (
                "sys/fs/cgroup/pod/cpu.stat",
                "nr_throttled 7\nthrottled_usec 1500",
            ),
            ("sys/fs/cgroup/pod/app/cpu.max", "max 100000"),
        ]);
        let quota = Quota::read(&root).unwrap();
        let counters = Throttling::find(&root).unwrap();
        assert_eq!(
            (quota.cpus, counters.periods(&root), counters.ms(&root)),
            (0.5, Some(7), Some(1.5))
        );
    }

    #[test]
    fn a_quota_above_a_container_shows_in_its_local_counter() {
        let (_folder, root) = Root::fake([
            ("proc/self/cgroup", "0::/"),
            (
                "proc/self/mountinfo",
                "30 20 0:26 / /c rw - cgroup2 cgroup2 rw",
            ),
            ("c/cpu.max", "max 100000"),
            ("c/cpu.stat.local", "throttled_usec 250000"),
        ]);
        let counters = Throttling::find(&root).unwrap();
        assert_eq!(
            (counters.periods(&root), counters.ms(&root)),
            (None, Some(250.0))
        );
    }

    #[test]
    fn version_1_is_found_inside_a_container() {
        let read = |quota| {
            let (_folder, root) = Root::fake([
                (
                    "proc/self/cgroup",
                    "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/",
                ),
                (
                    "proc/self/mountinfo",
                    "30 20 0:26 /docker/abc /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct",
                ),
                ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota),
                ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"),
            ]);
            Quota::read(&root).map(|quota| quota.cpus)
        };
        assert_eq!((read("150000"), read("-1")), (Some(1.5), None));
    }

    #[test]
    fn partitions_and_memory_limits_are_read_along_the_way_up() {
        let (_folder, root) = Root::fake([
            ("proc/self/cgroup", "0::/pod/app"),
            (
                "proc/self/mountinfo",
                "30 20 0:26 / /c rw - cgroup2 cgroup2 rw",
            ),
            ("proc/meminfo", "MemAvailable: 900 kB"),
            ("c/cpuset.cpus.isolated", "6"),
            ("c/pod/cpuset.cpus.partition", "isolated"),
            ("c/pod/cpuset.cpus.effective", "2-3"),
            ("c/pod/memory.max", "5000"),
            ("c/pod/memory.stat", "anon 1000\nfile 3000\nshmem 500"),
            ("c/pod/app/memory.max", "max"),
        ]);
        assert_eq!(isolated_cpus(&root), [6, 2, 3]);
        assert_eq!(spare_memory_bytes(&root), Some(3500));
    }

    #[test]
    fn there_is_no_limit_only_if_the_real_root_can_be_seen() {
        let seen = |top: (&str, &str)| {
            let (_folder, root) = Root::fake([
                ("proc/self/cgroup", "0::/app"),
                (
                    "proc/self/mountinfo",
                    "30 20 0:26 / /c rw - cgroup2 cgroup2 rw",
                ),
                ("c/cgroup.controllers", "cpu io memory"),
                ("c/cgroup.procs", "1"),
                ("c/app/cgroup.procs", "7"),
                top,
            ]);
            (io_limits(&root), depths(&root))
        };
        assert_eq!(
            seen(("c/cgroup.stat", "")),
            (Some(Vec::new()), Some("1 for CPU, 1 for memory".into()))
        );
        assert_eq!(seen(("c/cgroup.events", "populated 1")), (None, None));
        let from_above = "30 20 0:26 /../.. /c rw - cgroup2 cgroup2 rw";
        assert_eq!(seen(("proc/self/mountinfo", from_above)), (None, None));
    }
}
