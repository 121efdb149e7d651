//! The machine's part of a record.

use super::UNKNOWN;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declares the facts that are text, each of which is "unknown" until it is read.
macro_rules! host_facts {
    ($($key:ident,)*) => {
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
            /// Each fact's key and its value.
            pub fn facts(&self) -> Vec<(&'static str, &str)> {
                vec![$((stringify!($key), &self.$key),)*]
            }
        }
    };
}

host_facts! {
    cpu,
    cpu_id,
    core_type,
    microcode,
    arch,
    topology,
    smt,
    l2_cache,
    hypervisor,
    kernel,
    libc,
    clocksource,
    governor,
    idle_driver,
    isolated,
    nohz_full,
    huge_pages,
    cpu_quota,
    boot_id,
}

/// What the kernel runs on.
#[derive(Debug, Clone, PartialEq, strum::Display, strum::EnumString)]
pub enum Hypervisor {
    #[strum(serialize = "none")]
    Absent,
    #[strum(serialize = "unknown")]
    Unknown,
    #[strum(serialize = "QEMU software emulation")]
    Emulator,
    #[strum(default)]
    Named(String),
}

impl Host {
    pub fn runs_on(&self) -> Hypervisor {
        self.hypervisor.parse().unwrap_or(Hypervisor::Unknown)
    }
}

/// The state of the measuring process, as read back from the kernel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub speculation: BTreeMap<String, String>,
    pub seccomp: String,
    pub policy: String,
    pub nice: Option<i32>,
    /// The file names of the preloaded libraries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preloaded: Option<Vec<String>>,
}

impl Default for Process {
    fn default() -> Self {
        Self {
            speculation: BTreeMap::new(),
            seccomp: UNKNOWN.into(),
            policy: UNKNOWN.into(),
            nice: None,
            preloaded: None,
        }
    }
}
