//! What latfloor's probes and its driver share.
//!
//! This library is internal. It offers nothing to outside programs and changes without notice: use
//! the binaries and their JSON.
#![doc(hidden)]

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("latfloor runs on Linux, on x86-64 and aarch64");

pub mod clock;
pub mod clustering;
pub mod error;
pub mod floor;
pub mod harness;
pub mod record;
pub mod stalls;
pub mod statistics;
pub mod system;
pub mod term;

/// What nearly every probe uses.
pub mod prelude {
    pub use crate::clock::{Ticks, now, opening_stamp, timed};
    pub use crate::error::{Explain, Result, Stop, checked, prove};
    pub use crate::harness::bench::Bench;
    pub use crate::harness::peer::On;
    pub use crate::harness::probe::Probe;
    pub use crate::harness::spec::{CaseSpec, unseen};
    pub use crate::harness::wait::{Mailbox, blocking, settle, spin_until};
    pub use crate::system::memory::shared;
    pub use std::hint::black_box;
    pub use std::process::ExitCode;
    pub use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
}
