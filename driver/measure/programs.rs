//! Launching rounds for real: the probes and the references, beside any load.

use super::job::{Job, Program};
use super::launch::Pass;
use super::launch::{Launcher, RoundRequest};
use super::load::{Generator, Load};
use super::process;
use super::raw;
use super::request::Configuration;
use super::suite::Suite;
use crate::refusal::Checked;
use crate::store::read;
use latfloor::error::Result;
use latfloor::harness::hints::{self, Trial};
use latfloor::harness::parse::spell;
use latfloor::harness::recording::HostDetail;
use latfloor::harness::recording::conclusions;
use latfloor::harness::runner;

use latfloor::record::{Notice, Record, Status};
use latfloor::system::signals;
use latfloor::system::supervisor::child::{Ending, Patience};
use latfloor::term;
use std::process::Command;
use std::time::{Duration, Instant};

const TIME_FOR_A_PAIR: Duration = Duration::from_millis(1);

pub struct Programs {
    sides: Vec<(Suite, Option<Load>)>,
    /// One for each kind of load, since only one round runs at a time.
    generators: Vec<Generator>,
    start: Instant,
}

impl Programs {
    pub fn new(configurations: &[Configuration]) -> Checked<Self> {
        let mut generators: Vec<Generator> = Vec::new();
        for load in configurations.iter().filter_map(|side| side.load) {
            if generators.iter().all(|known| known.load != load) {
                generators.push(Generator::new(load)?);
            }
        }
        let side = |side: &Configuration| (side.suite.clone(), side.load);
        Ok(Self {
            sides: configurations.iter().map(side).collect(),
            generators,
            start: Instant::now(),
        })
    }

    pub fn restart_clock(&mut self) {
        self.start = Instant::now();
    }
}

impl Launcher for Programs {
    fn launch(&mut self, order: RoundRequest) -> Result<Record> {
        let (suite, load) = &self.sides[order.side];
        let generator = self
            .generators
            .iter_mut()
            .find(|each| Some(each.load) == *load);
        let run = || process::run(command(suite, order), patience(order));
        let ending = match (generator, &order.job.load) {
            (Some(generator), Some(load)) => generator.beside(&load.cpus, run)?,
            _ => run()?,
        };
        understand(&ending, order.job)
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    fn pause(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    fn is_interrupted(&self) -> bool {
        signals::interruption().is_some()
    }
}

fn patience(order: RoundRequest) -> Patience {
    let job = order.job;
    // A round visits every pair of its CPUs once, however short it is.
    let expected =
        order.time + order.wait + TIME_FOR_A_PAIR * job.info.cpus.len().pow(2) as u32 / 2;
    let Some(timeout_ms) = job.info.timeout_ms else {
        return process::patience(expected);
    };

    // The user's code may take its whole timeout for each step before, in and after each run.
    let steps = 3 * (job.runs.unwrap_or(1) + 1);
    Patience {
        grace: runner::TIME_TO_STOP + Duration::from_secs(1),
        ..process::patience(expected + steps * Duration::from_millis(timeout_ms))
    }
}

fn command(suite: &Suite, order: RoundRequest) -> Command {
    let job = order.job;
    let mut command = match &job.program {
        Program::Probe => suite.command(job.info.probe()),
        Program::Reference(path) => Command::new(path),
    };
    command.arg(job.info.name()).args(&job.arguments);
    command.arg(format!("--clock={}", job.clock));
    match job.runs {
        Some(runs) => command.arg(format!("--samples={runs}")),
        None => command.arg(format!("--time={}", spell(order.time))),
    };

    match order.wait {
        Duration::ZERO => command.env(hints::WAIT, "none"),
        wait => command.env(hints::WAIT, format!("{}ms", wait.as_millis().max(1))),
    };
    match order.full_window {
        Some(window) => command.env(hints::FULL_WINDOW, window.to_string()),
        None => command.env_remove(hints::FULL_WINDOW),
    };

    match job.program {
        Program::Probe => {
            command.args(["--json", "--round"]);
            match order.pass {
                Pass::Times => command.arg("--events=none"),
                Pass::Events(events) => command.arg(format!("--events={events}")),
                Pass::Causes => command.arg("--inquire"),
            };
            command.env(HostDetail::VARIABLE, order.host.to_string());
            if job.info.is_users_own() {
                command.env(Trial::VARIABLE, job.trial.to_string());
            }
        }
        Program::Reference(_) => {
            command.arg("--raw");
            // Told, so that it runs exactly where the probe chose to.
            for (flag, cpu) in ["--cpu", "--peer-cpu"].iter().zip(&job.info.cpus) {
                command.arg(format!("{flag}={cpu}"));
            }
        }
    }
    command
}

fn understand(ending: &Ending, job: &Job) -> Result<Record> {
    let record = match job.program {
        Program::Probe => probes_record(ending),
        Program::Reference(_) => {
            raw::parse(&String::from_utf8_lossy(&ending.output), job.blank()).transpose()?
        }
    };
    let is_an_answer = |record: &Record| match &record.cases[..] {
        // A round that the user cut short counts. One that something else interrupted is tried again.
        [case] if record.partial => case.id == job.info.id && signals::interruption().is_some(),
        [case] => case.id == job.info.id && (ending.status.success() || case.status != Status::Ok),
        _ => false,
    };
    let record = record
        .filter(is_an_answer)
        .ok_or_else(|| process::explain(ending))?;

    // The probe has printed the end of the command's standard error, which no record may hold.
    if job.info.is_users_own() && record.cases[0].status == Status::Failed {
        ending.errors.lines().for_each(term::note);
    }
    Ok(record)
}

fn probes_record(ending: &Ending) -> Option<Record> {
    let mut record = read::parse(process::json(ending)).ok()?;

    // A probe of the first release, as `ab --a-dir` may run, draws conclusions from its one round.
    for drawn in conclusions(&record).into_iter().map(Notice::from) {
        record.warnings.retain(|warning| !warning.is_like(&drawn));
    }
    Some(record)
}
