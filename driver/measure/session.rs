//! A run, from its checked arguments to a record for each configuration.

use super::launch::Launcher;
use super::load::Load;
use super::pace::Pace;
use super::plan::{self, References};
use super::programs::Programs;
use super::request::{Configuration, Effort, Question, Request};
use super::rounds::{self, Sequel};
use super::side::Side;
use super::suite::find_references;
use super::trials;
use crate::refusal::Checked;
use crate::store::selection::is_users_own;
use latfloor::floor;
use latfloor::harness::events::Events;
use latfloor::harness::recording::Recording;
use latfloor::harness::witness::core_kind;
use latfloor::record::{Implementation, Notice, Placement, Record, Run, probe_of};
use latfloor::system::placement::Machine;
use latfloor::system::supervisor::guard;
use latfloor::system::{command_line, host, signals};
use latfloor::term::{self, units::some_of};
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

pub struct Session<'a> {
    request: &'a Request,
    configurations: &'a [Configuration],
    placement: Placement,
    references: References,
    pace: Pace<'a>,
    /// One for each configuration.
    sides: Vec<Side>,
    launcher: Programs<'a>,
}

impl<'a> Session<'a> {
    /// One configuration runs with the C references. Several are interleaved, without.
    pub fn new(request: &'a Request, configurations: &'a [Configuration]) -> Checked<Self> {
        let conditions = &request.conditions;
        let machine = Machine::this();
        let placement = machine.place(conditions.cpu, conditions.peer_cpu)?;
        let has_load = configurations.iter().any(|side| side.load.is_some());
        if request.load_cpus.is_some() && !has_load {
            return Err("--load-cpus needs a load; add --load cpu, memory or syscall".into());
        }

        let interleaved = configurations.len() > 1;
        let references = match find_references(request.references.as_deref())? {
            _ if interleaved || request.skips_references => References::Unwanted,
            Some(folder) => References::In(folder),
            None => References::NotFound,
        };
        let sides = plan::sides(
            request,
            configurations,
            &references,
            core_kind(&placement.cpus()),
        )?;

        let jobs = sides.iter().flat_map(|side| &side.jobs);
        let cases = Vec::from_iter(jobs.map(|state| &state.job.info));
        let mut pace = Pace::new(request, sides.len() as u32, &cases);
        // A load runs on the other CPUs, and a wrapper may choose CPUs of its own.
        let is_placed = |side: &Configuration| side.cpu.is_some() || side.suite.wrapper().is_some();
        if !conditions.has_chosen_cpus() && !has_load && !configurations.iter().any(is_placed) {
            pace.like_core = machine.like_core(placement);
        }
        if cases.iter().any(|case| case.is_users_own()) {
            guard::start()?;
        }
        let launcher = Programs::new(configurations)?;
        Ok(Self {
            request,
            configurations,
            placement,
            references,
            pace,
            sides,
            launcher,
        })
    }

    /// The ids of the user's own cases.
    pub fn own_cases(&self) -> Vec<String> {
        let cases = self.sides[0].jobs.iter().map(|state| &state.job.info);
        Vec::from_iter(
            cases
                .filter(|case| case.is_users_own())
                .map(|case| case.id.clone()),
        )
    }

    /// Ids hold no arguments, so those of one program differ only in a number.
    fn say_which_command_is_which(&self) {
        let texts = &self.configurations[0].own_cases.command;
        let ids = self.own_cases();
        let ids = Vec::from_iter(ids.iter().filter(|id| probe_of(id) == "command"));
        if ids.len() == texts.len() && ids.iter().any(|id| id.ends_with("-2")) {
            for (id, text) in ids.iter().zip(texts) {
                term::note(&format!("{id} is: {}", term::text::shorten(text, 200)));
            }
        }
    }

    pub fn measure(self) -> Vec<Record> {
        self.measure_with(None)
    }

    pub fn measure_with(mut self, sequel: Option<Sequel>) -> Vec<Record> {
        signals::catch_interruptions();
        self.say_which_command_is_which();
        trials::run(
            &mut self.sides,
            self.configurations,
            self.request,
            &mut self.launcher,
        );
        self.launcher.start = Instant::now();

        let recording = Recording::start(self.placement.cpus());
        let mut run = rounds::run(&mut self.sides, self.pace, sequel, &mut self.launcher);
        let stopped = recording.stop();

        let events = self.request.conditions.events;
        if events != Events::None && !self.launcher.is_interrupted() {
            for side in &mut self.sides {
                side.count_events(&mut self.launcher, events);
            }
        }

        if let [side] = &mut self.sides[..] {
            side.find_causes(&mut self.launcher, |case| self.pace.time_for_causes(case));
        }

        let unique = RandomState::new().hash_one(self.launcher.elapsed());
        run.pairing = (self.sides.len() > 1).then(|| format!("{unique:016x}"));

        let mut records = Vec::new();
        for (side, configuration) in std::mem::take(&mut self.sides)
            .into_iter()
            .zip(self.configurations)
        {
            let mut record = side.into_record(Some(self.placement), core_kind);
            self.describe_run(&mut record, configuration, run.clone());
            let mut record = stopped.whole(record);
            if self.request.effort == Effort::Quick && self.configurations.len() == 1 {
                floor::withhold_unsettled(&mut record);
            }
            records.push(record);
        }
        records
    }

    /// Adds what no round knows.
    fn describe_run(&self, record: &mut Record, configuration: &Configuration, run: Run) {
        record.label = match (self.request.label.clone(), configuration.name.as_str()) {
            (label, "") => label,
            (Some(label), side) => Some(format!("{label} ({side})")),
            (None, side) => Some(side.into()),
        };
        let wrapper = configuration.suite.wrapper();
        let own_cases = record
            .cases
            .iter()
            .filter(|case| is_users_own(&case.id))
            .count();
        record.run = Some(Run {
            load: configuration.load.map(|load| load.to_string()),
            wrapper: wrapper.map(|wrapper| wrapper.name.clone()),
            wrapper_arguments: wrapper
                .map(|wrapper| command_line::digest(&wrapper.words.join("\0"))),
            probes_folder: configuration.suite.folder_digest(),
            side: configuration.title.clone(),
            versus: self.request.question == Question::WhichIsFaster
                || self.configurations.len() == 1 && own_cases > 1,
            ..run
        });

        // No probe ran, so the driver's own view has to do.
        if record.placement.is_none() {
            record.host = host::read(self.placement.cpu);
            record.placement = Some(self.placement);
        }

        // The spinner that keeps a CPU awake is meant to share it.
        if configuration.load != Some(Load::Awake) {
            record.warn(shared_load(record));
        }
        if self.references == References::NotFound && configuration.own_cases.probes().is_empty() {
            let message = "This release's C references were not found, so only the Rust probes ran. Build them with make -C \
                           c-reference in a checkout, and pass --references c-reference/bin.";
            record.warn([Notice::new("no-references", message)]);
        }
    }
}

fn shared_load(record: &Record) -> Option<Notice> {
    let mut ids = Vec::new();
    for case in &record.cases {
        let shared = case.load.as_ref().is_some_and(|load| load.shared);
        if shared && case.implementation == Implementation::Rust {
            ids.push(case.id.clone());
        }
    }
    let message = format!(
        "The load shared a CPU with {}, so their slowest samples include waiting for it. Move it with --load-cpus, \
         if there is room.",
        some_of(&ids)
    );
    (!ids.is_empty()).then(|| Notice::new("load-shared", message))
}
