//! Whether an application's events fell in stalls more often than chance would have it.

use super::Night;
use super::events::Event;
use super::spans::Spans;
use latfloor::record::rounded;
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};
use std::collections::BTreeMap;

/// A request that a stall held up is logged just after the stall.
const AFTER_A_STALL_NS: i64 = 2_000_000;
const SIGNIFICANT: f64 = 0.01;

#[derive(Debug, Default, Serialize)]
pub struct Coincidence {
    pub count: u64,
    /// Those at times for which the log has no stalls one by one. They count in nothing below.
    pub unwatched: u64,
    pub in_stall: u64,
    pub by_chance: f64,
    /// The chance of so many or more, if the events had nothing to do with the stalls.
    pub p: f64,
    /// Whether some have only whole seconds.
    #[serde(skip)]
    pub is_coarse: bool,
}

#[derive(Debug, PartialEq)]
pub enum Conclusion {
    NoneWatched,
    /// Chance alone would put most events in a stall.
    CannotTell,
    MostlyStalls,
    PartlyStalls,
    TooFew,
    NotStalls,
}

impl Coincidence {
    pub fn watched(&self) -> u64 {
        self.count - self.unwatched
    }

    pub fn conclusion(&self) -> Conclusion {
        let watched = self.watched() as f64;
        let beyond_chance = self.in_stall as f64 - self.by_chance;
        match self.p < SIGNIFICANT {
            _ if watched == 0.0 => Conclusion::NoneWatched,
            true if 2.0 * beyond_chance >= watched - self.by_chance => Conclusion::MostlyStalls,
            true => Conclusion::PartlyStalls,
            false if 2.0 * self.by_chance > watched => Conclusion::CannotTell,
            false if 2.0 * self.in_stall as f64 >= watched => Conclusion::TooFew,
            false => Conclusion::NotStalls,
        }
    }
}

/// Takes the events one at a time.
pub struct EventCounter<'a> {
    night: &'a Night,
    watched: Spans,
    /// For each resolution, the times that count as in a stall, and their share of the time watched.
    windows: BTreeMap<i64, (Spans, f64)>,
    counted: Coincidence,
}

impl<'a> EventCounter<'a> {
    pub fn new(night: &'a Night) -> Self {
        let storms = Spans::union(night.storm_spans.clone(), 0);
        Self {
            night,
            watched: night.watched().without(&storms),
            windows: BTreeMap::new(),
            counted: Coincidence::default(),
        }
    }

    pub fn add(&mut self, event: Event) {
        self.counted.count += 1;
        if !self.watched.contains(event.ns)
            && !self.watched.contains(event.ns + event.resolution_ns - 1)
        {
            self.counted.unwatched += 1;
            return;
        }

        // A stall is noticed up to an interval after it begins, and a coarse time is earlier than its event.
        let resolution_ns = event.resolution_ns.max(1_000_000);
        let (windows, share) = self.windows.entry(resolution_ns).or_insert_with(|| {
            let interval_ns = self
                .night
                .header
                .as_ref()
                .map_or(0, |header| header.interval_ns.min(1 << 32));
            let before_ns = resolution_ns.max(interval_ns as i64) - 1;
            let widen =
                |(from, to): &(i64, i64)| (from - before_ns, to.saturating_add(AFTER_A_STALL_NS));
            let windows = Spans::union(self.night.stall_spans.iter().map(widen).collect(), 0);
            let share = windows.overlap_ns(&self.watched) as f64 / self.watched.length_ns() as f64;
            (windows, share)
        });
        self.counted.in_stall += u64::from(windows.contains(event.ns));
        self.counted.by_chance += *share;
        self.counted.is_coarse |= resolution_ns >= 1_000_000_000;
    }

    pub fn finish(self) -> Coincidence {
        let counted = self.counted;
        let chance = Binomial::new(
            (counted.by_chance / counted.watched() as f64).min(1.0),
            counted.watched(),
        );
        let p = counted
            .in_stall
            .checked_sub(1)
            .zip(chance.ok())
            .map_or(1.0, |(fewer, chance)| chance.sf(fewer));
        Coincidence {
            p,
            by_chance: rounded(counted.by_chance),
            ..counted
        }
    }
}
