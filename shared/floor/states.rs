//! The states that the hardware was seen in, and which of them a slice belongs to. Nothing here
//! looks at a slice's samples.

use super::empty_core::{CoreKind, CoreReading, EmptyCore};
use crate::record::{
    CoreToCoreLatency, Reading, SAME_CORE_TO_CORE_FACTOR, Slice, Witnesses, rounded,
};
use crate::statistics::order::{quantile, sorted};

/// Our two CPUs count as threads of one core when the peer's work lowers our width by this factor.
/// On Skylake it lowers it by a third.
const SIBLING_SLOWDOWN: f32 = 1.15;
const FEWEST_AT_A_LATENCY: usize = 5;

/// A core below this part of its usual frequency is held back by power, heat or wide vectors.
pub const THROTTLED: f64 = 0.92;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SliceClass {
    /// No neighbour was on the case's cores. With two CPUs, this holds the position of their
    /// latency in `HardwareStates::core_to_core`.
    Alone(Option<usize>),
    Shared,
    /// Another task ran on one of the CPUs.
    Crowded,
    /// The state changed during the slice, or the core was throttled.
    Unsure,
}

#[derive(Debug, Default)]
pub struct HardwareStates {
    pub empty_core: Option<EmptyCore>,
    peers_empty_core: Option<EmptyCore>,
    /// The core-to-core latencies that were seen, in nanoseconds, lowest first.
    pub core_to_core: Vec<f64>,
    siblings: Option<f64>,
}

/// Whether we were slower while the peer worked than while it paused, and whether we were slower
/// while it paused. Only noise causes the second, so it estimates how often noise causes the first.
fn slowed_by_peer(reading: &Reading) -> Option<(bool, bool)> {
    let peer = reading.peer?;
    let slowed = |together: f32, apart: f32| together.max(peer.width) * SIBLING_SLOWDOWN < apart;
    Some((
        slowed(reading.width, peer.width_apart),
        slowed(peer.width_apart, reading.width),
    ))
}

fn share_as_siblings(slices: &[&Slice]) -> Option<f64> {
    let mut paired_readings = 0;
    let mut excess = 0;
    for (slowed, by_chance) in slices
        .iter()
        .filter_map(|slice| slowed_by_peer(&slice.after))
    {
        paired_readings += 1;
        excess += i32::from(slowed) - i32::from(by_chance);
    }
    (paired_readings >= 10).then(|| f64::from(excess.max(0)) / f64::from(paired_readings))
}

/// The modes of the core-to-core latencies. They are taken in order of height, until what is left
/// is too rare to be more than outliers.
fn find_core_to_core_latencies(times: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut times = sorted(times.filter(|ns| *ns > 0.0));
    let fewest = FEWEST_AT_A_LATENCY.max(times.len() / 100);
    let mut core_to_core = Vec::new();
    loop {
        let window =
            |start: usize| &times[start..times.partition_point(|ns| *ns <= 1.2 * times[start])];
        let peak = (0..times.len()).map(window).max_by_key(|peak| peak.len());
        let Some(peak) = peak.filter(|peak| peak.len() >= fewest) else {
            return sorted(core_to_core);
        };
        let latency = peak[peak.len() / 2];
        core_to_core.push(latency);
        times.retain(|ns| factor_between(*ns, latency) > SAME_CORE_TO_CORE_FACTOR);
    }
}

fn factor_between(a: f64, b: f64) -> f64 {
    a.max(b) / a.min(b)
}

/// The part of the slices' time for which something holds.
pub fn share_of(slices: &[&Slice], holds: impl Fn(&Slice) -> bool) -> Option<f64> {
    let mut total = 0.0;
    let mut part = 0.0;
    for slice in slices {
        total += f64::from(slice.length_ns);
        if holds(slice) {
            part += f64::from(slice.length_ns);
        }
    }
    (total > 0.0).then(|| (part / total * 1e4).round() / 1e4)
}

/// Whether another task ran in over a fifth of the time. Such a task is in the run queue for the
/// rest of the time as well, which slows every switch and keeps the CPU awake.
pub fn is_crowded(slices: &[&Slice]) -> bool {
    share_of(slices, |slice| slice.crowded) > Some(0.2)
}

fn own_core(reading: &Reading) -> CoreReading {
    CoreReading {
        width: reading.width,
        window: reading.window,
    }
}

fn peers_core(reading: &Reading) -> Option<CoreReading> {
    reading.peer.map(|peer| CoreReading {
        width: peer.width,
        window: peer.window,
    })
}

impl HardwareStates {
    pub fn seen_in(slices: &[&Slice], kind: CoreKind) -> Self {
        let own_ends = |slice: &&Slice| [own_core(&slice.before), own_core(&slice.after)];
        let peers_ends =
            |slice: &&Slice| Some([peers_core(&slice.before)?, peers_core(&slice.after)?]);

        let empty_core = EmptyCore::seen_in(&Vec::from_iter(slices.iter().map(own_ends)), kind);
        // The two cores are of one type, so what ours has shown holds for the peer's too.
        let peers_kind = CoreKind {
            told_by: kind.peer_told_by,
            full_window: empty_core.and_then(EmptyCore::window),
            ..kind
        };
        let peers_slices = Vec::from_iter(slices.iter().filter_map(peers_ends));
        let mut states = Self {
            empty_core,
            peers_empty_core: EmptyCore::seen_in(&peers_slices, peers_kind)
                .or(empty_core.filter(|_| kind.peer_told_by == kind.told_by)),
            core_to_core: Vec::new(),
            siblings: share_as_siblings(slices),
        };

        // A neighbour slows the passing of a cache line too, so only quiet readings count.
        let quiet = slices.iter().filter(|slice| states.is_quiet(&slice.after));
        let times = quiet.filter_map(|slice| Some(f64::from(slice.after.peer?.core_to_core_ns)));
        states.core_to_core = find_core_to_core_latencies(times);
        states
    }

    /// The classes of slices that a floor can rest on, with the lowest core-to-core latency first.
    pub fn quiet_classes(&self) -> impl Iterator<Item = SliceClass> {
        (0..self.core_to_core.len())
            .map(Some)
            .chain([None])
            .map(SliceClass::Alone)
    }

    /// The window of an empty core, once it is sure.
    pub fn window(&self) -> Option<u16> {
        self.empty_core?.window()
    }

    /// The same kind of core, with what these states have shown of its window.
    pub fn update(&self, kind: CoreKind) -> CoreKind {
        CoreKind {
            full_window: self.window().or(kind.full_window),
            ..kind
        }
    }

    fn is_own_core_empty(&self, reading: &Reading) -> bool {
        self.empty_core
            .is_some_and(|empty| empty.is_shown_by(own_core(reading)))
    }

    fn is_peers_core_empty(&self, reading: &Reading) -> bool {
        let is_empty = |core| {
            self.peers_empty_core
                .is_some_and(|empty| empty.is_shown_by(core))
        };
        peers_core(reading).is_none_or(is_empty)
    }

    fn is_quiet(&self, reading: &Reading) -> bool {
        match slowed_by_peer(reading) {
            // Our two threads fill the core, which leaves no room for a neighbour.
            Some((slowed, _)) if self.siblings > Some(0.5) => slowed,
            _ => self.is_own_core_empty(reading) && self.is_peers_core_empty(reading),
        }
    }

    fn core_to_core_position(&self, reading: &Reading) -> Option<usize> {
        let ns = f64::from(reading.peer?.core_to_core_ns);
        let factors = self
            .core_to_core
            .iter()
            .map(|latency| factor_between(*latency, ns));
        let (nearest, factor) = factors
            .enumerate()
            .min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (factor <= SAME_CORE_TO_CORE_FACTOR).then_some(nearest)
    }

    fn classify(&self, slice: &Slice) -> SliceClass {
        let Slice { before, after, .. } = slice;
        match (self.is_quiet(before), self.is_quiet(after)) {
            (true, true) if after.peer.is_none() => SliceClass::Alone(None),
            (true, true) => match self.core_to_core_position(before) {
                Some(latency) if self.core_to_core_position(after) == Some(latency) => {
                    SliceClass::Alone(Some(latency))
                }
                _ => SliceClass::Unsure,
            },
            (false, false) if self.empty_core.is_some() => SliceClass::Shared,
            _ => SliceClass::Unsure,
        }
    }

    /// The part of these slices' time in which a neighbour was on the measuring core.
    pub fn share_of_neighbour(&self, slices: &[&Slice]) -> Option<f64> {
        self.empty_core?;
        share_of(slices, |slice| {
            !self.is_own_core_empty(&slice.after) && !self.is_quiet(&slice.after)
        })
    }

    pub fn sum_up(&self, slices: &[&Slice]) -> Witnesses {
        let mut met = slices.to_vec();
        met.retain(|slice| slice.after.peer.is_some());
        let peer_shared = share_of(&met, |slice| {
            !self.is_peers_core_empty(&slice.after) && !self.is_quiet(&slice.after)
        });

        met.retain(|slice| {
            self.is_quiet(&slice.after) && self.core_to_core_position(&slice.after).is_some()
        });
        let mut core_to_core = Vec::new();
        for (position, ns) in self.core_to_core.iter().enumerate() {
            let share = share_of(&met, |slice| {
                self.core_to_core_position(&slice.after) == Some(position)
            });
            core_to_core.push(CoreToCoreLatency {
                ns: rounded(*ns),
                share: share.unwrap_or(0.0),
            });
        }

        let ghz = |share| quantile(slices.iter().map(|slice| f64::from(slice.after.ghz)), share);
        Witnesses {
            empty_core_width: self.empty_core.map(|empty| rounded(empty.width)),
            window: self.window(),
            shared: self.share_of_neighbour(slices),
            peer_shared: self.peers_empty_core.and(peer_shared),
            ghz: [0.05, 0.5, 0.95].map(|share| rounded(ghz(share).unwrap_or(0.0))),
            core_to_core,
            siblings: self.siblings.map(rounded),
        }
    }
}

/// Classifies the slices of one case. Each case has its own usual frequency, since one that sleeps
/// may never reach that of one that spins.
pub struct SliceClassifier<'a> {
    pub states: &'a HardwareStates,
    least_ghz: f32,
    least_peer_ghz: f32,
}

fn peer_ghz(reading: &Reading) -> f32 {
    reading.peer.map_or(0.0, |peer| peer.ghz)
}

impl<'a> SliceClassifier<'a> {
    /// No frequency is too low for a case that `waits`. An empty core that has slept starts slowly, and that is
    /// part of what such a case times.
    pub fn new(states: &'a HardwareStates, slices: &[&Slice], waits: bool) -> Self {
        let least = |ghz: fn(&Reading) -> f32| {
            let quiet = slices
                .iter()
                .filter(|slice| !waits && states.is_quiet(&slice.after));
            let usual = quantile(quiet.map(|slice| f64::from(ghz(&slice.after))), 0.75);
            (usual.unwrap_or(0.0) * THROTTLED) as f32
        };
        Self {
            states,
            least_ghz: least(|reading| reading.ghz),
            least_peer_ghz: least(peer_ghz),
        }
    }

    pub fn classify(&self, slice: &Slice) -> SliceClass {
        let is_throttled = |reading: &Reading| {
            reading.ghz < self.least_ghz || peer_ghz(reading) < self.least_peer_ghz
        };
        match self.states.classify(slice) {
            _ if slice.crowded => SliceClass::Crowded,
            SliceClass::Alone(_) if is_throttled(&slice.before) || is_throttled(&slice.after) => {
                SliceClass::Unsure
            }
            classified => classified,
        }
    }

    pub fn select<'s>(&self, slices: &[&'s Slice], class: SliceClass) -> Vec<&'s Slice> {
        let slices = slices.iter().copied();
        slices
            .filter(|slice| self.classify(slice) == class)
            .collect()
    }
}
