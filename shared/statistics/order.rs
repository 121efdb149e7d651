//! Medians, quantiles and trimmed means.

/// The share that is cut from each end. One round in five can be disturbed without moving the
/// estimate.
pub const TRIM: f64 = 0.2;

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// A stable sort by a number, smallest first. The standard library compiles 5 to 10 KB of code for
/// each type and comparison that it sorts with, so the probes' short lists all share this one.
pub fn sort_by_number<T>(items: &mut Vec<T>, number: impl Fn(&T) -> f64) {
    let numbers: Vec<f64> = items.iter().map(number).collect();
    let mut unsorted: Vec<Option<T>> = items.drain(..).map(Some).collect();
    for position in positions_in_order(&numbers) {
        items.extend(unsorted[position].take());
    }
}

fn positions_in_order(numbers: &[f64]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..numbers.len()).collect();
    positions.sort_unstable_by(|a, b| numbers[*a].total_cmp(&numbers[*b]).then(a.cmp(b)));
    positions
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

#[cfg(test)]
mod tests {
    #[test]
    fn sorting_by_a_number_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(23);
        for length in 0..100 {
            let mut items = Vec::from_iter((0..length).map(|tag| (random.i32(-9..9), tag)));
            let mut expected = items.clone();
            expected.sort_by_key(|(key, _)| *key);

            super::sort_by_number(&mut items, |(key, _)| f64::from(*key));
            assert_eq!(items, expected);
        }
    }
}
