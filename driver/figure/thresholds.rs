//! How far figures move when nothing has changed, and so how large a change must be to count.

use latfloor::record::Quantity;

/// The smallest change that matters, unless the user chooses another.
pub const USUAL_THRESHOLD_PERCENT: f64 = 5.0;

/// With this many runs a side, their own scatter shows how far a figure moves between runs.
pub const FEWEST_RUNS: usize = 3;
pub const FEWEST_ROUNDS: usize = 5;
/// No neighbour has disturbed a floor's rounds, so none has to be trimmed and fewer are enough.
pub const FEWEST_ROUNDS_OF_A_FLOOR: usize = 3;

/// A neighbour that was present for less than this share of the time moves no figure.
pub const LEAST_SHARE_OF_A_NEIGHBOUR: f64 = 0.1;

/// The frequency counts as a regression once it has fallen to this part of what it was.
pub const FAILING_FREQUENCY_RATIO: f64 = 0.8;

/// An unclear change is too large to let pass once it is this many times the least that counts.
pub const SUSPECT_FACTOR: f64 = 1.5;
/// The same for a steady floor whose whole interval is on the slower side.
pub const SUSPECT_FACTOR_WHEN_STEADY: f64 = 1.1;

/// How well a figure repeats from one run to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Repeatability {
    /// The floor of a steady case.
    Steady,
    /// The floor of a variable case, or any p50.
    Variable,
    /// A p99, the time lost, or the rate of stalls.
    Tail,
}

impl Repeatability {
    pub fn of(quantity: Quantity, is_steady: bool) -> Self {
        match quantity {
            Quantity::Floor if is_steady => Self::Steady,
            Quantity::Floor | Quantity::P50 | Quantity::CpuTime => Self::Variable,
            Quantity::P99 | Quantity::TimeLost | Quantity::StallRate => Self::Tail,
        }
    }

    /// The ratio that two runs of an unchanged machine seldom exceed.
    pub fn ratio_between_runs(self) -> f64 {
        match self {
            Self::Steady => 1.04,
            Self::Variable => 1.5,
            Self::Tail => 2.0,
        }
    }

    /// The same where the slower run had a neighbour, which can take half of the core, and evict
    /// from the caches besides.
    pub fn ratio_beside_neighbour(self) -> f64 {
        match self {
            Self::Steady => 1.0,
            Self::Variable => 2.4,
            Self::Tail => 5.0,
        }
    }

    /// The standard deviation of the logarithm of the ratio between two unchanged runs.
    pub fn drift(self) -> f64 {
        self.ratio_between_runs().ln() / 4.0
    }
}

/// The threshold is wider for a p99 and for interruptions, which vary far more between rounds than
/// a p50 does.
pub fn threshold_percent(quantity: Quantity, chosen_percent: f64) -> f64 {
    match Repeatability::of(quantity, false) {
        Repeatability::Tail => chosen_percent + 20.0,
        _ => chosen_percent,
    }
}

/// How two sides are to be compared.
#[derive(Debug, Clone, Copy)]
pub struct Criteria {
    pub threshold_percent: f64,
    pub interleaved: bool,
    /// Whether the hardware and the set-up are the same in all that would move the figures by
    /// itself. Otherwise the neighbour and the core-to-core latency are part of what is compared.
    pub same_setup: bool,
    pub same_cpu_model: bool,
}

/// What the test of one figure allows for. Each value is the logarithm of a ratio.
#[derive(Debug, Clone, Copy, Default)]
pub struct Allowance {
    /// The smallest change that matters to the user.
    pub threshold: f64,
    /// The smallest changes that the conditions of the two sides can't account for.
    pub least_slower: f64,
    pub least_faster: f64,
    /// The standard deviation between runs that is added to the scatter of the values.
    pub drift: f64,
}

impl Allowance {
    /// For interleaved sides, which met the same conditions.
    pub fn of_threshold(threshold_percent: f64) -> Self {
        let threshold = (threshold_percent / 100.0).ln_1p();
        Self {
            threshold,
            least_slower: threshold,
            least_faster: threshold,
            drift: 0.0,
        }
    }

    /// Lets changes up to these ratios pass too.
    pub fn widen(&mut self, slower: f64, faster: f64) {
        self.least_slower = self.least_slower.max(slower.ln());
        self.least_faster = self.least_faster.max(faster.ln());
    }
}
