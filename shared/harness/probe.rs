//! Declaring a probe: its cases and its options.

use super::catalogue::{Catalogue, OptionInfo};
use super::cli::{self, Flags};
use super::hints::Trial;
use super::runner::Runner;
use super::spec::{CaseSpec, Cpus};
use super::{alone, floor_rounds, round};
use crate::record::{PROTOCOL, Placement, ProbeInfo, json_line};
use crate::system::exit::Exit;
use crate::system::placement::Machine;
use crate::system::supervisor::guard;
use crate::system::{cpus, inherited};
use crate::term;
use clap::FromArgMatches;
use clap::builder::ValueParser;
use std::process::ExitCode;

/// A case as the user gave it.
pub struct Given<'a> {
    pub text: &'a str,
    pub options: &'a clap::ArgMatches,
    pub errand: Errand,
}

/// What the probe was started for.
#[derive(Clone, Copy, PartialEq)]
pub enum Errand {
    List,
    /// The driver has had the cases checked when it listed them.
    Round,
    /// The user has started it, to measure.
    Alone,
}

/// The error is for the user, and may hold a path.
type MakeCase = fn(Given) -> Result<CaseSpec, String>;

pub struct Probe {
    info: ProbeInfo,
    options: Vec<(OptionInfo, ValueParser)>,
    cases: Vec<CaseSpec>,
    /// The option that gives a case of the user's own, and what makes one.
    given: Option<(String, MakeCase)>,
}

fn is_called(case: &CaseSpec, name: &str) -> bool {
    name == case.info.name() || name == case.info.id
}

impl Probe {
    /// Probes with the same `subject` are shown together.
    pub fn new(name: &str, subject: &str, about: &str) -> Self {
        let info = ProbeInfo {
            name: name.into(),
            subject: subject.into(),
            about: about.into(),
        };
        Self {
            info,
            options: Vec::new(),
            cases: Vec::new(),
            given: None,
        }
    }

    pub fn case(mut self, mut case: CaseSpec) -> Self {
        case.info.id = format!("{}/{}", self.info.name, case.info.id);
        if case.has_reference {
            case.info.reference = Some(format!("ref-{}", self.info.name));
        }
        self.cases.push(case);
        self
    }

    /// Adds `--name VALUE_NAME`. A case reads it with `Bench::option`, as the type that `parser`
    /// returns.
    pub fn option(
        mut self,
        [name, value_name]: [&str; 2],
        default: Option<&str>,
        help: &str,
        parser: impl Into<ValueParser>,
    ) -> Self {
        let info = OptionInfo {
            name: name.into(),
            value_name: value_name.into(),
            help: help.into(),
            default: default.map(Into::into),
            ..OptionInfo::default()
        };
        self.options.push((info, parser.into()));
        self
    }

    /// Makes a case of each `--name VALUE_NAME`, or without that option, of each plain argument.
    pub fn given_cases(mut self, names: [&str; 2], help: &str, make: MakeCase) -> Self {
        self.given = Some((names[0].into(), make));
        self.option(names, None, help, ValueParser::string())
    }

    /// Says which cases the option just added changes.
    pub fn only_for(mut self, cases: &[&str]) -> Self {
        if let Some((option, _)) = self.options.last_mut() {
            option.cases = cases.iter().map(|name| (*name).into()).collect();
        }
        self
    }

    /// Says that the option just added is an amount of memory, held so many times.
    pub fn takes_memory(mut self, copies: u64) -> Self {
        if let Some((option, _)) = self.options.last_mut() {
            option.copies_in_memory = copies;
        }
        self
    }

    pub fn cpus_option(self, help: &str) -> Self {
        self.option(["cpus", "LIST|all"], None, help, ValueParser::string())
    }

    fn catalogue(&self) -> Catalogue {
        let options = self.options.iter().map(|(info, _)| info.clone()).collect();
        Catalogue {
            protocol: Some(PROTOCOL),
            probe: self.info.clone(),
            options,
            cases: self.cases.iter().map(|case| case.info.clone()).collect(),
            given_by: self.given.as_ref().map(|(option, _)| option.clone()),
        }
    }

    /// Takes the plain arguments out of `named` if they are the cases themselves.
    fn add_given_cases<'a>(
        mut self,
        named: &mut Vec<&'a String>,
        errand: Errand,
        options: &'a clap::ArgMatches,
    ) -> Result<Self, String> {
        let Some((option, make)) = self.given.clone() else {
            return Ok(self);
        };
        let texts = match options.get_many(&option) {
            Some(texts) => texts.collect(),
            None => std::mem::take(named),
        };
        if texts.is_empty() && errand != Errand::List {
            return Err(format!("say what to measure, with --{option}"));
        }

        for text in texts {
            let mut case = make(Given {
                text,
                options,
                errand,
            })?;
            let name = case.info.id.clone();
            let mut copy = 1;
            while self
                .cases
                .iter()
                .any(|other| is_called(other, &case.info.id))
            {
                copy += 1;
                case.info.id = format!("{name}-{copy}");
            }
            self = self.case(case);
        }

        match named
            .iter()
            .find(|name| !self.cases.iter().any(|case| is_called(case, name)))
        {
            Some(name) => Err(format!(
                "there is no case '{name}'; put quotes around a value that has spaces"
            )),
            None => Ok(self),
        }
    }

    fn parse_arguments(&self) -> clap::ArgMatches {
        let mut command = cli::command(&self.catalogue());
        for (info, parser) in &self.options {
            command = command.mut_arg(&info.name, |arg| arg.value_parser(parser.clone()));
        }
        command.get_matches()
    }

    pub fn main(self) -> ExitCode {
        inherited::reset();
        // The user's code is to run as it would without latfloor.
        if self.given.is_some() {
            inherited::restore_for_another_program();
        }
        self.run()
            .unwrap_or_else(|message| term::refuse(&message))
            .into()
    }

    /// Gives each case its CPUs.
    fn place(
        &mut self,
        errand: Errand,
        flags: &Flags,
        options: &clap::ArgMatches,
    ) -> Result<Placement, String> {
        let machine = Machine::this();
        let list = options.try_get_one::<String>("cpus").ok().flatten();
        let chosen = list
            .map(|list| machine.select("--cpus", list))
            .transpose()?;
        let placement = match &chosen {
            Some(cpus) => machine.place(cpus.first().copied(), cpus.get(1).copied()),
            None => machine.place(flags.conditions.cpu, flags.conditions.peer_cpu),
        }?;

        let first = |count| placement.cpus().into_iter().take(count).collect();
        for case in &mut self.cases {
            case.info.cpus = match (case.cpus, &chosen) {
                (Cpus::One, _) => first(1),
                (Cpus::Two, _) => first(2),
                (_, Some(chosen)) => chosen.clone(),
                (Cpus::Chosen { default }, _) => first(default),
                (Cpus::Pairs, _) if errand == Errand::Alone => machine.usable.clone(),
                // The driver has half a minute for all of its cases.
                (Cpus::Pairs, _) => machine.sample(placement),
                (Cpus::Inherited, _) if flags.conditions.cpu.is_some() => first(1),
                (Cpus::Inherited, _) => cpus::affinity(0).unwrap_or_else(|_| first(1)),
            };
        }
        Ok(placement)
    }

    fn list(&self, as_json: bool) -> String {
        if as_json {
            return json_line(&self.catalogue());
        }
        let line = |case: &CaseSpec| format!("{:<13} {}\n", case.info.name(), case.info.about);
        self.cases.iter().map(line).collect()
    }

    fn run(mut self) -> Result<Exit, String> {
        let options = self.parse_arguments();
        let mut flags = Flags::from_arg_matches(&options).unwrap_or_else(|error| error.exit());
        let errand = match (flags.list, flags.round || flags.hints.floor_of.is_some()) {
            (true, _) => Errand::List,
            (_, true) => Errand::Round,
            _ => Errand::Alone,
        };
        let mut named: Vec<&String> = options.get_many("cases").into_iter().flatten().collect();
        self = self.add_given_cases(&mut named, errand, &options)?;
        let placement = self.place(errand, &flags, &options)?;
        if errand == Errand::List {
            return Ok(term::print(&self.list(flags.json)));
        }

        self.cases.retain(|case| {
            if let Some(id) = &flags.hints.floor_of {
                case.info.id == *id
            } else if named.is_empty() {
                case.info.rust
            } else {
                named.iter().any(|name| is_called(case, name))
            }
        });
        if let (Some(cpu), [case]) = (flags.hints.floor_cpu, &mut self.cases[..]) {
            case.info.cpus = vec![cpu];
        }
        if errand == Errand::Alone {
            flags.hints.trial = Trial::Alone;
        } else if flags.hints.floor_of.is_some() {
            // Like the probe's first round, it finds out for itself how to time the user's function.
            flags.hints.trial = Trial::First;
        }

        let runner = Runner {
            cases: &self.cases,
            flags: &flags,
            options: &options,
            placement,
        };
        match runner.cases {
            _ if errand == Errand::Alone => {
                if self.given.is_some() {
                    guard::start()?;
                }
                Ok(alone::run(&runner, self.info))
            }
            [case] if flags.hints.floor_of.is_some() => Ok(floor_rounds::serve(&runner, case)),
            [case] => Ok(round::run(&runner, case)),
            _ => Err("a round measures one case; name it".into()),
        }
    }
}
