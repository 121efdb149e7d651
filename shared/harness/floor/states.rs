//! The states that the hardware was seen in, and which of them a stretch belongs to. Nothing here
//! looks at a stretch's samples.

use super::edge;
use crate::record::order::{quantile, sorted};
use crate::record::{Distance, Reading, SAME_DISTANCE, Stretch, Witnesses, rounded};

/// Against a pausing thread, a working one on the same core costs a third of the width on Skylake.
const SIBLING_SLOWDOWN: f32 = 1.15;
const FEWEST_AT_A_DISTANCE: usize = 5;

/// A core below this part of its usual frequency is held back by power, heat or wide vectors.
pub const THROTTLED: f64 = 0.92;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Filed {
    /// With two CPUs, at the distance in this position.
    Alone(Option<usize>),
    Shared,
    /// Another task ran on one of the CPUs.
    Crowded,
    /// The state changed during the stretch, or the core was throttled.
    Unsure,
}

#[derive(Debug, Default)]
pub struct States {
    pub edge: Option<f64>,
    peer_edge: Option<f64>,
    /// Nearest first.
    pub distances: Vec<f64>,
    siblings: Option<f64>,
}

/// Whether the peer's work slowed ours, and the reverse, which only chance can cause.
fn slowed_by_peer(reading: &Reading) -> Option<(bool, bool)> {
    let peer = reading.peer?;
    let slowed = |together: f32, apart: f32| together.max(peer.width) * SIBLING_SLOWDOWN < apart;
    Some((
        slowed(reading.width, peer.width_apart),
        slowed(peer.width_apart, reading.width),
    ))
}

fn share_as_siblings(readings: &[&Reading]) -> Option<f64> {
    let mut meetings = 0;
    let mut excess = 0;
    for (slowed, by_chance) in readings
        .iter()
        .filter_map(|reading| slowed_by_peer(reading))
    {
        meetings += 1;
        excess += i32::from(slowed) - i32::from(by_chance);
    }
    (meetings >= 10).then(|| f64::from(excess.max(0)) / f64::from(meetings))
}

/// The peaks among hand-over times, the tallest first until the rest are strays.
fn find_distances(times: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut times = sorted(times.filter(|ns| *ns > 0.0));
    let fewest = FEWEST_AT_A_DISTANCE.max(times.len() / 100);
    let mut distances = Vec::new();
    loop {
        let window =
            |start: usize| &times[start..times.partition_point(|ns| *ns <= 1.2 * times[start])];
        let peak = (0..times.len()).map(window).max_by_key(|peak| peak.len());
        let Some(peak) = peak.filter(|peak| peak.len() >= fewest) else {
            return sorted(distances);
        };
        let distance = peak[peak.len() / 2];
        distances.push(distance);
        times.retain(|ns| factor_between(*ns, distance) > SAME_DISTANCE);
    }
}

fn factor_between(a: f64, b: f64) -> f64 {
    a.max(b) / a.min(b)
}

/// The part of the stretches' time for which something holds.
pub fn share_of(stretches: &[&Stretch], holds: impl Fn(&Stretch) -> bool) -> Option<f64> {
    let mut total = 0.0;
    let mut part = 0.0;
    for stretch in stretches {
        total += f64::from(stretch.length_ns);
        if holds(stretch) {
            part += f64::from(stretch.length_ns);
        }
    }
    (total > 0.0).then(|| (part / total * 1e4).round() / 1e4)
}

impl States {
    /// `least_width` is what an empty core of this kind does at the least.
    pub fn seen_in(stretches: &[&Stretch], least_width: f64) -> Self {
        let readings: Vec<&Reading> = stretches.iter().map(|stretch| &stretch.after).collect();
        let peers = || readings.iter().filter_map(|reading| reading.peer);
        let edge = edge::find(readings.iter().map(|reading| reading.width), least_width);
        let mut states = Self {
            edge,
            peer_edge: edge::find(peers().map(|peer| peer.width), least_width).or(edge),
            distances: Vec::new(),
            siblings: share_as_siblings(&readings),
        };

        // A neighbour slows a hand-over too, which would blur the distances.
        let quiet = readings.iter().filter(|reading| states.is_quiet(reading));
        let times = quiet.filter_map(|reading| Some(f64::from(reading.peer?.distance_ns)));
        states.distances = find_distances(times);
        states
    }

    pub fn are_siblings_mostly(&self) -> bool {
        self.siblings > Some(0.5)
    }

    pub fn is_own_core_empty(&self, reading: &Reading) -> bool {
        self.edge
            .is_some_and(|edge| edge::is_at(edge, reading.width))
    }

    fn is_peers_core_empty(&self, reading: &Reading) -> bool {
        let is_empty = |width| self.peer_edge.is_some_and(|edge| edge::is_at(edge, width));
        reading.peer.is_none_or(|peer| is_empty(peer.width))
    }

    fn is_quiet(&self, reading: &Reading) -> bool {
        match slowed_by_peer(reading) {
            // Our two threads fill the core, which leaves no room for a neighbour.
            Some((slowed, _)) if self.are_siblings_mostly() => slowed,
            _ => self.is_own_core_empty(reading) && self.is_peers_core_empty(reading),
        }
    }

    fn distance_of(&self, reading: &Reading) -> Option<usize> {
        let ns = f64::from(reading.peer?.distance_ns);
        let factors = self
            .distances
            .iter()
            .map(|distance| factor_between(*distance, ns));
        let (nearest, factor) = factors
            .enumerate()
            .min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (factor <= SAME_DISTANCE).then_some(nearest)
    }

    fn file(&self, stretch: &Stretch) -> Filed {
        let Stretch { before, after, .. } = stretch;
        match (self.is_quiet(before), self.is_quiet(after)) {
            (true, true) if after.peer.is_none() => Filed::Alone(None),
            (true, true) => match self.distance_of(before) {
                Some(distance) if self.distance_of(after) == Some(distance) => {
                    Filed::Alone(Some(distance))
                }
                _ => Filed::Unsure,
            },
            (false, false) if self.edge.is_some() => Filed::Shared,
            _ => Filed::Unsure,
        }
    }

    /// The part of these stretches' time in which a neighbour was on the measuring core.
    pub fn share_of_neighbour(&self, stretches: &[&Stretch]) -> Option<f64> {
        self.edge?;
        share_of(stretches, |stretch| {
            !self.is_own_core_empty(&stretch.after) && !self.is_quiet(&stretch.after)
        })
    }

    pub fn sum_up(&self, stretches: &[&Stretch]) -> Witnesses {
        let mut met = stretches.to_vec();
        met.retain(|stretch| stretch.after.peer.is_some());
        let peer_shared = share_of(&met, |stretch| {
            !self.is_peers_core_empty(&stretch.after) && !self.is_quiet(&stretch.after)
        });

        met.retain(|stretch| {
            self.is_quiet(&stretch.after) && self.distance_of(&stretch.after).is_some()
        });
        let mut distances = Vec::new();
        for (position, ns) in self.distances.iter().enumerate() {
            let share = share_of(&met, |stretch| {
                self.distance_of(&stretch.after) == Some(position)
            });
            distances.push(Distance {
                ns: rounded(*ns),
                share: share.unwrap_or(0.0),
            });
        }

        let ghz = |share| {
            quantile(
                stretches.iter().map(|stretch| f64::from(stretch.after.ghz)),
                share,
            )
        };
        Witnesses {
            edge: self.edge.map(rounded),
            shared: self.share_of_neighbour(stretches),
            peer_shared: self.peer_edge.and(peer_shared),
            ghz: [0.05, 0.5, 0.95].map(|share| rounded(ghz(share).unwrap_or(0.0))),
            distances,
            siblings: self.siblings.map(rounded),
        }
    }
}

/// Files the stretches of one case. Its frequency is its own: one that sleeps may never reach that
/// of one that spins.
pub struct Filer<'a> {
    pub states: &'a States,
    least_ghz: f32,
    least_peer_ghz: f32,
}

fn peer_ghz(reading: &Reading) -> f32 {
    reading.peer.map_or(0.0, |peer| peer.ghz)
}

impl<'a> Filer<'a> {
    pub fn new(states: &'a States, stretches: &[&Stretch]) -> Self {
        let least = |ghz: fn(&Reading) -> f32| {
            let quiet = stretches
                .iter()
                .filter(|stretch| states.is_quiet(&stretch.after));
            let usual = quantile(quiet.map(|stretch| f64::from(ghz(&stretch.after))), 0.75);
            (usual.unwrap_or(0.0) * THROTTLED) as f32
        };
        Self {
            states,
            least_ghz: least(|reading| reading.ghz),
            least_peer_ghz: least(peer_ghz),
        }
    }

    pub fn file(&self, stretch: &Stretch) -> Filed {
        let is_throttled = |reading: &Reading| {
            reading.ghz < self.least_ghz || peer_ghz(reading) < self.least_peer_ghz
        };
        match self.states.file(stretch) {
            _ if stretch.crowded => Filed::Crowded,
            Filed::Alone(_) if is_throttled(&stretch.before) || is_throttled(&stretch.after) => {
                Filed::Unsure
            }
            filed => filed,
        }
    }
}
