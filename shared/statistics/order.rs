//! Medians, quantiles and trimmed means.

/// The share that is cut from each end. One round in five can be disturbed without moving the
/// estimate.
pub const TRIM: f64 = 0.2;

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Interpolated between the two nearest values.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let values = sorted(values);
    let position = share * values.len().checked_sub(1)? as f64;
    let below = values[position.floor() as usize];
    let above = values[position.ceil() as usize];
    Some(below + (above - below) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The values that lie so many standard errors of rank below and above the median. They bound the true median whatever
/// the distribution is, and so see that the median of two speeds could have been either.
pub fn around_median(values: &[f64], errors: f64) -> Option<(f64, f64)> {
    let reach = (errors * 0.5 / (values.len() as f64).sqrt()).min(0.5);
    let at = |share| quantile(values.iter().copied(), share);
    at(0.5 - reach).zip(at(0.5 + reach))
}

/// No more than `most` of the items, evenly spread.
pub fn thinned<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

/// What is left of sorted values without that share of each end.
pub fn trimmed<T>(sorted: &[T], trim: f64) -> &[T] {
    let cut = (sorted.len() as f64 * trim) as usize;
    &sorted[cut..sorted.len() - cut]
}

pub fn trimmed_mean(values: &[f64], trim: f64) -> f64 {
    let values = sorted(values.iter().copied());
    let kept = trimmed(&values, trim);
    kept.iter().sum::<f64>() / kept.len() as f64
}
