//! A probe that the user has started: it gives each case one round, and makes a record of them.

use super::bench::FloorPlan;
use super::events::Events;
use super::hints::HostDetail;
use super::phases::{Budget, Margins};
use super::recording::{Recording, this_build};
use super::runner::{Purpose, Runner};
use super::witness::core_kind;
use super::{parse, warnings};
use crate::clock::Source;
use crate::floor;
use crate::record::{Case, CaseSum, Implementation, ProbeInfo, Record, Status};
use crate::system::exit::Exit;
use crate::system::signals;
use crate::system::supervisor::guard;
use crate::term;
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(20);
/// For all cases together.
const USUAL_WAIT: Duration = Duration::from_secs(4);
/// A core can take milliseconds to reach its full speed, and there are no other rounds to outvote a slow one.
const WARM_UP: Duration = Duration::from_millis(20);
/// Enough for an interval.
const QUIET_SLICES: usize = 12;

pub(super) fn run(runner: &Runner, probe: ProbeInfo) -> Exit {
    let mut record = record(runner, probe);
    guard::end_leftovers();
    signals::stop_catching();

    let text = if runner.flags.json {
        if !runner.flags.conditions.names {
            term::naming::hide_programs(&mut record);
        }
        record.to_json()
    } else {
        term::probe::describe(&record, runner.cases[0].details).for_terminal()
    };
    term::print(&text).or(Exit::of(&record))
}

fn record(runner: &Runner, probe: ProbeInfo) -> Record {
    let mut record = Record {
        build: Some(this_build()),
        placement: Some(runner.placement),
        probes: vec![probe],
        ..Record::default()
    };

    let cpus = runner.cases.iter().map(|case| case.info.cpus.clone());
    let recording = Recording::start(cpus.max_by_key(Vec::len).unwrap_or_default());
    let sums = measure_all(runner, &recording, &mut record);
    let stopped = recording.stop();
    floor::add_cases(&mut record, &sums, core_kind(&runner.placement.cpus()));
    if signals::interruption().is_none() {
        count_events(runner, &mut record.cases);
        find_causes(runner, &mut record);
    }

    record.warn(runner.warnings());
    let has_figures = record.cases.iter().any(|case| case.status == Status::Ok);
    record.host = runner.host(HostDetail::Settings, has_figures);
    stopped.whole(record)
}

/// The tests set this variable, so that no probe of theirs waits for seconds beside a neighbour.
fn usual_wait() -> Duration {
    let text = std::env::var("LATFLOOR_WAIT").unwrap_or_default();
    parse::time_or_none(&text).unwrap_or(USUAL_WAIT)
}

fn measure_all(runner: &Runner, recording: &Recording, record: &mut Record) -> Vec<CaseSum> {
    let mut sums = Vec::new();
    let begun = runner.begin();
    let mut wait_left = runner.flags.wait.unwrap_or_else(usual_wait);

    for (position, case) in runner.cases.iter().enumerate() {
        let start_ms = recording.elapsed_ms();
        // The first cases must not use up all of the wait.
        let is_last = position + 1 == runner.cases.len();
        let wait = if is_last { wait_left } else { wait_left / 2 };
        // The earlier cases may have shown the window of an empty core.
        let core = runner.core_kind(case);
        let seen = floor::states_in(&sums, core);
        let purpose = Purpose::Times(FloorPlan {
            core: seen.update(core),
            margins: Margins {
                warm_up: WARM_UP,
                wait,
            },
            quiet_slices: QUIET_SLICES,
        });

        let mut sum = CaseSum::new(case.info.blank(Implementation::Rust));
        match begun.clone().and_then(|()| runner.measure(case, purpose)) {
            Ok(result) => {
                let waited = Duration::from_nanos(result.waited_ns.unwrap_or(0.0) as u64);
                wait_left = wait_left.saturating_sub(waited);
                record.warn(warnings::of_round(&result, &case.info.id));
                // If any case fell back to the slower clock, that is the one to show.
                if record.clock.hz == 0 || result.clock.source != Source::Counter.name() {
                    record.clock = result.clock.clone();
                }

                sum.add(result, 1, start_ms, false);
            }
            Err(_) if signals::interruption().is_some() => break,
            Err(stop) => sum.case.stop(&stop),
        }
        sums.push(sum);

        if signals::interruption().is_some() {
            break;
        }
    }
    sums
}

/// Always in a fresh process: a seccomp filter may kill whoever asks for a counter.
fn count_events(runner: &Runner, measured: &mut [Case]) {
    let events = runner.flags.conditions.events;
    for (spec, case) in runner.cases.iter().zip(measured) {
        if events == Events::None || case.status != Status::Ok || spec.info.whole_runs {
            continue;
        }
        let budget = Budget::Time(TIME_FOR_EVENTS);
        if let Some(Ok(counted)) = runner.in_fresh_process(spec, budget, Purpose::Events(events)) {
            case.usage.extend(counted.usage);
        }
    }
}

fn find_causes(runner: &Runner, record: &mut Record) {
    let mut open_tracepoints = None;
    for (spec, case) in runner.cases.iter().zip(&mut record.cases) {
        if let Some(open) = spec.open_tracepoints
            && let Some(time) = runner.flags.conditions.time_for_causes(case)
            && signals::interruption().is_none()
        {
            open_tracepoints.get_or_insert_with(open);
            match runner.search_for_causes(spec, Budget::Time(time)) {
                Ok(searched) => case.add_causes(searched.stalls),
                Err(stop) => record.warnings.extend(warnings::of_search(&stop, &case.id)),
            }
        }
    }
}
