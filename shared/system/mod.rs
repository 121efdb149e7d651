//! CPUs, processes, signals and facts about the host.

pub mod activity;
#[cfg(any(target_arch = "aarch64", test))]
mod arm;
mod arm_parts;
mod boot;
pub mod cgroup;
pub mod children;
pub mod command_line;
#[cfg(target_arch = "x86_64")]
pub mod cpuid;
pub mod cpus;
pub mod disk;
pub mod exit;
mod file_hooks;
pub mod files;
pub mod host;
pub mod inherited;
pub mod input;
pub mod interrupts;
pub mod kept_file;
pub mod kernel_options;
pub mod memory;
mod netlink;
pub mod network;
pub mod pages;
pub mod perf;
pub mod placement;
pub mod proc_stat;
pub mod process;
pub mod processes;
pub mod sandbox;
pub mod schedstat;
pub mod scheduling;
pub mod settings;
pub mod signals;
pub mod speculation;
pub mod supervisor;
pub mod tasks;
pub mod threads;
pub mod topology;
pub mod tracefs;
pub mod x86_cores;
