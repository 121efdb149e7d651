//! The change in one case, by the quantities that its kind is judged on.

use super::entries::Entries;
use super::floors::{self, Floors};
use super::verdict::{Change, Note, Verdict};
use latfloor::record::{Case, Implementation, Kind, Quantity};
use latfloor::term::naming;
use serde::ser::{Serialize, SerializeMap, Serializer};

/// A round's tail is far noisier than its p50, and so is what interrupts it.
pub fn threshold_percent(quantity: Quantity, chosen_percent: f64) -> f64 {
    match quantity {
        Quantity::Floor | Quantity::P50 => chosen_percent,
        Quantity::P99 | Quantity::TimeLost | Quantity::StallRate => chosen_percent + 20.0,
    }
}

#[derive(Debug)]
pub struct CaseChange {
    pub id: String,
    pub implementation: Implementation,
    pub kind: Kind,
    /// Of the quantities that the kind names.
    pub usual: Change,
    pub tail: Option<Change>,
    pub floors: Option<Floors>,
    /// The part of each side's time that a neighbour had.
    pub shared: Option<[f64; 2]>,
    /// Each side's p50 and p99, whether or not they are judged.
    pub p50s: [f64; 2],
    p99s: [f64; 2],
}

/// How two sides are to be compared.
#[derive(Clone, Copy)]
pub struct Terms {
    pub threshold_percent: f64,
    pub interleaved: bool,
    /// Whether nothing differs that would move the figures, or the witnesses, by itself.
    pub alike: bool,
}

fn change([a, b]: &[Entries; 2], quantity: Quantity, terms: Terms) -> Option<Change> {
    let threshold = threshold_percent(quantity, terms.threshold_percent) / 100.0;
    match quantity {
        // It needs a distance as well, which `floors` finds.
        Quantity::Floor => None,
        Quantity::P50 | Quantity::P99 => {
            let paired = a.paired_with(b, quantity).filter(|_| terms.interleaved);
            let (from, to) = paired.or_else(|| a.values(quantity).zip(b.values(quantity)))?;
            Some(Change::estimate(
                &from,
                &to,
                threshold,
                a.step_ns().max(b.step_ns()),
            ))
        }
        // From the totals: a rare long stall is no outlier to be trimmed here.
        Quantity::TimeLost | Quantity::StallRate => {
            let from = a.amounts(quantity, terms.interleaved)?;
            let to = b.amounts(quantity, terms.interleaved)?;
            Some(Change::of_rates(&from, &to, threshold))
        }
    }
}

impl CaseChange {
    /// `None` unless both sides have a result. The verdicts are yet to be given.
    pub fn between(case: &Case, sides: &[Entries; 2], terms: Terms) -> Option<Self> {
        // A case that failed has no kind in a record of the first release.
        let (_, measured) = sides[0].measured().next()?;
        let kind = measured.kind;
        let typical = |quantity| sides.each_ref().map(|side| side.typical(quantity));
        let usual = change(sides, kind.usual(), terms)?;
        Some(Self {
            id: case.id.clone(),
            implementation: case.implementation,
            kind,
            p50s: match kind {
                Kind::Latency => [usual.a, usual.b],
                Kind::Interruptions => typical(Quantity::P50),
            },
            p99s: typical(Quantity::P99),
            usual,
            tail: change(sides, kind.tail(), terms),
            floors: floors::compare(sides, terms),
            shared: floors::shared_share(&sides[0])
                .zip(floors::shared_share(&sides[1]))
                .map(Into::into),
        })
    }

    pub fn title(&self) -> String {
        naming::title(&self.id, self.implementation)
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

    /// What the case is judged by first: its floor, if that could be tested.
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

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        let floor = self.floors.as_mut().map(|floors| &mut floors.change);
        self.tail.iter_mut().chain([&mut self.usual]).chain(floor)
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

/// Every kind has `p50` and `p99`, and a script that reads their verdicts gets the case's own.
impl Serialize for CaseChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("impl", &self.implementation)?;
        map.serialize_entry("floor", &self.floors)?;
        match self.kind {
            Kind::Latency => {
                map.serialize_entry("p50", &self.usual)?;
                map.serialize_entry("p99", &self.tail)?;
            }
            Kind::Interruptions => {
                let lend =
                    |change: &Change, [a, b]: [f64; 2], note| change.lend_verdict(a, b, note);
                let p99 = self
                    .tail
                    .as_ref()
                    .map(|tail| lend(tail, self.p99s, Note::OfStallRate));
                map.serialize_entry("p50", &lend(&self.usual, self.p50s, Note::OfTimeLost))?;
                map.serialize_entry("p99", &p99)?;
                map.serialize_entry("time_lost", &self.usual)?;
                map.serialize_entry("stall_rate", &self.tail)?;
            }
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analyse::compare::compare;
    use crate::specimen::{interruptions, record};
    use Verdict::{Faster, Same, Slower, Unclear};

    /// The verdicts on the time lost and on the stall rate.
    fn verdicts(a: &[(u64, f64)], b: &[(u64, f64)]) -> [Verdict; 2] {
        let comparison = compare(
            &[record([interruptions(a)])],
            &[record([interruptions(b)])],
            5.0,
        );
        assert!(comparison.unmatched.is_empty());
        let case = &comparison.cases[0];

        let json = serde_json::to_value(case).unwrap();
        assert_eq!(json["p50"]["verdict"], json["time_lost"]["verdict"]);
        assert_eq!(json["p99"]["verdict"], json["stall_rate"]["verdict"]);
        [case.usual.verdict, case.tail.as_ref().unwrap().verdict]
    }

    #[test]
    fn interruptions_are_judged_by_what_they_take_and_not_by_their_length() {
        let ticks = (100, 5e3);
        let devices = (20, 30e3);
        assert_eq!(verdicts(&[ticks], &[(1000, 5e3)]), [Slower, Same]);
        assert_eq!(verdicts(&[ticks, devices], &[devices]), [Faster, Same]);
        assert_eq!(verdicts(&[(1000, 80e3)], &[(40, 2e6)]), [Same, Slower]);
        assert_eq!(verdicts(&[(2, 2e6)], &[(2, 2e6)]), [Unclear, Unclear]);
    }

    #[test]
    fn none_seen_is_a_result() {
        assert_eq!(verdicts(&[], &[]), [Same, Same]);
        assert_eq!(verdicts(&[], &[(100, 5e3)]), [Slower, Same]);
        assert_eq!(verdicts(&[(10, 2e6)], &[]), [Faster, Faster]);
    }

    #[test]
    fn rare_long_stalls_are_not_trimmed_from_the_time_lost() {
        let ticks = interruptions(&[(100, 5e3)]);
        let mut stalled = ticks.clone();
        for round in &mut stalled.rounds[..2] {
            round.ns.mean = Some(155e3);
        }
        stalled.stalls.as_mut().unwrap().per_cpu[0].lost_ns = Some(35e6);

        let change = &compare(&[record([ticks])], &[record([stalled])], 5.0).cases[0].usual;
        assert_eq!([change.a, change.b], [0.5e6, 3.5e6]);
        assert_ne!(change.verdict, Same);
    }
}
