//! Holding each request against the losses of its time.

use super::losses::{Loss, Losses};
use super::spans::Spans;
use super::verdict::{Dot, Events, Holder, SIGNIFICANT};
use crate::jobs::watch::lines::Header;
use crate::jobs::watch::requests::{LoggedAt, Options, Request};
use latfloor::record::rounded;
use latfloor::statistics::sorting::Sorting;
use statrs::distribution::{Binomial, DiscreteCDF};
use std::collections::{BTreeMap, HashSet};

/// The machine held a request up if it took this much of it.
const LEAST_SHARE: f64 = 0.4;
/// Where the machine may have taken this much, the request does not clear it.
const DOUBTFUL_SHARE: f64 = 0.25;
/// How far the time of a service's stall may be off.
const DOUBT_NS: i64 = 3_000_000;
/// A request that a stall held up is logged just after the stall.
const AFTER_A_STALL_NS: i64 = 2_000_000;
/// A request whose time is coarse is tried at the ends of so many losses.
const ENDS_TRIED: usize = 3;
/// Requests that end within one such time are a burst.
const BURST_NS: i64 = 100_000_000;
/// What chance would give is found by moving some of the requests to so many other times.
const REQUESTS_MOVED: usize = 1000;
const MOVES: usize = 20_000;
/// The chart has at most one dot of a colour in each of so many slots of time, and at each of its heights.
const SLOTS: i64 = 300;

/// What the losses say of one request.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    /// With the time that the culprit took, and the end of its largest loss.
    Machine {
        culprit: u32,
        lost_ns: f64,
        stall_ns: i64,
    },
    OwnThreads,
    /// The machine may have had much to do with it, but that can't be shown.
    Doubt,
    Nothing,
}

pub struct Matcher {
    losses: Losses,
    watched: Spans,
    /// The times in which a watch of a service was itself stopped.
    blind: Spans,
    /// How long before its noted start a stall may have begun, and how far its end may be off.
    lead_ns: i64,
    doubt_ns: i64,
    checks_other_end: bool,
    events: Events,
    /// Each burst of requests, by its time and by whether a stall explains it.
    bursts: HashSet<(i64, bool)>,
    to_move: Vec<Request>,
    holders: BTreeMap<u32, Holder>,
    dots: BTreeMap<(i64, i32, Option<u32>), Dot>,
}

/// The chance of so many hits or more.
fn at_least(hits: u64, tries: u64, chance: f64) -> f64 {
    let fewer = hits.checked_sub(1).zip(Binomial::new(chance, tries).ok());
    fewer.map_or(1.0, |(fewer, distribution)| distribution.sf(fewer))
}

fn slot_of(watched: &Spans, ns: i64) -> i64 {
    let (from_ns, to_ns) = watched.extent().unwrap_or_default();
    (ns - from_ns) / ((to_ns - from_ns) / SLOTS).max(1)
}

impl Matcher {
    pub fn new(
        losses: Vec<Loss>,
        watched: Spans,
        blind: Spans,
        header: &Header,
        options: &Options,
    ) -> Self {
        let is_followed = !header.followed.is_empty();
        // A request that is shorter than any stall that the watch tells of can't be judged.
        let shortest_ns = if is_followed {
            AFTER_A_STALL_NS
        } else {
            header.threshold_ns.min(1 << 50) as i64
        };
        Self {
            losses: Losses::new(losses),
            watched,
            blind,
            lead_ns: header.interval_ns.min(1 << 32) as i64,
            doubt_ns: if is_followed { DOUBT_NS } else { 0 },
            checks_other_end: options.logged_at.is_none(),
            events: Events {
                slower_than_ns: options
                    .slower_than
                    .map_or(shortest_ns, |time| time.as_nanos() as i64),
                were_picked: options.slower_than.is_some(),
                ..Events::default()
            },
            bursts: HashSet::new(),
            to_move: Vec::new(),
            holders: BTreeMap::new(),
            dots: BTreeMap::new(),
        }
    }

    fn match_moment(&self, request: Request) -> Match {
        let from_ns = request.ns - AFTER_A_STALL_NS - self.doubt_ns;
        let near = self
            .losses
            .within(
                from_ns,
                request.ns + request.resolution_ns.max(self.lead_ns),
                false,
            )
            .map(|(loss, _)| loss);
        let largest = near
            .filter(|loss| loss.share(false) >= LEAST_SHARE)
            .max_by_key(|loss| loss.machines_ns() as i64);
        let main = largest.and_then(|loss| Some((loss, loss.shares.iter().find(|it| !it.is_own)?)));
        match main {
            Some((loss, main)) => Match::Machine {
                culprit: main.culprit,
                lost_ns: f64::from(main.share) * loss.span_ns() as f64,
                stall_ns: loss.to_ns,
            },
            None if self.is_near_a_stall(request) => Match::Doubt,
            None => Match::Nothing,
        }
    }

    fn match_span(&self, request: Request, duration_ns: i64) -> Match {
        let taken_ns = |end_ns: i64, is_own| {
            let covering = self.losses.covering(end_ns - duration_ns, end_ns, is_own);
            covering
                .map(|(loss, ns)| ns * loss.share(is_own))
                .sum::<f64>()
        };
        // Of the times at which it may have ended, the one that gives the machine the most.
        let logged_ns = request.ns
            + if request.logged_at == LoggedAt::Start {
                duration_ns
            } else {
                0
            };
        let doubt_ns = self.doubt_ns.min(duration_ns / 2);
        let (earliest_ns, latest_ns) = (
            logged_ns - doubt_ns,
            logged_ns + request.resolution_ns + doubt_ns,
        );
        let mut near = Vec::from_iter(self.losses.within(earliest_ns, latest_ns, false));
        near.order_by_number(|(loss, _)| -loss.machines_ns());
        let ends = near
            .iter()
            .take(ENDS_TRIED)
            .map(|(loss, _)| loss.to_ns.min(latest_ns));
        let ends = ends
            .chain([earliest_ns])
            .map(|end_ns| (taken_ns(end_ns, false) as i64, end_ns));
        let (machines_ns, end_ns) = ends.max().unwrap_or_default();

        let least_ns = LEAST_SHARE * duration_ns as f64;
        if machines_ns as f64 <= least_ns {
            // Short waits are spread evenly over their span, but may all have fallen within the request.
            let covering = self.losses.covering(end_ns - duration_ns, end_ns, false);
            let most_ns: f64 = covering.map(|(loss, ns)| ns.min(loss.machines_ns())).sum();
            return if taken_ns(logged_ns, true) > least_ns {
                Match::OwnThreads
            } else if most_ns > DOUBTFUL_SHARE * duration_ns as f64 {
                Match::Doubt
            } else {
                Match::Nothing
            };
        }
        let mut by_culprit: BTreeMap<u32, f64> = BTreeMap::new();
        let mut largest = (0, 0);
        for (loss, ns) in self.losses.covering(end_ns - duration_ns, end_ns, false) {
            largest = largest.max((ns as i64, loss.to_ns));
            for share in loss.shares.iter().filter(|it| !it.is_own) {
                *by_culprit.entry(share.culprit).or_default() += ns * f64::from(share.share);
            }
        }
        let (culprit, lost_ns) = by_culprit
            .into_iter()
            .max_by_key(|(_, ns)| *ns as i64)
            .unwrap_or_default();
        Match::Machine {
            culprit,
            lost_ns: lost_ns.min(duration_ns as f64),
            stall_ns: largest.1,
        }
    }

    fn match_request(&self, request: Request) -> Match {
        match request.duration_ns {
            Some(duration_ns) => self.match_span(request, duration_ns),
            None => self.match_moment(request),
        }
    }

    fn is_explained(&self, request: Request) -> bool {
        matches!(self.match_request(request), Match::Machine { .. })
    }

    /// Whether the machine might explain a request of unknown length. A stall would have to be much of it.
    fn is_near_a_stall(&self, request: Request) -> bool {
        const LONGEST_REQUEST_NS: i64 = 5_000_000_000;
        let (from_ns, to_ns) = match request.logged_at {
            LoggedAt::End => (
                request.ns - LONGEST_REQUEST_NS,
                request.ns + request.resolution_ns,
            ),
            LoggedAt::Start => (request.ns, request.ns + LONGEST_REQUEST_NS),
        };
        let mut near = self.losses.within(from_ns, to_ns, false);
        near.any(|(loss, _)| {
            let apart_ns =
                (request.ns - loss.to_ns).max(loss.from_ns - request.ns - request.resolution_ns);
            loss.machines_ns() > LEAST_SHARE * (apart_ns + loss.span_ns()) as f64
        })
    }

    fn add_dot(&mut self, ns: i64, length_ns: i64, culprit: Option<u32>) {
        let slot = slot_of(&self.watched, ns);
        let height = ((length_ns as f64).ln() * 5.0) as i32;
        self.dots.entry((slot, height, culprit)).or_insert(Dot {
            ns,
            length_ns,
            culprit,
        });
    }

    pub fn add(&mut self, request: Request) {
        if request
            .duration_ns
            .is_some_and(|ns| ns <= self.events.slower_than_ns)
        {
            self.events.faster += 1;
            return;
        }
        self.events.count += 1;

        let duration_ns = request.duration_ns.unwrap_or(0);
        let other_ns = match request.logged_at {
            LoggedAt::End => request.ns - duration_ns,
            LoggedAt::Start => request.ns + duration_ns,
        };
        let is_watched = |ns: i64| {
            self.watched.contains(ns) || self.watched.contains(ns + request.resolution_ns - 1)
        };
        let found = self.match_request(request);
        let is_explained = matches!(found, Match::Machine { .. });
        // A service that logs while the watch is stopped was not stopped with it.
        let was_seen = match is_explained {
            true => {
                request.duration_ns.is_some() || !self.blind.contains(request.ns + self.doubt_ns)
            }
            false => is_watched(other_ns) && !self.blind.contains(request.ns.midpoint(other_ns)),
        };
        if !is_watched(request.ns) || !was_seen {
            self.events.unwatched += 1;
            return;
        }

        self.events.log_durations[usize::from(is_explained)] += (duration_ns.max(1) as f64).ln();
        let mut drawn_as = None;
        if let Match::Machine {
            culprit,
            lost_ns,
            stall_ns,
        } = found
        {
            self.events.in_stall += 1;
            self.bursts.insert((stall_ns / BURST_NS, true));
            let holder = self.holders.entry(culprit).or_default();
            holder.events += 1;
            holder.lost_ns = holder.lost_ns.saturating_add(lost_ns as u64);
            drawn_as = Some(culprit);
        } else {
            self.bursts
                .insert((request.ns.max(other_ns) / BURST_NS, false));
            self.events.behind_own_threads += u64::from(found == Match::OwnThreads);
            self.events.in_doubt += u64::from(found == Match::Doubt);
        }
        self.events.coarse += u64::from(request.resolution_ns >= 1_000_000_000);
        self.add_dot(request.ns, duration_ns, drawn_as);
        if self.to_move.len() < REQUESTS_MOVED {
            self.to_move.push(request);
        }
    }

    /// How many of `MOVES` requests like these would be explained, at times spread evenly over the watch.
    fn explained_by_chance(&self) -> usize {
        // Steps of the golden ratio fall in with no period.
        let shares = (0..MOVES).map(|step| (step as f64 * 0.618_033_988_749_895).fract());
        let moments = self.watched.moments_at(shares);
        let moved = moments
            .zip(self.to_move.iter().cycle())
            .map(|(ns, request)| Request {
                ns: ns - ns % request.resolution_ns,
                ..*request
            });
        moved.filter(|request| self.is_explained(*request)).count()
    }

    /// The share of the requests that stalls would explain if each had been logged at its other end.
    fn share_at_other_end(&self) -> f64 {
        let turned = self.to_move.iter().map(|request| Request {
            logged_at: match request.logged_at {
                LoggedAt::End => LoggedAt::Start,
                LoggedAt::Start => LoggedAt::End,
            },
            ..*request
        });
        let explained = turned.filter(|it| self.checks_other_end && self.is_explained(*it));
        explained.count() as f64 / self.to_move.len() as f64
    }

    /// The shift of a few seconds, or of a zone, with which stalls would explain most requests.
    fn fitting_shift_ns(&self, chance: f64) -> Option<i64> {
        const MOST_SKEW_NS: i64 = 5_000_000_000;
        const HALF_AN_HOUR_NS: i64 = 1_800_000_000_000;
        let mut requests = self.to_move.clone();
        requests.dedup_by_key(|request| request.ns / BURST_NS);
        requests.truncate(100);

        let mut shifts = Vec::from_iter((-28..=28).map(|halves| halves * HALF_AN_HOUR_NS));
        for request in requests.iter().take(4) {
            let near =
                self.losses
                    .within(request.ns - MOST_SKEW_NS, request.ns + MOST_SKEW_NS, false);
            shifts.extend(near.take(100).map(|(loss, _)| loss.to_ns - request.ns));
        }
        let explained = |shift_ns: i64| {
            let moved = requests.iter().map(|it| Request {
                ns: it.ns + shift_ns,
                ..*it
            });
            moved.filter(|it| self.is_explained(*it)).count() as u64
        };
        let tried = shifts.iter().map(|ns| (explained(*ns), *ns));
        let (most, shift_ns) = tried.max_by_key(|(hits, ns)| (*hits, -ns.abs()))?;
        // Each shift is another try at a coincidence.
        let p = at_least(most, requests.len() as u64, chance) * shifts.len() as f64;
        (4 * most >= 3 * requests.len() as u64 && p < SIGNIFICANT).then_some(shift_ns)
    }

    pub fn finish(self) -> Events {
        let by_chance = self.explained_by_chance() as f64;
        // What never happened in so many tries may still happen.
        let chance = (by_chance + 1.0) / (MOVES + 1) as f64;
        let mut events = Events {
            fitting_shift_ns: self.fitting_shift_ns(chance),
            share_at_other_end: self.share_at_other_end(),
            ..self.events
        };
        events.by_chance = rounded(by_chance / MOVES as f64 * events.watched() as f64);
        events.bursts = self.bursts.len() as u64;
        events.bursts_in_stall = self
            .bursts
            .iter()
            .filter(|(_, is_explained)| *is_explained)
            .count() as u64;
        events.p = at_least(events.bursts_in_stall, events.bursts, chance);
        events.culprits = Vec::from_iter(
            self.holders
                .into_iter()
                .map(|(id, holder)| Holder { id, ..holder }),
        );
        events.requests_drawn = self.dots.into_values().collect();

        let slot_of = |loss: &Loss| slot_of(&self.watched, loss.to_ns);
        let lost_ns =
            |loss: &Loss| ((loss.share(true) + loss.share(false)) * loss.span_ns() as f64) as i64;
        for slot in self.losses.all.chunk_by(|a, b| slot_of(a) == slot_of(b)) {
            events
                .stalls_drawn
                .extend(
                    slot.iter()
                        .max_by_key(|loss| lost_ns(loss))
                        .map(|loss| Dot {
                            ns: loss.to_ns,
                            length_ns: lost_ns(loss),
                            culprit: Some(loss.shares[0].culprit),
                        }),
                );
        }
        events
    }
}
