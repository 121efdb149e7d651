//! The page of one record.

pub mod causes;
pub mod matrix;
pub mod witnesses;

use super::reference::ReferenceMachine;
use super::subjects::{ShownCase, by_subject};
use super::view::{header, notes};
use crate::jobs::limits::Judged;
use crate::output::axis::Axis;
use crate::output::html::{prose, render};
use crate::output::{chart, ladder};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Implementation, Record};
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::units::{plural, thousands, time_or_dash};
use latfloor::term::{floor, summary};
use maud::{Markup, html};

fn anchor(case: &Case) -> String {
    case.id.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

fn rung(case: &Case, axis: &Axis, with_floors: bool) -> Markup {
    let name = html! {
        a href={ "#" (anchor(case)) } { (case.title()) }
        @if case.batch > 1 { "*" }
    };
    let ns = case.figures().copied().unwrap_or_default();
    let Some(p50) = ns.p50.map(|p50| axis.at(p50)) else {
        return html! { div.rung { span { (name) } p.quiet { (prose(&case.excuse())) } } };
    };

    let floor = case.floor.as_ref().map(|floor| floor.ns);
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

fn overview(subjects: &[(&str, Vec<ShownCase>)]) -> Markup {
    let mut extent = vec![1.0, 1e6];
    let mut with_floors = false;
    for line in subjects.iter().flat_map(|(_, lines)| lines) {
        let ns = line.case.figures().copied().unwrap_or_default();
        extent.extend(ns.p50.into_iter().chain(ns.max));
        with_floors |= line.case.floor.is_some();
    }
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
            @for (subject, lines) in subjects {
                section {
                    (ladder::heading(subject, &axis, columns))
                    @for line in lines { (rung(line.case, &axis, with_floors)) }
                }
            }
        }
    }
}

fn language(case: &Case) -> &'static str {
    match case.implementation {
        Implementation::Rust => "Rust",
        Implementation::C => "C",
    }
}

/// `measured` is a case, and then its reference if that has figures too.
fn charts(measured: &[&Case], run_ms: u64) -> Markup {
    let names: Vec<&str> = measured.iter().map(|case| language(case)).collect();
    let series: Vec<Distribution> = measured
        .iter()
        .map(|case| Distribution::of_case(case))
        .collect();
    html! {
        @if names.len() > 1 { (chart::legend(&names)) }
        div.charts {
            (chart::histogram(&series))
            (chart::percentiles(&series))
            (chart::rounds(measured, run_ms))
            @if let Some(chart) = witnesses::populations(measured[0]) { (chart) }
        }
        @if let Some(stalls) = summary::stalls_by_cpu(measured[0]) { (ladder::stalls(stalls)) }
    }
}

fn figures(measured: &[&Case]) -> Document {
    let mut table = Table::new(
        "Figures",
        &[
            "written in",
            ">floor",
            ">typical",
            ">p99",
            ">p99.9",
            ">max",
            ">min",
            ">samples",
        ],
    );
    for case in measured {
        let ns = case.ns.unwrap_or_default();
        let mut cells = vec![language(case).to_owned()];
        let floor = case.floor.as_ref().map(|floor| floor.ns);
        cells.extend([floor, ns.p50, ns.p99, ns.p999, ns.max, ns.min].map(time_or_dash));
        cells.push(thousands(case.samples));
        table.row(cells);
    }

    let mut remark = format!("Each figure is for one {}.", summary::per(measured[0]));
    if let Some(usage) = summary::usage(measured[0]) {
        remark += &format!(" Each uses {usage}, counting the untimed work between samples.");
    }
    let mut document = Document::default();
    document.table(table);
    document.paragraph(Tone::Quiet.cell(remark));
    document
}

fn floor_facts(case: &Case) -> Document {
    let mut document = Document::default();
    document.facts(floor::facts(case));
    document
}

fn card(line: &ShownCase, run_ms: u64) -> Markup {
    let case = line.case;
    let mut measured = vec![case];
    measured.extend(line.reference.filter(|other| other.figures().is_some()));
    html! {
        article id=(anchor(case)) {
            h3 { (case.title()) }
            p { (prose(&description(case))) "." }
            @if case.figures().is_some() {
                (render(&floor_facts(case)))
                (charts(&measured, run_ms))
                (render(&figures(&measured)))
                @if let Some(chart) = super::charts::causes::chart(case) { (chart) }
                @if let Some(chart) = super::charts::matrix::chart(case) { (chart) }
            } @else {
                p { (prose(&case.excuse())) }
            }
            @for note in notes(line) { p { (prose(&note)) } }
        }
    }
}

/// The case's description with a capital letter, unless it starts with an identifier such as the
/// name of a system call.
fn description(case: &Case) -> String {
    let mut text = case.about.clone();
    let first_word = text.split([' ', ',']).next().unwrap_or_default();
    let is_identifier = first_word == case.probe() || first_word.contains('_');
    if let Some(letter) = text.get_mut(..1).filter(|_| !is_identifier) {
        letter.make_ascii_uppercase();
    }
    text
}

fn probe_section(record: &Record, lines: &[ShownCase]) -> Markup {
    let name = lines[0].case.probe();
    let probe = record.probes.iter().find(|probe| probe.name == name);
    html! {
        h2 { (probe.map_or("", |probe| &probe.about)) " " small { "lat-" (name) } }
        @for line in lines { (card(line, record.duration_ms)) }
    }
}

pub fn page(
    record: &Record,
    reference_machines: &[ReferenceMachine],
    limits: Option<&Judged>,
) -> String {
    let mut top = Document::default();
    let mut rest = Document::default();
    if record.sweep.is_none() {
        let mut answer = crate::jobs::summary::view::answer(record, reference_machines, limits);
        if !record.warnings.is_empty() {
            answer.paragraph(format!(
                "This run has {}, which you will find below the chart.",
                plural(record.warnings.len() as u64, "warning")
            ));
        }
        top.lead_with(answer);
    }

    summary::warnings(record, &mut rest);
    rest.append(super::view::advice(record));
    rest.append(super::view::references(record, reference_machines));
    rest.heading("The run");
    rest.facts(header(record));

    let subjects = by_subject(record);
    let body = html! {
        (render(&top))
        (crate::jobs::sweep::charts::charts(record))
        (overview(&subjects))
        (render(&rest))
        @if let Some(charts) = witnesses::over_time(record) { (charts) }
        @for (_, lines) in &subjects {
            @for lines in lines.chunk_by(|a, b| a.case.probe() == b.case.probe()) {
                (probe_section(record, lines))
            }
        }
        (render(&crate::jobs::summary::host::describe(&record.host)))
    };
    crate::output::page::page("Latency floor", &summary::machine(&record.host), body)
}
