//! Running the tiny programs that a probe carries inside it (`probes/children/`).

use super::wait::{self, blocking};
use crate::clock::{Source, Ticks, opening_stamp};
use crate::error::{Explain, Result, Stop, checked, prove};
use crate::system::process;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::pipe::{PipeFlags, pipe_with};
use std::ffi::{CString, c_char};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{null, null_mut};

/// The pipe that children write their stamps into. It is their standard output, and this process's
/// until dropped.
pub struct Capture {
    pub reader: OwnedFd,
    real_output: OwnedFd,
}

impl Capture {
    pub fn new(reader: OwnedFd, writer: OwnedFd) -> Result<Self> {
        let real_output = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdout(), 3)
            .or_unsupported("copy a descriptor")?;
        rustix::stdio::dup2_stdout(writer).or_unsupported("redirect the output")?;
        Ok(Self {
            reader,
            real_output,
        })
    }

    /// Reading from it never waits: what was not written by then is missing.
    pub fn pipe() -> Result<Self> {
        // Children are about to be forked, and every page of ours is one more for `fork` to map.
        // SAFETY: it gives back only memory that is free.
        unsafe { libc::malloc_trim(0) };
        let (reader, writer) =
            pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).or_unsupported("make a pipe")?;
        Self::new(reader, writer)
    }

    /// Waits for a child, and returns the stamp that it wrote.
    pub fn stamp_of(&self, child: libc::pid_t) -> Result<Ticks> {
        let status =
            blocking("wait for the child", || process::wait_for(child)).inspect_err(|_| {
                process::send_signal(child, libc::SIGKILL);
                let _ = process::reap(child);
            })?;
        if !status.success() {
            return Err(Stop::Failed(format!(
                "no proof of work: the child {}",
                process::describe_end(status)
            )));
        }
        let mut stamp = [0; size_of::<Ticks>()];
        prove(
            wait::read_exact(&self.reader, &mut stamp).is_ok(),
            "the child wrote no stamp",
        )?;
        Ok(Ticks::from_ne_bytes(stamp))
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let _ = rustix::stdio::dup2_stdout(&self.real_output);
    }
}

/// Stamps the time, and forks a child that runs nothing but `child`.
///
/// # Safety
/// Another thread may hold a lock at the fork, so `child` must be async-signal-safe. It must not use
/// a resident `Mapping`, which the child does not have.
#[inline(always)]
pub unsafe fn stamp_and_fork(child: impl FnOnce() -> i32) -> Result<(Ticks, libc::pid_t)> {
    let start = opening_stamp();
    // SAFETY: the caller promises that `child` is fit to run there, and the child then exits.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        process::exit_now(child());
    }
    Ok((start, checked(pid).or_unsupported("fork")?))
}

/// A program in a memfd, so that the probe needs no file beside it and leaves none behind.
pub struct EmbeddedProgram {
    file: OwnedFd,
    path: CString,
    /// A second argument tells the child to stamp with `CLOCK_MONOTONIC`.
    arguments: [*const c_char; 3],
}

const NO_ENVIRONMENT: [*const c_char; 1] = [null()];

impl EmbeddedProgram {
    /// Loads the program and tries it once, because a failed `exec` is fast and would make a fine
    /// figure.
    pub fn load(image: &[u8], capture: &Capture) -> Result<Self> {
        let remedy = &crate::system::sandbox::remedy_for_refusal("vm.memfd_noexec", 2);
        // Kernels before 6.3 don't know the flag, and don't need it. It stays open across exec, for
        // emulators.
        let file = memfd_create(c"child", MemfdFlags::EXEC)
            .or_else(|_| memfd_create(c"child", MemfdFlags::empty()));
        let mut file = std::fs::File::from(file.or_advise("create the child program", remedy)?);
        file.write_all(image)
            .or_unsupported("write the child program")?;
        let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
        let clock = if Source::current() == Source::Monotonic {
            c"monotonic".as_ptr()
        } else {
            null()
        };
        let program = Self {
            file: file.into(),
            path,
            arguments: [c"child".as_ptr(), clock, null()],
        };

        const ERRNO_OFFSET: i32 = 2;
        let try_it = || {
            // The loader's complaints hold paths, and are not ours to print.
            // SAFETY: nothing in this child uses the descriptor again.
            unsafe { libc::close(libc::STDERR_FILENO) };
            program.exec().raw_os_error().unwrap_or(0) + ERRNO_OFFSET
        };
        // SAFETY: `close` and `fexecve` are async-signal-safe.
        let (_, trial) = unsafe { stamp_and_fork(try_it) }?;
        let status = blocking("wait for the child", || process::wait_for(trial))?;
        match status.code() {
            Some(0) => wait::read(&capture.reader, &mut [0; 64]).map(|_| program),
            Some(code) if code == 1 || code == 127 || code == libc::ENOENT + ERRNO_OFFSET => {
                Err(Stop::unsupported(
                    "the dynamic loader or libc is missing, or older than the build's; install \
                     glibc or build on this machine",
                ))
            }
            Some(code) => Err(io::Error::from_raw_os_error(code - ERRNO_OFFSET))
                .or_advise("execute the child program", remedy),
            None => Err(process::explain_silence(status)),
        }
    }

    /// Returns only if it fails.
    #[inline(always)]
    fn exec(&self) -> io::Error {
        // SAFETY: both lists end in a null pointer.
        unsafe {
            libc::fexecve(
                self.file.as_raw_fd(),
                self.arguments.as_ptr(),
                NO_ENVIRONMENT.as_ptr(),
            )
        };
        io::Error::last_os_error()
    }

    /// Returns the time just before `fork`, and the child.
    #[inline(always)]
    pub fn fork_and_exec(&self) -> Result<(Ticks, libc::pid_t)> {
        let exec = || {
            self.exec();
            1
        };
        // SAFETY: `fexecve` is async-signal-safe.
        unsafe { stamp_and_fork(exec) }
    }

    /// Returns the time just before `posix_spawn`, and the child.
    #[inline(always)]
    pub fn spawn(&self) -> Result<(Ticks, libc::pid_t)> {
        let mut pid = 0;
        let start = opening_stamp();
        let arguments = self.arguments.as_ptr().cast();
        let environment = NO_ENVIRONMENT.as_ptr().cast();
        // SAFETY: the path is a C string, and both lists end in a null pointer.
        match unsafe {
            libc::posix_spawn(
                &mut pid,
                self.path.as_ptr(),
                null_mut(),
                null_mut(),
                arguments,
                environment,
            )
        } {
            0 => Ok((start, pid)),
            errno => Err(io::Error::from_raw_os_error(errno))
                .or_advise("spawn the child program", "it needs procfs mounted"),
        }
    }
}
