//! The options of every command that compares.

use super::showing::{Kept, Showing};
use crate::analyse::compare::{self, Comparison};
use crate::figure::verdict::Verdict;
use crate::present::view::cautions;
use crate::present::{html, json, view};
use clap::Args;
use latfloor::harness::parse;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::term::{
    self,
    units::{number, some_of},
};

pub fn percentage(text: &str) -> Result<f64, String> {
    parse::percentage(text, &(0.0..=1000.0))
}

#[derive(Args)]
pub struct Judging {
    /// Exit 4 on a regression, and 1 if a case failed, went missing or can't be judged
    #[arg(long)]
    pub check: bool,
    /// The smallest change of a floor or a p50 that matters; that of a p99 is 20 points wider
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percentage)]
    pub threshold: f64,
    #[command(flatten)]
    pub showing: Showing,
}

/// The status that `--check` gives, with its reasons on standard error.
pub fn gate(comparison: &Comparison) -> Exit {
    for obstacle in &comparison.obstacles {
        term::note(&format!("check failed: {}", cautions::obstacle(obstacle)));
    }

    let mut exit = if comparison.obstacles.is_empty() {
        Exit::Measured
    } else {
        Exit::Failed
    };
    if let Some(frequency) = comparison.frequency_regression() {
        let [a, b] = [frequency.a_ghz, frequency.b_ghz].map(number);
        term::note(&format!(
            "check failed: the core's frequency fell from {a} to {b} GHz"
        ));
        exit = Exit::Regression;
    }
    let slower = view::changes::with_verdict(comparison, Verdict::Slower);
    let regressions = Vec::from_iter(
        slower
            .iter()
            .map(|each| cautions::case_title(&each.case.name)),
    );
    if !regressions.is_empty() {
        term::note(&format!(
            "check failed: slower in {}",
            some_of(&regressions)
        ));
        exit = Exit::Regression;
    }
    exit
}

impl Judging {
    pub fn gate(&self, comparison: &Comparison) -> Exit {
        if self.check {
            gate(comparison)
        } else {
            Exit::Measured
        }
    }

    /// `filters` are those that the cases were chosen by.
    pub fn compare_and_show(
        &self,
        a: &[Record],
        b: &[Record],
        filters: &[String],
        kept: Option<Kept>,
    ) -> Exit {
        let comparison = compare::compare_chosen(a, b, self.threshold, filters);
        let shown = self.showing.show(
            || view::conclusion::describe(&comparison),
            || json::line(&json::comparison(&comparison)),
            || html::comparison::page(&comparison, a, b),
            kept,
        );
        self.gate(&comparison).or(shown)
    }
}
