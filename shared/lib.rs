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
pub mod cpus;
pub mod error;
pub mod exit;
pub mod harness;
pub mod host;
pub mod memory;
pub mod parse;
pub mod placement;
pub mod process;
pub mod record;
pub mod signals;
pub mod speculation;
pub mod term;

/// What nearly every probe uses.
pub mod prelude {
    pub use crate::clock::{Ticks, now, timed};
    pub use crate::error::{Explain, Result, Stop, checked, prove};
    pub use crate::harness::bench::Bench;
    pub use crate::harness::peer::On;
    pub use crate::harness::probe::{Case, Probe};
    pub use crate::harness::wait::{Mailbox, blocking, settle, spin_until};
    pub use crate::memory::shared;
    pub use std::hint::black_box;
    pub use std::process::ExitCode;
    pub use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
}
