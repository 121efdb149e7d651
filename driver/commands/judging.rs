//! The options of every command that compares.

use super::showing::{Kept, Showing};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::jobs::compare::{Comparison, Names, versus};
use crate::output::report::Report;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use latfloor::harness::parse;
use latfloor::system::exit::Exit;
use latfloor::term;

pub fn percentage(text: &str) -> Result<f64, String> {
    parse::percentage(text, &(0.0..=1000.0))
}

/// What to call the two sides.
#[derive(Args)]
pub struct Naming {
    /// What to call side A [default: what sets it apart]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    a_name: Option<String>,
    /// What to call side B [default: what sets it apart]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    b_name: Option<String>,
}

impl Naming {
    pub fn given(&self) -> Names {
        [self.a_name.clone(), self.b_name.clone()]
    }
}

#[derive(Args)]
pub struct Judging {
    /// Exit 4 on a regression, and 1 if a case failed, went missing or can't be judged
    #[arg(long)]
    pub check: bool,
    /// The smallest change of a floor or a p50 that matters; that of a p99 is 20 points wider [default: 5, or 1 between two commands or functions]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    threshold: Option<f64>,
    #[command(flatten)]
    pub showing: Showing,
}

/// The status that `--check` gives, with its reasons on standard error.
pub fn gate(comparison: &Comparison) -> Exit {
    for why in comparison.complaints() {
        term::note(&format!("check failed: {why}"));
    }
    comparison.exit()
}

impl Judging {
    /// Shows a report, and with `--check` holds each of its comparisons to the gate.
    pub fn show<'a>(
        &self,
        report: &impl Report,
        comparisons: impl IntoIterator<Item = &'a Comparison>,
        kept: Option<Kept>,
    ) -> Exit {
        let shown = self.showing.report(report, kept);
        let mut exit = Exit::Measured;
        for comparison in comparisons.into_iter().filter(|_| self.check) {
            exit = exit.or(gate(comparison));
        }
        exit.or(shown)
    }

    pub fn threshold(&self, is_versus: bool) -> f64 {
        let usual = if is_versus {
            versus::THRESHOLD_PERCENT
        } else {
            USUAL_THRESHOLD_PERCENT
        };
        self.threshold.unwrap_or(usual)
    }
}
