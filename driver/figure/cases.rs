//! Reading the figures of cases out of records, and gathering those that are of the same work.

use super::identity::Identity;
use super::{Figure, RunValues, case};
use latfloor::record::{Case, Implementation, Kind, Quantity, Record, Status, is_same_latency};
use latfloor::statistics::sorting::Sorting;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

/// A case that has figures, and the record that it is in.
pub type Measured<'a> = (&'a Record, &'a Case);

/// The figures of one case: one for each quantity, and a floor for each core-to-core latency.
#[derive(Debug, Clone, Default)]
pub struct CaseFigures {
    pub identity: Arc<Identity>,
    pub kind: Kind,
    figures: Vec<Figure>,
}

impl CaseFigures {
    /// Of a case that is `Ok`, or still being measured.
    pub fn of_run(record: &Record, case: &Case) -> Self {
        let blank = RunValues::blank(record, case);
        let identity = Arc::new(Identity::of(case));
        let figure = |quantity, run: Option<RunValues>| {
            Some(Figure {
                identity: identity.clone(),
                quantity,
                runs: vec![run?],
            })
        };

        let mut figures = Vec::new();
        for floor in case.floors() {
            figures.extend(figure(Quantity::Floor, blank.of_floor(case, floor)));
        }
        let others: &[Quantity] = match case.kind {
            Kind::Latency => &[Quantity::CpuTime],
            Kind::Interruptions => &[Quantity::TimeLost, Quantity::StallRate],
        };
        for &quantity in [Quantity::P50, Quantity::P99].iter().chain(others) {
            figures.extend(figure(quantity, blank.by_round(case, quantity)));
        }
        figures.shrink_to_fit();
        Self {
            identity,
            kind: case.kind,
            figures,
        }
    }

    /// Of the runs of one side. Those that missed their cache are left out, unless all did.
    pub fn of(measured: &[Measured]) -> Option<Self> {
        let is_valid = |(record, case): &Measured| !case::missed_its_cache(record, case);
        let has_valid = measured.iter().any(is_valid);
        let kept = measured.iter().filter(|run| is_valid(run) || !has_valid);
        let mut runs = kept.map(|(record, case)| Self::of_run(record, case));

        let mut all = runs.next()?;
        runs.for_each(|later| all.add(later));
        Some(all)
    }

    /// The probes' cases that have valid figures in one record.
    pub fn all_in(record: &Record) -> Vec<Self> {
        let is_valid = |case: &&Case| {
            case.implementation == Implementation::Rust
                && case.status == Status::Ok
                && !case::missed_its_cache(record, case)
        };
        let valid = record.cases.iter().filter(is_valid);
        valid.map(|case| Self::of_run(record, case)).collect()
    }

    /// Joins the cases that have one identity, in the order in which their ids first appear. Each list has the cases
    /// of one record or one machine, whose position its runs then carry.
    pub fn gather(lists: impl IntoIterator<Item = Vec<Self>>) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        let mut places = HashMap::new();
        for (position, cases) in lists.into_iter().enumerate() {
            for mut case in cases {
                let runs = case.figures.iter_mut().flat_map(|figure| &mut figure.runs);
                runs.for_each(|run| run.position = position);

                let place = *places.entry(case.identity.clone()).or_insert(all.len());
                match all.get_mut(place) {
                    Some(known) => known.add(case),
                    None => all.push(case),
                }
            }
        }

        let mut firsts = HashMap::new();
        for (place, case) in all.iter().enumerate() {
            firsts.entry(case.identity.id.clone()).or_insert(place);
        }
        all.order_by_key(|case| firsts[&case.identity.id]);
        all
    }

    fn add(&mut self, later: Self) {
        // Two floors of one run can both be near a third, and must not both join it, or that run would count twice.
        let mut open = Vec::from_iter(0..self.figures.len());
        for figure in later.figures {
            let is_alike = |place: &usize| {
                let known = &self.figures[*place];
                let latencies = [known, &figure].map(|it| it.runs[0].core_to_core_ns);
                known.quantity == figure.quantity
                    && (figure.quantity != Quantity::Floor || is_same_latency(latencies))
            };
            match open.iter().position(is_alike) {
                Some(found) => self.figures[open.remove(found)].runs.extend(figure.runs),
                None => self.figures.push(figure),
            }
        }
    }

    /// What a reader sees for each of these.
    pub fn titles(all: &[Self]) -> Vec<String> {
        let identities = all.iter().map(|case| &*case.identity);
        let title = |identity: &Identity| identity.title_among(identities.clone());
        identities.clone().map(title).collect()
    }

    /// The lowest core-to-core latency first.
    pub fn floors(&self) -> Vec<&Figure> {
        let mut floors = Vec::from_iter(&self.figures);
        floors.retain(|figure| figure.quantity == Quantity::Floor);
        floors.order_by_number(|floor| floor.core_to_core_ns().unwrap_or(0.0));
        floors
    }

    pub fn floor_at(&self, core_to_core_ns: Option<f64>) -> Option<&Figure> {
        let mut floors = self.floors().into_iter();
        floors.find(|floor| is_same_latency([floor.core_to_core_ns(), core_to_core_ns]))
    }

    /// Of several floors, this gives the lowest that the most runs have.
    pub fn get(&self, quantity: Quantity) -> Option<&Figure> {
        if quantity == Quantity::Floor {
            let floors = self.floors().into_iter();
            return floors.min_by_key(|floor| Reverse(floor.runs.len()));
        }
        self.figures.iter().find(|it| it.quantity == quantity)
    }

    /// Its floor, if more than this share of its runs have one, and otherwise the usual figure of its kind.
    pub fn floor_or_usual(&self, share: f64) -> Option<&Figure> {
        let usual = self.get(self.kind.usual());
        let runs = usual.map_or(0, |usual| usual.runs.len());
        let floor = self.get(Quantity::Floor);
        floor
            .filter(|floor| floor.runs.len() as f64 > share * runs as f64)
            .or(usual)
    }
}
