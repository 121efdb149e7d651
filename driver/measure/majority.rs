//! The warning of a missed cache level, which holds only if most of a case's rounds give it. A false cache size shows
//! in every round, and a neighbour that fills the cache only in some.

use latfloor::harness::warnings::MISSED_LEVEL;
use latfloor::record::Notice;
use std::collections::BTreeMap;

/// For each case, what each of its rounds said.
#[derive(Default)]
pub struct MajorityWarnings(BTreeMap<String, Vec<Option<Notice>>>);

impl MajorityWarnings {
    /// Takes that warning out of a round's, if it is among them.
    pub fn count(&mut self, id: &str, notices: &mut Vec<Notice>) {
        let position = notices
            .iter()
            .position(|notice| notice.code == MISSED_LEVEL);
        let vote = position.map(|position| notices.remove(position));
        self.0.entry(id.into()).or_default().push(vote);
    }

    pub fn upheld(self) -> impl Iterator<Item = Notice> {
        self.0.into_values().filter_map(|rounds| {
            let is_upheld = 2 * rounds.iter().flatten().count() > rounds.len();
            rounds.into_iter().flatten().find(|_| is_upheld)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::warning;

    #[test]
    fn a_level_is_missed_only_if_most_rounds_say_so() {
        let mut majority = MajorityWarnings::default();
        for (id, missed) in [("memory/l1", 1), ("memory/l2", 3), ("memory/l3", 4)] {
            for round in 0..6 {
                let mut notices = vec![warning("paused", id)];
                notices.extend((round < missed).then(|| warning(MISSED_LEVEL, id)));
                majority.count(id, &mut notices);
                assert_eq!(notices, [warning("paused", id)]);
            }
        }
        assert_eq!(
            Vec::from_iter(majority.upheld()),
            [warning(MISSED_LEVEL, "memory/l3")]
        );
    }
}
