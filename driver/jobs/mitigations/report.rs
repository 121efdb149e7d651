//! All that `latfloor mitigations` found.

use super::estimate::CostEstimate;
use super::price::Price;
use super::view;
use crate::jobs::compare::Comparison;
use crate::machine::mitigations::mechanism::Pricing;
use crate::machine::mitigations::words::{title, when_paid};
use crate::output::report::{Form, Report};
use latfloor::record::Host;
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::units::some_of;
use serde::{Serialize, Serializer};

#[derive(Clone, Serialize)]
struct Sequence {
    case: &'static str,
    ns: f64,
    paid: &'static str,
}

/// A vulnerability for which something runs.
#[derive(Clone, Serialize)]
struct Active<'a> {
    name: &'a str,
    status: &'a str,
    parameter: String,
    sequences: Vec<Sequence>,
    reason: Option<String>,
}

#[derive(Serialize)]
struct Getpid {
    ns: Option<f64>,
    estimated_ns: Option<f64>,
}

#[derive(Serialize)]
pub struct Prices<'a> {
    #[serde(flatten, serialize_with = "lone_or_listed")]
    prices: &'a [Price],
    active: Vec<Active<'a>>,
    /// The first release's name for the same list.
    reboot_only: Vec<Active<'a>>,
    getpid: Getpid,
    #[serde(skip)]
    host: &'a Host,
    #[serde(skip)]
    estimate: CostEstimate,
    /// The user's own cases, if no mitigation could be turned on for them.
    #[serde(skip)]
    not_run: Vec<String>,
}

/// A lone price is printed as a comparison.
fn lone_or_listed<S: Serializer>(prices: &[Price], serializer: S) -> Result<S::Ok, S::Error> {
    let [only] = prices else {
        return serializer.collect_map([("mitigations", prices)]);
    };
    let impossible = Comparison::impossible(only.reason.as_deref().unwrap_or_default());
    only.comparison
        .as_ref()
        .unwrap_or(&impossible)
        .serialize(serializer)
}

fn active<'a>(name: &'a String, status: &'a str, estimate: &CostEstimate) -> Option<Active<'a>> {
    let mut parameters = Vec::new();
    let mut sequences = Vec::new();
    let mut reasons = Vec::new();
    for priced in estimate
        .all
        .iter()
        .filter(|priced| priced.running.vulnerabilities.contains(name))
    {
        for word in &priced.running.parameters {
            if !parameters.contains(word) {
                parameters.push(*word);
            }
        }

        let mechanism = priced.running.mechanism;
        match (&priced.ns, mechanism.pricing()) {
            (Err(why), _) => reasons.push(format!("{}: {why}", title(mechanism))),
            (&Ok(ns), Pricing::Sequence { case, .. }) => sequences.push(Sequence {
                case,
                ns,
                paid: when_paid(mechanism),
            }),
            _ => {}
        }
    }
    if parameters.is_empty() {
        parameters.push("none: it always stays on");
    }

    let reason = (!reasons.is_empty()).then(|| reasons.join("; "));
    (!sequences.is_empty() || reason.is_some()).then(|| Active {
        name,
        status,
        parameter: parameters.join(" "),
        sequences,
        reason,
    })
}

impl<'a> Prices<'a> {
    pub fn new(
        host: &'a Host,
        estimate: CostEstimate,
        prices: &'a [Price],
        not_run: Vec<String>,
    ) -> Self {
        let statuses = host.vulnerabilities.iter();
        let active =
            Vec::from_iter(statuses.filter_map(|(name, status)| active(name, status, &estimate)));
        Self {
            prices,
            reboot_only: active.clone(),
            active,
            getpid: Getpid {
                ns: estimate.getpid_ns,
                estimated_ns: estimate.explained_ns(),
            },
            host,
            estimate,
            not_run,
        }
    }
}

impl Report for Prices<'_> {
    fn title(&self) -> (&'static str, String) {
        ("The price of mitigations", machine(self.host))
    }

    fn document(&self, form: Form) -> Document {
        let mut document = Document::default();
        // A page has it under its title.
        if form != Form::Page {
            document.facts([("machine", machine(self.host))]);
        }
        view::add_running(&mut document, self.host, &self.estimate);
        for price in self.prices {
            document.heading(format!("The price of turning on {}", price.name));
            if let Some(reason) = &price.reason {
                document.paragraph(format!("Not measured: {reason}."));
            }
            if let Some(comparison) = &price.comparison {
                comparison.add_to(&mut document, form);
            }
        }

        document.list(
            "In short",
            self.prices.iter().filter_map(view::largest_costs),
        );
        if !self.not_run.is_empty() {
            document.paragraph(format!(
                "There is no price for {}, because no mitigation can be turned on here without a reboot. To estimate \
                 what those that are on cost it, use latfloor cost; to measure that, use latfloor boots.",
                some_of(&self.not_run)
            ));
        }
        document
    }
}
