//! Launching rounds for real: the probes and the references, beside any load.

use super::job::Job;
use super::launch::{Launcher, Order, Pass};
use super::load::{Generator, Load};
use super::process;
use super::request::Configuration;
use super::suite::Suite;
use crate::refusal::Checked;
use latfloor::error::{Result, Stop};
use latfloor::harness::hints::window_argument;
use latfloor::harness::parse::spell;
use latfloor::harness::runner;
use latfloor::record::Reply;
use latfloor::system::signals;
use latfloor::system::supervisor::child::Patience;
use latfloor::term;
use std::process::Command;
use std::time::{Duration, Instant};

const TIME_FOR_A_PAIR: Duration = Duration::from_millis(1);

pub struct Programs<'a> {
    configurations: &'a [Configuration],
    generator: Generator,
    /// When the run began.
    pub start: Instant,
}

impl<'a> Programs<'a> {
    pub fn new(configurations: &'a [Configuration]) -> Checked<Self> {
        let needs_memory = configurations
            .iter()
            .any(|side| side.load == Some(Load::Memory));
        let generator = if needs_memory {
            Generator::with_memory()?
        } else {
            Generator::default()
        };
        Ok(Self {
            configurations,
            generator,
            start: Instant::now(),
        })
    }
}

impl Launcher for Programs<'_> {
    fn launch(&mut self, side: usize, job: &Job, order: Order) -> Result<Reply> {
        let side = &self.configurations[side];
        let run = || process::run(command(&side.suite, job, order), patience(job, order));
        let ending = match (side.load, &job.load) {
            (Some(load), Some(place)) => self.generator.beside(load, &place.cpus, run)?,
            _ => run()?,
        };

        // A round that the user cut short counts. One that something else interrupted is tried again.
        let has_ended_well = ending.status.success() || self.is_interrupted();
        let reply = process::json::<Reply>(&ending)
            .filter(|reply| has_ended_well || reply.result.is_err())
            .ok_or_else(|| process::explain(&ending))?;

        // The probe has printed the end of the command's standard error, which no record may hold.
        if job.info.is_users_own() && reply.result.as_ref().is_err_and(Stop::is_failure) {
            ending.errors.lines().for_each(term::note);
        }
        Ok(reply)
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

fn patience(job: &Job, order: Order) -> Patience {
    // A round visits every pair of its CPUs once, however short it is.
    let expected = order.longest_time() + TIME_FOR_A_PAIR * job.info.cpus.len().pow(2) as u32 / 2;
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

fn command(suite: &Suite, job: &Job, order: Order) -> Command {
    let mut command = match &job.reference {
        None => suite.command(job.info.probe()),
        Some(path) => Command::new(path),
    };
    command.arg(job.info.name()).args(&job.arguments);
    command.arg(format!("--clock={}", job.clock));
    command.arg(match (order.pass, job.runs) {
        (Pass::Trial(_), _) => "--samples=1".into(),
        (_, Some(runs)) => format!("--samples={runs}"),
        (_, None) => format!("--time={}", spell(order.time)),
    });

    let for_floor = order.for_floor.unwrap_or_default();
    if !for_floor.wait.is_zero() {
        command.arg(format!("--wait={}ms", for_floor.wait.as_millis().max(1)));
    }
    command.args(window_argument(order.full_window));

    if job.reference.is_none() {
        command.arg("--round");
        command.args(order.host.map(|detail| format!("--host={detail}")));
        match order.pass {
            Pass::Times => command.arg("--events=none"),
            Pass::Trial(trial) => command.arg("--events=none").arg(format!("--trial={trial}")),
            Pass::Events(events) => command.arg(format!("--events={events}")),
            Pass::Causes => command.arg("--inquire"),
        };
    } else {
        command.arg("--raw");
        // Told, so that it runs exactly where the probe chose to.
        for (flag, cpu) in ["--cpu", "--peer-cpu"].iter().zip(&job.info.cpus) {
            command.arg(format!("{flag}={cpu}"));
        }
    }
    command.args(for_floor.moved_to.map(|cpu| format!("--cpu={cpu}")));
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `ref-tcp blocking --raw` prints, with fewer samples.
    const FROM_C: &str = r#"{"build":{"references":"cc 12"},"result":{"Ok":{"cpus":[1,0],"batch":10,"revision":0,
        "clock":{"source":"tsc"},"longest_pause_ns":9,"settings":{"size":64},"counts":{},"usage":{"system_ns":20.000},
        "slices":[],"samples":{"ns_per_tick":0.05,"min":200,"max":600,"sum":1200,
        "bins":[{"ticks":200,"count":3},{"ticks":600,"count":1}]}}}}"#;

    fn read(text: &str) -> serde_json::Result<Reply> {
        serde_json::from_str(text)
    }

    #[test]
    fn ticks_become_nanoseconds_per_operation() {
        let result = read(FROM_C).unwrap().result.unwrap();
        let (distribution, exact) = result.samples.to_time();
        let ns = distribution.summary(exact).unwrap();
        assert_eq!([ns.min, ns.max, ns.mean], [10.0, 30.0, 15.0].map(Some));
        assert!((ns.p50.unwrap() - 10.0).abs() < 0.01);
        assert_eq!((distribution.count(), result.cpus), (4, vec![1, 0]));
        assert_eq!(result.settings["size"], 64);
    }

    #[test]
    fn a_reply_that_lost_a_part_gives_no_figure() {
        for part in [
            r#""ns_per_tick":0.05,"#,
            r#""sum":1200,"#,
            r#","count":1"#,
            "]}}}}",
        ] {
            assert!(read(&FROM_C.replace(part, "")).is_err(), "{part}");
        }
    }

    #[test]
    fn an_unsteady_clock_is_told_by_its_code_and_not_by_its_words() {
        let stop = |text| read(text).unwrap().result.unwrap_err();
        assert_eq!(
            stop(r#"{"result":{"Err":"UnsteadyClock"}}"#),
            Stop::UnsteadyClock
        );
        assert_eq!(
            stop(r#"{"result":{"Err":{"Failed":"any words"}}}"#),
            Stop::Failed("any words".into())
        );
    }
}
