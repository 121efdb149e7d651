//! How far a campaign has got, and what it has found.

use super::configuration::BootConfiguration;
use super::costs::{self, Costs};
use super::editing::what_next;
use super::folder::{Folder, Way, command};
use super::plan::Campaign;
use super::view;
use crate::output::report::Report;
use crate::refusal::Checked;
use latfloor::term::document::{Document, Tone};
use latfloor::term::{self, summary::machine};
use serde::Serialize;

#[derive(Serialize)]
struct Tally {
    name: String,
    parameters: String,
    boots: usize,
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct Progress {
    configurations: Vec<Tally>,
    boots_to_come: usize,
    trouble: Option<String>,
    #[serde(flatten)]
    costs: Costs,
    #[serde(skip)]
    campaign: Campaign,
    /// Whether the costs are a detail, which the short form leaves out.
    #[serde(skip)]
    is_brief: bool,
    /// They name a local path, so they are for the terminal only.
    #[serde(skip)]
    pub next_steps: Document,
}

impl Progress {
    /// After a step, the costs are shown only if the campaign is over.
    pub fn of(folder: &Folder, is_after_step: bool) -> Checked<Self> {
        let terms = &folder.terms;
        let boots = if terms.cancelled {
            folder.boots()
        } else {
            folder.intact_boots()?
        };
        for (file, fault) in &boots.unreadable {
            term::note(&format!(
                "warning: left out {}: {}",
                file.display(),
                fault.why()
            ));
        }
        let campaign = Campaign::here(terms, boots.records);
        let next = campaign.next().filter(|_| !terms.cancelled);

        let mut next_steps = Document::default();
        match terms.way {
            Way::ByHand => next_steps = what_next(&campaign, next),
            _ if next.is_some() => next_steps.paragraph("To go on, run:"),
            Way::Kexec(_) if terms.cancelled => next_steps
                .paragraph("The boot loader was never changed, so any ordinary restart has the mitigations on."),
            _ => {}
        }
        if next.is_some() {
            next_steps.command(command("step", &folder.path));
        }

        let tally = |each: &BootConfiguration| Tally {
            name: each.name.clone(),
            parameters: each.parameters.clone(),
            boots: each.records.len(),
            reason: each.shortfall(),
        };
        Ok(Self {
            configurations: campaign.configurations.iter().map(tally).collect(),
            boots_to_come: campaign.to_come().len(),
            trouble: next.and(folder.trouble()),
            costs: costs::of(&campaign),
            is_brief: is_after_step && next.is_some(),
            next_steps,
            campaign,
        })
    }
}

impl Report for Progress {
    fn title(&self) -> (&'static str, String) {
        let machine = self.campaign.baseline().map(machine);
        (
            "The price of mitigations, by rebooting",
            machine.unwrap_or_default(),
        )
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        let full = view::with_costs(&self.campaign, &self.costs);
        if self.is_brief {
            document.details(view::progress(&self.campaign), full);
        } else {
            document.append(full);
        }

        if let Some(trouble) = &self.trouble {
            document.paragraph(Tone::Bad.cell(format!("It stopped short: {trouble}.")));
        }
        document.chart_or("", self.next_steps.clone());
        document
    }
}
