//! The change in one case, by the quantities that its kind is judged on.

use crate::figure::Figure;
use crate::figure::case::is_steady;
use crate::figure::cases::{CaseFigures, Measured};
use crate::figure::change::Change;
use crate::figure::means::Means;
use crate::figure::thresholds::Criteria;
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
    /// Each side's frequency, for a steady floor on one model of CPU.
    #[serde(skip)]
    pub ghz: Option<[f64; 2]>,
}

/// What a case means to a check.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// It only checks the method, and can't fail.
    Control,
    Ordinary,
    /// The user named or brought it, so it passes only if it measured no slower than the threshold.
    Chosen,
}

pub struct CaseChange {
    pub id: String,
    pub implementation: Implementation,
    pub kind: Kind,
    pub is_steady: bool,
    pub role: Role,
    /// Whether B missed the cache that the case should measure, and A did not.
    pub newly_missed_cache: bool,
    /// Whether A has a floor that would show a small change, and B has none to hold against it.
    pub lacks_floor_in_b: bool,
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
    /// For the user's own case, where they differ more than the typical times do, and that is no hiccup.
    pub means: Option<Means>,
    /// Whether B's average is far higher, but through so few rounds that it may be a hiccup.
    pub may_have_slow_runs: bool,
}

/// One of a case's figures.
pub struct FigureChange<'a> {
    pub case: &'a CaseChange,
    pub quantity: Quantity,
    pub change: &'a Change,
}

/// The floors at the lowest core-to-core latency that both sides met, or else at each side's lowest.
fn floors([a, b]: &[CaseFigures; 2], criteria: Criteria) -> Option<Floors> {
    let between = |from: &Figure, to: &Figure| {
        let both = |fact: fn(&Figure) -> Option<f64>| Some([fact(from)?, fact(to)?]);
        Floors {
            change: Change::between(from, to, criteria),
            core_to_core_ns: both(Figure::core_to_core_ns),
            ghz: both(Figure::ghz).filter(|_| criteria.in_cycles),
        }
    };

    // Between different machines or CPUs, the core-to-core latency is part of what is compared.
    let in_common = a
        .floors()
        .into_iter()
        .filter(|_| criteria.same_setup)
        .filter_map(|from| Some(between(from, b.floor_at(from.core_to_core_ns())?)));
    in_common
        .min_by_key(|floors| !floors.change.was_tested())
        .or_else(|| Some(between(a.floors().first()?, b.floors().first()?)))
}

impl CaseChange {
    /// `None` unless both sides have a result. The verdicts are yet to be given.
    pub fn between(measured: [&[Measured]; 2], role: Role, criteria: Criteria) -> Option<Self> {
        let sides = [CaseFigures::of(measured[0])?, CaseFigures::of(measured[1])?];
        let [a, b] = &sides;
        let change = |quantity| {
            Some(Change::between(
                a.get(quantity)?,
                b.get(quantity)?,
                criteria,
            ))
        };
        let values = |quantity| [a, b].map(|side| side.get(quantity).map_or(0.0, Figure::value));
        let is_valid = |side: &CaseFigures| side.get(a.kind.usual()).is_some_and(Figure::is_valid);

        let (_, first) = measured[0].first()?;
        let [rounds_of_a, rounds_of_b] = measured.map(|side| {
            let own = side.iter().filter(|(_, case)| is_users_own(&case.id));
            Vec::from_iter(own.flat_map(|(_, case)| case.rounds.clone()))
        });
        let has_steady_floor = |side: &CaseFigures| side.floors().iter().any(|it| it.is_steady());
        let floors = floors(&sides, criteria);
        let means = Means::apart(&rounds_of_a, &rounds_of_b);
        // Sides that take turns go on until they are sure.
        let counts = |means: &Means| means.is_sure || means.recurs && !criteria.interleaved;
        Some(Self {
            id: first.id.clone(),
            implementation: first.implementation,
            kind: a.kind,
            is_steady: measured.concat().iter().all(|(_, case)| is_steady(case))
                || sides.iter().all(has_steady_floor),
            role,
            newly_missed_cache: is_valid(a) && !is_valid(b),
            lacks_floor_in_b: (has_steady_floor(a) || role == Role::Chosen)
                && !a.floors().is_empty()
                && !floors.as_ref().is_some_and(|it| it.change.was_tested()),
            p50s: values(Quantity::P50),
            p99s: values(Quantity::P99),
            usual: change(a.kind.usual())?,
            tail: change(a.kind.tail()).filter(|_| !first.is_of_runs()),
            cpu_time: change(Quantity::CpuTime),
            floors,
            means: means.filter(counts),
            may_have_slow_runs: means
                .is_some_and(|it| !counts(&it) && it.verdict() == Verdict::Slower),
        })
    }

    /// Whether it can fail a check.
    pub fn gates(&self) -> bool {
        self.role != Role::Control
    }

    pub fn title(&self) -> String {
        title(&self.id, self.implementation)
    }

    pub fn of(&self, quantity: Quantity) -> Option<&Change> {
        Some(self.figure(quantity)?.change)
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

    /// Takes away a verdict on the typical time that the averages contradict. Of one program on two sides, only a
    /// rise of the average counts.
    pub(super) fn check_means(&mut self, is_versus: bool) -> Option<Means> {
        let means = self.means.filter(|_| self.usual.was_tested())?;
        if means.verdict() == self.usual.verdict || !is_versus && means.verdict() == Verdict::Faster
        {
            return None;
        }
        self.usual.withhold(Note::UnevenRuns);
        Some(means)
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        let floor = self.floors.as_mut().map(|floors| &mut floors.change);
        let all = [
            floor,
            Some(&mut self.usual),
            self.cpu_time.as_mut(),
            self.tail.as_mut(),
        ];
        all.into_iter().flatten()
    }

    /// Takes away all of its verdicts, because the sides did not measure the same thing.
    pub fn withhold(&mut self, why: Note) {
        for change in self.changes_mut() {
            change.withhold(why);
        }
    }

    /// Whether its records were timed by different code, so that its figures say nothing.
    pub fn was_revised(&self) -> bool {
        self.usual.note == Some(Note::DifferentRevision)
    }

    pub fn figure(&self, quantity: Quantity) -> Option<FigureChange<'_>> {
        self.figures().find(|figure| figure.quantity == quantity)
    }

    pub fn figures(&self) -> impl Iterator<Item = FigureChange<'_>> {
        let all = [
            (
                Quantity::Floor,
                self.floors.as_ref().map(|floors| &floors.change),
            ),
            (self.kind.usual(), Some(&self.usual)),
            (Quantity::CpuTime, self.cpu_time.as_ref()),
            (self.kind.tail(), self.tail.as_ref()),
        ];
        all.into_iter().filter_map(|(quantity, change)| {
            Some(FigureChange {
                case: self,
                quantity,
                change: change?,
            })
        })
    }

    /// Whether something holds for any of its figures.
    pub fn any(&self, holds: fn(&Change) -> bool) -> bool {
        self.figures().any(|figure| holds(figure.change))
    }

    pub fn regressed(&self) -> bool {
        self.any(|change| change.verdict == Verdict::Slower)
    }

    pub fn looks_far_slower(&self) -> bool {
        self.any(Change::looks_far_slower)
    }

    /// Whether the user chose it, and it measured slower than the threshold, but not for certain.
    pub fn is_undecided(&self) -> bool {
        self.role == Role::Chosen && self.leading().is_above(1.0) && !self.regressed()
    }
}

/// This is not derived, because the keys depend on the case's kind.
impl Serialize for CaseChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("impl", &self.implementation)?;
        map.serialize_entry("steady", &self.is_steady)?;
        map.serialize_entry("gates", &self.gates())?;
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
