//! A probe that the user has started: it gives each case one long round, then short ones for its floor, and
//! makes a record of them.

use super::events::Events;
use super::hints::HostDetail;
use super::phases::{Budget, Margins};
use super::recording::{Recording, this_build};
use super::runner::{Purpose, Runner};
use super::{floor_rounds, warnings};
use crate::clock::Source;
use crate::floor;
use crate::record::{Case, CaseSum, Implementation, ProbeInfo, Record, Status};
use crate::system::exit::Exit;
use crate::system::signals;
use crate::system::supervisor::guard;
use crate::term;
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(20);
/// A core can take milliseconds to reach its full speed, and the percentiles come from this one round.
const MARGINS: Margins = Margins {
    warm_up: Duration::from_millis(20),
    wait: Duration::ZERO,
};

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
    let mut sums = measure_all(runner, &recording, &mut record);
    floor_rounds::add(runner, &mut sums);
    let stopped = recording.stop();
    floor::add_cases(
        &mut record,
        &sums,
        runner.core_kind(&runner.placement.cpus()),
        floor::interval::DRIFT_OF_A_MOMENT,
    );
    for (spec, case) in runner.cases.iter().zip(&mut record.cases) {
        if spec.info.is_users_own() {
            floor::withhold_if_drifting(case);
        }
    }
    if signals::interruption().is_none() {
        count_events(runner, &mut record.cases);
        find_causes(runner, &mut record);
    }

    record.warn(runner.warnings());
    let has_figures = record.cases.iter().any(|case| case.status == Status::Ok);
    record.host = runner.host(HostDetail::Settings, has_figures);
    stopped.whole(record)
}

fn measure_all(runner: &Runner, recording: &Recording, record: &mut Record) -> Vec<CaseSum> {
    let mut sums = Vec::new();
    let begun = runner.begin();
    for case in runner.cases {
        let start_ms = recording.elapsed_ms();
        let mut sum = CaseSum::new(case.info.blank(Implementation::Rust));
        let measure = |()| runner.measure(case, runner.budget(case), runner.times(case, MARGINS));
        match begun.clone().and_then(measure) {
            Ok(result) => {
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
