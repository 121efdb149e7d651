//! The chart of a fleet.

use super::{Fleet, FleetCase};
use crate::output::axis::Axis;
use crate::output::ladder;
use latfloor::term::units::time;
use maud::{Markup, html};

pub fn ranges(fleet: &Fleet) -> Markup {
    let axis = Axis::log_time(fleet.cases.iter().flat_map(|case| [case.min, case.max]), 5);
    let rung = |case: &FleetCase| {
        let marks = html! {
            (ladder::span("thick", axis.at(case.min), axis.at(case.max)))
            (ladder::dot("first", axis.at(case.median)))
        };
        let figures = ladder::figures([case.min, case.median, case.max].map(time));
        ladder::rung(&case.id, &axis, marks, figures)
    };
    html! {
        h2 { "The range of each case" }
        (ladder::legend(&["● the fleet's median", "━ from the fastest host to the slowest"]))
        (ladder::in_sections("", &axis, &["fastest", "median", "slowest"], fleet.cases.iter().map(rung)))
    }
}
