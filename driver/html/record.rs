//! The page of one record.

use super::axis::Axis;
use super::{chart, escape, render};
use crate::view::record::{Line, by_subject, header, notes};
use crate::{findings, view};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Record};
use latfloor::term::document::{Document, Table};
use latfloor::term::summary;
use latfloor::term::units::{thousands, time_or_dash};

fn anchor(case: &Case) -> String {
    case.id.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

fn ladder(subjects: &[(&str, Vec<Line>)]) -> String {
    let figures = subjects
        .iter()
        .flat_map(|(_, lines)| lines)
        .filter_map(|line| line.case.figures());
    let axis = Axis::log_time(
        figures
            .flat_map(|ns| [ns.p50, ns.max])
            .flatten()
            .chain([1.0, 1e6]),
        6,
    );
    let mut html = String::from(
        "<h2>Every case on one scale</h2><p class=legend><span>● p50</span><span>━ to \
         p99</span><span>─ to max</span><span>* averages of batches</span></p><div class=ladder \
         id=ladder>",
    );
    for (subject, lines) in subjects {
        html += &format!(
            "<section>{}",
            chart::rung_heading(subject, &axis, "<b>p50</b><b>p99</b><b>max</b>")
        );
        for case in lines.iter().map(|line| line.case) {
            let name = format!(
                "<a href=\"#{}\">{}</a>{}",
                anchor(case),
                escape(&case.title()),
                if case.batch > 1 { "*" } else { "" }
            );
            let Some((ns, p50)) = case.figures().and_then(|ns| Some((ns, axis.at(ns.p50?)))) else {
                html += &format!(
                    "<div class=rung><span>{name}</span><p class=quiet>{}</p></div>\n",
                    escape(&case.excuse())
                );
                continue;
            };
            let reach = |class, ns: Option<f64>| {
                ns.map(|ns| chart::span(class, p50, axis.at(ns)))
                    .unwrap_or_default()
            };
            let marks = reach("thin", ns.max) + &reach("thick", ns.p99) + &chart::dot("first", p50);
            html += &chart::rung(
                &name,
                &axis,
                &marks,
                &[ns.p50, ns.p99, ns.max]
                    .map(|ns| format!("<b>{}</b>", time_or_dash(ns)))
                    .concat(),
            );
        }
        html += "</section>";
    }
    html + "</div>"
}

fn card(line: &Line, run_ms: u64) -> String {
    let case = line.case;
    let mut html = format!(
        "<article id=\"{}\"><h3>{}</h3><p>{}.</p>",
        anchor(case),
        escape(&case.title()),
        escape(&sentence(&case.about))
    );
    let measured: Vec<&Case> = [case]
        .into_iter()
        .chain(line.reference)
        .filter(|one| case.figures().and(one.figures()).is_some())
        .collect();
    let mut details = Document::default();
    if measured.is_empty() {
        details.paragraph(case.excuse());
    } else {
        let names: Vec<&str> = measured
            .iter()
            .map(|case| {
                if case.implementation == latfloor::record::Implementation::C {
                    "C"
                } else {
                    "Rust"
                }
            })
            .collect();
        let series: Vec<Distribution> = measured
            .iter()
            .map(|case| Distribution::of_case(case))
            .collect();
        html += &if names.len() > 1 {
            chart::legend(&names)
        } else {
            String::new()
        };
        html += &format!(
            "<div class=charts>{}{}{}</div>",
            chart::histogram(&series),
            chart::percentiles(&series),
            chart::rounds(&measured, run_ms)
        );
        html.extend(
            case.stalls
                .iter()
                .filter(|stalls| stalls.per_cpu.len() > 1 || case.counts_events())
                .map(chart::stalls),
        );
        let mut table = Table::new(&["", ">p50", ">p99", ">p99.9", ">max", ">min", ">samples"]);
        for (case, name) in measured.iter().zip(names) {
            let ns = case.ns.unwrap_or_default();
            table.row(
                [name.into()]
                    .into_iter()
                    .chain([ns.p50, ns.p99, ns.p999, ns.max, ns.min].map(time_or_dash))
                    .chain([thousands(case.samples)]),
            );
        }
        details.table(table);
        let usage = summary::usage(case)
            .map(|usage| format!(" With the work between samples, each uses {usage}."))
            .unwrap_or_default();
        details.paragraph(
            latfloor::term::document::Tone::Quiet
                .cell(format!("Per {}.{usage}", summary::per(case))),
        );
    }
    for note in notes(line).into_iter() {
        details.paragraph(note);
    }
    html + &render(&details) + "</article>\n"
}

/// With a capital, unless it starts with the name of a function.
fn sentence(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    let is_name = ["getpid,", "printf", "poll"].contains(&first_word) || first_word.contains('_');
    let mut letters = text.chars();
    letters
        .next()
        .filter(|_| !is_name)
        .map_or(text.into(), |first| {
            first.to_uppercase().chain(letters).collect()
        })
}

pub fn page(record: &Record) -> String {
    let subjects = by_subject(record);
    let mut top = Document::default();
    top.facts(
        header(record)
            .into_iter()
            .filter(|(name, _)| *name != "machine"),
    );
    top.list(
        "What sets this machine's floor",
        findings::of(record)
            .into_iter()
            .map(|finding| finding.message),
    );
    summary::warnings(record, &mut top);
    let mut html = render(&top) + &ladder(&subjects);
    for lines in subjects
        .iter()
        .flat_map(|(_, lines)| lines.chunk_by(|a, b| a.case.probe() == b.case.probe()))
    {
        let name = lines[0].case.probe();
        let about = record
            .probes
            .iter()
            .find(|probe| probe.name == name)
            .map_or("", |probe| &probe.about);
        html += &format!(
            "<h2>{} <small>lat-{}</small></h2>",
            escape(about),
            escape(name)
        );
        html.extend(lines.iter().map(|line| card(line, record.duration_ms)));
    }
    super::page(
        "Latency floor",
        &summary::machine(&record.host),
        &(html + &render(&view::host::describe(&record.host))),
    )
}
