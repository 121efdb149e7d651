//! Comparing two sides' floors at the same core-to-core latency, and using the witnesses to tell
//! which changes came from the state of the hardware.

use super::criteria::Criteria;
use super::entries::{Entries, RoundValue, pairs_of, values_of};
use super::values::{FEWEST_ROUNDS, SamplingUnit};
use super::verdict::{Change, Note, Verdict};
use latfloor::record::{Case, Floor, SAME_CORE_TO_CORE_FACTOR};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

/// A floor is interpolated between the clock's steps, and resolves about this fraction of a step.
const PART_OF_A_STEP: f64 = 0.25;

/// The state of the hardware may explain a change that is up to this factor larger than the
/// slowdown which that state was seen to cause.
const ALLOWANCE: f64 = 1.25;

/// The largest slowdown that is blamed on a neighbour. It can take half of the core, and cost a
/// little more by evicting from the caches.
const LARGEST_SLOWDOWN: f64 = 2.2;

/// One side's neighbour is assumed to cause at most this many times the slowdown of the other's.
const NEIGHBOURS_DIFFER: f64 = 1.5;

/// A neighbour that was present for less than this share of the time explains no change.
const LEAST_SHARE: f64 = 0.1;

#[derive(Debug)]
pub struct Floors {
    pub change: Change,
    /// The core-to-core latency at each side's floor, for a case that uses two CPUs.
    pub core_to_core_ns: Option<[f64; 2]>,
    states: [HardwareState; 2],
}

/// What the witnesses saw during one side's rounds of a case.
#[derive(Debug, Clone, Copy)]
struct HardwareState {
    /// The share of the time in which the case had its cores to itself.
    at_floor: f64,
    /// The share of the time in which a neighbour was using one of them.
    shared: f64,
    /// The factor by which a neighbour slowed the case.
    slowdown: f64,
    ghz: Option<f64>,
    /// The median core-to-core latency over all rounds.
    core_to_core_ns: Option<f64>,
}

impl HardwareState {
    /// The largest factor by which a neighbour can have made this side slower than `faster`. The
    /// slowdown that this side measured is capped. Otherwise a regression that shows only beside a
    /// neighbour would be blamed on the neighbour.
    fn neighbours_part(self, faster: Self) -> f64 {
        let slowdown = self.slowdown.min(LARGEST_SLOWDOWN);
        if faster.shared < LEAST_SHARE {
            return slowdown;
        }
        let slowdown = slowdown.min(NEIGHBOURS_DIFFER * faster.slowdown);
        if self.shared > faster.shared {
            slowdown
        } else {
            (slowdown / faster.slowdown).max(1.0)
        }
    }
}

/// One side's floors at one core-to-core latency.
struct SideFloors<'a> {
    round_values: Vec<RoundValue<'a>>,
    core_to_core_ns: Option<f64>,
    state: HardwareState,
}

impl<'a> SideFloors<'a> {
    fn at(entries: &Entries<'a>, core_to_core_ns: Option<f64>) -> Option<Self> {
        let mut round_values = Vec::new();
        let mut found: Vec<(&Case, &Floor)> = Vec::new();
        for &(record, case) in entries.measured() {
            let Some(floor) = case
                .floors()
                .into_iter()
                .find(|floor| floor.is_at(core_to_core_ns))
            else {
                continue;
            };
            found.push((case, floor));
            for round in &floor.rounds {
                round_values.push(RoundValue {
                    record,
                    round: Some(round.number),
                    value: round.ns,
                });
            }
        }

        let typical = |figure: fn(&Case, &Floor) -> Option<f64>| {
            median(found.iter().filter_map(|(case, floor)| figure(case, floor)))
        };
        let state = HardwareState {
            at_floor: typical(|case, _| Some(case.populations.as_ref()?.alone.as_ref()?.share))
                .unwrap_or(0.0),
            shared: typical(|case, _| Some(case.shared()?.share)).unwrap_or(0.0),
            slowdown: typical(|case, floor| Some(case.shared()?.ns / floor.ns)).unwrap_or(1.0),
            ghz: typical(|_, floor| Some(floor.cycles? / floor.ns)),
            core_to_core_ns: typical(|case, _| {
                median(case.rounds.iter().filter_map(|round| round.core_to_core_ns))
            }),
        };
        let core_to_core_ns = typical(|_, floor| floor.core_to_core_ns);
        (!round_values.is_empty()).then_some(Self {
            round_values,
            core_to_core_ns,
            state,
        })
    }

    /// One for each core-to-core latency that the side saw, the lowest first.
    fn all(entries: &Entries<'a>) -> Vec<Self> {
        let mut floors: Vec<&Floor> = entries
            .measured()
            .flat_map(|(_, case)| case.floors())
            .collect();
        floors.order_by_key(|floor| floor.core_to_core_ns.map(|ns| ns as u64));
        floors.dedup_by(|farther, nearer| farther.is_at(nearer.core_to_core_ns));
        floors
            .iter()
            .filter_map(|floor| Self::at(entries, floor.core_to_core_ns))
            .collect()
    }
}

fn between(a: &SideFloors, b: &SideFloors, criteria: Criteria, step_ns: f64) -> Floors {
    // A pair is lost if a neighbour kept either of its rounds from having a floor. Where many are
    // lost, an unpaired test of all the rounds has more power.
    let enough_pairs = FEWEST_ROUNDS.max(a.round_values.len().min(b.round_values.len()) / 2);
    let pairs = pairs_of(&a.round_values, &b.round_values)
        .filter(|(pairs, _)| criteria.interleaved && pairs.ns.len() >= enough_pairs);
    let (from, to) =
        pairs.unwrap_or_else(|| (values_of(&a.round_values), values_of(&b.round_values)));

    let mut change = Change::of_floors(
        &from,
        &to,
        criteria.threshold_percent / 100.0,
        step_ns * PART_OF_A_STEP,
    );
    if criteria.interleaved {
        change.allow_no_drift();
    }
    Floors {
        change,
        core_to_core_ns: a.core_to_core_ns.zip(b.core_to_core_ns).map(Into::into),
        states: [a.state, b.state],
    }
}

/// `None` where a side has no floor.
pub fn compare([a, b]: &[Entries; 2], criteria: Criteria) -> Option<Floors> {
    let step_ns = a.step_ns().max(b.step_ns());
    let sides_a = SideFloors::all(a);
    let mut nearest = between(
        sides_a.first()?,
        SideFloors::all(b).first()?,
        criteria,
        step_ns,
    );
    // Between different machines or CPUs, the core-to-core latency is part of what is compared.
    if !criteria.same_setup {
        return Some(nearest);
    }

    let in_common = sides_a.iter().filter_map(|from| {
        Some(between(
            from,
            &SideFloors::at(b, from.core_to_core_ns)?,
            criteria,
            step_ns,
        ))
    });
    let testable_first = in_common.min_by_key(|floors| !floors.change.was_tested());
    testable_first.or_else(|| {
        nearest.change.withhold(Note::NoCommonCoreToCore);
        Some(nearest)
    })
}

/// Puts the slower side's value first. `None` if neither side is slower, or if the rounds are
/// paired, since both sides then saw the same hardware.
fn slower_first<T: Copy>(change: &Change, [a, b]: [T; 2]) -> Option<[T; 2]> {
    match change.verdict {
        _ if change.unit == SamplingUnit::PairedRounds => None,
        Verdict::Slower => Some([b, a]),
        Verdict::Faster => Some([a, b]),
        Verdict::Same | Verdict::Unclear => None,
    }
}

/// The factor by which the slower side is slower.
fn size(change: &Change) -> f64 {
    change.a.max(change.b) / change.a.min(change.b)
}

/// The share of a case's time in which a neighbour was using its core. It is 1 for a run that never
/// saw an empty core, and `None` without witnesses.
pub fn shared_share(entries: &Entries) -> Option<f64> {
    let mut shares = Vec::new();
    for (record, case) in entries
        .measured()
        .filter(|(_, case)| case.kind.makes_samples())
    {
        shares.push(match record.witnesses.as_ref()?.empty_core_width {
            Some(_) => case.shared().map_or(0.0, |shared| shared.share),
            None => 1.0,
        });
    }
    median(shares)
}

/// For a case with no floors to compare: takes away a verdict that a neighbour may account for,
/// and returns it.
pub fn discount_neighbour(change: &mut Change, shared: [f64; 2]) -> Option<Verdict> {
    let [slower, faster] = slower_first(change, shared)?;
    (slower > faster + LEAST_SHARE && size(change) <= LARGEST_SLOWDOWN)
        .then(|| change.explain_away(Note::Neighbour))
}

impl Floors {
    /// Takes away a verdict that the frequency accounts for, and returns it.
    pub fn discount_frequency(&mut self, threshold_percent: f64) -> Option<Verdict> {
        let [slower, faster] = slower_first(&self.change, self.states)?;
        let in_cycles = size(&self.change) * slower.ghz? / faster.ghz?;
        (in_cycles <= 1.0 + threshold_percent / 100.0)
            .then(|| self.change.explain_away(Note::Frequency))
    }

    /// As `discount_frequency`, for a percentile whose sides had no core-to-core latency in common.
    pub fn discount_core_to_core(&self, change: &mut Change) -> Option<Verdict> {
        let [slower, faster] = slower_first(change, self.core_to_core_ns?)?;
        let explains = self.change.note == Some(Note::NoCommonCoreToCore)
            && size(change) <= ALLOWANCE * slower / faster;
        explains.then(|| change.explain_away(Note::CoreToCoreMoved))
    }

    /// Takes away the verdict on a p50 that moved while the floor did not, if a neighbour or a
    /// higher core-to-core latency accounts for the change.
    pub fn explain_p50(&self, p50: &mut Change) {
        let Some([slower, faster]) = slower_first(p50, self.states) else {
            return;
        };
        let floors_part = (self.change.b / self.change.a).ln() / (p50.b / p50.a).ln();
        let floor_moved = self.change.verdict == p50.verdict || floors_part > 0.5;
        if slower.at_floor >= 0.75 || floor_moved {
            return;
        }

        let latency_ratio = slower
            .core_to_core_ns
            .zip(faster.core_to_core_ns)
            .map_or(1.0, |(slower, faster)| slower / faster);
        let allowed = slower.neighbours_part(faster) * ALLOWANCE;
        if latency_ratio > SAME_CORE_TO_CORE_FACTOR && size(p50) <= latency_ratio * allowed {
            p50.explain_away(Note::CoreToCoreMoved);
        } else if slower.shared >= LEAST_SHARE && size(p50) <= allowed {
            p50.explain_away(Note::Neighbour);
        }
    }

    /// As `explain_p50`, but stricter, because a tail has many other causes: only a neighbour
    /// counts, and it must have been present for clearly more of the slower side's time.
    pub fn explain_p99(&self, p99: &mut Change) {
        if let Some([slower, faster]) = slower_first(p99, self.states)
            && slower.shared > 1.5 * faster.shared
            && size(p99) <= ALLOWANCE * slower.neighbours_part(faster)
            && self.change.verdict != p99.verdict
        {
            p99.explain_away(Note::Neighbour);
        }
    }
}
