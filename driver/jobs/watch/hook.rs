//! The user's command for each stall.

use super::clocks::missed;
use super::lines::{Line, Stall};
use latfloor::clock::monotonic_ns;
use latfloor::error::cause;
use latfloor::system::children::Descendants;
use latfloor::system::command_line::shell;
use latfloor::system::cpus::format_list;
use latfloor::system::inherited;
use latfloor::system::process::describe_end;
use latfloor::system::supervisor::child::{Child, Owner, Patience};
use latfloor::term::units::plural;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::Duration;

/// The facts go into the environment and never into the command's text, because any user can choose a task's name.
fn environment(stall: &Stall) -> Vec<(&'static str, String)> {
    let main = stall.causes.first().cloned().unwrap_or_default();
    vec![
        ("LATFLOOR_START", stall.start.clone()),
        ("LATFLOOR_LENGTH_NS", stall.length_ns.to_string()),
        ("LATFLOOR_SOURCE", stall.source.to_string()),
        ("LATFLOOR_CPUS", format_list(&stall.cpus)),
        ("LATFLOOR_KIND", main.culprit.kind.to_string()),
        ("LATFLOOR_NAME", main.culprit.name),
        (
            "LATFLOOR_PID",
            main.pid.map(|pid| pid.to_string()).unwrap_or_default(),
        ),
        ("LATFLOOR_CGROUP", main.cgroup.unwrap_or_default()),
        (
            "LATFLOOR_STALL",
            Line::Stall(stall.clone()).to_json().trim_end().into(),
        ),
    ]
}

pub struct Hook {
    script: String,
    running: Option<Child>,
    /// When it was last seen to be running, on `CLOCK_MONOTONIC`.
    running_at_ns: i64,
    skipped: u64,
    /// The watch has no guard, because the process that the user pauses or confines must be the one that watches.
    descendants: Descendants,
    /// What the user has yet to hear of the command.
    pub troubles: Vec<Line>,
}

impl Hook {
    pub fn new(script: String) -> Self {
        Self {
            script,
            running: None,
            running_at_ns: 0,
            skipped: 0,
            descendants: Descendants::from_now_on(),
            troubles: Vec::new(),
        }
    }

    fn tell(&mut self, what: String) {
        let message = format!("The command of --on-stall {what}.");
        self.troubles.push(missed("on-stall", message));
    }

    pub fn running(&self) -> Option<u32> {
        self.running.as_ref().map(|child| child.id() as u32)
    }

    /// Reaps the command if it has ended.
    pub fn poll(&mut self) {
        if let Some(child) = &mut self.running {
            self.running_at_ns = monotonic_ns();
            let Some(status) = child.status() else { return };
            self.running = None;
            if !status.success() {
                self.tell(describe_end(status));
            }
        }
        if self.skipped > 0 {
            let stalls = plural(std::mem::take(&mut self.skipped), "stall");
            self.tell(format!(
                "was not run for {stalls}, because it was still running"
            ));
        }
    }

    /// Starts the command, unless the stall began while that ran. It could otherwise go on starting itself.
    pub fn run(&mut self, stall: &Stall) {
        if self.running.is_some() || stall.from_ns < self.running_at_ns {
            self.skipped += 1;
            return;
        }

        // Its output must not come between the lines of JSON.
        let errors = std::io::stderr().as_fd().try_clone_to_owned();
        let mut command = shell(&self.script);
        command.envs(environment(stall));
        command.stdout(errors.map_or(Stdio::null(), Stdio::from));
        inherited::restore_for(&mut command);
        match Child::start(command, Owner::User) {
            Ok(child) => self.running = Some(child),
            Err(error) => self.tell(format!("could not start: {}", cause(&error))),
        }
    }

    /// Gives a running command this long to end, and then ends it and whatever the commands have left running.
    pub fn finish(&mut self, time: Duration) {
        if let Some(child) = &mut self.running {
            let _ = child.wait(Patience::of(time));
        }
        self.poll();
        self.descendants.end();
    }
}
