//! The change in one case, by the quantities that its kind is judged on.

use super::criteria::{Criteria, threshold_percent};
use super::entries::Entries;
use super::floors::{self, Floors};
use super::inputs::ComparedCase;
use super::verdict::{Change, Note, Verdict};
use latfloor::record::{Kind, Quantity};

#[derive(Debug)]
pub struct CaseChange {
    pub name: ComparedCase,
    pub kind: Kind,
    /// The change in the p50, or for interruptions in the time lost.
    pub usual: Change,
    /// The change in the p99, or for interruptions in the rate of stalls.
    pub tail: Option<Change>,
    pub floors: Option<Floors>,
    /// The share of each side's time in which a neighbour was using the same core.
    pub shared: Option<[f64; 2]>,
    /// Each side's p50 and p99, whether or not they are judged.
    pub p50s: [f64; 2],
    pub p99s: [f64; 2],
}

fn change([a, b]: &[Entries; 2], quantity: Quantity, criteria: Criteria) -> Option<Change> {
    let threshold = threshold_percent(quantity, criteria.threshold_percent) / 100.0;
    match quantity {
        // Floors must first be matched by core-to-core latency, which `floors::compare` does.
        Quantity::Floor => None,
        Quantity::P50 | Quantity::P99 => {
            let paired = a.paired_with(b, quantity).filter(|_| criteria.interleaved);
            let (from, to) = paired.or_else(|| a.values(quantity).zip(b.values(quantity)))?;
            Some(Change::estimate(
                &from,
                &to,
                threshold,
                a.step_ns().max(b.step_ns()),
            ))
        }
        // These use totals and not trimmed means, because a rare long stall is what they measure.
        Quantity::TimeLost | Quantity::StallRate => {
            let from = a.amounts(quantity, criteria.interleaved)?;
            let to = b.amounts(quantity, criteria.interleaved)?;
            Some(Change::of_rates(&from, &to, threshold))
        }
    }
}

impl CaseChange {
    /// `None` unless both sides have a result. The verdicts are yet to be given.
    pub fn between(name: &ComparedCase, sides: &[Entries; 2], criteria: Criteria) -> Option<Self> {
        // The kind is taken from a measured case, because the first release did not record that of
        // a failed one.
        let (_, measured) = sides[0].measured().next()?;
        let kind = measured.kind;
        let typical = |quantity| sides.each_ref().map(|side| side.typical(quantity));
        let usual = change(sides, kind.usual(), criteria)?;
        Some(Self {
            name: name.clone(),
            kind,
            p50s: match kind {
                Kind::Latency => [usual.a, usual.b],
                Kind::Interruptions => typical(Quantity::P50),
            },
            p99s: typical(Quantity::P99),
            usual,
            tail: change(sides, kind.tail(), criteria),
            floors: floors::compare(sides, criteria),
            shared: floors::shared_share(&sides[0])
                .zip(floors::shared_share(&sides[1]))
                .map(Into::into),
        })
    }

    pub fn of(&self, quantity: Quantity) -> Option<&Change> {
        if quantity == Quantity::Floor {
            return self.floors.as_ref().map(|floors| &floors.change);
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

    /// Takes away all of its verdicts, because the sides did not measure the same thing.
    pub fn withhold(&mut self, why: Note) {
        let floor = self.floors.as_mut().map(|floors| &mut floors.change);
        for change in self.tail.iter_mut().chain([&mut self.usual]).chain(floor) {
            change.withhold(why);
        }
    }

    /// Whether its records were timed by different code, so that its figures say nothing.
    pub fn was_revised(&self) -> bool {
        self.usual.note == Some(Note::DifferentRevision)
    }

    pub fn regressed(&self) -> bool {
        let mut changes = self
            .tail
            .iter()
            .chain([&self.usual])
            .chain(self.of(Quantity::Floor));
        changes.any(|change| change.verdict == Verdict::Slower)
    }
}
