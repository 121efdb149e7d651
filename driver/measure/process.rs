//! Running a probe, or another program that latfloor needs, to its end.

use latfloor::error::{Explain, Result, Stop};
use latfloor::system::process;
use latfloor::system::supervisor::child::{Child, Cut, Ending, Owner, Patience};
use latfloor::term;
use serde::de::DeserializeOwned;
use std::process::{Command, Stdio};
use std::time::Duration;

/// Longer than a probe's own watchdog takes, so that the probe gets to name the cause.
const TIME_TO_HANG: Duration = Duration::from_secs(12);
/// Closing the tracepoints takes a second of this.
const TIME_TO_STOP: Duration = Duration::from_secs(4);

/// For a program that should take `expected`.
pub fn patience(expected: Duration) -> Patience {
    Patience {
        grace: TIME_TO_STOP,
        ..Patience::of(expected * 2 + TIME_TO_HANG)
    }
}

/// A probe answers an interruption by ending its round early, and still gives the figures that it has.
pub fn run(mut command: Command, patience: Patience) -> Result<Ending> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = match Child::start(command, Owner::Latfloor) {
        Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => {
            Err(error).or_unsupported("start the program")
        }
        other => other
            .or_fail("start the program")
            .map_err(|stop| Stop::NotStarted(stop.reason().into())),
    }?;
    let ending = child.wait(patience).or_fail("reap the program")?;
    // This reaches whatever a wrapper has left in the group.
    child.signal(libc::SIGKILL);

    match ending.cut {
        Some(Cut::TimedOut) => Err(Stop::Failed(format!(
            "it hung, and was killed after {} seconds",
            patience.timeout.as_secs()
        ))),
        Some(Cut::WantedTerminal) => Err(Stop::Failed(
            "it wanted the terminal, perhaps for a password; it has to run unattended".into(),
        )),
        Some(Cut::Interrupted) | None => Ok(ending),
    }
}

/// A wrapper may print lines of its own around the probe's one line of JSON.
pub fn line_of_json(ending: &Ending) -> &[u8] {
    let mut lines = ending.output.split(|byte| *byte == b'\n');
    lines
        .find(|line| line.starts_with(b"{\""))
        .unwrap_or(&ending.output)
}

/// By way of text, because a second kind of input would compile the parser twice.
pub fn json<T: DeserializeOwned>(ending: &Ending) -> Option<T> {
    serde_json::from_str(str::from_utf8(line_of_json(ending)).ok()?).ok()
}

/// Why there is no result. The program's last words may name a user, a host or a path, so they
/// go to standard error and never into a record.
pub fn explain(ending: &Ending) -> Stop {
    let is_telling = |line: &&str| !line.trim().is_empty() && !line.starts_with("note:");
    if let Some(line) = ending.errors.lines().rfind(is_telling) {
        term::note(&format!(
            "A probe or its wrapper said: {}",
            term::text::shorten(line, 300)
        ));
    }
    process::explain_silence(ending.status)
}
