//! One child process, from its start to its end.

use super::stream::Stream;
use super::waker::Waker;
use crate::system::children::{self, Descendants, GRACE, Report};
use crate::system::command_line::shell;
use crate::system::{process, signals};
use libc::{c_int, pid_t};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid};
use std::io::{self, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// How often to look for processes whose end brings no signal.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const MOST_OUTPUT_BYTES: usize = 16 << 20;
pub(super) const MOST_ERROR_BYTES: usize = 8 << 10;

/// Whose program it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Owner {
    /// Its output is kept, and it is killed if this process ends.
    Latfloor,
    /// Its output is read and thrown away, and it is asked to end if this process does.
    User,
    /// The same, but it stays in our process group, so that it may use the terminal.
    UserAtTerminal,
}

/// Whom a signal for the child goes to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Group,
    Family,
    Process,
}

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    /// From the timeout, or from the user's interruption, until it is killed.
    pub grace: Duration,
    /// How long an interruption is kept from it. A program that cleans up needs that time to finish.
    pub reprieve: Duration,
}

impl Patience {
    pub fn of(timeout: Duration) -> Self {
        Self {
            timeout,
            grace: GRACE,
            reprieve: Duration::ZERO,
        }
    }
}

/// Why a program was asked to end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cut {
    Interrupted,
    TimedOut,
    WantedTerminal,
}

pub struct Ending {
    pub status: ExitStatus,
    pub cut: Option<Cut>,
    /// When its end was seen.
    pub ended: Instant,
    /// Whether this process was stopped meanwhile, as by Ctrl-Z, and so may have seen the end late.
    pub was_suspended: bool,
    pub usage: libc::rusage,
    pub output: Vec<u8>,
    /// The end of its standard error, if that was a pipe.
    pub errors: String,
}

pub struct Child {
    pid: pid_t,
    reach: Reach,
    output: Stream,
    errors: Stream,
    /// How it ended and when, once it has been reaped.
    end: Option<(Report, Instant)>,
    wants_terminal: bool,
    /// What the orphans used that ended meanwhile.
    pub usage_of_orphans: Vec<libc::rusage>,
}

/// A debugger's view: it is told whenever any child stops or ends, and resumes those that stop.
pub type Tracer<'a> = &'a mut dyn FnMut(&Report);

/// Whether this process is in the foreground of a terminal. `None` if it has no terminal.
pub fn is_in_foreground() -> Option<bool> {
    let terminal = std::fs::File::open("/dev/tty").ok()?;
    Some(rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp()))
}

impl Child {
    pub(super) fn new(pid: pid_t, reach: Reach) -> Self {
        Self {
            pid,
            reach,
            output: Stream::default(),
            errors: Stream::default(),
            end: None,
            wants_terminal: false,
            usage_of_orphans: Vec::new(),
        }
    }

    /// Whichever of its standard output and error the command has as a pipe is read during the waits.
    pub fn start(command: Command, owner: Owner) -> io::Result<Self> {
        // SAFETY: the function does nothing.
        unsafe { Self::start_after(command, owner, || Ok(())) }
    }

    /// The same, with `last_step` called in the child just before it becomes the program.
    ///
    /// # Safety
    /// `last_step` must be async-signal-safe.
    pub unsafe fn start_after(
        mut command: Command,
        owner: Owner,
        mut last_step: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (reach, when_orphaned, most_output) = match owner {
            Owner::Latfloor => (Reach::Group, Signal::KILL, MOST_OUTPUT_BYTES),
            Owner::User => (Reach::Group, Signal::TERM, 0),
            Owner::UserAtTerminal => (Reach::Family, Signal::TERM, 0),
        };
        if reach == Reach::Group {
            command.process_group(0);
        }
        let parent = getpid();
        let tie_to_parent = move || {
            process::end_with(Some(parent), when_orphaned);
            last_step()
        };
        // SAFETY: `end_with` is async-signal-safe, and the caller vouches for the rest.
        let mut started = unsafe { command.pre_exec(tie_to_parent) }.spawn()?;

        Ok(Self {
            output: Stream::new(started.stdout.take(), most_output),
            errors: Stream::new(started.stderr.take(), MOST_ERROR_BYTES),
            ..Self::new(started.id() as pid_t, reach)
        })
    }

    /// Runs `work` in a forked process. What it writes to the pipe is its output.
    pub fn fork(work: impl FnOnce(PipeWriter) -> i32) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let pid = process::fork(move || work(writer))?;
        Ok(Self {
            output: Stream::new(Some(reader), MOST_OUTPUT_BYTES),
            ..Self::new(pid, Reach::Process)
        })
    }

    pub fn id(&self) -> pid_t {
        self.pid
    }

    /// Its status, if it has ended. This does not wait.
    pub fn status(&mut self) -> Option<ExitStatus> {
        while self.reap(&mut None).unwrap_or(false) {}
        self.end.as_ref().map(|(report, _)| report.status)
    }

    pub fn wait(&mut self, patience: Patience) -> io::Result<Ending> {
        self.wait_tracing(patience, None)
    }

    /// Sleeps until it has ended. If it had to be asked to end, the rest of its group gets the same time to do so.
    pub fn wait_tracing(
        &mut self,
        patience: Patience,
        mut tracer: Option<Tracer>,
    ) -> io::Result<Ending> {
        let waker = Waker::new()?;
        let mut waited = Duration::ZERO;
        let mut cut: Option<(Cut, Instant)> = None;
        let mut interrupted: Option<Instant> = None;
        loop {
            let may_have_more = self.reap(&mut tracer)?;
            let is_out_of_grace = cut.is_some_and(|(_, asked)| asked.elapsed() > patience.grace);
            let waits_for_others = cut.is_some() && !is_out_of_grace && self.has_company();
            if is_out_of_grace {
                self.signal(libc::SIGKILL);
            }
            if !waits_for_others && let Some((report, ended)) = &self.end {
                return Ok(Ending {
                    status: report.status,
                    cut: cut.map(|(why, _)| why),
                    ended: *ended,
                    was_suspended: waker.has_been_resumed(),
                    usage: report.usage,
                    output: self.output.take(),
                    errors: String::from_utf8_lossy(&self.errors.take()).into(),
                });
            }
            interrupted = interrupted.or(signals::interruption().map(|_| Instant::now()));
            let has_reprieve = interrupted.is_some_and(|since| since.elapsed() < patience.reprieve);
            if cut.is_none() && !has_reprieve {
                cut = self
                    .ask_to_end_if_due(waited >= patience.timeout)
                    .map(|why| (why, Instant::now()));
            }

            let longest = match cut {
                _ if may_have_more => Duration::ZERO,
                Some(_) => BETWEEN_LOOKS,
                None => LONGEST_SLEEP.min(patience.timeout.saturating_sub(waited)),
            };
            // A pause of the whole machine is no hang, so it counts as one sleep at most.
            let fell_asleep = Instant::now();
            self.sleep(&waker, longest);
            waited += fell_asleep.elapsed().min(LONGEST_SLEEP);
        }
    }

    /// After its end: waits up to `time` for what it left running, and says whether all of that has ended.
    pub fn wait_for_leftovers(
        &mut self,
        leftovers: &Descendants,
        time: Duration,
    ) -> io::Result<bool> {
        let waker = Waker::new()?;
        let began = Instant::now();
        loop {
            while self.reap(&mut None)? {}
            let have_ended = leftovers.children().is_empty();
            if have_ended || began.elapsed() >= time || signals::interruption().is_some() {
                return Ok(have_ended);
            }
            self.sleep(&waker, BETWEEN_LOOKS);
        }
    }

    /// Has its pipes read for as long as what it left running holds them, since a write would otherwise kill that.
    pub fn keep_draining(self) -> io::Result<()> {
        for pipe in [self.output, self.errors]
            .into_iter()
            .filter_map(Stream::into_pipe)
        {
            // In the background, it outlives this process.
            let mut reader = shell("exec 3<&0; cat <&3 &");
            reader
                .stdin(pipe)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            Self::start(reader, Owner::User)?.wait(Patience::of(GRACE))?;
        }
        Ok(())
    }

    /// Signals the child, and what it has started.
    pub fn signal(&self, signal: c_int) {
        match self.reach {
            Reach::Group => process::send_signal(-self.pid, signal),
            Reach::Family => children::signal_families(&Descendants::ALL.children(), signal),
            Reach::Process if self.end.is_none() => process::send_signal(self.pid, signal),
            Reach::Process => {}
        }
    }

    fn ask_to_end_if_due(&self, is_late: bool) -> Option<Cut> {
        let (why, signal) = match signals::interruption() {
            Some(signal) => {
                // The terminal signals its whole foreground group, and a second Ctrl-C often means "don't clean up".
                if self.reach != Reach::Group && signals::came_from_terminal() {
                    return Some(Cut::Interrupted);
                }
                (Cut::Interrupted, signal)
            }
            None if self.wants_terminal => (Cut::WantedTerminal, libc::SIGTERM),
            None if is_late => (Cut::TimedOut, libc::SIGTERM),
            None => return None,
        };
        self.signal(signal);
        self.signal(libc::SIGCONT);
        Some(why)
    }

    /// Whether anything that a signal for it would reach is still there.
    fn has_company(&self) -> bool {
        match self.reach {
            Reach::Group => rustix::process::Pid::from_raw(self.pid)
                .is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok()),
            Reach::Family => !Descendants::ALL.children().is_empty(),
            Reach::Process => false,
        }
    }

    /// Takes one report of a child, and says whether there was one. Orphans are reaped too, because a script that
    /// waits for one to go would otherwise wait for ever.
    fn reap(&mut self, tracer: &mut Option<Tracer>) -> io::Result<bool> {
        let whom = match children::adopts_orphans() {
            true => -1,
            false if self.end.is_none() => self.pid,
            false => return Ok(false),
        };
        let report = match children::next_report(whom) {
            Ok(Some(report)) => report,
            Err(error) if self.end.is_none() => return Err(error),
            _ => return Ok(false),
        };
        let now = Instant::now();

        if let Some(tracer) = tracer {
            tracer(&report);
        }
        let is_ours = report.pid == self.pid && self.end.is_none();
        match report.status.stopped_signal() {
            Some(libc::SIGTTIN | libc::SIGTTOU) if is_ours && tracer.is_none() => {
                self.wants_terminal = self.reach == Reach::Group;
            }
            Some(_) => {}
            None if is_ours => self.end = Some((report, now)),
            None => self.usage_of_orphans.push(report.usage),
        }
        Ok(true)
    }

    /// Sleeps until a child changes, a pipe has something, or a signal comes.
    fn sleep(&mut self, waker: &Waker, longest: Duration) {
        let pipes = [&self.output, &self.errors]
            .into_iter()
            .filter_map(Stream::pipe);
        let mut watched = Vec::from_iter(
            pipes
                .chain([waker.pipe()])
                .map(|pipe| PollFd::from_borrowed_fd(pipe, PollFlags::IN)),
        );
        let _ = poll(&mut watched, Timespec::try_from(longest).ok().as_ref());

        waker.clear();
        self.output.read_some();
        self.errors.read_some();
    }
}
