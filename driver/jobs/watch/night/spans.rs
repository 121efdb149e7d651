//! Sets of moments. Times are in nanoseconds since 1970.

use latfloor::statistics::sorting::Sorting;

/// Sorted spans that don't touch, each from its start until just before its end.
#[derive(Debug, Clone, Default)]
pub struct Spans(Vec<(i64, i64)>);

impl Spans {
    /// Joins those that are at most `slack_ns` apart.
    pub fn union(mut spans: Vec<(i64, i64)>, slack_ns: i64) -> Self {
        spans.order_by(Ord::cmp);
        let mut joined: Vec<(i64, i64)> = Vec::new();
        for (from, to) in spans {
            match joined.last_mut() {
                Some((_, end)) if from <= end.saturating_add(slack_ns) => *end = to.max(*end),
                _ => joined.push((from, to)),
            }
        }
        Self(joined)
    }

    pub fn length_ns(&self) -> i64 {
        self.0.iter().map(|(from, to)| to - from).sum()
    }

    pub fn extent(&self) -> Option<(i64, i64)> {
        Some((self.0.first()?.0, self.0.last()?.1))
    }

    fn from(&self, ns: i64) -> &[(i64, i64)] {
        &self.0[self.0.partition_point(|(_, to)| *to <= ns)..]
    }

    pub fn contains(&self, ns: i64) -> bool {
        self.from(ns).first().is_some_and(|(from, _)| *from <= ns)
    }

    /// For each share, the moment before which that share of the spans' time lies.
    pub fn moments_at(&self, shares: impl Iterator<Item = f64>) -> impl Iterator<Item = i64> {
        let mut length_ns = 0;
        let mut ends = Vec::new();
        for (from, to) in &self.0 {
            length_ns += to - from;
            ends.push((length_ns, *to));
        }
        shares.filter_map(move |share| {
            let into_ns = (share * length_ns as f64) as i64;
            let (until_ns, to) = ends.get(ends.partition_point(|(ns, _)| *ns <= into_ns))?;
            Some(to - (until_ns - into_ns))
        })
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for (mut from, to) in self.0.iter().copied() {
            for (start, end) in other.from(from).iter().take_while(|(start, _)| *start < to) {
                left.extend((from < *start).then_some((from, *start)));
                from = *end;
            }
            left.extend((from < to).then_some((from, to)));
        }
        Self(left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arithmetic_agrees_with_counting_moments() {
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..200 {
            let mut some = || {
                let span = |_| {
                    let from = random.i64(0..100);
                    (from, from + random.i64(1..15))
                };
                Spans::union((0..6).map(span).collect(), 0)
            };
            let [a, b] = [some(), some()];
            let count =
                |holds: &dyn Fn(i64) -> bool| (0..120).filter(|ns| holds(*ns)).count() as i64;

            assert_eq!(
                a.length_ns() - a.without(&b).length_ns(),
                count(&|ns| a.contains(ns) && b.contains(ns))
            );
            assert_eq!(
                a.without(&b).length_ns(),
                count(&|ns| a.contains(ns) && !b.contains(ns))
            );
        }
    }
}
