//! What only the page of a record shows.

mod cards;
mod delays;
mod matrix;
mod rounds;
mod witnesses;

use super::host;
use super::subjects::by_subject;
use crate::output::axis::Axis;
use crate::output::html::{prose, render};
use crate::output::ladder;
use cards::{anchor, card};
use latfloor::record::{Case, Record};
use latfloor::term::naming::Named;
use latfloor::term::units::time_or_dash;
use maud::{Markup, html};

fn rung(case: &Case, axis: &Axis, with_floors: bool) -> Markup {
    let name = html! {
        a href={ "#" (anchor(case)) } { (case.title()) }
        @if case.batch > 1 { "*" }
    };
    let ns = case.figures().copied().unwrap_or_default();
    let Some(p50) = ns.p50.map(|p50| axis.at(p50)) else {
        return html! { div.rung { span { (name) } p.quiet { (prose(&case.excuse())) } } };
    };

    let floor = case.floor_ns();
    let marks = html! {
        @if let Some(max) = ns.max { (ladder::span("thin", p50, axis.at(max))) }
        @if let Some(p99) = ns.p99 { (ladder::span("thick", p50, axis.at(p99))) }
        (ladder::dot(if with_floors { "hollow" } else { "first" }, p50))
        @if let Some(floor) = floor { (ladder::dot("first", axis.at(floor))) }
    };
    let columns = [floor, ns.p50, ns.p99, ns.max].map(time_or_dash);
    let figures = ladder::figures(&columns[usize::from(!with_floors)..]);
    ladder::rung(name, axis, marks, figures)
}

pub fn overview(record: &Record) -> Markup {
    let lines = by_subject(record);
    let with_floors = lines.iter().any(|line| line.case.floor.is_some());
    let figures = lines.iter().filter_map(|line| line.case.figures());
    let extent = figures
        .flat_map(|ns| [ns.p50, ns.max])
        .flatten()
        .chain([1.0, 1e6]);
    let axis = Axis::log_time(extent, 6);
    let columns = &["floor", "typical", "p99", "max"][usize::from(!with_floors)..];
    let mut legend = if with_floors {
        vec!["● floor", "○ typical (p50)"]
    } else {
        vec!["● typical (p50)"]
    };
    legend.extend([
        "━ to p99",
        "─ to max",
        "* timed in batches, which hides the tail",
    ]);

    html! {
        h2 { "Every case on one scale" }
        p.legend-text { "A case is one measured operation. The scale is logarithmic, and each name leads to its case's charts." }
        (ladder::legend(&legend))
        div.ladder.floors[with_floors] #ladder {
            @for lines in lines.chunk_by(|a, b| a.subject == b.subject) {
                section {
                    (ladder::heading(lines[0].subject, &axis, columns))
                    @for line in lines { (rung(line.case, &axis, with_floors)) }
                }
            }
        }
    }
}

/// The hardware over the run, a card for each case under its probe's heading, and the machine's facts.
pub fn details(record: &Record) -> Markup {
    html! {
        @if let Some(charts) = witnesses::over_time(record) { (charts) }
        @for lines in by_subject(record).chunk_by(|a, b| a.case.probe() == b.case.probe()) {
            @let name = lines[0].case.probe();
            @let probe = record.probes.iter().find(|probe| probe.name == name);
            h2 { (probe.map_or("", |probe| &probe.about)) " " small { "lat-" (name) } }
            @for line in lines { (card(line, record.duration_ms)) }
        }
        (render(&host::describe(&record.host)))
    }
}
