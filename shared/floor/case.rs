//! One case's floors, from the slices of its rounds.

use super::interval;
use super::reason::NoFloor;
use super::states::{HardwareStates, SliceClass, SliceClassifier, is_crowded, share_of};
use crate::record::distribution::Distribution;
use crate::record::{
    Case, CaseSum, Floor, Population, Populations, RoundFloor, RoundSlices, Slice, Status,
    encoding, rounded,
};
use crate::statistics::order::{TRIM, median, trimmed_mean};
use crate::statistics::sorting::Sorting;

/// A round needs this many quiet slices to give a floor. A case needs this many such rounds, unless
/// it had fewer rounds in all.
const FEWEST_SLICES: usize = 3;
const FEWEST_ROUNDS: usize = 2;

pub(super) fn slices_in<'a>(rounds: impl IntoIterator<Item = &'a RoundSlices>) -> Vec<&'a Slice> {
    rounds.into_iter().flat_map(|round| &round.slices).collect()
}

fn cycles(slice: &Slice) -> f64 {
    slice.ns * f64::from(slice.before.ghz + slice.after.ghz) / 2.0
}

fn core_to_core_ns(slices: &[&Slice]) -> Option<f64> {
    let peers = slices.iter().filter_map(|slice| slice.after.peer);
    median(peers.map(|peer| f64::from(peer.core_to_core_ns)))
}

/// The geometric mean, trimmed as a comparison trims it.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = values.map(f64::ln).collect();
    rounded(trimmed_mean(&logs, TRIM).exp())
}

/// Four digits, for the cases that take a fraction of a nanosecond.
fn finely_rounded(value: f64) -> f64 {
    if value < 10.0 {
        rounded(value * 10.0) / 10.0
    } else {
        rounded(value)
    }
}

fn population(slices: &[&Slice], belongs: impl Fn(&Slice) -> bool) -> Option<Population> {
    let members = slices.iter().filter(|slice| belongs(slice));
    let times: Vec<f64> = members.map(|slice| slice.ns).collect();
    // Bins 2 % wide are all that a chart needs, and keep the record small.
    let coarse_ps = |ns: &f64| (((ns * 1e3).ln() * 50.0).round() / 50.0).exp() as u64;
    let distribution = Distribution::new(times.iter().map(|ns| (coarse_ps(ns), 1)));
    Some(Population {
        share: share_of(slices, belongs)?,
        histogram: encoding::encode(distribution.bins_ps()),
        ns: rounded(median(times)?),
    })
}

/// A case's rounds so far, and the states of the hardware that their slices are judged by.
pub struct CaseSlices<'a> {
    sum: &'a CaseSum,
    slices: Vec<&'a Slice>,
    classifier: SliceClassifier<'a>,
}

impl<'a> CaseSlices<'a> {
    pub fn new(sum: &'a CaseSum, states: &'a HardwareStates) -> Self {
        let slices = slices_in(sum.all_rounds());
        Self {
            sum,
            classifier: SliceClassifier::new(states, &slices),
            slices,
        }
    }

    fn round_floor(&self, round: &RoundSlices, state: SliceClass) -> Option<RoundFloor> {
        let slices = slices_in([round]);
        let quiet = self.classifier.select(&slices, state);
        let ns = median(quiet.iter().map(|slice| slice.ns))?;
        let cycles =
            median(quiet.iter().map(|slice| cycles(slice))).filter(|_| !self.sum.case.waits);
        let floor = RoundFloor {
            number: round.number,
            ns: finely_rounded(ns),
            cycles: cycles.map(finely_rounded),
        };
        (quiet.len() >= FEWEST_SLICES && !is_crowded(&slices) && floor.ns > 0.0).then_some(floor)
    }

    fn round_floors(&self, state: SliceClass) -> Vec<RoundFloor> {
        let rounds = self.sum.all_rounds();
        let mut floors = Vec::from_iter(rounds.filter_map(|round| self.round_floor(round, state)));
        floors.order_by_number(|floor| floor.number.into());
        floors
    }

    /// How many rounds have given the case a floor, at the core-to-core latency that has the most.
    pub fn rounds_with_floor(&self) -> usize {
        let states = self.classifier.states.quiet_classes();
        states
            .map(|state| self.round_floors(state).len())
            .max()
            .unwrap_or(0)
    }

    fn floor_in(&self, state: SliceClass) -> Option<Floor> {
        let case = &self.sum.case;
        let rounds = self.round_floors(state);
        if rounds.is_empty() || rounds.len() < FEWEST_ROUNDS.min(case.rounds.len()) {
            return None;
        }

        let quiet = self.classifier.select(&self.slices, state);
        let mut floor = Floor {
            ns: typical(rounds.iter().map(|round| round.ns)),
            cycles: (!case.waits).then(|| typical(rounds.iter().filter_map(|round| round.cycles))),
            share: share_of(&self.slices, |slice| {
                self.classifier.classify(slice) == state
            })?,
            core_to_core_ns: core_to_core_ns(&quiet).map(rounded),
            rounds,
            ..Floor::default()
        };
        if floor.rounds.len() == 1 {
            let times = Vec::from_iter(quiet.iter().map(|slice| slice.ns));
            let cycles = Vec::from_iter(quiet.iter().map(|slice| cycles(slice)));
            interval::add_interval_within_round(&mut floor, &times, &cycles);
        } else {
            interval::add_interval(&mut floor);
        }
        Some(floor)
    }

    /// The case's floor at each core-to-core latency, lowest first, with the class of the slices that
    /// it rests on.
    fn floors(&self) -> impl Iterator<Item = (Floor, SliceClass)> {
        let states = self.classifier.states.quiet_classes();
        states.filter_map(|state| Some((self.floor_in(state)?, state)))
    }

    /// An empty core sleeps more deeply than a shared one, so waking it can take longer. That is no
    /// floor.
    fn is_slower_alone(&self, floor: &Floor) -> bool {
        let shared = self.classifier.select(&self.slices, SliceClass::Shared);
        let is_well_seen = shared.len() * 10 >= self.slices.len();
        let shared_ns = median(shared.iter().map(|slice| slice.ns));
        self.sum.case.waits && is_well_seen && shared_ns.is_some_and(|ns| floor.ns > 1.1 * ns)
    }

    fn why_none(&self) -> NoFloor {
        let case = &self.sum.case;
        let watches_its_cpus = case.stalls.is_some();
        if !case.kind.makes_samples() {
            NoFloor::Lasting("it counts interruptions, and times no operation")
        } else if is_crowded(&self.slices) {
            NoFloor::Crowded
        } else if !self.slices.is_empty() {
            if self.classifier.states.empty_core.is_some() {
                NoFloor::RarelyAlone
            } else {
                NoFloor::NeverEmpty
            }
        } else if case.cpus.len() > 1 && !watches_its_cpus {
            NoFloor::Lasting("the other CPU did not answer when asked whether its core was free")
        } else {
            NoFloor::Lasting(
                "there was no time between its samples to check whether the core was free",
            )
        }
    }

    fn floor_or_reason(&self, nearest: Option<Floor>) -> Result<Floor, NoFloor> {
        match nearest {
            Some(floor) if self.is_slower_alone(&floor) => Err(NoFloor::Lasting(
                "it was slower with the core to itself, as when a neighbour keeps a core awake",
            )),
            Some(floor) => Ok(floor),
            None => Err(self.why_none()),
        }
    }

    pub fn nearest_floor(&self) -> Result<Floor, NoFloor> {
        self.floor_or_reason(self.floors().next().map(|(floor, _)| floor))
    }

    /// `alone` is the class of the slices that the nearest floor rests on.
    fn populations(&self, alone: Option<SliceClass>) -> Populations {
        let slices = slices_in(&self.sum.regular_rounds);
        let of_class =
            |class| population(&slices, |slice| self.classifier.classify(slice) == class);
        Populations {
            alone: alone.and_then(of_class),
            shared: of_class(SliceClass::Shared),
            crowded: population(&slices, |slice| slice.crowded),
        }
    }

    /// The case as a record holds it.
    pub fn to_case(&self) -> Case {
        let mut case = self.sum.total();
        if case.status != Status::Ok {
            return case;
        }

        let mut floors = self.floors();
        let (nearest, alone) = floors.next().unzip();
        match self.floor_or_reason(nearest) {
            Ok(floor) => {
                case.floor = Some(floor);
                case.floor_reason = None;
                case.other_floors = floors.map(|(floor, _)| floor).collect();
            }
            // If a round has given a reason, that one is more specific, and is kept.
            Err(why) => _ = case.floor_reason.get_or_insert(why.to_string()),
        }
        case.populations =
            Some(self.populations(alone)).filter(|found| *found != Populations::default());

        for (round, sliced) in case.rounds.iter_mut().zip(&self.sum.regular_rounds) {
            let slices = slices_in([sliced]);
            round.core_to_core_ns = core_to_core_ns(&slices).map(f64::round);
            round.shared = self.classifier.states.share_of_neighbour(&slices);
        }
        case
    }
}
