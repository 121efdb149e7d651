//! What each mitigation costs in each case: the baseline, less the boots without it.

use super::configuration::BootConfiguration;
use super::plan::Campaign;
use crate::figure::change::Change;
use crate::figure::estimate::SamplingUnit;
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::figure::verdict::Verdict;
use crate::jobs::compare::{CaseChange, Comparison, compare, compare_chosen, view::name};
use crate::machine::mitigations::words::title;
use latfloor::record::{Implementation, Kind, Quantity, rounded};
use serde::Serialize;

#[derive(Serialize)]
pub struct MeasuredCost {
    /// The name of the configuration that was booted without the mitigation.
    pub name: String,
    /// All the mitigations that were off there, which may be more than its name says.
    pub without: Vec<&'static str>,
    pub ns: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// `Slower` means that the baseline is slower, so the mitigation has a cost.
    pub verdict: Verdict,
    pub unit: SamplingUnit,
}

#[derive(Serialize)]
pub struct CaseCosts {
    pub id: String,
    /// The floor or the p50. All of a case's costs are in the same one, so that they can be added.
    pub by: &'static str,
    pub baseline_ns: f64,
    pub total: MeasuredCost,
    pub parts: Vec<MeasuredCost>,
    /// The total less the sum of the parts.
    pub difference_ns: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct Costs {
    pub cases: Vec<CaseCosts>,
    /// For the mitigations, "off" is side A. Two configurations of the user's own are A and B, as in `compare`.
    pub comparison: Option<Comparison>,
}

impl MeasuredCost {
    pub fn title(&self) -> String {
        let name = self.name.trim_start_matches("no-");
        match self.without.len() {
            0 | 1 => name.into(),
            count => format!("{name} and {} more", count - 1),
        }
    }
}

fn cost(configuration: &BootConfiguration, change: &Change) -> MeasuredCost {
    // Boots differ by more than rounds do, so an interval over rounds would be far too narrow.
    let has_boots = change.unit == SamplingUnit::Boots;
    // A change in cycles is priced at the baseline's frequency.
    let without_ns = change.cycles.map_or(change.a, |[a, b]| change.b * a / b);
    let at = |ratio: Option<f64>| {
        ratio
            .filter(|_| has_boots)
            .map(|ratio| rounded(without_ns * (ratio - 1.0)))
    };
    let removed = &configuration.removes - &configuration.left_on();
    MeasuredCost {
        name: configuration.name.clone(),
        without: removed
            .union(&configuration.also_removed)
            .copied()
            .map(title)
            .collect(),
        ns: rounded(change.b - without_ns),
        low: at(change.low),
        high: at(change.high),
        verdict: if has_boots {
            change.verdict
        } else {
            Verdict::Unclear
        },
        unit: change.unit,
    }
}

/// The first of `changes` gives the total, and each of the others gives one part.
fn of_case(changes: &[(&BootConfiguration, &CaseChange)]) -> Option<CaseCosts> {
    let has_floors = changes
        .iter()
        .all(|(_, case)| case.lead() == Quantity::Floor);
    let quantity = if has_floors {
        Quantity::Floor
    } else {
        Quantity::P50
    };
    let costs = changes
        .iter()
        .map(|(configuration, case)| Some(cost(configuration, case.of(quantity)?)));
    let mut parts: Vec<MeasuredCost> = costs.collect::<Option<_>>()?;

    let total = parts.remove(0);
    let (_, overall) = changes[0];
    let sum = parts.iter().map(|part| part.ns).reduce(|sum, ns| sum + ns);
    Some(CaseCosts {
        id: overall.id.clone(),
        by: name(quantity),
        baseline_ns: overall.of(quantity)?.b,
        difference_ns: sum.map(|sum| rounded(total.ns - sum)),
        total,
        parts,
    })
}

pub fn of(campaign: &Campaign) -> Costs {
    let all = &campaign.configurations;
    let has_figures = |each: &BootConfiguration| !each.records.is_empty() && !each.had_no_effect();
    if !all[..2].iter().all(has_figures) {
        return Costs::default();
    }

    let mut compared = Vec::new();
    for each in all[1..].iter().filter(|each| has_figures(each)) {
        compared.push((
            each,
            compare(&each.records, &all[0].records, USUAL_THRESHOLD_PERCENT),
        ));
    }

    let is_priced = |case: &&CaseChange| {
        case.implementation == Implementation::Rust
            && case.kind == Kind::Latency
            && !case.was_revised()
    };
    let mut cases = Vec::new();
    for case in compared[0].1.cases.iter().filter(is_priced) {
        let mut changes = Vec::new();
        for (configuration, comparison) in &compared {
            let same = comparison
                .cases
                .iter()
                .filter(is_priced)
                .find(|other| other.id == case.id);
            changes.extend(same.map(|change| (*configuration, change)));
        }
        cases.extend(of_case(&changes));
    }
    let comparison = if campaign.is_of_mitigations() {
        compared.swap_remove(0).1
    } else {
        b_against_a(campaign)
    };
    Costs {
        cases,
        comparison: Some(comparison),
    }
}

fn b_against_a(campaign: &Campaign) -> Comparison {
    let [a, b] = [0, 1].map(|side| &campaign.configurations[side]);
    let name = |side: &BootConfiguration, which: &str| {
        let mut parts = Vec::new();
        match side.kernel().filter(|_| campaign.has_two_kernels) {
            // Two builds can have one release.
            Some(_) if a.kernel() == b.kernel() => parts.push(format!("the {which} kernel")),
            kernel => parts.extend(kernel.map(|kernel| format!("Linux {kernel}"))),
        }
        if a.parameters != b.parameters {
            parts.push(format!("with {}", side.parameters_in_words()));
        }
        (!parts.is_empty()).then(|| parts.join(" "))
    };
    let names = [name(a, "first"), name(b, "second")];
    compare_chosen(
        [a, b].map(|side| side.records.clone()),
        USUAL_THRESHOLD_PERCENT,
        &[],
        names,
    )
}
