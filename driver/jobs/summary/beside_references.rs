//! A run beside the reference machines.

use super::headlines::Headline;
use super::reference::{self, Range, ReferenceMachine, paid_mitigations};
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::words::title;
use crate::output::text::with_and;
use latfloor::record::{Host, differ};
use latfloor::term::document::{Column, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, time};

const MOST_MACHINES_SHOWN: usize = 8;
/// Figures that differ by less than this factor need no explanation.
const WIDE_GAP: f64 = 1.3;

/// Names the mitigations that `slower` runs and `faster` does not.
fn extra_mitigations(slower: &[Mechanism], faster: &[Mechanism]) -> Option<String> {
    let extra = slower
        .iter()
        .filter(|mechanism| !faster.contains(mechanism));
    let titles = Vec::from_iter(extra.copied().map(title));
    (!titles.is_empty()).then(|| with_and(&titles))
}

fn gap_in_system_calls(host: &Host, ours: f64, range: &Range) -> Option<String> {
    let own = paid_mitigations(host);
    if ours > WIDE_GAP * range.low {
        let extra = extra_mitigations(&own, &range.fastest.mitigations)?;
        return Some(format!(
            "System calls are slower here than on the fastest reference. That machine lacks these CPU mitigations, which may be why: {extra}."
        ));
    }
    let extra = extra_mitigations(&range.slowest.mitigations, &own)?;
    (range.high > WIDE_GAP * ours).then(|| format!(
        "System calls are faster here than on the slowest reference. That machine also runs these CPU mitigations, which may be why: {extra}."
    ))
}

fn gap_in_waking(host: &Host, ours: f64, range: &Range) -> Option<String> {
    let nearest = match ours {
        _ if ours > WIDE_GAP * range.high => range.slowest,
        _ if range.low > WIDE_GAP * ours => range.fastest,
        _ => return None,
    };
    let [own, theirs] = [&host.idle_driver, &nearest.idle_driver];
    differ(own, theirs)
        .then(|| format!("Waking depends on the idle driver, which is {own} here and {theirs} on the nearest reference."))
}

/// The recorded difference that may explain a wide gap between its floor and the reference machines'.
pub fn explain_gap(host: &Host, headline: &Headline) -> Option<String> {
    let ours = headline.case.floor.as_ref()?.firm_ns()?;
    let range = headline.range.as_ref().filter(|range| range.is_of_floors)?;
    match headline.case.id.as_str() {
        "getpid/syscall" => gap_in_system_calls(host, ours, range),
        "wake/idle" => gap_in_waking(host, ours, range),
        _ => None,
    }
}

/// The document is empty if no reference machine ran any of the headline cases.
pub fn table(headlines: &[Headline], machines: &[ReferenceMachine]) -> Document {
    let shown = &machines[..machines.len().min(MOST_MACHINES_SHOWN)];
    let mut which = reference::counted(machines);
    if shown.len() < machines.len() {
        which = format!("{} of {which}", shown.len());
    }

    let mut table = Table::new(format!("Floors beside {which}"), &["case", ">this run"]);
    table.legend = "Where a floor is missing or very uncertain, the typical time stands in brackets. These machines are \
                    examples, not targets. To use your own, give their records to --against."
        .into();
    let mut descriptions = Vec::new();
    for reference in shown {
        table.columns.push(Column {
            is_optional: true,
            ..Column::of_figures(&bounded_name(&reference.name))
        });
        let runs = plural(reference.runs as u64, "run");
        descriptions.push((&reference.name, format!("{}; {runs}", reference.machine)));
    }

    let floor_or_p50 = |floor: Option<f64>, p50| floor.map_or(format!("({})", time(p50)), time);
    for Headline { case, .. } in headlines.iter().filter(|headline| headline.range.is_some()) {
        let floor = case.floor.as_ref().and_then(|floor| floor.firm_ns());
        let own = floor_or_p50(floor, case.ns.and_then(|ns| ns.p50).unwrap_or(0.0));
        let mut cells = vec![bounded_name(&case.id).into(), Tone::Strong.cell(own)];
        for theirs in shown.iter().map(|reference| reference.figures(case)) {
            let text = theirs.map_or("-".into(), |theirs| floor_or_p50(theirs.floor, theirs.p50));
            cells.push(text.into());
        }
        table.row(cells);
    }

    let mut document = Document::default();
    if !table.rows.is_empty() {
        document.table(table);
        document.facts(descriptions);
    }
    document
}
