//! Each case over the runs, as bars in text and as a curve on a page.

use super::{CaseHistory, History};
use crate::jobs::compare::view::{figure, name, ratio};
use crate::output::axis::{Axis, percent};
use crate::output::text::{WHAT_A_FLOOR_IS, marked};
use crate::output::{chart, ladder};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Cell, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units;
use maud::{Markup, html};

const MOST_BARS: usize = 30;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MOST_POINTS: usize = 200;

/// The bottom and the top of a case's chart. The top is at least 25 % above the bottom, so that
/// noise looks flat.
fn extent(case: &CaseHistory) -> (f64, f64) {
    let values = || case.values.iter().flatten().map(|value| value.max(1e-3));
    let high = values().fold(1e-3, f64::max);
    let low = values().fold(high, f64::min);
    (low, high.max(1.25 * low))
}

fn bars(case: &CaseHistory) -> String {
    let (low, high) = extent(case);
    let bar = |runs: &[Option<f64>]| match median(runs.iter().flatten().copied()) {
        Some(value) => {
            BARS[(((value / low).ln() / (high / low).ln() * 7.0).round() as usize).min(7)]
        }
        None => '·',
    };
    case.values
        .chunks(case.values.len().div_ceil(MOST_BARS).max(1))
        .map(bar)
        .collect()
}

pub fn step(size: f64) -> Cell {
    marked(ratio(size), Some(size > 1.0))
}

fn latest_level(case: &CaseHistory) -> String {
    case.levels
        .last()
        .map_or("-".into(), |level| figure(case.basis, level.value))
}

/// The cases that moved, with those that are now worse first, and then the others.
fn moved_first(history: &History) -> [Vec<&CaseHistory>; 2] {
    let has_moved = |case: &&CaseHistory| {
        case.steps().next().is_some()
            || case.above_established.or(case.unconfirmed).is_some()
            || history.may_be_worse(case)
    };
    let (mut moved, others): (Vec<_>, Vec<_>) = history.cases.iter().partition(has_moved);
    moved.order_by_key(|case| !case.ends_worse());
    [moved, others]
}

pub fn in_text(history: &History) -> Document {
    let mut table = Table::new(
        "Each case over the runs",
        &[
            "case",
            "figure?",
            ">level",
            ">scatter?",
            "oldest to latest",
            ">last step",
        ],
    );
    for case in moved_first(history).concat() {
        table.row([
            bounded_name(&case.title).into(),
            Tone::Quiet.cell(name(case.basis)),
            Tone::Strong.cell(latest_level(case)),
            Tone::Quiet.cell(units::percent(case.scatter)),
            bars(case).into(),
            case.standing_step().map_or_else(Cell::default, step),
        ]);
    }

    let mut document = Document::default();
    document.table(table);
    document.paragraph(Tone::Quiet.cell(format!(
        "{WHAT_A_FLOOR_IS} The level is the figure's median since the last step, and the scatter \
         is how much it moves from run to run. A dot is a run without the figure."
    )));
    document
}

fn course(history: &History, case: &CaseHistory, x: &Axis) -> Markup {
    let (low, high) = extent(case);
    let ticks = [low, (low * high).sqrt(), high].map(|value| (value, figure(case.basis, value)));
    let margin = (high / low).powf(0.1);
    let y = Axis::log(low / margin, high * margin, ticks.into());

    let stride = case.values.len().div_ceil(MOST_POINTS).max(1);
    let point = |(index, runs): (usize, &[Option<f64>])| {
        let value = median(runs.iter().flatten().copied())?;
        Some((x.at((index * stride + 1) as f64), y.at(value.max(low))))
    };
    let marks = html! {
        @for level in &case.levels {
            @let [from, to] = level.runs.map(|run| percent(x.at(run as f64 + 1.0)));
            @let at = percent(100.0 - y.at(level.value));
            line.level x1=(from) x2=(to) y1=(at) y2=(at) {}
        }
        @for [_, level] in case.steps() {
            @let at = percent(x.at(level.runs[0] as f64 + 1.0));
            line.step x1=(at) x2=(at) y2="100%" { title { (history.runs[level.runs[0]].started) } }
        }
        (chart::curve("first", case.values.chunks(stride).enumerate().filter_map(point)))
    };

    let mut caption = format!(
        "{}: {} {}",
        case.title,
        name(case.basis),
        latest_level(case)
    );
    caption.extend(
        case.standing_step()
            .map(|size| format!(", {}", step(size).text)),
    );
    chart::figure(&caption, x, &y, [marks].into_iter())
}

pub fn on_a_page(history: &History) -> Markup {
    let dates = history
        .runs
        .iter()
        .map(|run| run.started.get(5..10).unwrap_or_default());
    let x = Axis::runs(&Vec::from_iter(dates));
    let [moved, others] = moved_first(history);
    let sections = [("What moved", moved), ("What stayed at its level", others)];
    html! {
        @for (heading, cases) in sections.into_iter().filter(|(_, cases)| !cases.is_empty()) {
            h2 { (heading) }
            (ladder::legend(&["thin: each run, by month and day", "thick: its level", "dashed: a step"]))
            div.charts.courses { @for case in cases { (course(history, case, &x)) } }
        }
    }
}
