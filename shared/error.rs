//! Why a case gives no figure.

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};
use std::io;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Stop {
    /// This machine can't run the case. The text gives the cause and, where there is one, the
    /// remedy.
    Unsupported(String),
    /// The case should have worked and did not.
    Failed(String),
    /// A failure of one of the user's commands that leaves their other cases no right figure either.
    FailedForAll(String),
    /// The program could not be started, so no work was done, and none failed.
    NotStarted(String),
    /// The clock went backwards or changed its rate, so the case may be worth another try on a
    /// safer clock.
    UnsteadyClock,
}

pub type Result<T = ()> = std::result::Result<T, Stop>;

impl Stop {
    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self::Unsupported(reason.into())
    }

    /// Whether the work ran and went wrong, as opposed to being refused.
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Unsupported(_) | Self::NotStarted(_))
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Unsupported(reason)
            | Self::Failed(reason)
            | Self::FailedForAll(reason)
            | Self::NotStarted(reason) => reason,
            Self::UnsteadyClock => {
                "the clock went backwards or changed its rate; try --clock monotonic"
            }
        }
    }
}

/// Fails the case unless `holds`. `otherwise` says what went wrong.
#[inline(always)]
pub fn prove(holds: bool, otherwise: &str) -> Result {
    #[cold]
    fn unproved(why: &str) -> Stop {
        Stop::Failed(format!("no proof of work: {why}"))
    }

    if holds {
        Ok(())
    } else {
        Err(unproved(otherwise))
    }
}

/// Turns libc's "negative means errno" into an error.
#[inline(always)]
pub fn checked<T: Default + PartialOrd>(returned: T) -> io::Result<T> {
    if returned < T::default() {
        Err(io::Error::last_os_error())
    } else {
        Ok(returned)
    }
}

/// The system's words for an error, without Rust's "(os error N)".
pub fn cause(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

/// The options of `ulimit` for those limits on memory that the process has inherited.
fn memory_limits() -> Option<String> {
    let limits = [(Resource::As, "ulimit -v"), (Resource::Data, "ulimit -d")];
    let set = limits
        .into_iter()
        .filter(|(resource, _)| getrlimit(*resource).current.is_some());
    let names = Vec::from_iter(set.map(|(_, name)| name));
    (!names.is_empty()).then(|| names.join(", "))
}

fn usual_remedy(error: &io::Error) -> Option<String> {
    const PROCESSES: &str = "raise the limit on processes (ulimit -u, pids.max)";
    Some(match (error.raw_os_error()?, memory_limits()) {
        (libc::EPERM | libc::EACCES, _) => "allow it in the sandbox or the security policy".into(),
        (libc::ENOSYS | libc::EOPNOTSUPP | libc::EINVAL, _) => {
            "use a kernel or sandbox that offers it".into()
        }
        (libc::EMFILE, _) => "raise the limit on open files (ulimit -n)".into(),
        (libc::ENFILE, _) => "raise the machine's limit on open files (sysctl fs.file-max)".into(),
        // A thread whose stack can't be mapped gives this error too.
        (libc::EAGAIN, Some(limits)) => format!("{PROCESSES} or on memory ({limits})"),
        (libc::EAGAIN, None) => PROCESSES.into(),
        (libc::ENOMEM, Some(limits)) => format!("raise the limit on memory ({limits})"),
        (libc::ENOMEM, None) => "free some memory".into(),
        (libc::EFBIG, _) => "raise the limit on file size (ulimit -f)".into(),
        (libc::ENOSPC | libc::EDQUOT, _) => "free some space".into(),
        _ => return None,
    })
}

/// Says what a system call was for. `doing` completes "can't ...".
pub trait Explain<T>: Sized {
    /// For set-up, where an error means that the machine lacks something.
    fn or_unsupported(self, doing: &str) -> Result<T>;
    /// The same, with a remedy that is better than the usual one for the error.
    fn or_advise(self, doing: &str, remedy: &str) -> Result<T>;
    /// For a call that has no reason to go wrong.
    fn or_fail(self, doing: &str) -> Result<T>;
}

#[cold]
fn describe(doing: &str, error: &io::Error, remedy: Option<&str>) -> String {
    let remedy = remedy
        .map(|remedy| format!("; {remedy}"))
        .unwrap_or_default();
    format!("can't {doing}: {}{remedy}", cause(error))
}

#[cold]
fn unsupported(doing: &str, error: io::Error, own_remedy: Option<&str>) -> Stop {
    let hit_a_limit = matches!(
        error.raw_os_error(),
        Some(libc::EMFILE | libc::ENOMEM | libc::EFBIG)
    );
    let usual = usual_remedy(&error);
    let remedy = own_remedy.filter(|_| !hit_a_limit).or(usual.as_deref());
    Stop::Unsupported(describe(doing, &error, remedy))
}

#[cold]
fn failed(doing: &str, error: io::Error) -> Stop {
    Stop::Failed(describe(doing, &error, None))
}

// These are used between stamps, so their path of success is always inlined.
impl<T, E: Into<io::Error>> Explain<T> for std::result::Result<T, E> {
    #[inline(always)]
    fn or_unsupported(self, doing: &str) -> Result<T> {
        self.map_err(|error| unsupported(doing, error.into(), None))
    }

    #[inline(always)]
    fn or_advise(self, doing: &str, remedy: &str) -> Result<T> {
        self.map_err(|error| unsupported(doing, error.into(), Some(remedy)))
    }

    #[inline(always)]
    fn or_fail(self, doing: &str) -> Result<T> {
        self.map_err(|error| failed(doing, error.into()))
    }
}
