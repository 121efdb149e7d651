//! The options of every command that compares.

use super::showing::{Kept, Showing};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::figure::verdict::Verdict;
use crate::jobs::compare;
use crate::jobs::compare::caution_words as cautions;
use crate::jobs::compare::{Comparison, versus};
use crate::output::json;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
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

/// What to call the two sides.
#[derive(Args, Clone)]
pub struct Names {
    /// What to call side A [default: what sets it apart]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    a_name: Option<String>,
    /// What to call side B [default: what sets it apart]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    b_name: Option<String>,
    /// Names that quote the user's arguments, and so are for the terminal only.
    #[arg(skip)]
    pub typed: [Option<String>; 2],
}

impl Names {
    pub fn given(&self) -> [Option<String>; 2] {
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
    let slower = crate::jobs::compare::changes::with_verdict(comparison, Verdict::Slower);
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

    pub fn threshold(&self, is_versus: bool) -> f64 {
        let usual = if is_versus {
            versus::THRESHOLD_PERCENT
        } else {
            USUAL_THRESHOLD_PERCENT
        };
        self.threshold.unwrap_or(usual)
    }

    /// `filters` are those that the cases were chosen by.
    pub fn compare_and_show(
        &self,
        [a, b]: [&[Record]; 2],
        filters: &[String],
        names: &Names,
        kept: Option<Kept>,
    ) -> Exit {
        let pair = versus::as_one_case(a, b);
        let (a, b) = pair.as_ref().map_or((a, b), |pair| pair.split_at(1));
        let filters = if pair.is_some() { &[] } else { filters };
        let compare = |typed: &[Option<String>; 2]| {
            let mut comparison =
                compare::compare_chosen(a, b, self.threshold(pair.is_some()), filters);
            let sides = [&mut comparison.a, &mut comparison.b];
            for ((side, given), typed) in sides.into_iter().zip(names.given()).zip(typed) {
                side.name = given.or(typed.clone()).or(side.name.take());
            }
            comparison
        };

        let comparison = compare(&[None, None]);
        let document = || {
            let for_terminal = (!self.showing.markdown && names.typed != [None, None])
                .then(|| compare(&names.typed));
            let comparison = for_terminal.as_ref().unwrap_or(&comparison);
            match &pair {
                Some(records) if !self.showing.verbose => {
                    crate::jobs::compare::versus_view::describe(comparison, records)
                }
                _ => crate::jobs::compare::conclusion::describe(comparison),
            }
        };
        let shown = self.showing.show(
            document,
            || json::line(&crate::jobs::compare::json::comparison(&comparison)),
            || crate::jobs::compare::charts::page(&comparison, a, b),
            kept,
        );
        self.gate(&comparison).or(shown)
    }
}
