//! Finding the stalls that several CPUs had in common.

/// From and to, in nanoseconds on `CLOCK_MONOTONIC`.
pub type TimeRange = (i64, i64);

/// How many stalls were examined, and how many of them all CPUs shared for at least half their
/// length. Each CPU's spans are in time order. Those after `known_until` can't be judged.
pub fn coincidences(cpus: &[&[TimeRange]], known_until: i64) -> (u64, u64) {
    let is_shared = |&&(from, to): &&TimeRange| {
        let common = cpus.iter().try_fold((from, to), |(from, to), spans| {
            let candidates = spans[spans.partition_point(|span| span.1 <= from)..]
                .iter()
                .take_while(|span| span.0 < to);
            candidates
                .map(|span| (from.max(span.0), to.min(span.1)))
                .max_by_key(|(from, to)| to - from)
        });
        common.is_some_and(|common| (common.1 - common.0) * 2 >= to - from)
    };
    let examined = || {
        cpus.iter()
            .copied()
            .flatten()
            .filter(|span| span.0 <= known_until)
    };
    (
        examined().count() as u64,
        examined().filter(is_shared).count() as u64,
    )
}

#[cfg(test)]
mod tests {
    use super::coincidences;

    #[test]
    fn a_stall_coincides_when_every_cpu_shares_most_of_it() {
        let first = [(0, 100), (200, 300), (400, 500)];
        let second = [(5, 104), (290, 390), (600, 700)];
        assert_eq!(coincidences(&[&first, &second], i64::MAX), (6, 2));
        assert_eq!(coincidences(&[&first, &second, &[]], i64::MAX), (6, 0));
        assert_eq!(coincidences(&[&first, &second], 150), (2, 2));
    }
}
