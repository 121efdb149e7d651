//! The kernel's build options that cost latency.

use super::files::Root;
use std::io::{BufRead, BufReader, Read};

const COSTLY: &str = "PAGE_TABLE_ISOLATION UNMAP_KERNEL_AT_EL0 RETPOLINE RETHUNK \
                      SLAB_FREELIST_RANDOM SLAB_FREELIST_HARDENED HARDENED_USERCOPY MEMCG \
                      CONTEXT_TRACKING_FORCE CONTEXT_TRACKING_USER_FORCE NO_HZ_FULL \
                      INIT_ON_ALLOC_DEFAULT_ON INIT_ON_FREE_DEFAULT_ON \
                      RANDOMIZE_KSTACK_OFFSET_DEFAULT GCC_PLUGIN_STACKLEAK KSTACK_ERASE \
                      IRQ_TIME_ACCOUNTING UBSAN PREEMPT_RT";
/// The debugging options, which no production kernel has.
pub const DEBUGGING: &str = "KASAN KCSAN KMSAN KCOV LOCKDEP PROVE_LOCKING LOCK_STAT DEBUG_PREEMPT \
                             DEBUG_SPINLOCK DEBUG_MUTEXES DEBUG_ATOMIC_SLEEP DEBUG_OBJECTS \
                             DEBUG_VM DEBUG_KMEMLEAK DEBUG_PAGEALLOC_ENABLE_DEFAULT SLUB_DEBUG_ON \
                             TRACE_IRQFLAGS";

/// The options that are set, without `CONFIG_`, and their values.
pub struct Options(Vec<(String, String)>);

impl Options {
    pub fn read(root: &Root, release: &str) -> Option<Self> {
        let source: Box<dyn Read> = match root.open("proc/config.gz") {
            Some(packed) => Box::new(flate2::read::GzDecoder::new(packed)),
            None => Box::new(root.open(&format!("boot/config-{release}"))?),
        };
        let parse = |line: String| {
            let (name, value) = line.strip_prefix("CONFIG_")?.split_once('=')?;
            // Linux 6.9 gave the mitigations' options this prefix.
            Some((name.trim_start_matches("MITIGATION_").into(), value.into()))
        };
        let options: Vec<_> = BufReader::new(source)
            .lines()
            .map_while(Result::ok)
            .filter_map(parse)
            .collect();
        (!options.is_empty()).then_some(Self(options))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| &**value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name) == Some("y")
    }

    pub fn listed(&self) -> Vec<String> {
        let names = COSTLY.split(' ').chain(DEBUGGING.split(' '));
        names
            .filter(|name| self.has(name))
            .map(String::from)
            .collect()
    }
}
