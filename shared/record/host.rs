//! The machine's part of a record.

use super::UNKNOWN;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declares the facts that are text, each of which is "unknown" until it is read.
macro_rules! host_facts {
    ($($key:ident: $title:literal,)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Host {
            $(pub $key: String,)*
            /// `None` where the command line can't be read.
            pub boot_parameters: Option<BTreeMap<String, String>>,
            pub vulnerabilities: BTreeMap<String, String>,
            pub process: Process,
        }

        impl Default for Host {
            fn default() -> Self {
                Self {
                    $($key: UNKNOWN.into(),)*
                    boot_parameters: None,
                    vulnerabilities: BTreeMap::new(),
                    process: Process::default(),
                }
            }
        }

        impl Host {
            /// Each fact's key, its title for people, and its value.
            pub fn facts(&self) -> Vec<(&'static str, &'static str, &str)> {
                vec![$((stringify!($key), $title, &self.$key),)*]
            }
        }
    };
}

host_facts! {
    cpu: "CPU",
    cpu_id: "CPU identity",
    microcode: "microcode",
    arch: "architecture",
    topology: "topology",
    smt: "SMT control",
    l2_cache: "L2 cache",
    hypervisor: "hypervisor",
    kernel: "kernel",
    libc: "libc",
    clocksource: "clock source",
    governor: "governor",
    idle_driver: "idle driver",
    isolated: "isolated CPUs",
    nohz_full: "tickless CPUs",
    huge_pages: "huge pages",
    cpu_quota: "CPU quota",
    boot_id: "boot id",
}

/// The state of the measuring process, as read back from the kernel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub speculation: BTreeMap<String, String>,
    pub seccomp: String,
    pub policy: String,
    pub nice: Option<i32>,
}

impl Default for Process {
    fn default() -> Self {
        Self {
            speculation: BTreeMap::new(),
            seccomp: UNKNOWN.into(),
            policy: UNKNOWN.into(),
            nice: None,
        }
    }
}
