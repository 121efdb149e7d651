//! The state that a parent process may have left us.

use super::scheduling::{DEFAULT_TIMER_SLACK_NS, Policy, set_timer_slack, use_ordinary_policy};
use super::signals;
use rustix::process::{self, Resource, Rlimit};
use std::sync::OnceLock;

static LIMIT_ON_OPEN_FILES: OnceLock<Rlimit> = OnceLock::new();

/// Undoes what a parent may have left behind. Rust's runtime has already reopened any closed
/// standard stream.
pub fn reset() {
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
    if Policy::current().delays_wake_ups() {
        use_ordinary_policy();
    }
    let most_files = LIMIT_ON_OPEN_FILES
        .get_or_init(|| process::getrlimit(Resource::Nofile))
        .maximum;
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
    if let Some(limit) = LIMIT_ON_OPEN_FILES.get() {
        let _ = process::setrlimit(Resource::Nofile, *limit);
    }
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
