//! How long a thread has run, and how long it has waited for its CPU.

use std::fs::File;
use std::os::unix::fs::FileExt;

#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    pub ran_ns: i64,
    pub waited_ns: i64,
}

/// Kept open, so that a reading is one system call and no allocation.
pub struct Schedstat(File);

impl Schedstat {
    pub fn of_this_thread() -> Option<Self> {
        File::open("/proc/thread-self/schedstat").ok().map(Self)
    }

    pub fn of(process: libc::pid_t, thread: libc::pid_t) -> Option<Self> {
        File::open(format!("/proc/{process}/task/{thread}/schedstat"))
            .ok()
            .map(Self)
    }

    pub fn read(&self) -> Option<Times> {
        let mut bytes = [0; 80];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        let mut fields = std::str::from_utf8(&bytes[..length]).ok()?.split(' ');
        Some(Times {
            ran_ns: fields.next()?.parse().ok()?,
            waited_ns: fields.next()?.parse().ok()?,
        })
    }
}
