//! The warnings that hold only if most of a case's rounds give them.

use latfloor::record::Notice;
use latfloor::term::warning::Warning;
use std::collections::BTreeMap;

/// For each case, what each of its rounds said.
#[derive(Default)]
pub struct MajorityWarnings(BTreeMap<String, Vec<Option<Notice>>>);

impl MajorityWarnings {
    /// A false cache size shows in every round, and a neighbour that fills the cache only in some.
    pub fn needs_majority(warning: &Notice) -> bool {
        Warning::is_missed_level(warning)
    }

    pub fn count(&mut self, id: &str, mut warnings: Vec<Notice>) {
        self.0.entry(id.into()).or_default().push(warnings.pop());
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

    const MISSED_LEVEL: Warning = Warning::MissedLevel {
        like: "",
        sweep: "",
    };

    #[test]
    fn a_level_is_missed_only_if_most_rounds_say_so() {
        let mut majority = MajorityWarnings::default();
        for (id, missed) in [("memory/l1", 1), ("memory/l2", 3), ("memory/l3", 4)] {
            for round in 0..6 {
                let warning = (round < missed).then(|| MISSED_LEVEL.about(id));
                majority.count(id, Vec::from_iter(warning));
            }
        }
        assert_eq!(
            Vec::from_iter(majority.upheld()),
            [MISSED_LEVEL.about("memory/l3")]
        );
        assert!(MajorityWarnings::needs_majority(
            &MISSED_LEVEL.about("memory/l3")
        ));
        assert!(!MajorityWarnings::needs_majority(&Warning::Partial.into()));
    }
}
