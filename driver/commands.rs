//! What each subcommand does, from its arguments to its exit status.

use crate::cli::{self, Judging, Measuring, Showing};
use crate::compare::{self, Comparison};
use crate::run::{Configuration, Session};
use crate::save::{self, Destination};
use crate::suite::Suite;
use crate::{Outcome, background, findings, fleet, html, read, view};
use latfloor::exit::Exit;
use latfloor::placement::Machine;
use latfloor::record::Record;
use latfloor::term::{self, document::Document};
use serde::Serialize;
use std::path::Path;

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

/// `value`'s own keys, and one more.
pub fn with_key(value: &impl Serialize, key: &str, more: &impl Serialize) -> String {
    let mut object = serde_json::to_value(value).unwrap_or_default();
    object[key] = serde_json::to_value(more).unwrap_or_default();
    to_json(&object)
}

impl Showing {
    pub fn check(&self) -> Outcome<()> {
        self.html
            .iter()
            .try_for_each(|path| save::check_writable("--html", path))
    }

    /// Prints in the form that was asked for, and writes the page if one was.
    pub fn show(
        &self,
        document: impl FnOnce() -> Document,
        json: impl FnOnce() -> String,
        page: impl FnOnce() -> String,
    ) -> Exit {
        let text = match (self.json, self.markdown) {
            (true, _) => json(),
            (_, true) => view::markdown::render(&document()),
            _ => document().for_terminal(),
        };
        term::print(&text).or(self
            .html
            .as_ref()
            .map_or(Exit::Measured, |path| save::page(path, &page())))
    }
}

impl Judging {
    /// The status that `--check` gives, with its reasons on standard error.
    pub fn gate(&self, comparison: &Comparison) -> Exit {
        if !self.check {
            return Exit::Measured;
        }
        let regressions: Vec<String> = comparison
            .cases
            .iter()
            .filter(|case| case.regressed())
            .map(|case| case.title())
            .collect();
        for obstacle in comparison.obstacles.iter() {
            term::note(&format!("check failed: {obstacle}"));
        }
        if !regressions.is_empty() {
            term::note(&format!(
                "check failed: slower in {}",
                term::units::some_of(&regressions)
            ));
            return Exit::Regression;
        }
        if comparison.obstacles.is_empty() {
            Exit::Measured
        } else {
            Exit::Failed
        }
    }

    fn show(&self, comparison: &Comparison, a: &[Record], b: &[Record]) -> Exit {
        let shown = self.showing.show(
            || view::comparison::describe(comparison),
            || to_json(comparison),
            || html::comparison::page(comparison, a, b),
        );
        self.gate(comparison).or(shown)
    }
}

impl Measuring {
    /// A configuration with nothing of its own.
    pub fn configuration(&self, name: &str) -> Outcome<Configuration> {
        Ok(Configuration {
            name: name.into(),
            suite: Suite::new(None, None)?,
            mitigate: self.conditions.mitigate.clone(),
            load: self.load,
        })
    }

    /// Runs the configurations interleaved, and saves a record of each.
    pub fn interleave(&self, configurations: &[Configuration]) -> Outcome<(Vec<Record>, Exit)> {
        let destination = Destination::new(self)?;
        let records = Session::new(self, configurations)?.measure();
        let mut exit = Exit::Measured;
        for (record, configuration) in records.iter().zip(configurations) {
            let saved = destination
                .save(record, &configuration.name)
                .map_or(Exit::Failed, |_| Exit::Measured);
            exit = exit.or(Exit::of(record)).or(saved);
        }
        Ok((records, exit))
    }
}

pub fn run(arguments: &cli::Run) -> Outcome {
    let cli::Run {
        measuring,
        showing,
        page,
    } = arguments;
    showing.check()?;
    let destination = Destination::new(measuring)?;
    let record = Session::new(measuring, &[measuring.configuration("")?])?
        .measure()
        .remove(0);
    let shown = showing.show(
        || view::record::describe(&record),
        || record.to_json(),
        || html::record::page(&record),
    );
    let saved = match destination.save(&record, "") {
        Some(path) if *page && path.is_file() && path.with_extension("html") != path => {
            save::page(&path.with_extension("html"), &html::record::page(&record))
        }
        // The record has been delivered, so a read-only folder that nobody named is no failure.
        None if !showing.json || measuring.out.is_some() => Exit::Failed,
        _ => Exit::Measured,
    };
    Ok(Exit::of(&record).or(saved).or(shown))
}

pub fn list(json: bool) -> Outcome {
    let catalogues = Suite::new(None, None)?.catalogues()?;
    Ok(term::print(&if json {
        to_json(&catalogues)
    } else {
        view::list::describe(&catalogues).for_terminal()
    }))
}

pub fn host(json: bool) -> Outcome {
    let host = latfloor::host::read(Machine::this().place(None, None)?.cpu);
    let background = background::sample();
    let describe = || {
        let mut document = view::host::describe(&host);
        document.append(view::host::background(&background));
        document.for_terminal()
    };
    Ok(term::print(&if json {
        with_key(&host, "background", &background)
    } else {
        describe()
    }))
}

pub fn compare(arguments: &cli::Compare) -> Outcome {
    let judging = &arguments.judging;
    judging.showing.check()?;
    let slim = |_: &Path, mut record: Record| {
        if judging.showing.html.is_none() {
            for case in &mut record.cases {
                case.histogram = None;
            }
        }
        record
    };
    let a = read::each(&read::files_in(&arguments.a)?, slim)?;
    let b = read::each(&read::files_in(&arguments.b)?, slim)?;
    Ok(judging.show(&compare::compare(&a, &b, judging.threshold), &a, &b))
}

pub fn ab(arguments: &cli::Ab) -> Outcome {
    let cli::Ab {
        measuring, judging, ..
    } = arguments;
    judging.showing.check()?;
    let side =
        |name, folder: Option<&Path>, wrapper: Option<&str>, load: Option<_>| -> Outcome<_> {
            Ok(Configuration {
                suite: Suite::new(folder, wrapper)?,
                load: load.or(measuring.load),
                ..measuring.configuration(name)?
            })
        };
    let a = side(
        "A",
        arguments.a_dir.as_deref(),
        arguments.a_wrap.as_deref(),
        arguments.a_load,
    )?;
    let b = side(
        "B",
        arguments.b_dir.as_deref(),
        arguments.b_wrap.as_deref(),
        arguments.b_load,
    )?;
    let (records, measured) = measuring.interleave(&[a, b])?;
    let (a, b) = records.split_at(1);
    Ok(measured.or(judging.show(&compare::compare(a, b, judging.threshold), a, b)))
}

pub fn report(arguments: &cli::Report) -> Outcome {
    let showing = &arguments.showing;
    showing.check()?;
    let files = arguments
        .records
        .iter()
        .map(|path| read::files_in(path))
        .collect::<Outcome<Vec<_>>>()?
        .concat();
    if let [file] = &files[..] {
        let record = read::record(file)?;
        let json = || with_key(&record, "findings", &findings::of(&record));
        return Ok(showing.show(
            || view::record::describe(&record),
            json,
            || html::record::page(&record),
        ));
    }
    let fleet = fleet::Fleet::new(read::each(&files, fleet::Member::new)?);
    Ok(showing.show(
        || view::fleet::describe(&fleet),
        || to_json(&fleet),
        || html::fleet::page(&fleet),
    ))
}
