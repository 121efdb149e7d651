//! How long a thread has run, and how long it has waited for its CPU.

use super::kept_file::KeptFile;

#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    /// While the thread runs, this grows only at each tick.
    pub ran_ns: i64,
    /// A wait is added when it ends.
    pub waited_ns: i64,
    /// How often it has been given a CPU.
    pub turns: i64,
}

pub struct Schedstat(KeptFile);

impl Schedstat {
    pub fn of_this_thread() -> Option<Self> {
        KeptFile::open("/proc/thread-self/schedstat").map(Self)
    }

    pub fn of(process: libc::pid_t, thread: libc::pid_t) -> Option<Self> {
        KeptFile::open(format!("/proc/{process}/task/{thread}/schedstat")).map(Self)
    }

    pub fn read(&self) -> Option<Times> {
        self.0.read(|text| {
            let mut fields = text.split(' ');
            Some(Times {
                ran_ns: fields.next()?.parse().ok()?,
                waited_ns: fields.next()?.parse().ok()?,
                turns: fields.next()?.parse().ok()?,
            })
        })
    }
}
