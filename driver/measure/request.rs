//! What the user asked to have measured.

use super::load::Load;
use super::own_cases::OwnCases;
use super::suite::Suite;
use crate::refusal::Checked;
use latfloor::harness::cli::Conditions;
use latfloor::system::speculation::Mitigation;
use std::path::PathBuf;
use std::time::Duration;

/// What all sides of a run have in common. The default is what `latfloor run` does without options.
#[derive(Default)]
pub struct Request {
    pub filters: Vec<String>,
    pub effort: Effort,
    pub rounds: Option<u32>,
    pub precision_percent: Option<f64>,
    pub budget: Option<Duration>,
    /// The smallest change that a comparison is to tell, if there will be one.
    pub threshold_percent: Option<f64>,
    pub conditions: Conditions,
    pub load_cpus: Option<String>,
    /// Each as `PROBE.OPTION=VALUE`.
    pub settings: Vec<String>,
    pub references: Option<PathBuf>,
    pub label: Option<String>,
    /// The ids of the functions whose calls are timed one at a time, since a batch's average would hide the slow ones.
    pub single_calls: Vec<String>,
    pub skips_references: bool,
    pub question: Question,
    /// The files that the command reads, which none of its outputs may replace.
    pub inputs: Vec<PathBuf>,
}

impl Request {
    /// Whether the user has set the number of rounds, or their length.
    pub fn fixes_rounds(&self) -> bool {
        self.rounds.is_some() || self.conditions.time.is_some()
    }

    /// Whether the user has asked for a precision or a budget.
    pub fn sets_a_goal(&self) -> bool {
        self.precision_percent.is_some() || self.budget.is_some()
    }
}

/// What the user wants to know of their own commands, which decides when enough has been measured.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Question {
    #[default]
    HowLong,
    /// Whether the same command differs between two sides, in its time or its CPU time.
    AnyChange,
    /// Each of two sides has a command or a function of its own.
    WhichIsFaster,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Effort {
    Quick,
    #[default]
    Usual,
    Thorough,
}

/// What sets one side apart.
#[derive(Clone, Default)]
pub struct Configuration {
    /// Empty where there is only one side.
    pub name: String,
    /// What a reader is to call the side. It holds none of the user's arguments.
    pub title: Option<String>,
    pub suite: Suite,
    pub own_cases: OwnCases,
    pub mitigate: Vec<Mitigation>,
    pub load: Option<Load>,
    /// In place of the request's CPU, for cases that use only one.
    pub cpu: Option<usize>,
    /// After the request's own, each as `PROBE.OPTION=VALUE`.
    pub settings: Vec<String>,
    /// Each is a case that was asked for, and the one that this side runs in its place.
    pub stand_ins: Vec<[&'static str; 2]>,
}

impl Configuration {
    /// The tool's own probes, with nothing changed.
    pub fn plain() -> Checked<Self> {
        Ok(Self {
            suite: Suite::new(None, None)?,
            ..Self::default()
        })
    }
}
