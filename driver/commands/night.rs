//! `latfloor report` and `latfloor export`, for the logs of a watch.

use super::showing::Showing;
use crate::jobs::export::watch::IntervalLog;
use crate::jobs::watch::log;
use crate::jobs::watch::night::Night;
use crate::jobs::watch::night::coincidence::EventCounter;
use crate::jobs::watch::night::events;
use crate::refusal::Checked;
use crate::store::save;
use latfloor::record::watch::Line;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

fn read(logs: &[PathBuf]) -> Checked<Night> {
    let mut night = Night::default();
    for path in logs {
        night.damaged_lines += log::read(path, |line| night.add(line))?;
    }
    Ok(night)
}

pub fn report(
    logs: &[PathBuf],
    events: Option<&Path>,
    names: bool,
    showing: &Showing,
) -> Checked<Exit> {
    showing.check(&Vec::from_iter(
        logs.iter().cloned().chain(events.map(PathBuf::from)),
    ))?;
    let mut night = read(logs)?;

    let mut counted = None;
    if let Some(path) = events {
        let mut counter = EventCounter::new(&night);
        events::read(path, |event| counter.add(event))?;
        counted = Some(counter.finish());
    }
    let counted = counted.as_ref();

    // The terminal and JSON are for the log's owner, so they are made before the names are hidden.
    let for_owner = crate::jobs::watch::night::view::describe(&night, counted);
    let json = crate::jobs::watch::night::view::as_json(&night, counted);
    if !names {
        crate::jobs::watch::night::view::hide_names(&mut night);
    }
    Ok(showing.show(
        || {
            if showing.markdown {
                crate::jobs::watch::night::view::describe(&night, counted)
            } else {
                for_owner
            }
        },
        || json,
        || crate::jobs::watch::night::charts::page(&night, counted),
        None,
    ))
}

/// The report that a watch ends with. Its standard output is already in use, unless it is for Markdown.
pub fn after_watch(logs: &[PathBuf], showing: &Showing) -> Checked<Exit> {
    let Some(page) = showing.html.as_ref().filter(|_| !showing.markdown) else {
        return report(logs, None, false, showing);
    };
    let mut night = read(logs)?;
    crate::jobs::watch::night::view::hide_names(&mut night);
    Ok(
        match save::page(page, &crate::jobs::watch::night::charts::page(&night, None)) {
            Ok(message) => {
                term::note(&message);
                Exit::Measured
            }
            Err(why) => term::fail(&why),
        },
    )
}

pub fn export(logs: &[PathBuf]) -> Checked<Exit> {
    let mut intervals = IntervalLog::default();
    let mut output = BufWriter::new(io::stdout().lock());
    let mut written = Ok(());
    for path in logs {
        log::read(path, |line| {
            if let (Line::Interval(interval), Ok(())) = (line, &written) {
                written = output.write_all(intervals.lines(&interval).as_bytes());
            }
            Ok(())
        })?;
    }
    Ok(term::status_of_output(
        written.and_then(|()| output.flush()),
    ))
}
