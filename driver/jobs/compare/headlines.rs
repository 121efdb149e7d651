//! The headline cases of a few machines side by side, with the differences from the first that the test confirms.

use crate::figure::Figure;
use crate::figure::case::is_same_cpu_model;
use crate::figure::cases::CaseFigures;
use crate::figure::change::Change;
use crate::figure::lookup::{HEADLINES, is_headline};
use crate::figure::thresholds::Criteria;
use crate::figure::verdict::Verdict;
use crate::machine::runs::{MIXED, Machine};
use crate::output::text::{WHAT_A_FLOOR_IS, marked};
use latfloor::record::{Kind, Quantity, rounded};
use latfloor::term::document::{Cell, Column, Document, Table};
use latfloor::term::text::bounded_name;
use latfloor::term::units::time;
use serde::Serialize;

pub const LETTERS: [&str; 5] = ["A", "B", "C", "D", "E"];

#[derive(Serialize)]
struct Entry {
    /// The p50 stands in for a floor that is missing.
    basis: Quantity,
    ns: f64,
    /// Against the first machine. `None` for that one, and where the two are not of the same work or basis.
    verdict: Option<Verdict>,
    #[serde(skip)]
    is_of_other_work: bool,
}

#[derive(Serialize)]
struct Row {
    id: String,
    name: String,
    /// These have an entry for each machine.
    floor: Vec<Option<Entry>>,
    p99: Vec<Option<Entry>>,
    #[serde(skip)]
    excuses: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Headlines(Vec<Row>);

/// The rows for these cases, each with its name in everyday words, or else its id. Runs that lack some of the
/// headline cases fill their places with others.
pub fn ids_and_names(ids: Vec<&str>) -> Vec<(&str, &str)> {
    let mut rows = Vec::from(HEADLINES);
    rows.retain(|(id, _)| ids.contains(id));
    for id in ids {
        if rows.len() < HEADLINES.len() && rows.iter().all(|(known, _)| *known != id) {
            rows.push((id, id));
        }
    }
    rows
}

fn floor(case: &CaseFigures) -> Option<Figure> {
    let floor = case.get(Quantity::Floor).filter(|floor| floor.is_firm());
    floor.or(case.get(Quantity::P50)).cloned()
}

fn p99(case: &CaseFigures) -> Option<Figure> {
    case.get(Quantity::P99)?.of_all_samples()
}

impl Headlines {
    pub fn of(machines: &[Machine], threshold_percent: f64) -> Self {
        let tests = HEADLINES.len() * (machines.len() - 1);
        let entries = |id: &str, figure_of: fn(&CaseFigures) -> Option<Figure>| {
            let figure = |machine: &Machine| figure_of(machine.case(id).ok()?);
            let first = figure(&machines[0]);
            let entry = |(position, machine): (usize, &Machine)| {
                let own = figure(machine)?;
                let first = first.as_ref().filter(|_| position > 0);
                let criteria = Criteria {
                    threshold_percent,
                    same_setup: is_same_cpu_model(&machines[0].host, &machine.host),
                    ..Criteria::BETWEEN_MACHINES
                };
                let alike =
                    first.filter(|it| it.identity == own.identity && it.quantity == own.quantity);
                let verdict =
                    alike.map(|first| Change::between(first, &own, criteria).verdict_among(tests));
                Some(Entry {
                    basis: own.quantity,
                    ns: rounded(own.value()),
                    verdict,
                    is_of_other_work: first.is_some_and(|first| first.identity != own.identity),
                })
            };
            machines.iter().enumerate().map(entry).collect()
        };

        let row = |(id, name): (&str, &str)| {
            let excuse = |machine: &Machine| machine.case(id).err().unwrap_or("-");
            Row {
                id: id.into(),
                name: name.into(),
                floor: entries(id, floor),
                p99: entries(id, p99),
                excuses: machines.iter().map(excuse).collect(),
            }
        };

        let cases = machines.iter().flat_map(|machine| &machine.cases);
        let measured = cases
            .filter(|case| case.kind == Kind::Latency)
            .map(|case| &case.identity.id);
        let failed = machines
            .iter()
            .flat_map(|machine| &machine.failed)
            .filter(|id| is_headline(id));
        let ids = measured.chain(failed).map(String::as_str).collect();
        Self(ids_and_names(ids).into_iter().map(row).collect())
    }

    fn machines(&self) -> usize {
        self.0.first().map_or(0, |row| row.floor.len())
    }

    fn table(&self, title: &str, quantities: &[Quantity]) -> Table {
        let mut table = Table::new(title, &["operation"]);
        if quantities.contains(&Quantity::P99) {
            table.legend = self.legend();
        }
        for name in quantities.iter().copied().map(super::view::name) {
            for letter in &LETTERS[..self.machines()] {
                let title = match self.machines() {
                    1 => name,
                    _ => &format!("{letter} {name}"),
                };
                table.columns.push(Column::of_figures(title));
            }
        }

        for row in &self.0 {
            let mut cells = vec![Cell::from(bounded_name(&row.name))];
            for quantity in quantities {
                let entries = match quantity {
                    Quantity::Floor => &row.floor,
                    _ => &row.p99,
                };
                for (entry, excuse) in entries.iter().zip(&row.excuses) {
                    cells.push(entry.as_ref().map_or((*excuse).into(), Entry::cell));
                }
            }
            table.row(cells);
        }
        table
    }

    fn legend(&self) -> String {
        let rows = self.0.iter();
        let entries = rows.flat_map(|row| row.floor.iter().chain(&row.p99).flatten());
        let any = |holds: fn(&Entry) -> bool| entries.clone().any(holds);

        let mut legend = WHAT_A_FLOOR_IS.to_owned();
        if any(|entry| entry.basis == Quantity::P50) {
            legend +=
                " Where it is missing or very uncertain, the typical time stands in brackets.";
        }
        if self.machines() > 1 {
            legend += " ▲ is slower than A and ▼ faster; a difference without a mark may be noise.";
        }
        if any(|entry| entry.is_of_other_work) {
            legend += " * had other settings or timed code than in A, and is not compared.";
        }
        if self.0.iter().any(|row| row.excuses.contains(&MIXED)) {
            legend += " Runs that are mixed differ in a case's arguments, settings or timed code.";
        }
        if self.0.len() == HEADLINES.len() && self.0.iter().any(|row| !is_headline(&row.id)) {
            legend += " It shows seven cases at most.";
        }
        legend
    }

    pub fn document(&self) -> Document {
        let mut document = Document::default();
        // More would not fit on a line.
        if self.machines() <= 2 {
            document.table(self.table("Latency floor and tail", &[Quantity::Floor, Quantity::P99]));
        } else {
            document.table(self.table("Latency floor", &[Quantity::Floor]));
            document.table(self.table("Tail", &[Quantity::P99]));
        }
        document
    }
}

impl Entry {
    fn cell(&self) -> Cell {
        let text = match self.basis {
            Quantity::P50 => format!("({})", time(self.ns)),
            _ => time(self.ns),
        };
        if self.is_of_other_work {
            return format!("* {text}").into();
        }
        marked(text, self.verdict.and_then(Verdict::is_slower))
    }
}
