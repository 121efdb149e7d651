//! A setting that is in the way, in words.

use super::advice::Advice;
use crate::analyse::findings::evidence::{Hook, TCP_PER_PIPE};
use latfloor::term::floor::cycles;
use latfloor::term::units::{number, plural, some_of, time};

pub fn firewall(rules: u64, tracks: bool, tcp: f64, pipe: f64) -> Advice {
    let evidence = format!(
        "The firewall has {}{}, and tcp/local takes {}: {} times a round trip through pipes, \
         where up to {TCP_PER_PIPE} is usual. latfloor explain netns prices it.",
        plural(rules, "rule"),
        if tracks {
            " and tracks connections"
        } else {
            ""
        },
        time(tcp),
        number(tcp / pipe)
    );
    Advice::untested(
        "Accept loopback traffic in the firewall's first rule",
        evidence,
    )
}

pub fn syscall_hooks(hooks: &[Hook], getpid: f64, getpid_cycles: Option<f64>) -> Advice {
    let name = |hook: &Hook| match *hook {
        Hook::Tracer => "a tracer".into(),
        Hook::Tracepoints => "the system call tracepoints".into(),
        Hook::Audit { rules } => plural(rules, "audit rule"),
        Hook::Seccomp { filters } => plural(filters, "seccomp filter"),
    };
    let names = Vec::from_iter(hooks.iter().map(name)).join(" and ");
    let in_cycles = getpid_cycles.map(|count| format!(", about {} cycles", cycles(count)));
    let evidence = format!(
        "Every system call pays for that, and getpid takes {}{}. Mitigations may be the larger \
         part.",
        time(getpid),
        in_cycles.unwrap_or_default()
    );
    Advice::untested(format!("Run without {names}"), evidence)
}

pub fn debug_kernel(options: &[String]) -> Advice {
    let evidence = format!(
        "This one was built with {}, which slows all that it does.",
        some_of(options)
    );
    Advice::untested("Measure on a production kernel", evidence)
}

pub fn ineffective_parameters(names: &str) -> Advice {
    let evidence = format!(
        "It was booted with {names}, to no effect: it may be built without that, or the value may \
         be wrong."
    );
    Advice::untested("Check the kernel's command line", evidence)
}

pub fn io_limit(limits: &str, sync: f64) -> Advice {
    let evidence = format!(
        "A sync takes {} on average, which is about what {limits} allows.",
        time(sync)
    );
    Advice::untested("Raise the cgroup's limit on writes", evidence)
}
