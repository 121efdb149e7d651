//! What the rounds say of the machine, apart from their cases.

use super::job::Job;
use latfloor::error::Result;
use latfloor::harness::recording::this_build;
use latfloor::harness::warnings;
use latfloor::record::{Clock, Host, Notice, Placement, Record, Reply, RoundResult, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::naming::title;

#[derive(Clone, Default)]
pub struct MachineObservations {
    /// Holds the probes, the build and the warnings.
    pub record: Record,
    /// Each placement that a probe used, and the host as seen from there.
    views: Vec<(Placement, Host)>,
    /// From the one round that gathered the settings.
    pub with_settings: Option<Host>,
    clocks: Vec<Clock>,
    reference_compiler: Option<String>,
}

impl MachineObservations {
    /// Takes all that is not about the job's case, and returns the rest.
    pub fn learn(&mut self, reply: Reply, job: &Job) -> Result<RoundResult> {
        if let Ok(result) = &reply.result {
            let mut notices =
                warnings::of_round(result, &title(&job.info.id, job.implementation()));
            if job.reference.is_none() {
                self.clocks.push(result.clock.clone());
            } else {
                notices.extend(self.other_clock(&result.clock.source));
                self.reference_compiler = reply.build.references.clone();
            }
            self.record.warn(notices);
        }
        self.record.warn(reply.notices);

        // A probe's view is the one to keep, as it is from under the wrapper.
        if let Some(host) = reply.host {
            self.record.build = Some(reply.build);
            if !host.settings.is_empty() {
                self.with_settings = Some(host.clone());
            }
            if self
                .views
                .iter()
                .all(|(known, _)| *known != reply.placement)
            {
                self.views.push((reply.placement, host));
            }
        }
        reply.result
    }

    /// For a reference that used another clock than the latest probe did.
    fn other_clock(&self, source: &str) -> Option<Notice> {
        let message = format!(
            "A C reference fell back to another clock ({source}), with another overhead. Choose one with --clock."
        );
        (self.clocks.last()?.source != source).then(|| Notice::new("clock-fallback", message))
    }

    /// The host facts are those seen from the run's `placement`. Those of a probe with CPUs of its
    /// own are used only if there are no others.
    pub fn into_record(self, placement: Option<Placement>) -> Record {
        let mut record = self.record;
        if let Some((seen, host)) = self
            .views
            .into_iter()
            .min_by_key(|(seen, _)| Some(*seen) != placement)
        {
            record.placement = Some(seen);
            record.host = host;
        }
        if let Some(host) = self.with_settings {
            record.host.settings = host.settings;
            record.host.kernel_options = host.kernel_options;
        }
        record.clock = typical_clock(self.clocks);
        record.build.get_or_insert_with(this_build).references = self.reference_compiler;
        record
    }
}

/// The median of each measurement, over the rounds that used the most common source.
fn typical_clock(mut clocks: Vec<Clock>) -> Clock {
    clocks.order_by(|a, b| a.source.cmp(&b.source));
    let Some(clocks) = clocks
        .chunk_by(|a, b| a.source == b.source)
        .max_by_key(|same| same.len())
    else {
        return Clock::default();
    };
    let typical = |field: fn(&Clock) -> f64| median(clocks.iter().map(field)).unwrap_or(0.0);
    Clock {
        source: clocks[0].source.clone(),
        hz: typical(|clock| clock.hz as f64) as u64,
        floor_ns: rounded(typical(|clock| clock.floor_ns)),
        step_ns: rounded(typical(|clock| clock.step_ns)),
    }
}
