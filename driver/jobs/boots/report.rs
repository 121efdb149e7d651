//! How far a campaign has got, and what it has found.

use super::charts;
use super::configuration::{BootConfiguration, NOT_UNDONE_BY_KEXEC, titles};
use super::costs::{self, CaseCosts, Costs, MeasuredCost};
use super::editing::what_next;
use super::folder::Folder;
use super::plan::Campaign;
use crate::figure::verdict::Verdict;
use crate::jobs::compare::view::verdict_in_words;
use crate::output::report::{Form, Report};
use crate::output::text::signed;
use crate::refusal::Checked;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Block, Cell, Document, Row, Table, Tone};
use latfloor::term::summary::machine;
use latfloor::term::units::{percent, plural, time};
use serde::Serialize;

#[derive(Serialize)]
struct Tally {
    name: String,
    parameters: String,
    kernel: Option<String>,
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
    next_steps: Document,
}

impl Progress {
    /// After a step, the costs are shown only if the campaign is over.
    pub fn of(folder: &Folder, is_after_step: bool) -> Checked<Self> {
        let campaign = Campaign::here(&folder.terms, folder.records(true)?);
        let next = campaign.next().filter(|_| !folder.terms.cancelled);

        let tally = |each: &BootConfiguration| Tally {
            name: each.name.clone(),
            parameters: each.parameters.clone(),
            kernel: each.kernel().map(String::from),
            boots: each.records.len(),
            reason: each.shortfall(),
        };
        Ok(Self {
            configurations: campaign.configurations.iter().map(tally).collect(),
            boots_to_come: campaign.to_come().len(),
            trouble: next.and(folder.trouble()),
            costs: costs::of(&campaign),
            is_brief: is_after_step && next.is_some(),
            next_steps: what_next(folder, &campaign, next),
            campaign,
        })
    }
}

fn progress(campaign: &Campaign) -> Document {
    let describe = |each: &BootConfiguration| {
        let parameters = each.parameters_in_words();
        let mut text = format!(
            "{} of {}, with {parameters}",
            each.records.len(),
            plural(campaign.boots as u64, "boot")
        );
        if let Some(kernel) = each.kernel().filter(|_| campaign.has_two_kernels) {
            text += &format!(", on Linux {kernel}");
        }
        if !each.removes.is_empty() {
            text += &format!(": without {}", titles(&each.removes));
        }
        if !each.also_removed.is_empty() {
            text += &format!("; the kernel dropped {} too", titles(&each.also_removed));
        }
        text.extend(each.shortfall().map(|words| format!("; {words}")));
        (each.name.clone(), text)
    };

    let mut facts = Vec::from_iter(
        campaign
            .baseline()
            .map(|host| ("machine".into(), machine(host))),
    );
    facts.extend(campaign.configurations.iter().map(describe));
    if campaign.unfiled > 0 {
        let boots = plural(campaign.unfiled as u64, "boot");
        facts.push(("unfiled".into(), format!("{boots} of no configuration")));
    }
    let mut document = Document::default();
    document.facts(facts);
    document
}

fn row(case: &CaseCosts, title: &str, cost: &MeasuredCost) -> Vec<Cell> {
    let interval = cost
        .low
        .zip(cost.high)
        .map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
    let tone = if cost.verdict.is_change() {
        Tone::Strong
    } else {
        Tone::Plain
    };
    vec![
        title.into(),
        tone.cell(signed(cost.ns)),
        percent(cost.ns / case.baseline_ns).into(),
        interval.unwrap_or("needs 3 boots".into()).into(),
        Tone::Quiet.cell(verdict_in_words(cost.verdict)),
    ]
}

fn verdict(cases: &[CaseCosts]) -> Document {
    const LARGEST_SHOWN: usize = 5;
    let with = |verdict| Vec::from_iter(cases.iter().filter(|case| case.total.verdict == verdict));
    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(format!(
        "Of {}, the configuration \"on\" is slower than \"off\" in {}, faster in {}, within the threshold in {} \
         and unclear in {}.",
        plural(cases.len() as u64, "case"),
        with(Verdict::Slower).len(),
        with(Verdict::Faster).len(),
        with(Verdict::Same).len(),
        with(Verdict::Unclear).len()
    )));

    let share = |case: &CaseCosts| case.total.ns / case.baseline_ns;
    let describe = |case: &CaseCosts| {
        let mut text = format!(
            "{}: {}, or {} of its time",
            case.id,
            time(case.total.ns),
            percent(share(case))
        );
        let costly = case
            .parts
            .iter()
            .filter(|part| part.verdict == Verdict::Slower);
        if let Some(part) = costly.max_by(|a, b| a.ns.total_cmp(&b.ns)) {
            text += &format!(
                "; the largest part is {}, with {}",
                part.title(),
                time(part.ns)
            );
        }
        text
    };
    let mut costly = with(Verdict::Slower);
    costly.order_by_number(|case| -share(case));
    document.list(
        "The largest costs",
        costly.into_iter().take(LARGEST_SHOWN).map(describe),
    );
    document
}

fn table(cases: &[CaseCosts]) -> Table {
    let mut table = Table::new(
        "What on costs, against off",
        &["case", ">cost", ">share", ">95 % interval", "verdict"],
    );
    for case in cases {
        let Some(difference) = case.difference_ns else {
            table.row(row(case, &case.id, &case.total));
            continue;
        };
        table.rows.push(Row::Group(format!(
            "{}: its {} is {}",
            case.id,
            case.by,
            time(case.baseline_ns)
        )));
        for part in &case.parts {
            table.row(row(case, &part.title(), part));
        }
        table.row([
            "difference".into(),
            signed(difference),
            percent(difference / case.baseline_ns),
        ]);
        table.row(row(case, "total", &case.total));
    }
    table
}

fn add_costs(document: &mut Document, campaign: &Campaign, costs: &Costs, form: Form) {
    let Some(overall) = &costs.comparison else {
        return document.paragraph(
            "There are no figures: it takes a boot of each side, in which its parameters had \
             their effect.",
        );
    };
    if !campaign.is_of_mitigations() {
        return document.append(overall.document(form));
    }

    document.0.insert(0, Block::Lead(verdict(&costs.cases)));
    if form.has_charts() && !costs.cases.is_empty() {
        document.chart(charts::shares(costs));
    }
    document.list("Warnings", overall.warning_messages());
    document.table(table(&costs.cases));
    let mut legend = String::from(
        "A cost is the time that \"on\" adds to a case's floor, or to its p50 if it has no floor. The share is \
         that cost as a part of the case's whole time.",
    );
    if campaign.configurations.len() > 2 {
        legend += " Mitigations overlap and stand in for each other, so the parts need not add \
                   up: the difference is the total less their sum.";
    }
    document.paragraph(Tone::Quiet.cell(legend));
}

impl Report for Progress {
    fn title(&self) -> (&'static str, String) {
        let machine = self.campaign.baseline().map(machine);
        let title = match self.campaign.is_of_mitigations() {
            true => "The price of mitigations, by rebooting",
            false => "Two configurations, by rebooting",
        };
        (title, machine.unwrap_or_default())
    }

    fn document(&self, form: Form) -> Document {
        let mut document = progress(&self.campaign);
        if !(self.is_brief && form.is_brief()) {
            add_costs(&mut document, &self.campaign, &self.costs, form);
        }

        // Whichever kind of campaign gave the answer, it must not be read without this.
        let is_stuck = !self.campaign.configurations[1].stuck.is_empty();
        for block in &mut document.0 {
            if is_stuck && let Block::Lead(answer) = block {
                answer.paragraph(format!("These costs are too low: {NOT_UNDONE_BY_KEXEC}."));
            }
        }

        if let Some(trouble) = &self.trouble {
            // The trouble may name a path.
            let why = if form.is_private() {
                trouble
            } else {
                "latfloor boots report says why, on a terminal"
            };
            document.paragraph(Tone::Bad.cell(format!("It stopped short: {why}.")));
        }
        if form.is_private() {
            document.append(self.next_steps.clone());
        }
        document
    }
}
