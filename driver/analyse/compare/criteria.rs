//! How two sides are to be compared.

use latfloor::record::Quantity;

#[derive(Clone, Copy)]
pub struct Criteria {
    pub threshold_percent: f64,
    pub interleaved: bool,
    /// Whether the hardware and the set-up are the same in all that would move the figures, or the
    /// witnesses, by itself.
    pub same_setup: bool,
}

/// The threshold is wider for a p99 and for interruptions, which vary far more between rounds than
/// a p50 does.
pub fn threshold_percent(quantity: Quantity, chosen_percent: f64) -> f64 {
    match quantity {
        Quantity::Floor | Quantity::P50 => chosen_percent,
        Quantity::P99 | Quantity::TimeLost | Quantity::StallRate => chosen_percent + 20.0,
    }
}
