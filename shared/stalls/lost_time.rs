//! One CPU's lost time, by culprit, in memory that does not grow with the time watched.

use super::period;
use crate::record::{Cause, CauseKind, Culprit, Gap, Part};
use crate::statistics::sorting::Sorting;
use std::collections::BTreeMap;

const MOST_CULPRITS: usize = 200;
const STARTS_KEPT: usize = 256;
pub const GAPS_KEPT: usize = 32;

#[derive(Default)]
struct CulpritTotal {
    count: u64,
    lost_ns: f64,
    /// When its first few gaps began, which is enough to find a period.
    starts: Vec<i64>,
}

pub struct LostTime {
    pub cpu: usize,
    pub began_ns: i64,
    totals: BTreeMap<Culprit, CulpritTotal>,
    /// Longest first.
    pub gaps: Vec<Gap>,
}

/// Adds to the culprit's part, or gives it one.
pub fn charge(parts: &mut Vec<Part>, culprit: &Culprit, ns: f64) {
    match parts.iter_mut().find(|part| part.culprit == *culprit) {
        Some(part) => part.ns += ns,
        None => parts.push(Part {
            culprit: culprit.clone(),
            ns,
        }),
    }
}

impl LostTime {
    pub fn new(cpu: usize, began_ns: i64) -> Self {
        Self {
            cpu,
            began_ns,
            totals: BTreeMap::new(),
            gaps: Vec::new(),
        }
    }

    fn observed_s(&self, start_ns: i64) -> f64 {
        ((start_ns - self.began_ns).max(0) / 1000) as f64 / 1e6
    }

    /// Records a gap. Its `parts` add up to its length.
    pub fn enter(&mut self, start_ns: i64, mut parts: Vec<Part>) {
        parts.retain(|part| part.ns > 0.0);
        for part in &parts {
            let has_room =
                self.totals.len() < MOST_CULPRITS || self.totals.contains_key(&part.culprit);
            let culprit = if has_room {
                part.culprit.clone()
            } else {
                Culprit::new(part.culprit.kind, "many others")
            };
            let total = self.totals.entry(culprit).or_default();
            total.count += 1;
            total.lost_ns += part.ns;
            if total.starts.len() < STARTS_KEPT {
                total.starts.push(start_ns);
            }
        }

        let length_ns = parts.iter().map(|part| part.ns).sum();
        let rank = self.gaps.partition_point(|gap| gap.length_ns >= length_ns);
        if rank < GAPS_KEPT {
            parts.order_by_number(|part| -part.ns);
            self.gaps.insert(
                rank,
                Gap {
                    cpu: self.cpu,
                    observed_s: self.observed_s(start_ns),
                    length_ns,
                    parts,
                },
            );
            self.gaps.truncate(GAPS_KEPT);
        }
    }

    /// Puts `new` in the place of `old`, in the gaps that began at `starts`, or else in all gaps.
    pub fn rename(&mut self, old: &Culprit, new: &Culprit, starts: Option<&[i64]>) {
        let moments: Option<Vec<f64>> =
            starts.map(|starts| starts.iter().map(|ns| self.observed_s(*ns)).collect());
        let is_meant = |gap: &Gap| {
            moments
                .as_ref()
                .is_none_or(|all| all.contains(&gap.observed_s))
        };
        for gap in self.gaps.iter_mut().filter(|gap| is_meant(gap)) {
            for part in gap.parts.iter_mut().filter(|part| part.culprit == *old) {
                part.culprit = new.clone();
            }
        }
    }

    pub fn causes(&self) -> Vec<Cause> {
        let cause = |(culprit, total): (&Culprit, &CulpritTotal)| Cause {
            culprit: culprit.clone(),
            cpu: self.cpu,
            count: total.count,
            lost_ns: total.lost_ns.round(),
            period_ns: period::of(&total.starts).filter(|_| culprit.kind != CauseKind::Unexplained),
            ..Cause::default()
        };
        self.totals.iter().map(cause).collect()
    }
}
