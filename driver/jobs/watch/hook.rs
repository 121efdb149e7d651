//! The user's command for each stall.

use latfloor::record::watch::{Line, Stall};
use latfloor::system::children::Descendants;
use latfloor::system::command_line::shell;
use latfloor::system::cpus::format_list;
use latfloor::system::supervisor::child::{Child, Owner, Patience};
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
    skipped: u64,
    /// The watch has no guard, because the process that the user pauses or confines must be the one that watches.
    descendants: Descendants,
}

/// What the user should hear of the command.
#[derive(Debug, PartialEq)]
pub enum HookTrouble {
    Skipped(u64),
    Failed(String),
}

impl Hook {
    pub fn new(script: String) -> Self {
        Self {
            script,
            running: None,
            skipped: 0,
            descendants: Descendants::from_now_on(),
        }
    }

    /// Reaps the command if it has ended.
    pub fn poll(&mut self) -> Vec<HookTrouble> {
        let Some(status) = self.running.as_mut().and_then(Child::status) else {
            return Vec::new();
        };
        self.running = None;
        let failed = (!status.success())
            .then(|| HookTrouble::Failed(latfloor::system::process::describe_end(status)));
        let skipped = Some(std::mem::take(&mut self.skipped)).filter(|count| *count > 0);
        failed
            .into_iter()
            .chain(skipped.map(HookTrouble::Skipped))
            .collect()
    }

    /// Starts the command, unless it is still running for an earlier stall.
    pub fn run(&mut self, stall: &Stall) -> Vec<HookTrouble> {
        let mut troubles = self.poll();
        if self.running.is_some() {
            self.skipped += 1;
            return troubles;
        }

        // Its output must not come between the lines of JSON.
        let errors = std::io::stderr().as_fd().try_clone_to_owned();
        let mut command = shell(&self.script);
        command.envs(environment(stall));
        command.stdout(errors.map_or(Stdio::null(), Stdio::from));
        match Child::start(command, Owner::User) {
            Ok(child) => self.running = Some(child),
            Err(error) => troubles.push(HookTrouble::Failed(format!(
                "could not start: {}",
                latfloor::error::cause(&error)
            ))),
        }
        troubles
    }

    /// Gives a running command this long to end, and then ends it and whatever the commands have left running.
    pub fn finish(&mut self, time: Duration) -> Vec<HookTrouble> {
        if let Some(child) = &mut self.running {
            let _ = child.wait(Patience::of(time));
        }
        let troubles = self.poll();
        self.descendants.end();
        troubles
    }
}
