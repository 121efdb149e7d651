//! A history's steps and cautions, in words.

use super::charts::{self, step};
use super::steps::FEWEST_AFTER;
use super::{CaseHistory, FEWEST_RUNS, History, LevelChange};
use crate::jobs::compare::hosts::Difference;
use crate::jobs::compare::view::{figure, listed, name, ratio};
use crate::output::report::{Form, Report};
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::summary::machine;
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, some_of};

const LATEST_STEPS_LISTED: usize = 10;

fn when(history: &History, position: usize) -> String {
    let run = &history.runs[position];
    let mut text = format!("run {}, {}", position + 1, run.started);
    // A record's default name is its start time without the colons, which would only repeat the
    // time.
    if !run.name.starts_with(&run.started.replace(':', "")) {
        text += &format!(" ({})", run.name);
    }
    text
}

fn difference(difference: &Difference) -> String {
    match difference.key.as_str() {
        "boot_id" => "the machine was restarted".into(),
        key => format!(
            "{key} went from \"{}\" to \"{}\"",
            difference.a, difference.b
        ),
    }
}

/// Of one run's changes, the one whose previous figure is the most recent. Its list of differences
/// in the host covers the shortest time.
fn nearest(changes: &[LevelChange]) -> &LevelChange {
    changes
        .iter()
        .max_by_key(|change| change.run_before)
        .unwrap_or(&changes[0])
}

fn event(history: &History, changes: &[LevelChange]) -> String {
    let nearest = nearest(changes);
    let mut text = format!("On {}", when(history, nearest.run));
    if nearest.run_before + 1 < nearest.run {
        text += &format!(
            ", or on an earlier one since run {}, as those lack the figure",
            nearest.run_before + 1
        );
    }
    let sizes = changes
        .iter()
        .map(|change| format!("{} {}", change.title, ratio(change.ratio)));
    text += &format!(": {}. ", some_of(&Vec::from_iter(sizes)));
    match listed(nearest.host_differences.iter().map(difference)) {
        Some(all) => text + &format!("At the same time, {all}."),
        None => text + "No recorded setting changed at that time.",
    }
}

fn events(history: &History) -> Vec<&[LevelChange]> {
    history.changes.chunk_by(|a, b| a.run == b.run).collect()
}

/// The cases that have such a ratio, each with its size. `None` if there is none.
fn sizes(history: &History, of: impl Fn(&CaseHistory) -> Option<f64>) -> Option<String> {
    let size = |case: &CaseHistory| Some(format!("{} {}", case.title, ratio(of(case)?)));
    listed(history.cases.iter().filter_map(size))
}

fn cautions(history: &History) -> Vec<String> {
    let obstacles = history.obstacles().into_iter();
    let mut cautions = Vec::from_iter(obstacles.map(|why| format!("A check can't pass: {why}.")));
    if let Some(sizes) = sizes(history, |case| case.unconfirmed) {
        cautions.push(format!(
            "The latest run is slower than usual in {sizes}. That counts as a step once it has lasted for {FEWEST_AFTER} runs."
        ));
    }
    let lapsed = history.cases.iter().filter(|case| {
        case.values
            .iter()
            .rev()
            .take(FEWEST_AFTER)
            .all(Option::is_none)
            && !history.is_superseded(case)
    });
    if let Some(titles) = listed(lapsed.map(|case| case.title.clone())) {
        cautions.push(format!("The latest runs lack the figure of {titles}."));
    }

    for (run, ids) in &history.revised {
        cautions.push(format!(
            "The timed code of {} changed with {}, so the figures before and after are not \
             compared.",
            some_of(ids),
            when(history, *run)
        ));
    }

    if !history.skipped.is_empty() {
        cautions.push(format!("Left out: {}.", some_of(&history.skipped)));
    }
    cautions
}

/// The regressions that the latest step does not account for.
fn above_established(history: &History) -> Option<String> {
    let unexplained = |case: &CaseHistory| {
        let stepped_up = case.standing_step() > Some(1.0);
        case.above_established
            .filter(|_| case.is_current && !stepped_up)
    };
    Some(sizes(history, unexplained)? + ".")
}

fn answer(history: &History) -> Document {
    let events = events(history);
    let runs = plural(history.runs.len() as u64, "run");
    let verdict = match history.regressions.len() {
        _ if !history.can_be_judged() => {
            format!(
                "There are too few runs to find a lasting change. That takes {FEWEST_RUNS} runs of a case \
                 that is still measured, and this history has {runs} in all."
            )
        }
        0 if events.is_empty() => format!(
            "Over {runs}, there was no lasting change (a step) in any of {}.",
            plural(history.cases.len() as u64, "case")
        ),
        worse if events.is_empty() => format!(
            "Over {runs} there was no sudden change (a step), but the latest runs are worse than earlier ones in {}.",
            plural(worse as u64, "case")
        ),
        worse => format!(
            "Over {runs}, figures moved to a new level (a step) {}. {}",
            if events.len() == 1 {
                "once".into()
            } else {
                format!("{} times", events.len())
            },
            match worse {
                0 => "No case was shown to be worse now than before.".into(),
                _ => format!(
                    "The latest runs are worse than earlier ones in {}.",
                    plural(worse as u64, "case")
                ),
            }
        ),
    };

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(verdict));
    let latest = &events[events.len().saturating_sub(LATEST_STEPS_LISTED)..];
    document.list(
        if latest.len() < events.len() {
            "The latest steps"
        } else {
            "Steps"
        },
        latest.iter().map(|changes| event(history, changes)),
    );
    document.list(
        "Slower than in earlier runs, with no single step",
        above_established(history),
    );
    document.list("Warnings", cautions(history));
    document
}

fn steps(history: &History, document: &mut Document) {
    for changes in events(history) {
        let mut table = Table::new(
            format!("The steps on {}", when(history, changes[0].run)),
            &["case", "figure", ">before", ">after", ">step"],
        );
        for change in changes {
            let quantity = change.basis;
            table.row([
                bounded_name(&change.title).into(),
                Tone::Quiet.cell(name(quantity)),
                figure(quantity, change.before).into(),
                figure(quantity, change.after).into(),
                step(change.ratio),
            ]);
        }
        document.table(table);
        document.list(
            "What else changed then",
            nearest(changes).host_differences.iter().map(difference),
        );
    }
}

impl Report for History {
    fn title(&self) -> (&'static str, String) {
        let runs = plural(self.runs.len() as u64, "run");
        ("History of the latency floor", runs)
    }

    fn document(&self, form: Form) -> Document {
        let mut document = Document::led_by(answer(self));
        if let Some(latest) = self.runs.last() {
            document.facts([
                ("machine", machine(&latest.record.host)),
                ("from", when(self, 0)),
                ("to", when(self, self.runs.len() - 1)),
            ]);
        }
        if form.has_charts() {
            document.chart(charts::on_a_page(self));
        } else {
            document.append(charts::in_text(self));
        }
        steps(self, &mut document);
        document
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::history::HistoryRun;
    use crate::specimen::{case, record};

    #[test]
    fn a_revised_case_is_named_once_with_its_run_and_is_not_called_missing() {
        let night = |day: u32| {
            let mut record = record([case("a/b", &[100.0; 5])]);
            record.started = Some(format!("2026-03-0{day}T02:00:00Z"));
            record.cases[0].revision = u32::from(day >= 6);
            HistoryRun::new("r".as_ref(), record)
        };
        let history = History::new((1..=9).map(night).collect(), Vec::new(), &[]);

        let [only] = &cautions(&history)[..] else {
            panic!("{:?}", cautions(&history))
        };
        assert!(
            only.contains("timed code of a/b changed with run 6"),
            "{only}"
        );
    }
}
