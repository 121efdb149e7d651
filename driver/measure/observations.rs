//! What the rounds say of the machine, apart from their cases.

use super::majority::MajorityWarnings;
use super::warning::RunWarning;
use latfloor::harness::recording::this_build;
use latfloor::record::{Clock, Host, Implementation, Notice, Placement, Record, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

#[derive(Default)]
pub struct MachineObservations {
    /// Holds the build and the warnings.
    record: Record,
    majority: MajorityWarnings,
    /// Each placement that a probe used, and the host as seen from there.
    views: Vec<(Placement, Host)>,
    /// From the one round that gathered the settings.
    with_settings: Option<Host>,
    clocks: Vec<Clock>,
    reference_compiler: Option<String>,
}

impl MachineObservations {
    pub fn has_settings(&self) -> bool {
        self.with_settings.is_some()
    }

    pub fn warn(&mut self, warning: Option<Notice>) {
        self.record.warn(warning);
    }

    pub fn learn(&mut self, round: Record, id: &str, implementation: Implementation) {
        let (disputed, certain): (Vec<_>, Vec<_>) = round
            .warnings
            .into_iter()
            .partition(MajorityWarnings::needs_majority);
        self.record.warn(certain);
        match implementation {
            Implementation::Rust => {
                self.majority.count(id, disputed);
                if !round.host.settings.is_empty() {
                    self.with_settings = Some(round.host.clone());
                }
                // A probe's view is the one to keep, as it is from under the wrapper.
                if let Some(placement) = round.placement
                    && self.views.iter().all(|(known, _)| *known != placement)
                {
                    self.views.push((placement, round.host));
                }
                self.record.build = round.build;
                if round.clock.hz > 0 {
                    self.clocks.push(round.clock);
                }
            }
            Implementation::C => {
                self.reference_compiler = round.build.and_then(|build| build.references);
                let source = round.clock.source;
                if self
                    .clocks
                    .last()
                    .is_some_and(|clock| clock.source != source)
                {
                    self.record.warn([RunWarning::ReferenceClock { source }]);
                }
            }
        }
    }

    /// The host facts are those seen from the run's `placement`. Those of a probe with CPUs of its
    /// own are used only if there are no others.
    pub fn into_record(self, placement: Placement) -> Record {
        let mut record = self.record;
        record.warn(self.majority.upheld());
        if let Some((seen, host)) = self
            .views
            .into_iter()
            .min_by_key(|(seen, _)| *seen != placement)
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
