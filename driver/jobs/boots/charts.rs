//! The chart of a campaign.

use super::costs::{CaseCosts, Costs, MeasuredCost};
use crate::output::axis::{Axis, percent};
use crate::output::ladder;
use crate::output::text::signed;
use maud::{Markup, html};

const SHADES: usize = 6;

/// A stacked bar in which each part is as wide as its share of the baseline. A negative part is
/// left out.
fn stack(case: &CaseCosts, names: &[String], axis: &Axis) -> Markup {
    let parts = if case.parts.is_empty() {
        std::slice::from_ref(&case.total)
    } else {
        &case.parts
    };
    let mut bars = Vec::new();
    let mut reached = 0.0;
    for part in parts.iter().filter(|part| part.ns > 0.0) {
        let from = axis.at(reached);
        reached += part.ns / case.baseline_ns;
        let shade = names
            .iter()
            .position(|name| *name == part.title())
            .unwrap_or(0);
        let width = axis.at(reached) - from;
        bars.push(html! {
            rect class={ "part shade-" (shade % SHADES) } x=(percent(from)) y="12%" width=(percent(width)) height="76%" {
                title { (part.title()) ": " (signed(part.ns)) }
            }
            @if width > 3.0 && !case.parts.is_empty() {
                text.number x=(percent(from + width / 2.0)) y="70%" { (shade + 1) }
            }
        });
    }

    let total = ladder::dot("hollow", axis.at(case.total.ns / case.baseline_ns));
    let marks = html! { @for bar in bars { (bar) } (total) };
    ladder::rung(
        &case.id,
        axis,
        marks,
        ladder::figures([signed(case.baseline_ns), signed(case.total.ns)]),
    )
}

pub fn shares(costs: &Costs) -> Markup {
    let fullest = costs.cases.iter().max_by_key(|case| case.parts.len());
    let names: Vec<String> = fullest
        .iter()
        .flat_map(|case| &case.parts)
        .map(MeasuredCost::title)
        .collect();
    let height = |case: &CaseCosts| {
        case.parts.iter().map(|part| part.ns.max(0.0)).sum::<f64>() / case.baseline_ns
    };
    let axis = Axis::share(costs.cases.iter().map(height).fold(1.0, f64::max));

    html! {
        h2 { "Each cost, as a share of its case" }
        p.legend {
            @for (shade, name) in names.iter().enumerate() {
                span {
                    svg.key aria-hidden="true" { rect class={ "part shade-" (shade % SHADES) } width="26" height="12" {} }
                    (shade + 1) " " (name)
                }
            }
            span { "○ the total" }
        }
        div.ladder {
            (ladder::heading("", &axis, &["baseline", "total"]))
            @for case in &costs.cases { (stack(case, &names, &axis)) }
        }
    }
}
