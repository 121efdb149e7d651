//! Stable sorts for short lists. The standard library compiles 10 to 20 KB of code for each type and
//! comparison that it sorts with, which came to an eighth of the build. These all share one copy.

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub trait Sorting<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    fn order_by_number(&mut self, number: impl Fn(&T) -> f64) {
        self.order_by(|a, b| number(a).total_cmp(&number(b)));
    }
}

impl<T> Sorting<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let swaps = swaps_into_order(self.len(), &|a, b| compare(&self[a], &self[b]));
        for (position, other) in swaps.into_iter().enumerate() {
            self.swap(position, other);
        }
    }
}

/// For each position in turn, the one to swap it with.
fn swaps_into_order(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_unstable_by(|a, b| compare(*a, *b).then(a.cmp(b)));

    // An item that lay at an earlier position has been swapped away from there, perhaps again and
    // again.
    for position in 0..length {
        while sources[position] < position {
            sources[position] = sources[sources[position]];
        }
    }
    sources
}

/// A map of the entries. `collect` would compile a sort of its own for each caller.
pub fn map_of<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut map = BTreeMap::new();
    map.extend(entries);
    map
}

/// The items that have each key, with the keys in the order in which they first come.
pub fn grouped<K: PartialEq, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::Sorting;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(23);
        for length in 0..100 {
            let mut items = Vec::from_iter((0..length).map(|tag| (random.i32(-9..9), tag)));
            let mut expected = items.clone();
            expected.sort_by_key(|(key, _)| *key);

            items.order_by_number(|(key, _)| f64::from(*key));
            assert_eq!(items, expected);
        }
    }
}
