//! The options of every command that shows results.

use crate::output::report::{Form, Report};
use crate::output::{markdown, page};
use crate::refusal::Checked;
use crate::store::outputs::{self, Content, Output};
use crate::store::save::{self, WriteOutcome};
use clap::Args;
use latfloor::record::json_line;
use latfloor::system::exit::Exit;
use latfloor::system::signals;
use latfloor::term;
use std::path::PathBuf;

#[derive(Args, Default)]
pub struct Showing {
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
    /// Print Markdown
    #[arg(long)]
    pub markdown: bool,
    /// Print every detail, as a page does
    #[arg(long)]
    pub verbose: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

/// The outcome of saving a run's records, and the path of any page still to be written beside them.
#[derive(Default)]
pub struct Kept {
    pub outcomes: Vec<WriteOutcome>,
    pub page_beside: Option<PathBuf>,
    /// If set, a failure to save is reported but does not change the exit status.
    pub optional: bool,
}

impl Kept {
    /// Adds a later run of the same command, which still writes only one page.
    pub fn add(&mut self, later: Self) {
        self.outcomes.extend(later.outcomes);
        self.page_beside = later.page_beside.or(self.page_beside.take());
    }
}

impl Showing {
    pub fn page(&self) -> Option<Output> {
        self.html
            .as_ref()
            .map(|path| Content::Other.to("--html", path))
    }

    /// For a command whose only output is the page. `inputs` are the files and folders that it reads.
    pub fn check(&self, inputs: &[PathBuf]) -> Checked {
        outputs::check(self.page().as_slice(), inputs)
    }

    /// Writes the pages that were asked for, and says what was written. `kept` is what a command that
    /// measures has saved.
    pub fn write_pages(&self, report: &impl Report, kept: Option<Kept>) -> Exit {
        let Kept {
            mut outcomes,
            page_beside,
            optional,
        } = kept.unwrap_or_default();
        let saves = outcomes.len();
        let pages: Vec<&PathBuf> = self.html.iter().chain(&page_beside).collect();
        if !pages.is_empty() {
            let html = page::of(report);
            outcomes.extend(pages.into_iter().map(|path| save::page(path, &html)));
        }

        signals::stop_catching();
        let mut exit = Exit::Measured;
        for (position, outcome) in outcomes.iter().enumerate() {
            match outcome {
                Ok(message) => term::note(message),
                Err(message) if optional && position < saves => _ = term::fail(message),
                Err(message) => exit = term::fail(message),
            }
        }
        exit
    }

    /// Writes the pages, and only then prints, which may block.
    pub fn report(&self, report: &impl Report, kept: Option<Kept>) -> Exit {
        let exit = self.write_pages(report, kept);
        exit.or(term::print(&self.text(report)))
    }

    fn text(&self, report: &impl Report) -> String {
        let is_verbose = self.verbose;
        match (self.json, self.markdown) {
            (true, _) => json_line(report),
            (_, true) => markdown::render(&report.document(Form::Markdown { is_verbose })),
            _ => report
                .document(Form::Terminal { is_verbose })
                .for_terminal(),
        }
    }
}
