//! Whether an application's events fell in stalls more often than chance would have it.

use super::events::Event;
use super::spans::Spans;
use latfloor::record::rounded;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{number, plural, thousands};
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};
use std::collections::BTreeMap;

/// A request that a stall held up is logged just after the stall.
const AFTER_A_STALL_NS: i64 = 2_000_000;
const SIGNIFICANT: f64 = 0.01;

#[derive(Debug, Clone, Default, Serialize)]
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

impl Coincidence {
    fn watched(&self) -> u64 {
        self.count - self.unwatched
    }

    pub fn verdict(&self) -> &'static str {
        let watched = self.watched() as f64;
        let beyond_chance = self.in_stall as f64 - self.by_chance;
        match self.p < SIGNIFICANT {
            _ if self.count == 0 => "The file of events is empty.",
            _ if watched == 0.0 => {
                "None of your events is from the time that was watched. Check their dates and their time zone."
            }
            true if 2.0 * beyond_chance >= watched - self.by_chance => {
                "Most of your events came with a stall of the machine."
            }
            true => {
                "Some of your events came with a stall of the machine, but most have another cause."
            }
            // Chance alone would put most events in a stall.
            false if 2.0 * self.by_chance > watched => {
                "Stalls were too frequent to tell whether they explain your events. Watch with a higher --threshold."
            }
            false if 2.0 * self.in_stall as f64 >= watched => {
                "There are too few events to tell whether the stalls explain them."
            }
            false => "The stalls that this watch saw do not explain your events.",
        }
    }

    pub fn describe(&self, document: &mut Document) {
        document.paragraph(Tone::Strong.cell(self.verdict()));
        if self.watched() == 0 {
            return;
        }

        let mut text = format!(
            "Of {}, {} fell in a stall, where {} would by chance.",
            plural(self.watched(), "event"),
            thousands(self.in_stall),
            number(self.by_chance)
        );
        if self.unwatched > 0 {
            text += &format!(
                " Another {} fell outside the time watched, or in a storm of stalls.",
                thousands(self.unwatched)
            );
        }
        if self.is_coarse {
            text += " Their times are whole seconds, so a stall anywhere in that second counts.";
        }
        document.paragraph(text);
    }
}

/// Takes the events one at a time.
pub struct EventCounter<'a> {
    stalls: &'a [(i64, i64)],
    /// How long the watch's threads slept.
    interval_ns: i64,
    watched: Spans,
    /// For each resolution, the times that count as in a stall, and their share of the time watched.
    windows: BTreeMap<i64, (Spans, f64)>,
    counted: Coincidence,
}

impl<'a> EventCounter<'a> {
    pub fn new(watched: Spans, stalls: &'a [(i64, i64)], interval_ns: u64) -> Self {
        Self {
            stalls,
            interval_ns: interval_ns.min(1 << 32) as i64,
            watched,
            windows: BTreeMap::new(),
            counted: Coincidence::default(),
        }
    }

    pub fn add(&mut self, event: Event) {
        self.counted.count += 1;
        if !self.watched.contains(event.ns)
            && !self
                .watched
                .contains(event.ns.saturating_add(event.resolution_ns - 1))
        {
            self.counted.unwatched += 1;
            return;
        }

        // A stall is noticed up to an interval after it begins, and a coarse time is earlier than its event.
        let resolution_ns = event.resolution_ns.max(1_000_000);
        let (windows, share) = self.windows.entry(resolution_ns).or_insert_with(|| {
            let before_ns = resolution_ns.max(self.interval_ns) - 1;
            let widen =
                |(from, to): &(i64, i64)| (from - before_ns, to.saturating_add(AFTER_A_STALL_NS));
            let windows = Spans::union(self.stalls.iter().map(widen).collect(), 0);
            let share = self.watched.overlap_ns(&windows) as f64 / self.watched.length_ns() as f64;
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
