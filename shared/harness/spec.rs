//! Declaring a case.

use super::bench::Bench;
use super::catalogue::CaseInfo;
use crate::error::{Result, Stop};
use crate::record::Kind;
use crate::stalls::tracing::OpenTracepoints;
use crate::system::process;
use crate::term::probe::Details;
use crate::term::{self, document::Document};
use std::process::ExitStatus;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cpus {
    One,
    Two,
    /// Those of `--cpus`; without it, one or two.
    Chosen {
        default: usize,
    },
    /// Those of `--cpus`; without it, all, or for the driver a sample.
    Pairs,
    /// Those of `--cpus` or `--cpu`; without them, all that the probe inherited.
    Inherited,
}

/// What a case may depend on that no witness sees. Each completes "It varies with ...".
pub mod unseen {
    pub const DISK: &str = "the disk";
    pub const IDLE_STATES: &str = "how deeply an idle CPU sleeps";
    pub const SHARED_MEMORY: &str = "other cores' use of the shared cache and of memory";
    pub const CACHE_LINES: &str = "the path of its cache lines between the CPUs";
    pub const FRONT_END: &str = "how fast the core fetches instructions at the moment";
    pub const PREDICTOR: &str = "the state of the branch predictor";
    pub const SCHEDULER: &str = "which thread the scheduler runs first";
    pub const OTHER_WORK: &str = "whatever else the machine and its host are doing";
    pub const USERS_CODE: &str = "whatever your function uses";
}

type Measure = Box<dyn Fn(&mut Bench) -> Result>;

pub struct CaseSpec {
    pub(super) info: CaseInfo,
    pub(super) cpus: Cpus,
    pub(super) blocks: bool,
    pub(super) measure: Measure,
    /// Why there is no result, if the process that measures ends without one.
    pub(super) explain_silence: fn(ExitStatus) -> Stop,
    pub(super) has_reference: bool,
    /// These two are pointers, so that only the probes that need their code carry it.
    pub(super) details: Details,
    pub(super) open_tracepoints: Option<fn() -> OpenTracepoints>,
}

impl CaseSpec {
    /// `about` says what one sample is, and `per` what one figure is: a call, a switch, a round
    /// trip.
    pub fn new(name: &str, per: &str, about: &str, measure: fn(&mut Bench) -> Result) -> Self {
        Self::of_boxed(name, per, about, Box::new(measure))
    }

    fn of_boxed(name: &str, per: &str, about: &str, measure: Measure) -> Self {
        let info = CaseInfo {
            id: name.into(),
            per: per.into(),
            about: about.into(),
            weight: 1,
            rust: true,
            steady: Some(true),
            ..CaseInfo::default()
        };
        Self {
            info,
            cpus: Cpus::One,
            blocks: false,
            measure,
            explain_silence: process::explain_silence,
            has_reference: false,
            details: |_| Document::default(),
            open_tracepoints: None,
        }
    }

    /// A case that times the user's own code, for at most `timeout` a sample. It always gets a process
    /// of its own. Characters that mean something in a filter or a rule are replaced in its name.
    pub fn users_own(
        [name, per, about]: [&str; 3],
        timeout: Duration,
        measure: impl Fn(&mut Bench) -> Result + 'static,
    ) -> Self {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
        let parts = name.trim_start_matches('-').split("++");
        let plain = Vec::from_iter(parts.map(|part| part.replace(|letter| !is_plain(letter), "_")));

        let mut case = Self::of_boxed(&plain.join("++"), per, about, Box::new(measure));
        case.info.timeout_ms = Some(timeout.as_millis() as u64);
        case
    }

    /// Says that it measures with `Bench::sample_runs`. For a probe with `Probe::cpus_option`.
    pub fn whole_runs(mut self) -> Self {
        self.info.whole_runs = true;
        self.cpus = Cpus::Inherited;
        self
    }

    pub fn explains_silence(self, explain_silence: fn(ExitStatus) -> Stop) -> Self {
        Self {
            explain_silence,
            ..self
        }
    }

    /// A case that only the reference `program` measures.
    pub fn reference_only(name: &str, per: &str, about: &str, program: &str, needs: &str) -> Self {
        let mut case = Self::new(name, per, about, |_| {
            Err(Stop::unsupported(
                "it exists only as a reference; use latfloor run",
            ))
        });
        case.info.rust = false;
        case.info.reference = Some(program.into());
        case.info.reference_needs = Some(needs.into());
        case
    }

    /// Completes "Moved by ...".
    pub fn moved_by(mut self, causes: &str) -> Self {
        self.info.moved_by = causes.into();
        self
    }

    pub fn kind(mut self, kind: Kind) -> Self {
        self.info.kind = kind;
        self
    }

    pub fn with_reference(self) -> Self {
        Self {
            has_reference: true,
            ..self
        }
    }

    pub fn two_cpus(self) -> Self {
        Self {
            cpus: Cpus::Two,
            ..self
        }
    }

    /// For a probe with `Probe::cpus_option`.
    pub fn chosen_cpus(self, default: usize) -> Self {
        Self {
            cpus: Cpus::Chosen { default },
            ..self
        }
    }

    /// The same, for a case that measures with `Bench::on_each_cpu`, and whose stalls get a search for their causes.
    pub fn watches_cpus(self, default: usize) -> Self {
        Self {
            details: term::probe::stalls,
            open_tracepoints: Some(OpenTracepoints::open),
            ..self.chosen_cpus(default)
        }
    }

    /// For a probe with `Probe::cpus_option`.
    pub fn pairs_of_cpus(self) -> Self {
        Self {
            details: term::matrix::describe,
            cpus: Cpus::Pairs,
            ..self
        }
    }

    /// Says that it waits by sleeping, and so may run under a real-time policy.
    pub fn blocks(self) -> Self {
        Self {
            blocks: true,
            ..self
        }
    }

    /// Says that its time goes to a timer, an idle state or a device, and so has no cycles.
    pub fn waits(mut self) -> Self {
        self.info.waits = true;
        self
    }

    /// Says that it also depends on something that the witnesses don't see, and so moves between runs.
    /// The usual words are in `unseen`.
    pub fn varies_with(mut self, unseen: &str) -> Self {
        self.info.steady = Some(false);
        self.info.varies_with = Some(unseen.into());
        self
    }

    /// Gives it this many times the measuring time of a short operation.
    pub fn weight(mut self, weight: u32) -> Self {
        self.info.weight = weight;
        self
    }
}
