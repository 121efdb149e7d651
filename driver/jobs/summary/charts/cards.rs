//! One case's card: its figures and its charts, beside those of its C reference.

use super::{delays, matrix, rounds, witnesses};
use crate::jobs::summary::notes;
use crate::jobs::summary::subjects::ShownCase;
use crate::output::chart;
use crate::output::html::{prose, render};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Implementation};
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::units::{thousands, time_or_dash};
use latfloor::term::{self, floor, summary};
use maud::{Markup, html};

pub fn anchor(case: &Case) -> String {
    case.id.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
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
            (rounds::chart(measured, run_ms))
            @if let Some(chart) = witnesses::populations(measured[0]) { (chart) }
        }
        @if let Some(stalls) = summary::stalls_by_cpu(measured[0]) { (delays::by_cpu(stalls)) }
    }
}

fn table(measured: &[&Case]) -> Table {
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
        let floor = case.floor_ns();
        cells.extend([floor, ns.p50, ns.p99, ns.p999, ns.max, ns.min].map(time_or_dash));
        cells.push(thousands(case.samples));
        table.row(cells);
    }
    table
}

fn describe(measured: &[&Case], run_ms: u64) -> Document {
    let case = measured[0];
    let mut remark = format!("Each figure is for one {}.", summary::per(case));
    if let Some(usage) = summary::usage(case) {
        remark += &format!(" Each uses {usage}, counting the untimed work between samples.");
    }

    let mut document = Document::default();
    document.facts(floor::facts(case));
    document.chart(charts(measured, run_ms));
    document.table(table(measured));
    document.paragraph(Tone::Quiet.cell(remark));
    document.chart(delays::by_cause(case).unwrap_or_default());
    document.append(term::causes::describe(case));
    document.chart(matrix::chart(case).unwrap_or_default());
    document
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

pub fn card(line: &ShownCase, run_ms: u64) -> Markup {
    let case = line.case;
    let mut measured = vec![case];
    measured.extend(line.reference.filter(|other| other.figures().is_some()));
    html! {
        article id=(anchor(case)) {
            h3 { (case.title()) }
            p { (prose(&description(case))) "." }
            @if case.figures().is_some() {
                (render(&describe(&measured, run_ms)))
            } @else {
                p { (prose(&case.excuse())) }
            }
            @for note in notes::of_case(line) { p { (prose(&note)) } }
        }
    }
}
