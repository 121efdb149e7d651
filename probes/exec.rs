//! The cost of starting a process.

use latfloor::harness::child::{Capture, EmbeddedProgram, stamp_and_fork};
use latfloor::harness::parse;

use latfloor::prelude::*;
use latfloor::system::pages::Region;
use std::ptr::{null, null_mut};

const DYNAMIC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/main"));
const BARE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bare"));

/// What a large parent would have mapped.
fn make_resident(bench: &mut Bench) -> Result<Option<Region>> {
    let bytes = bench.option::<u64>("resident")?;
    if bytes == 0 {
        return Ok(None);
    }

    bench.setting("resident", bytes);
    let region = Region::of_small_pages(bytes as usize)?;
    region.touch();
    Ok(Some(region))
}

fn sample_starts(
    bench: &mut Bench,
    capture: &Capture,
    start: impl Fn() -> Result<(Ticks, libc::pid_t)>,
) -> Result {
    let _memory = make_resident(bench)?;
    bench.sample(|| {
        let (before, child) = start()?;
        Ok(capture.stamp_of(child)? - before)
    })
}

fn run(
    bench: &mut Bench,
    image: &[u8],
    start: fn(&EmbeddedProgram) -> Result<(Ticks, libc::pid_t)>,
) -> Result {
    let capture = Capture::pipe()?;
    let program = EmbeddedProgram::load(image, &capture)?;
    sample_starts(bench, &capture, || start(&program))
}

fn fork(bench: &mut Bench) -> Result {
    let report =
        || i32::from(rustix::io::write(rustix::stdio::stdout(), &now().to_ne_bytes()).is_err());
    // SAFETY: reading the clock and `write` are async-signal-safe.
    let start = || unsafe { stamp_and_fork(report) };
    sample_starts(bench, &Capture::pipe()?, start)
}

fn thread(bench: &mut Bench) -> Result {
    extern "C" fn first_line(_: *mut libc::c_void) -> *mut libc::c_void {
        std::ptr::without_provenance_mut(now() as usize)
    }

    bench.sample(|| {
        let mut thread = 0;
        let start = opening_stamp();
        // SAFETY: the function takes and touches nothing.
        let errno = unsafe { libc::pthread_create(&mut thread, null(), first_line, null_mut()) };
        if errno != 0 {
            return Err(std::io::Error::from_raw_os_error(errno)).or_unsupported("start a thread");
        }

        let mut stamp = null_mut();
        // SAFETY: the thread is ours, and is joined once.
        unsafe { libc::pthread_join(thread, &mut stamp) };
        prove(!stamp.is_null(), "the thread took no stamp").map(|()| stamp.addr() as Ticks - start)
    })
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
        .option(
            ["resident", "SIZE"],
            Some("0"),
            "Memory that the parent has touched",
            |text: &str| parse::size(text, &(0..=1 << 40)),
        )
        .only_for(&["main", "bare", "fork", "spawn"])
        .takes_memory(1)
        .case(case(
            "main",
            "from before fork to main in a minimal dynamically linked program",
            |bench| run(bench, DYNAMIC, EmbeddedProgram::fork_and_exec),
            loading,
        ))
        .case(case(
            "bare",
            "from before fork to a program with no loader and no libc",
            |bench| run(bench, BARE, EmbeddedProgram::fork_and_exec),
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
            |bench| run(bench, DYNAMIC, EmbeddedProgram::spawn),
            loading,
        ))
        .case(
            CaseSpec::new(
                "thread",
                "start",
                "from before pthread_create to the thread's first line, on the same CPU",
                thread,
            )
            .moved_by("the scheduler, and the kernel's allocations")
            .blocks(),
        )
        .main()
}
