//! The options of every command that compares.

use super::showing::{Kept, Showing};
use crate::analyse::compare::{self, Comparison};
use crate::present::view::cautions;
use crate::present::{html, json, view};
use clap::Args;
use latfloor::harness::parse;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::term::{self, units::some_of};

fn percentage(text: &str) -> Result<f64, String> {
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

impl Judging {
    /// The status that `--check` gives, with its reasons on standard error.
    pub fn gate(&self, comparison: &Comparison) -> Exit {
        if !self.check {
            return Exit::Measured;
        }
        for obstacle in &comparison.obstacles {
            term::note(&format!("check failed: {}", cautions::obstacle(obstacle)));
        }

        let regressed = comparison.cases.iter().filter(|case| case.regressed());
        let regressions: Vec<String> = regressed
            .map(|case| cautions::case_title(&case.name))
            .collect();
        if !regressions.is_empty() {
            term::note(&format!(
                "check failed: slower in {}",
                some_of(&regressions)
            ));
            Exit::Regression
        } else if comparison.obstacles.is_empty() {
            Exit::Measured
        } else {
            Exit::Failed
        }
    }

    pub fn compare_and_show(&self, a: &[Record], b: &[Record], kept: Option<Kept>) -> Exit {
        let comparison = compare::compare(a, b, self.threshold);
        let shown = self.showing.show(
            || view::comparison::describe(&comparison),
            || json::line(&json::comparison(&comparison)),
            || html::comparison::page(&comparison, a, b),
            kept,
        );
        self.gate(&comparison).or(shown)
    }
}
