//! Running the commands that come before and after the user's program, and saying why one of the user's failed.

use super::child::{Child, Cut, Ending, MOST_ERROR_BYTES, Owner, Patience};
use crate::error::cause;
use crate::system::command_line::{find_program, shell};
use crate::system::{process, signals};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

/// Why a program of the user's gave nothing.
#[derive(Debug, Default)]
pub struct Failure {
    /// It holds no path and no argument, so it may go into a record.
    pub reason: String,
    /// The end of the program's standard error, which may hold anything, and is for the terminal only.
    pub last_words: String,
}

impl Failure {
    pub fn interrupted() -> Self {
        Self::from(String::from("interrupted"))
    }

    pub fn to_start(role: &str, error: &io::Error) -> Self {
        Self::from(format!("can't start {role}: {}", cause(error)))
    }

    /// The kernel gives the same error for a program that is missing, and for one whose interpreter is.
    pub fn to_start_program(role: &str, program: &str, error: &io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound && find_program(program).is_some() {
            return Self::from(format!(
                "can't start {role}, because its interpreter is missing; check its #! line, which must not end in CRLF"
            ));
        }
        Self::to_start(role, error)
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self {
            reason,
            last_words: String::new(),
        }
    }
}

impl Ending {
    /// `role` is what a message calls the program.
    pub fn check(&self, role: &str, good_statuses: &[u8]) -> Result<(), Failure> {
        let is_good = good_statuses
            .iter()
            .any(|good| self.status.code() == Some((*good).into()));
        let reason = match self.cut {
            Some(Cut::Interrupted) => return Err(Failure::interrupted()),
            // The terminal's signal may end it before this process has seen its own.
            None if signals::interruption().is_some() => return Err(Failure::interrupted()),
            Some(Cut::TimedOut) => {
                format!("{role} timed out, and was ended; raise --timeout if it needs longer")
            }
            Some(Cut::WantedTerminal) => {
                format!(
                    "{role} wanted the terminal, perhaps for a password; it has to run unattended"
                )
            }
            None if is_good => return Ok(()),
            None => format!("{role} {}", process::describe_end(self.status)),
        };
        Err(Failure {
            reason,
            last_words: self.errors.clone(),
        })
    }
}

/// Runs the command of an option such as `--prepare`. What it leaves running goes on, since that may be a server.
pub fn run(option: &str, script: &str, patience: Patience) -> Result<(), Failure> {
    let role = format!("the command of {option}");
    let has_reprieve = !patience.reprieve.is_zero();
    if signals::interruption().is_some() && !has_reprieve {
        return Err(Failure::interrupted());
    }

    let attempt = || -> io::Result<Ending> {
        // A pipe would kill a server that writes to it after this process has ended.
        let errors = File::from(memfd_create("errors", MemfdFlags::CLOEXEC)?);
        let mut command = shell(script);
        command.stdout(Stdio::null()).stderr(errors.try_clone()?);
        let ending = Child::start(command, Owner::User)?.wait(patience)?;

        let mut end = vec![0; MOST_ERROR_BYTES];
        let start = errors.metadata()?.len().saturating_sub(end.len() as u64);
        let length = errors.read_at(&mut end, start)?;
        Ok(Ending {
            errors: String::from_utf8_lossy(&end[..length]).into(),
            ..ending
        })
    };
    let ending = attempt().map_err(|error| Failure::to_start(&role, &error))?;
    match ending.cut {
        Some(Cut::Interrupted) if has_reprieve => Err(Failure::from(format!(
            "{role} was ended, {} s after the interruption",
            patience.reprieve.as_secs()
        ))),
        None if has_reprieve && ending.status.success() => Ok(()),
        _ => ending.check(&role, &[0]),
    }
}
