//! Running rounds. Every case gets one round before any gets its next, so that each is spread over
//! the whole run.

pub mod load;
mod merge;
mod plan;
pub mod process;
mod raw;
mod side;

use crate::Outcome;
use crate::cli::Measuring;
use latfloor::harness::events::Events;
use latfloor::host::{self, activity::Meter};
use latfloor::placement::Machine;
use latfloor::record::{Placement, Record, Warning};
use latfloor::signals;
use latfloor::term::progress::Progress;
use plan::Pace;
pub use side::Configuration;
use side::Side;
use std::time::Instant;

/// A run whose arguments have all been checked.
pub struct Session {
    sides: Vec<Side>,
    pace: Pace,
    placement: Placement,
    events: Events,
    warning: Option<Warning>,
}

impl Session {
    /// One configuration runs with the C references. Several are interleaved, without.
    pub fn new(measuring: &Measuring, configurations: &[Configuration]) -> Outcome<Self> {
        let placement =
            Machine::this().place(measuring.conditions.cpu, measuring.conditions.peer_cpu)?;
        if measuring.load_cpus.is_some()
            && configurations
                .iter()
                .all(|configuration| configuration.load.is_none())
        {
            return Err("--load-cpus needs a load; add --load cpu, memory or syscall".into());
        }
        let interleaved = configurations.len() > 1;
        let found = crate::suite::find_references(measuring.references.as_deref())?;
        let references = (!interleaved).then_some(found.as_deref());
        let sides = configurations
            .iter()
            .map(|configuration| Side::new(configuration, measuring, references))
            .collect::<Outcome<_>>()?;
        let message = "The C references were not found, so only the Rust probes ran. Build them \
             with make -C c-reference in a checkout, and pass --references c-reference/bin.";
        let warning = (references == Some(None)).then(|| Warning::new("no-references", message));
        Ok(Self {
            sides,
            pace: Pace::new(measuring, interleaved),
            placement,
            events: measuring.conditions.events,
            warning,
        })
    }

    /// For each case, the side and the job of everything that measures it. These run next to each
    /// other.
    fn neighbours(&self) -> Vec<Vec<(usize, usize)>> {
        let mut groups: Vec<(&str, Vec<(usize, usize)>)> = Vec::new();
        for (side, jobs) in self.sides.iter().map(|side| &side.jobs).enumerate() {
            for (job, id) in jobs.iter().map(|job| job.info.id.as_str()).enumerate() {
                match groups.iter_mut().find(|(known, _)| *known == id) {
                    Some((_, group)) => group.push((side, job)),
                    None => groups.push((id, vec![(side, job)])),
                }
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    fn run_rounds(&mut self, start: Instant) {
        let mut progress = Progress::new("");
        let pace = self.pace;
        let mut groups = self.neighbours();
        let weights: f64 = self
            .sides
            .iter()
            .flat_map(|side| &side.jobs)
            .map(|job| pace.time(&job.info).as_secs_f64())
            .sum();
        let mut done = 0.0;
        for number in 1..=pace.rounds {
            for &(side, job) in groups.iter().flatten() {
                if signals::interruption().is_some() {
                    return;
                }
                let side = &mut self.sides[side];
                progress.label = format!(
                    "round {number} of {}, {}",
                    pace.rounds, side.jobs[job].info.id
                );
                progress.show(done / weights / f64::from(pace.rounds));
                done += pace.time(&side.jobs[job].info).as_secs_f64();
                if side.jobs[job].merged.is_open() {
                    side.run_round(job, &pace, number, start.elapsed().as_millis() as u64);
                }
            }
            // Whatever going first costs, everyone pays it equally often.
            groups.iter_mut().for_each(|group| group.rotate_left(1));
        }
    }

    /// A record for each configuration.
    pub fn measure(mut self) -> Vec<Record> {
        signals::catch_interruptions();
        let start = Instant::now();
        let meter = Meter::start(self.placement.cpus());
        self.run_rounds(start);
        let partial = signals::interruption().is_some();
        let duration_ms = start.elapsed().as_millis() as u64;
        let (activity, quota) = meter.finish();
        if !partial && self.events != Events::None {
            for side in &mut self.sides {
                side.count_events(self.events);
            }
        }
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), start);
        let pairing = (self.sides.len() > 1).then(|| format!("{unique:016x}"));
        let finish = |side: Side| {
            let mut record = Record {
                partial,
                duration_ms,
                activity: activity.clone(),
                ..side.finish()
            };
            if record.placement.is_none() {
                record.host = host::read(self.placement.cpu);
                record.placement = Some(self.placement);
            }
            if let Some(run) = &mut record.run {
                run.rounds = self.pace.rounds;
                run.pairing = pairing.clone();
            }
            record.warn(quota.iter().chain(&self.warning).cloned());
            record.add_closing_warnings();
            record
        };
        self.sides.into_iter().map(finish).collect()
    }
}
