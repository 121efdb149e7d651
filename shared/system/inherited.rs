//! The state that a parent process may have left us.

use super::scheduling::{DEFAULT_TIMER_SLACK_NS, Policy, set_timer_slack, use_ordinary_policy};
use super::signals;
use rustix::process::{self, Resource, Rlimit};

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
    let most_files = process::getrlimit(Resource::Nofile).maximum;
    let _ = process::setrlimit(
        Resource::Nofile,
        Rlimit {
            current: most_files,
            maximum: most_files,
        },
    );
}
