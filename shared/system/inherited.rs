//! The state that a parent process may have left us.

use super::command_line::digest;
use super::files::Root;
use super::scheduling::{DEFAULT_TIMER_SLACK_NS, Policy, set_timer_slack, use_policy};
use super::{cpus, sandbox, signals};
use crate::error::checked;
use crate::record::list_or_none;
use crate::statistics::sorting::map_of;
use rustix::process::{self, Resource, Rlimit};
use rustix::thread::current_timer_slack;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

/// What `reset` and a pin change, as it was before.
struct Original {
    open_files: Rlimit,
    timer_slack_ns: Option<u64>,
    policy: Policy,
    cpus: Vec<usize>,
}

static ORIGINAL: OnceLock<Original> = OnceLock::new();

/// Beside the locale, the beginnings of the variables by which common libraries and runtimes go faster or slower.
const VARIABLES_OF_SPEED: [&str; 17] = [
    "TZ",
    "LD_BIND_NOW",
    "LD_LIBRARY_PATH",
    "GLIBC_TUNABLES",
    "MALLOC_",
    "OMP_",
    "OPENBLAS_",
    "MKL_",
    "RAYON_",
    "GOMAXPROCS",
    "GOGC",
    "GODEBUG",
    "JAVA_TOOL_OPTIONS",
    "NODE_OPTIONS",
    "PYTHONOPTIMIZE",
    "PYTHONMALLOC",
    "MAKEFLAGS",
];

/// Undoes what a parent may have left behind. Rust's runtime has already reopened any closed
/// standard stream.
pub fn reset() {
    let original = ORIGINAL.get_or_init(|| Original {
        open_files: process::getrlimit(Resource::Nofile),
        timer_slack_ns: current_timer_slack().ok(),
        policy: Policy::current(),
        cpus: cpus::affinity(0).unwrap_or_default(),
    });

    // Ignoring a signal discards a pending one, which would otherwise arrive as soon as it is
    // unblocked.
    for signal in [libc::SIGALRM, libc::SIGCHLD, libc::SIGUSR1, libc::SIGUSR2] {
        signals::ignore(signal);
        signals::restore_default(signal);
    }
    signals::ignore(libc::SIGXFSZ);
    signals::block_only(&[]);
    // The cases that depend on the slack set it again and check it.
    let _ = set_timer_slack(DEFAULT_TIMER_SLACK_NS);
    if original.policy.delays_wake_ups() {
        use_policy(Policy::Other);
    }
    let most_files = original.open_files.maximum;
    let _ = process::setrlimit(
        Resource::Nofile,
        Rlimit {
            current: most_files,
            maximum: most_files,
        },
    );
}

/// Takes back what `reset` did for latfloor's own sake, before another program inherits it. Async-signal-safe.
pub fn restore_for_another_program() {
    signals::restore_default(libc::SIGXFSZ);
    let Some(original) = ORIGINAL.get() else {
        return;
    };
    let _ = process::setrlimit(Resource::Nofile, original.open_files);
    let _ = original.timer_slack_ns.map(set_timer_slack);
    if original.policy.delays_wake_ups() {
        use_policy(original.policy);
    }
}

/// The same for the command alone, so that this process stays as it is.
pub fn restore_for(command: &mut Command) {
    let restore = || {
        restore_for_another_program();
        Ok(())
    };
    // SAFETY: that function is async-signal-safe.
    unsafe { command.pre_exec(restore) };
}

/// The CPUs that this process could use before it was pinned.
pub fn cpus() -> &'static [usize] {
    ORIGINAL.get().map_or(&[], |original| &original.cpus)
}

/// What `prctl` answers, or 0 where the kernel lacks the request.
fn flag(request: libc::c_int) -> libc::c_int {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: these requests take no arguments.
    unsafe { libc::prctl(request, UNUSED, UNUSED, UNUSED, UNUSED) }.max(0)
}

/// Whether a parent has turned transparent huge pages off, even for memory that asks for them.
pub fn forbids_huge_pages() -> bool {
    flag(libc::PR_GET_THP_DISABLE) == 1
}

/// What a parent has passed on that `reset` leaves, because the user's program would inherit it too.
pub fn kept() -> Vec<String> {
    const GET_MDWE: libc::c_int = 66;
    const GET_MEMORY_MERGE: libc::c_int = 68;
    let all = [
        (flag(libc::PR_GET_THP_DISABLE) != 0, "no huge pages"),
        (flag(GET_MDWE) != 0, "no new executable memory"),
        (flag(GET_MEMORY_MERGE) != 0, "page merging"),
    ];
    let set = all.into_iter().filter(|(is_set, _)| *is_set);
    set.map(|(_, name)| name.into()).collect()
}

/// A value is shown only if it is a locale or a small number, since any other may hold a path or a secret.
fn variables_of_speed() -> String {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_locale = ["LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE"].contains(&&*name);
        if !is_locale
            && !VARIABLES_OF_SPEED
                .iter()
                .any(|start| name.starts_with(start))
        {
            continue;
        }
        let shown = if is_locale && !value.contains('/') || value.parse::<u16>().is_ok() {
            value.into_owned()
        } else {
            format!("(digest {})", digest(&value))
        };
        variables.insert(name.into_owned(), shown);
    }
    let settings = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    list_or_none(&Vec::from_iter(settings))
}

fn limits() -> String {
    let resources = [
        (Resource::Nofile, "open files"),
        (Resource::Stack, "stack"),
        (Resource::As, "address space"),
        (Resource::Data, "data"),
    ];
    let limit =
        |(resource, name)| Some(format!("{name} {}", process::getrlimit(resource).current?));
    list_or_none(&Vec::from_iter(resources.into_iter().filter_map(limit)))
}

/// Whatever else this process has from its parent that can change a program's speed. It is read from files where it
/// can be, because a seccomp filter may kill a process for a rare system call.
pub fn state(root: &Root) -> BTreeMap<String, String> {
    const NO_RANDOM_ADDRESSES: u32 = 0x004_0000;
    let personality = root.text("proc/self/personality");
    let addresses = personality.and_then(|text| {
        match u32::from_str_radix(&text, 16).ok()? & NO_RANDOM_ADDRESSES {
            0 => Some("usual".into()),
            _ => Some("fixed".into()),
        }
    });

    // Each line has a mapping's address, and then its policy.
    let first_mapping = root
        .open("proc/self/numa_maps")
        .and_then(|file| BufReader::new(file).lines().next()?.ok());
    let memory_policy = first_mapping.and_then(|line| Some(line.split(' ').nth(1)?.to_owned()));

    let facts = [
        ("addresses", addresses),
        (
            "cpus",
            (!cpus().is_empty()).then(|| cpus().len().to_string()),
        ),
        (
            "io_priority",
            (!sandbox::has_seccomp()).then(io_priority).flatten(),
        ),
        ("limits", Some(limits())),
        ("memory_policy", memory_policy),
        (
            "timer_slack_ns",
            current_timer_slack().ok().map(|ns| ns.to_string()),
        ),
        ("variables", Some(variables_of_speed())),
    ];
    let known = |(name, value): (&str, Option<String>)| Some((name.into(), value?));
    map_of(facts.into_iter().filter_map(known))
}

fn io_priority() -> Option<String> {
    const OF_A_PROCESS: libc::c_int = 1;
    // SAFETY: no pointers.
    let priority = checked(unsafe { libc::syscall(libc::SYS_ioprio_get, OF_A_PROCESS, 0) }).ok()?;
    Some(match (priority >> 13, priority & 7) {
        (0, _) | (2, 4) => "usual".into(),
        (1, level) => format!("real-time {level}"),
        (2, level) => format!("best-effort {level}"),
        _ => "idle".into(),
    })
}
