//! The page of `explain`.

use super::remedies::Experiment;
use super::view::{describe, title};
use crate::jobs::compare::charts::body;
use crate::output::html::render;
use latfloor::record::Host;
use latfloor::term::summary::machine;
use maud::html;

pub fn page(host: &Host, experiments: &[Experiment]) -> String {
    let sections = html! {
        (render(&describe(host, experiments)))
        @for experiment in experiments {
            @if let Some(comparison) = &experiment.comparison {
                h2.part { (title(experiment)) }
                (body(comparison, &experiment.records[..1], &experiment.records[1..]))
            }
        }
    };
    crate::output::page::page("What would help", &machine(host), sections)
}
