//! `latfloor report` and `latfloor export`, for the logs of a watch.

use super::showing::Showing;
use crate::jobs::export::watch::IntervalLog;
use crate::jobs::watch::log;
use crate::jobs::watch::night::{self, Night};
use crate::output::page;
use crate::output::report::Report;
use crate::refusal::Checked;
use crate::store::save;
use latfloor::record::watch::Line;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// The terminal and JSON are for the log's owner, and always have the names of programs.
pub fn report(
    logs: &[PathBuf],
    events: Option<&Path>,
    names: bool,
    showing: &Showing,
) -> Checked<Exit> {
    showing.check(&Vec::from_iter(
        logs.iter().cloned().chain(events.map(PathBuf::from)),
    ))?;
    let mut night = night::read(logs, events)?;
    if showing.markdown && !names {
        night.hide_names();
    }

    let Some(page) = showing
        .html
        .as_ref()
        .filter(|_| !showing.markdown && !names)
    else {
        return Ok(showing.report(&night, None));
    };
    let exit = write_page_without_names(night.clone(), page);
    Ok(exit.or(Showing {
        html: None,
        ..*showing
    }
    .report(&night, None)))
}

pub fn write_page_without_names(mut night: Night, path: &Path) -> Exit {
    night.hide_names();
    let (title, subtitle) = night.title();
    match save::page(path, &page::plain_page(title, &subtitle, &night.document())) {
        Ok(message) => {
            term::note(&message);
            Exit::Measured
        }
        Err(why) => term::fail(&why),
    }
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
