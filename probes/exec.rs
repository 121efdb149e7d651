//! The cost of starting a process.

use latfloor::harness::child::{Capture, Program, stamp_and_fork};
use latfloor::harness::wait;
use latfloor::prelude::*;

const DYNAMIC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/main"));
const BARE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bare"));

fn sample_starts(
    bench: &mut Bench,
    capture: &Capture,
    start: impl Fn() -> Result<(Ticks, libc::pid_t)>,
) -> Result {
    bench.sample(|| {
        let (before, child) = start()?;
        Ok(capture.stamp_of(child)? - before)
    })
}

fn run(
    bench: &mut Bench,
    image: &[u8],
    start: fn(&Program) -> Result<(Ticks, libc::pid_t)>,
) -> Result {
    let capture = Capture::pipe()?;
    let program = Program::load(image, &capture)?;
    sample_starts(bench, &capture, || start(&program))
}

fn fork(bench: &mut Bench) -> Result {
    let report = || i32::from(wait::write(rustix::stdio::stdout(), &now().to_ne_bytes()).is_err());
    sample_starts(bench, &Capture::pipe()?, || stamp_and_fork(report))
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "start", about, measure)
            .moved_by(moved_by)
            .with_reference()
            .blocks()
            .weight(3)
    };
    let loading = "page faults, nested paging, the dynamic loader and security modules";
    Probe::new("exec", "Processes and memory", "Starting a process")
        .case(case(
            "main",
            "from before fork to main in a minimal dynamically linked program",
            |bench| run(bench, DYNAMIC, Program::fork_and_exec),
            loading,
        ))
        .case(case(
            "bare",
            "from before fork to a program with no loader and no libc",
            |bench| run(bench, BARE, Program::fork_and_exec),
            "the cost of replacing an address space",
        ))
        .case(case(
            "fork",
            "from before fork to the child's first instruction",
            fork,
            "copying page tables, and the switch to the child",
        ))
        .case(case(
            "spawn",
            "from before posix_spawn to main in the same program as main",
            |bench| run(bench, DYNAMIC, Program::spawn),
            loading,
        ))
        .main()
}
