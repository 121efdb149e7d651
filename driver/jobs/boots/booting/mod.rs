//! Measuring in another boot: under QEMU, or on this machine by kexec. Either way the tool itself
//! is that boot's first process, so nothing else starts.

mod archive;
pub mod first_process;
pub mod guest;
pub mod kexec;
pub mod preflight;
