//! How far figures move when nothing has changed, and so how large a change must be to count.

use latfloor::record::Quantity;

/// The smallest change that matters, unless the user chooses another.
pub const USUAL_THRESHOLD_PERCENT: f64 = 5.0;

/// With this many runs a side, their own scatter shows how far a figure moves between runs.
pub const FEWEST_RUNS: usize = 3;
pub const FEWEST_ROUNDS: usize = 5;
/// No neighbour has disturbed a floor's rounds, so fewer are enough.
pub const FEWEST_ROUNDS_OF_A_FLOOR: usize = 2;

/// A neighbour that was present for less than this share of the time moves no figure.
pub const LEAST_SHARE_OF_A_NEIGHBOUR: f64 = 0.1;
/// The user's function counts as steady if the cycles of its rounds have no larger a standard deviation.
pub const MOST_SCATTER_OF_A_STEADY_FUNCTION: f64 = 0.03;
/// The frequency counts as a regression once it has fallen to this part of what it was.
pub const FAILING_FREQUENCY_RATIO: f64 = 0.8;
/// An unclear change is too large to let pass once it is this many times the least that counts.
pub const SUSPECT_FACTOR: f64 = 1.5;

/// How well a figure repeats from one run to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Repeatability {
    /// The floor of a steady case, in cycles.
    Steady,
    /// The same in time, which moves with the frequency.
    SteadyInTime,
    /// The floor of a variable case, or any p50.
    Variable,
    /// A p99, the time lost, or the rate of stalls.
    Tail,
}

/// What is usual on shared hosts. The first three are standard deviations of logarithms.
#[derive(Debug, Clone, Copy)]
pub struct Scatter {
    pub between_rounds: f64,
    pub between_runs: f64,
    /// What a state of the host adds that outlasts several runs, so that no number of them in a row averages it out.
    pub lasting: f64,
    /// The ratio that one run can differ by from others, however well its rounds agree, and that of two runs.
    pub ratio_without_runs: [f64; 2],
    /// The same where the slower side had a neighbour, which can take half of the core, and evict from the caches.
    pub ratio_beside_neighbour: f64,
}

impl Repeatability {
    pub fn of(quantity: Quantity, is_steady: bool, in_cycles: bool) -> Self {
        match quantity {
            Quantity::Floor if is_steady && in_cycles => Self::Steady,
            Quantity::Floor if is_steady => Self::SteadyInTime,
            Quantity::Floor | Quantity::P50 | Quantity::CpuTime => Self::Variable,
            Quantity::P99 | Quantity::TimeLost | Quantity::StallRate => Self::Tail,
        }
    }

    pub fn scatter(self) -> Scatter {
        let (between_rounds, between_runs, lasting, ratio_without_runs, ratio_beside_neighbour) =
            match self {
                Self::Steady => (0.02, 0.006, 0.005, [1.07, 1.0], 1.0),
                Self::SteadyInTime => (0.025, 0.02, 0.02, [1.07, 1.0], 1.0),
                Self::Variable => (0.05, 0.05, 0.08, [1.5, 1.5], 2.4),
                Self::Tail => (0.15, 0.15, 0.2, [2.5, 2.5], 5.0),
            };
        Scatter {
            between_rounds,
            between_runs,
            lasting,
            ratio_without_runs,
            ratio_beside_neighbour,
        }
    }
}

/// The threshold is wider for a p99 and for interruptions, which vary far more between rounds than
/// a p50 does.
pub fn threshold_percent(quantity: Quantity, chosen_percent: f64) -> f64 {
    match Repeatability::of(quantity, false, false) {
        Repeatability::Tail => chosen_percent + 20.0,
        _ => chosen_percent,
    }
}

/// Cycles leave out a frequency that wanders. One that has moved far is a change in itself, which only time shows.
pub fn is_same_frequency(a_ghz: f64, b_ghz: f64) -> bool {
    a_ghz.min(b_ghz) > FAILING_FREQUENCY_RATIO * a_ghz.max(b_ghz)
}

/// How two sides are to be compared.
#[derive(Debug, Clone, Copy)]
pub struct Criteria {
    pub threshold_percent: f64,
    /// Whether their rounds took turns, and so met the same host.
    pub interleaved: bool,
    /// Whether the hardware and the set-up are the same in all that would move the figures by
    /// itself. Otherwise the neighbour and the core-to-core latency are part of what is compared.
    pub same_setup: bool,
    /// Whether a steady floor may be judged in cycles, which takes one model of CPU.
    pub in_cycles: bool,
}

impl Criteria {
    /// For runs of one machine at different times.
    pub const OVER_TIME: Self = Self {
        threshold_percent: USUAL_THRESHOLD_PERCENT,
        interleaved: false,
        same_setup: true,
        in_cycles: true,
    };
    /// The frequency is part of what sets one machine apart from another.
    pub const BETWEEN_MACHINES: Self = Self {
        in_cycles: false,
        ..Self::OVER_TIME
    };

    pub const fn interleaved(threshold_percent: f64) -> Self {
        Self {
            threshold_percent,
            interleaved: true,
            ..Self::BETWEEN_MACHINES
        }
    }
}
