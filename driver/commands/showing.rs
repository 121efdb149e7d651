//! The options of every command that shows results.

use crate::present::markdown;
use crate::refusal::Checked;
use crate::store::save;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term::{self, document::Document};
use std::path::PathBuf;

#[derive(Args)]
pub struct Showing {
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
    /// Print Markdown
    #[arg(long)]
    pub markdown: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl Showing {
    pub fn check(&self) -> Checked {
        match &self.html {
            Some(path) => save::check_writable("--html", path),
            None => Ok(()),
        }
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
            (_, true) => markdown::render(&document()),
            _ => document().for_terminal(),
        };
        let printed = term::print(&text);
        match &self.html {
            Some(path) => printed.or(save::page(path, &page())),
            None => printed,
        }
    }
}
