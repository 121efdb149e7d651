//! Reference machines, and the range of their figures.

use crate::figure::Figure;
use crate::figure::identity::Identity;
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::running::worth_a_boot;
use crate::machine::runs::Machine;
use latfloor::record::{Case, Host, Kind, Quantity, Record};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::summary::machine;
use latfloor::term::units::{plural, time};
use serde::{Deserialize, Serialize};

/// Its median depends on which CPUs a machine has.
const MATRIX: &str = "cores/pairs";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReferenceMachine {
    pub name: String,
    pub machine: String,
    pub runs: usize,
    pub mitigations: Vec<Mechanism>,
    pub idle_driver: String,
    /// Each case's p50, and its floor at the lowest core-to-core latency if that is firm.
    figures: Vec<Figure>,
}

/// The mitigations that slow a probe on this host.
pub fn paid_mitigations(host: &Host) -> Vec<Mechanism> {
    let paid = worth_a_boot(host).into_iter();
    paid.map(|running| running.mechanism)
        .filter(|mechanism| !mechanism.is_a_catch_all())
        .collect()
}

impl ReferenceMachine {
    /// The machines that `scripts/tables.py` summarised from `results/machines/`.
    pub fn built_in() -> Vec<Self> {
        serde_json::from_str(include_str!("machines.json")).unwrap_or_default()
    }

    pub fn of(runs: &Machine) -> Self {
        let mut figures = Vec::new();
        for case in &runs.cases {
            let id = &case.identity.id;
            if case.kind == Kind::Latency && id != MATRIX && !runs.diskless.contains(id) {
                let floors = case.floors().into_iter();
                figures.extend(floors.filter(|floor| floor.is_firm()).take(1).cloned());
                figures.extend(case.get(Quantity::P50).cloned());
            }
        }
        Self {
            name: runs.name.clone(),
            machine: machine(&runs.host),
            runs: runs.runs,
            mitigations: paid_mitigations(&runs.host),
            idle_driver: runs.host.idle_driver.clone(),
            figures,
        }
    }

    pub fn of_run(record: &Record) -> Self {
        Self::of(&Machine::of_runs(std::slice::from_ref(record), &[]))
    }

    /// Whether it has this host's CPU, hypervisor, kernel and mitigations, as the host itself would.
    pub fn is_like(&self, host: &Host) -> bool {
        self.machine == machine(host) && self.mitigations == paid_mitigations(host)
    }

    /// `None` unless it ran the case with the same settings and revision.
    pub fn figure(&self, identity: &Identity, quantity: Quantity) -> Option<&Figure> {
        let mut figures = self.figures.iter();
        figures.find(|figure| figure.quantity == quantity && *figure.identity == *identity)
    }
}

pub fn noun<'a>(machines: impl IntoIterator<Item = &'a ReferenceMachine>) -> &'static str {
    let is_guest = |reference: &ReferenceMachine| reference.machine.contains(", under ");
    if machines.into_iter().all(is_guest) {
        "VM"
    } else {
        "machine"
    }
}

/// "4 reference VMs".
pub fn counted<'a>(machines: impl IntoIterator<Item = &'a ReferenceMachine>) -> String {
    let machines = Vec::from_iter(machines);
    plural(
        machines.len() as u64,
        &format!("reference {}", noun(machines)),
    )
}

/// The figures of the reference machines in one case.
pub struct Range<'a> {
    /// Those that have a figure, the fastest first.
    pub machines: Vec<&'a ReferenceMachine>,
    pub low: f64,
    pub high: f64,
    /// The floor or the p50.
    pub quantity: Quantity,
}

impl<'a> Range<'a> {
    /// Of floors, or of p50s if no machine has a floor. `None` if none of them ran the case.
    pub fn of(
        case: &Case,
        machines: impl IntoIterator<Item = &'a ReferenceMachine> + Clone,
    ) -> Option<Self> {
        Self::by(Quantity::Floor, case, machines.clone())
            .or_else(|| Self::by(Quantity::P50, case, machines))
    }

    pub fn by(
        quantity: Quantity,
        case: &Case,
        machines: impl IntoIterator<Item = &'a ReferenceMachine>,
    ) -> Option<Self> {
        let identity = Identity::of(case);
        let with_figure = |machine: &'a ReferenceMachine| {
            Some((machine, machine.figure(&identity, quantity)?.value()))
        };
        let mut all = Vec::from_iter(machines.into_iter().filter_map(with_figure));
        all.order_by_number(|(_, ns)| *ns);

        Some(Self {
            low: all.first()?.1,
            high: all.last()?.1,
            machines: all.into_iter().map(|(machine, _)| machine).collect(),
            quantity,
        })
    }

    /// "131 ns to 1.00 µs".
    pub fn ends(&self) -> String {
        match [self.low, self.high].map(time) {
            [low, high] if low == high => low,
            [low, high] => format!("{low} to {high}"),
        }
    }

    /// The ends, in brackets if they are not floors.
    pub fn cell(&self) -> String {
        if self.quantity == Quantity::Floor {
            self.ends()
        } else {
            format!("({})", self.ends())
        }
    }

    /// Counts only the machines that the range comes from.
    pub fn counted(&self) -> String {
        counted(self.machines.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{beside_neighbour, case, record};

    fn machine(case: Case) -> ReferenceMachine {
        ReferenceMachine::of_run(&record([case]))
    }

    fn ends(ours: Case, machines: &[ReferenceMachine]) -> Option<(f64, f64, bool)> {
        let range = Range::of(&ours, machines)?;
        Some((
            range.low.round(),
            range.high.round(),
            range.quantity == Quantity::Floor,
        ))
    }

    #[test]
    fn unsure_floors_count_only_where_several_runs_have_one() {
        let unsure = |ns: f64| {
            let mut case = beside_neighbour(ns, 0.1);
            case.floor.as_mut().unwrap().high = Some(2.0 * ns);
            record([case])
        };
        let floor = |runs: &[Record]| {
            let machine = ReferenceMachine::of(&Machine::of_runs(runs, &[]));
            let floor = machine.figure(&Identity::of(&runs[0].cases[0]), Quantity::Floor);
            floor.map(Figure::value)
        };
        assert_eq!(floor(&[unsure(100.0)]), None);
        assert_eq!(floor(&[unsure(100.0), unsure(120.0)]), Some(110.0));
    }

    #[test]
    fn a_range_never_mixes_floors_with_p50s() {
        let machines = [
            case("a/b", &[80.0]),
            beside_neighbour(130.0, 0.1),
            beside_neighbour(170.0, 0.1),
        ]
        .map(machine);
        assert_eq!(
            ends(case("a/b", &[1.0]), &machines),
            Some((130.0, 170.0, true))
        );
        assert_eq!(
            ends(case("a/b", &[1.0]), &machines[..1]),
            Some((80.0, 80.0, false))
        );
    }

    #[test]
    fn another_revision_or_other_settings_do_not_count() {
        let machines = [machine(case("a/b", &[100.0]))];
        let mut larger = case("a/b", &[100.0]);
        larger.settings.insert("size".into(), 9000.into());
        let revised = Case {
            revision: 1,
            ..case("a/b", &[100.0])
        };
        assert_eq!(
            [ends(larger, &machines), ends(revised, &machines)],
            [None; 2]
        );
    }
}
