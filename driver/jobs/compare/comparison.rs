//! The result of comparing two sides.

use super::case::{CaseChange, FigureChange};
use super::headlines::Headlines;
use super::hosts::{Difference, changes_by_itself};
use super::overall::{FrequencyChange, Overall};
use super::view::listed;
use crate::figure::change::Change;
use crate::figure::lookup::is_headline;
use crate::figure::verdict::Verdict;
use latfloor::record::{Implementation, Notice, Record, UNKNOWN};
use latfloor::statistics::sorting::Sorting;
use latfloor::system::exit::Exit;
use latfloor::term::naming::title;
use latfloor::term::units::{number, plural, some_of};
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;

/// What sets each side apart from the other, if that is known.
pub type Names = [Option<String>; 2];

/// A case that has figures on one side at most, and what each side has for it.
#[derive(Serialize)]
pub struct Unmatched {
    pub id: String,
    #[serde(rename = "impl")]
    pub implementation: Implementation,
    pub a: String,
    pub b: String,
}

impl Unmatched {
    pub fn title(&self) -> String {
        title(&self.id, self.implementation)
    }
}

#[derive(Default, Serialize)]
pub struct Comparison {
    /// Each side in words.
    pub a: String,
    pub b: String,
    /// The threshold of a floor or a p50.
    pub threshold_percent: f64,
    pub p99_threshold_percent: f64,
    pub cases: Vec<CaseChange>,
    pub unmatched: Vec<Unmatched>,
    pub host_differences: Vec<Difference>,
    /// What a reader should know before trusting it.
    pub warnings: Vec<Notice>,
    /// What keeps `--check` from passing, apart from regressions. Each message goes on from "check failed: ".
    #[serde(serialize_with = "messages")]
    pub obstacles: Vec<Notice>,
    pub overall: Option<Overall>,
    pub frequency: Option<FrequencyChange>,
    pub sensitivity: Option<String>,
    pub summary: String,
    /// Whether its one case is a command or function of the user's on side A, against another on side B.
    #[serde(skip)]
    pub is_versus: bool,
    /// For two kinds of machine, what the comparison leads with.
    #[serde(skip)]
    pub headlines: Option<Headlines>,
    /// Those of each side, with each run once.
    #[serde(skip)]
    pub records: [Vec<Record>; 2],
    #[serde(skip)]
    pub names: Names,
    /// What the terminal calls the sides. Only these may quote the user's arguments.
    #[serde(skip)]
    pub typed_names: Names,
}

fn messages<S: Serializer>(notices: &[Notice], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(notices.iter().map(|notice| &notice.message))
}

pub fn count_boots(side: &[Record]) -> usize {
    BTreeSet::from_iter(side.iter().map(|record| &record.host.boot_id)).len()
}

/// What all of a side's records agree on.
fn common(side: &[Record], fact: fn(&Record) -> Option<&String>) -> Option<String> {
    let first = fact(side.first()?)?;
    let is_shared = side.iter().all(|record| fact(record) == Some(first));
    is_shared.then(|| first.clone())
}

/// The sides of `ab` are labelled with just their letters, which say nothing.
fn label(side: &[Record]) -> Option<String> {
    common(side, |record| record.label.as_ref()).filter(|label| label.len() > 1)
}

pub fn describe_side(side: &[Record], name: &Option<String>) -> String {
    let records = plural(side.len() as u64, "record");
    let size = match side {
        [only] => only.started.clone().unwrap_or(records),
        _ if side.iter().any(|record| record.host.boot_id == UNKNOWN) => records,
        _ => format!(
            "{records} from {}",
            plural(count_boots(side) as u64, "boot")
        ),
    };
    let parts = [name.clone(), label(side), Some(size)];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// The messages. Of several that say the same of different cases, the first stands for all.
pub fn like_ones_together<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Vec<String> {
    let mut kinds: Vec<(&Notice, Vec<String>)> = Vec::new();
    for notice in notices {
        let is_like = |first: &Notice| first.code == notice.code && first.case.is_some();
        match (kinds.iter_mut().find(|(it, _)| is_like(it)), &notice.case) {
            (Some((_, others)), Some(case)) => others.push(case.clone()),
            _ => kinds.push((notice, Vec::new())),
        }
    }

    let message = |(first, others): (&Notice, Vec<String>)| match &first.message {
        alone if others.is_empty() => alone.clone(),
        text if text.ends_with('.') => format!("{text} The same goes for {}.", some_of(&others)),
        clause => format!("{clause}, and the same goes for {}", some_of(&others)),
    };
    kinds.into_iter().map(message).collect()
}

/// For sorting the largest change first.
fn by_size(change: &Change) -> f64 {
    -change.ratio.map_or(f64::MAX, |ratio| ratio.ln().abs())
}

impl Comparison {
    /// One that could not be made, which has the keys of any other so that a script can read it.
    pub fn impossible(reason: &str) -> Self {
        Self {
            warnings: vec![Notice::new("unsupported", reason)],
            summary: reason.into(),
            ..Self::default()
        }
    }

    pub(super) fn warn(&mut self, code: &str, message: impl Into<String>) {
        self.warnings.push(Notice::new(code, message));
    }

    /// Adds an obstacle.
    pub(super) fn block(&mut self, code: &str, clause: impl Into<String>) {
        self.obstacles.push(Notice::new(code, clause));
    }

    /// Makes an obstacle of a warning, whose first sentence becomes a clause.
    pub(super) fn block_for(&mut self, mut warning: Notice) {
        let fact = warning.message.split(". ").next().unwrap_or_default();
        warning.message = fact.trim_end_matches('.').into();
        if let Some(first) = warning.message.get_mut(..1) {
            first.make_ascii_lowercase();
        }
        self.obstacles.push(warning);
    }

    pub(super) fn warn_and_block(&mut self, warning: Notice) {
        self.warnings.push(warning.clone());
        self.block_for(warning);
    }

    /// A side without a name or a label is called after the one thing in which it differs, if there is only one.
    pub(super) fn name_sides(&mut self, given: Names) {
        for (position, given) in given.into_iter().enumerate() {
            let side = &self.records[position];
            let saved = common(side, |record| record.run.as_ref()?.side.as_ref());
            let found = match &self.host_differences[..] {
                [Difference { key, a, b, .. }]
                    if label(side).is_none() && !changes_by_itself(key) =>
                {
                    Some(format!("{key}: {}", [a, b][position]))
                }
                _ => None,
            };
            self.names[position] = given.or(saved).or(found);
        }
        self.typed_names = self.names.clone();
        self.a = describe_side(&self.records[0], &self.names[0]);
        self.b = describe_side(&self.records[1], &self.names[1]);
    }

    /// The cases whose leading figure really changed, the largest change first, and then the others.
    pub fn changed_first(&self) -> Vec<&CaseChange> {
        let mut cases = Vec::from_iter(&self.cases);
        cases.order_by_number(|case| match case.leading() {
            change if change.verdict.is_change() => by_size(change),
            _ => 1.0,
        });
        cases
    }

    pub fn warning_messages(&self) -> Vec<String> {
        like_ones_together(&self.warnings)
    }

    /// The warnings that bear on this verdict. Nearly every comparison in CI has the two others, so only its JSON
    /// always has them.
    pub(super) fn telling_warnings(&self) -> Vec<String> {
        let found = |verdict| !self.with_verdict(verdict).is_empty();
        let tells = |warning: &&Notice| match warning.code.as_str() {
            "one-boot" => found(Verdict::Slower) || found(Verdict::Faster),
            // After a regression, the next step says the same.
            "no-difference" => found(Verdict::Faster) && !found(Verdict::Slower),
            _ => true,
        };
        like_ones_together(self.warnings.iter().filter(tells))
    }

    /// The cases that can fail a check.
    pub fn gating(&self) -> impl Iterator<Item = &CaseChange> {
        self.cases.iter().filter(|case| case.gates())
    }

    /// The first few of those for which something holds, if it holds for any.
    pub fn titles_where(&self, holds: impl Fn(&CaseChange) -> bool) -> Option<String> {
        listed(
            self.gating()
                .filter(|case| holds(case))
                .map(CaseChange::title),
        )
    }

    /// Each gating case's first figure that has this verdict, the largest change first. An unclear one counts only
    /// if it is too large to let pass.
    pub fn with_verdict(&self, verdict: Verdict) -> Vec<FigureChange<'_>> {
        let counts = |figure: &FigureChange| match verdict {
            Verdict::Unclear => figure.change.looks_far_slower() && !figure.case.regressed(),
            _ => figure.change.verdict == verdict,
        };
        let mut found =
            Vec::from_iter(self.gating().filter_map(|case| case.figures().find(counts)));
        found.order_by_number(|figure| by_size(figure.change));
        // Between two kinds of machine nearly everything differs, and the largest change is seldom the one that matters.
        if self.headlines.is_some() {
            found.order_by_key(|figure| !is_headline(&figure.case.id));
        }
        found
    }

    /// The change of frequency, if it is a fall that fails a check.
    pub fn frequency_regression(&self) -> Option<&FrequencyChange> {
        self.frequency
            .as_ref()
            .filter(|frequency| frequency.regressed)
    }

    /// The status that a check gives.
    pub fn exit(&self) -> Exit {
        if !self.regressions().is_empty() {
            Exit::Regression
        } else if self.obstacles.is_empty() {
            Exit::Measured
        } else {
            Exit::Failed
        }
    }

    /// Why a check fails.
    pub fn complaints(&self) -> Vec<String> {
        [like_ones_together(&self.obstacles), self.regressions()].concat()
    }

    /// What got worse, in words.
    pub fn regressions(&self) -> Vec<String> {
        let mut regressions = Vec::new();
        if let Some(frequency) = self.frequency_regression() {
            let [a, b] = [frequency.a_ghz, frequency.b_ghz].map(number);
            regressions.push(format!("the core's frequency fell from {a} to {b} GHz"));
        }

        let slower = self.with_verdict(Verdict::Slower);
        let titles = listed(slower.iter().map(|figure| figure.case.title()));
        regressions.extend(titles.map(|titles| format!("slower in {titles}")));
        regressions
    }
}
