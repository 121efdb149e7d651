//! The cost of printing a line. The measured output is captured, and read back between samples as
//! the proof.

use latfloor::harness::child::{Capture, EmbeddedProgram};
use latfloor::harness::wait;
use latfloor::prelude::*;
use rustix::pty::{self, OpenptFlags};
use std::ffi::c_int;

const FIRST_PRINTF: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/printf"));
const HELLO: &[u8] = b"hello world\n";
/// A batch of the longest line fits both the stream's buffer and the smallest pipe.
const BATCH: usize = 100;
const BUFFER_BYTES: usize = 4096;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

#[inline(always)]
fn hello() -> c_int {
    // SAFETY: the format takes no arguments. It is hidden from the compiler, which would call
    // `puts` instead.
    unsafe { libc::printf(black_box(c"hello world\n".as_ptr())) }
}

#[inline(always)]
fn formatted() -> c_int {
    // SAFETY: the arguments match the format.
    unsafe {
        libc::printf(
            black_box(c"%d %s %.2f\n".as_ptr()),
            42 as c_int,
            c"hello".as_ptr(),
            1.25f64,
        )
    }
}

fn set_buffering(mode: c_int) -> Result {
    let buffer = vec![0u8; BUFFER_BYTES].leak();
    // SAFETY: the buffer lasts for ever, and only this thread uses the stream.
    prove(
        unsafe { libc::setvbuf(stdout, buffer.as_mut_ptr().cast(), mode, buffer.len()) } == 0,
        "setvbuf refused",
    )
}

fn expect(capture: &Capture, expected: &[u8]) -> Result {
    let arrived = &mut [0; BUFFER_BYTES][..expected.len()];
    wait::read_exact(&capture.reader, arrived)?;
    prove(arrived == expected, "other text came out")
}

fn buffered(bench: &mut Bench, print: impl Fn() -> c_int, line: &[u8]) -> Result {
    let capture = Capture::pipe()?;
    let lines = line.repeat(BATCH);
    set_buffering(libc::_IOFBF)?;
    bench.time_batched(BATCH as u64, 1, print, |length| {
        // SAFETY: only this thread uses the stream.
        let flushed = unsafe { libc::fflush(stdout) } == 0;
        prove(
            flushed && length as usize == line.len(),
            "printf wrote another length",
        )?;
        expect(&capture, &lines)
    })
}

fn line_buffered(bench: &mut Bench, capture: Capture, arrives_as: &[u8]) -> Result {
    set_buffering(libc::_IOLBF)?;
    bench.time(hello, |length| {
        prove(
            length as usize == HELLO.len(),
            "printf wrote another length",
        )?;
        expect(&capture, arrives_as)
    })
}

fn terminal() -> Result<Capture> {
    let open = || {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        let slave = rustix::fs::open(
            &*pty::ptsname(&master, Vec::new())?,
            flags.into(),
            rustix::fs::Mode::empty(),
        )?;
        rustix::io::Result::Ok((master, slave))
    };
    let (master, slave) = open().or_advise(
        "open a pseudo-terminal",
        "mount devpts and allow the ptmx device",
    )?;
    Capture::new(master, slave)
}

fn first(bench: &mut Bench) -> Result {
    let capture = Capture::pipe()?;
    let program = EmbeddedProgram::load(FIRST_PRINTF, &capture)?;
    bench.sample(|| {
        let ticks = capture.stamp_of(program.fork_and_exec()?.1)?;
        expect(&capture, HELLO).map(|()| ticks)
    })
}

fn rust_println(bench: &mut Bench) -> Result {
    let capture = Capture::pipe()?;
    bench.time(|| println!("hello world"), |()| expect(&capture, HELLO))
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "call", about, measure).moved_by(moved_by)
    };
    let libc = "libc's version and the CPU's speed";
    let write = "the cost of a write system call";
    Probe::new("printf", "Input and output", "Printing a line")
        .case(
            case(
                "buffered",
                "printf of a constant line into a fully buffered stream",
                |bench| buffered(bench, hello, HELLO),
                libc,
            )
            .varies_with(unseen::FRONT_END)
            .with_reference(),
        )
        .case(
            case(
                "format",
                "the same with an integer, a string and a float to convert",
                |bench| buffered(bench, formatted, b"42 hello 1.25\n"),
                libc,
            )
            .varies_with(unseen::FRONT_END)
            .with_reference(),
        )
        .case(
            case(
                "pipe",
                "line-buffered printf into a drained pipe",
                |bench| line_buffered(bench, Capture::pipe()?, HELLO),
                write,
            )
            .with_reference(),
        )
        .case(
            case(
                "tty",
                "line-buffered printf into a drained pseudo-terminal",
                |bench| line_buffered(bench, terminal()?, b"hello world\r\n"),
                "the terminal layer, and waking the kernel worker that delivers the line",
            )
            .varies_with(unseen::IDLE_STATES)
            .with_reference(),
        )
        .case(
            case(
                "first",
                "the first printf of a process",
                first,
                "page faults in libc, and setting up the heap and the stream",
            )
            .varies_with(unseen::SHARED_MEMORY)
            .with_reference()
            .weight(3),
        )
        .case(case(
            "println",
            "Rust's println! into a drained pipe",
            rust_println,
            write,
        ))
        .main()
}
