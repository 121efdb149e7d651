//! The statistics that only comparisons need.

use latfloor::statistics::order::quantile;
use latfloor::statistics::sorting::Sorting;

/// Half the distance between the quartiles, as a share of the median.
pub fn spread(values: &[f64]) -> Option<f64> {
    let [low, middle, high] =
        [0.25, 0.5, 0.75].map(|share| quantile(values.iter().copied(), share));
    Some((high? - low?) / 2.0 / middle?).filter(|spread| values.len() >= 3 && spread.is_finite())
}

/// Holm's adjustment, which bounds the chance of even one false verdict among all.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.order_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let mut adjusted = vec![1.0; p_values.len()];
    let mut highest = 0f64;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holm_steps_down_and_never_reorders() {
        assert_eq!(
            holm(&[0.125, 0.03125, 0.5, 0.0390625]),
            [0.25, 0.125, 0.5, 0.125]
        );
    }
}
