//! The change in one case, by the quantities that its kind is judged on.

use crate::figure::case::{is_steady, missed_its_cache};
use crate::figure::change::Change;
use crate::figure::means::Means;
use crate::figure::sample::{Figure, Measured, Unit};
use crate::figure::thresholds::Criteria;
use crate::figure::values::SamplingUnit;
use crate::figure::verdict::{Note, Verdict};
use crate::store::selection::is_users_own;
use latfloor::record::{Implementation, Kind, Quantity};
use latfloor::term::naming::title;
use serde::ser::{Serialize, SerializeMap, Serializer};

#[derive(serde::Serialize)]
pub struct Floors {
    #[serde(flatten)]
    pub change: Change,
    /// The core-to-core latency at each side's floor, for a case that uses two CPUs.
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<[f64; 2]>,
}

pub struct CaseChange {
    pub id: String,
    pub implementation: Implementation,
    pub kind: Kind,
    pub is_steady: bool,
    /// Whether it can fail a check. A case that only checks the method can't, unless it was named.
    pub gates: bool,
    /// Whether B missed the cache that the case should measure, and A did not.
    pub newly_missed_cache: bool,
    /// The change in the p50, or for interruptions in the time lost.
    pub usual: Change,
    /// The change in the p99, or for interruptions in the rate of stalls.
    pub tail: Option<Change>,
    /// For a command, whose rounds have too few runs for a tail.
    pub cpu_time: Option<Change>,
    pub floors: Option<Floors>,
    /// Each side's p50 and p99, whether or not they are judged.
    pub p50s: [f64; 2],
    pub p99s: [f64; 2],
    /// For the user's own case, where they surely differ more than the typical times do.
    pub means: Option<Means>,
}

/// One of a case's figures.
pub struct FigureChange<'a> {
    pub case: &'a CaseChange,
    pub quantity: Quantity,
    pub change: &'a Change,
}

/// The floors at the lowest core-to-core latency that both sides met, or else at each side's lowest.
fn floors([a, b]: [&[Measured]; 2], criteria: Criteria) -> Option<Floors> {
    let between = |from: &Figure, to: &Figure| Floors {
        change: Change::between(from, to, criteria),
        core_to_core_ns: from
            .core_to_core_ns()
            .zip(to.core_to_core_ns())
            .map(Into::into),
    };
    let floors_of_a = Figure::floors(a);

    // Between different machines or CPUs, the core-to-core latency is part of what is compared.
    let in_common = floors_of_a
        .iter()
        .filter(|_| criteria.same_setup)
        .filter_map(|from| Some(between(from, &Figure::floor_at(b, from.core_to_core_ns())?)));
    in_common
        .min_by_key(|floors| !floors.change.was_tested())
        .or_else(|| Some(between(floors_of_a.first()?, Figure::floors(b).first()?)))
}

fn change([a, b]: [&[Measured]; 2], quantity: Quantity, criteria: Criteria) -> Option<Change> {
    let from = Figure::by_round(a, quantity)?;
    let to = Figure::by_round(b, quantity)?;
    Some(Change::between(&from, &to, criteria))
}

impl CaseChange {
    /// `None` unless both sides have a result. The verdicts are yet to be given.
    pub fn between(sides: [&[Measured]; 2], gates: bool, criteria: Criteria) -> Option<Self> {
        // The kind is taken from a measured case, because the first release did not record that of
        // a failed one.
        let (_, first) = sides[0].first()?;
        let kind = first.kind;
        let typical = |quantity| {
            sides.map(|side| {
                Figure::by_round(side, quantity).map_or(0.0, |figure| {
                    figure
                        .values(SamplingUnit::Rounds, Unit::Nanoseconds)
                        .typical()
                })
            })
        };

        let has_valid_run = |side: &[Measured]| {
            side.iter()
                .any(|(record, case)| !missed_its_cache(record, case))
        };

        let usual = change(sides, kind.usual(), criteria)?;
        let means = if is_users_own(&first.id) {
            Means::apart(first, sides[1].first()?.1)
        } else {
            None
        };
        Some(Self {
            id: first.id.clone(),
            implementation: first.implementation,
            kind,
            is_steady: sides.concat().iter().all(|(_, case)| is_steady(case)),
            gates,
            newly_missed_cache: sides.map(has_valid_run) == [true, false],
            p50s: match kind {
                Kind::Latency => [usual.a, usual.b],
                Kind::Interruptions => typical(Quantity::P50),
            },
            p99s: typical(Quantity::P99),
            usual,
            tail: change(sides, kind.tail(), criteria).filter(|_| !first.is_of_runs()),
            cpu_time: change(sides, Quantity::CpuTime, criteria),
            floors: floors(sides, criteria),
            means: means.filter(|means| means.is_sure),
        })
    }

    pub fn title(&self) -> String {
        title(&self.id, self.implementation)
    }

    pub fn of(&self, quantity: Quantity) -> Option<&Change> {
        if quantity == Quantity::Floor {
            return self.floors.as_ref().map(|floors| &floors.change);
        }
        if quantity == Quantity::CpuTime {
            return self.cpu_time.as_ref();
        }
        if quantity == self.kind.usual() {
            return Some(&self.usual);
        }
        self.tail.as_ref().filter(|_| quantity == self.kind.tail())
    }

    /// The quantity that the case is judged by first: its floor if that could be tested, and
    /// otherwise the usual one for its kind.
    pub fn lead(&self) -> Quantity {
        if self.of(Quantity::Floor).is_some_and(Change::was_tested) {
            Quantity::Floor
        } else {
            self.kind.usual()
        }
    }

    pub fn leading(&self) -> &Change {
        self.of(self.lead()).unwrap_or(&self.usual)
    }

    /// Takes away a verdict on the typical time that the averages contradict, where no tail is judged to show that. Of
    /// one program on two sides, only a rise of the average counts.
    pub(super) fn check_means(&mut self, is_versus: bool) -> Option<Means> {
        let means = self
            .means
            .filter(|_| self.tail.is_none() && self.usual.was_tested())?;
        if means.verdict() == self.usual.verdict || !is_versus && means.verdict() == Verdict::Faster
        {
            return None;
        }
        self.usual.withhold(Note::UnevenRuns);
        Some(means)
    }

    /// Takes away all of its verdicts, because the sides did not measure the same thing.
    pub fn withhold(&mut self, why: Note) {
        let floor = self.floors.as_mut().map(|floors| &mut floors.change);
        for change in self
            .tail
            .iter_mut()
            .chain(&mut self.cpu_time)
            .chain([&mut self.usual])
            .chain(floor)
        {
            change.withhold(why);
        }
    }

    /// Whether its records were timed by different code, so that its figures say nothing.
    pub fn was_revised(&self) -> bool {
        self.usual.note == Some(Note::DifferentRevision)
    }

    pub fn figure(&self, quantity: Quantity) -> Option<FigureChange<'_>> {
        Some(FigureChange {
            case: self,
            quantity,
            change: self.of(quantity)?,
        })
    }

    pub fn figures(&self) -> impl Iterator<Item = FigureChange<'_>> {
        let quantities = [
            Quantity::Floor,
            self.kind.usual(),
            Quantity::CpuTime,
            self.kind.tail(),
        ];
        quantities
            .into_iter()
            .filter_map(|quantity| self.figure(quantity))
    }

    /// Whether something holds for any of its figures.
    pub fn any(&self, holds: fn(&Change) -> bool) -> bool {
        self.figures().any(|figure| holds(figure.change))
    }

    /// Whether it is steady, and yet only its p50 could be judged, which takes a far larger change.
    pub fn lacks_floors(&self) -> bool {
        self.is_steady && self.kind == Kind::Latency && self.lead() != Quantity::Floor
    }

    /// A steady case's cache is the core's own, so missing it may well be a regression.
    pub fn may_hide_regression(&self) -> bool {
        self.is_steady && self.newly_missed_cache && self.usual.note == Some(Note::MissedCache)
    }

    pub fn regressed(&self) -> bool {
        self.any(|change| change.verdict == Verdict::Slower)
    }

    pub fn looks_far_slower(&self) -> bool {
        self.any(Change::looks_far_slower)
    }
}

/// This is not derived, because the keys depend on the case's kind.
impl Serialize for CaseChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("impl", &self.implementation)?;
        map.serialize_entry("steady", &self.is_steady)?;
        map.serialize_entry("gates", &self.gates)?;
        map.serialize_entry("floor", &self.floors)?;
        if let Some(cpu_time) = &self.cpu_time {
            map.serialize_entry("cpu_time", cpu_time)?;
        }

        let mut p50 = self.usual.clone();
        let mut p99 = self.tail.clone();
        if self.kind == Kind::Interruptions {
            map.serialize_entry("time_lost", &self.usual)?;
            map.serialize_entry("stall_rate", &self.tail)?;

            // A script may read the verdicts of `p50` and `p99` in every case. Here those figures
            // are not judged, so they carry the two verdicts above.
            p50 = p50.lend_verdict(self.p50s[0], self.p50s[1], Note::OfTimeLost);
            p99 = p99.map(|tail| tail.lend_verdict(self.p99s[0], self.p99s[1], Note::OfStallRate));
        }
        map.serialize_entry("p50", &p50)?;
        map.serialize_entry("p99", &p99)?;
        map.end()
    }
}
