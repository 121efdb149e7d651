//! Running one program under a deadline, asleep until it ends.

use latfloor::error::{Explain, Result, Stop};
use latfloor::system::{process, signals};
use latfloor::term;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// Longer than a probe's own watchdog takes, so that the probe gets to name the cause.
const GRACE: Duration = Duration::from_secs(12);
/// Closing the tracepoints takes a second of this.
const TIME_TO_STOP: Duration = Duration::from_secs(4);
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const MOST_OUTPUT_BYTES: usize = 16 << 20;

pub struct Ending {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    pub errors: String,
}

impl Ending {
    /// A wrapper may print lines of its own around the probe's one line of JSON.
    pub fn json(&self) -> &[u8] {
        self.output
            .split(|byte| *byte == b'\n')
            .find(|line| line.starts_with(b"{\""))
            .unwrap_or(&self.output)
    }

    /// Why there is no result. The program's last words may name a user, a host or a path, so they
    /// go to standard error and never into a record.
    pub fn explain(&self) -> Stop {
        let is_telling = |line: &&str| !line.trim().is_empty() && !line.starts_with("note:");
        if let Some(line) = self.errors.lines().rfind(is_telling) {
            term::note(&format!(
                "A probe or its wrapper said: {}",
                term::text::shorten(line, 300)
            ));
        }
        process::explain_silence(self.status)
    }
}

/// `expected` is how long the program should take.
pub fn run(mut command: Command, expected: Duration) -> Result<Ending> {
    let driver = rustix::process::getpid();
    // Its own group lets one signal reach whatever a wrapper starts.
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    let tie_to_driver = move || {
        process::die_with(Some(driver));
        Ok(())
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    let mut child = match unsafe { command.pre_exec(tie_to_driver) }.spawn() {
        Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => {
            Err(error).or_unsupported("start the program")
        }
        other => other
            .or_fail("start the program")
            .map_err(|stop| Stop::NotStarted(stop.reason().into())),
    }?;
    drop(child.stdin.take());
    let pipes = [
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    let pid = child.id() as libc::pid_t;
    let streams = collect(pid, pipes, expected * 2 + GRACE);
    process::send_signal(-pid, libc::SIGKILL);
    let status = child.wait().or_fail("reap the program")?;
    let [output, errors] = streams?;
    Ok(Ending {
        status,
        output,
        errors: String::from_utf8_lossy(&errors).into(),
    })
}

/// Leaves the child unreaped, so that its id still names its group.
fn has_ended(pid: libc::pid_t) -> bool {
    use rustix::process::{Pid, WaitId, WaitIdOptions as Options, waitid};
    let ask = |pid| {
        waitid(
            WaitId::Pid(pid),
            Options::EXITED | Options::NOHANG | Options::NOWAIT,
        )
    };
    Pid::from_raw(pid).is_none_or(|pid| !matches!(ask(pid), Ok(None)))
}

fn collect(
    pid: libc::pid_t,
    mut pipes: [Option<OwnedFd>; 2],
    timeout: Duration,
) -> Result<[Vec<u8>; 2]> {
    let mut streams = [Vec::new(), Vec::new()];
    let mut waited = Duration::ZERO;
    let mut asked_to_stop = None;
    loop {
        // A probe answers this by ending its round early, and still gives the figures that it has.
        if signals::interruption().is_some() && asked_to_stop.is_none() {
            process::send_signal(-pid, libc::SIGINT);
            asked_to_stop = Some(Instant::now());
        }
        if asked_to_stop.is_some_and(|asked| asked.elapsed() > TIME_TO_STOP) {
            return Err(Stop::Failed("interrupted".into()));
        }
        if waited > timeout {
            return Err(Stop::Failed(format!(
                "it hung, and was killed after {} seconds",
                timeout.as_secs()
            )));
        }
        let mut watched: Vec<PollFd> = pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        // The pipes close a moment before the process ends.
        let longest = if watched.is_empty() {
            Duration::from_micros(100)
        } else {
            LONGEST_SLEEP
        };
        let start = Instant::now();
        let events = poll(&mut watched, Timespec::try_from(longest).ok().as_ref());
        // A pause of the whole machine is no hang, so it counts as one sleep at most.
        waited += start.elapsed().min(LONGEST_SLEEP);
        if events == Ok(0) && has_ended(pid) {
            return Ok(streams);
        }
        let ready: Vec<bool> = watched
            .iter()
            .map(|pipe| !pipe.revents().is_empty())
            .collect();
        let open = pipes
            .iter_mut()
            .zip(&mut streams)
            .filter(|(pipe, _)| pipe.is_some());
        for ((pipe, stream), ready) in open.zip(ready) {
            if ready {
                read_some(pipe, stream);
            }
        }
    }
}

/// Closes the pipe at its end.
fn read_some(pipe: &mut Option<OwnedFd>, stream: &mut Vec<u8>) {
    let mut chunk = [0; 1 << 16];
    match pipe.as_ref().map(|open| rustix::io::read(open, &mut chunk)) {
        Some(Ok(count @ 1..)) => {
            let room = MOST_OUTPUT_BYTES - stream.len();
            stream.extend(&chunk[..count.min(room)]);
        }
        _ => *pipe = None,
    }
}
