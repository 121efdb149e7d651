//! One case across many records.

use super::digest::{BoundedValue, Digest};
use super::thresholds::{LEAST_SHARE_OF_A_NEIGHBOUR, Repeatability};
use latfloor::record::{Floor, Quantity};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The figure that a series is judged by.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SeriesBasis {
    Floor,
    P50,
    TimeLost,
}

impl SeriesBasis {
    pub fn quantity(self) -> Quantity {
        match self {
            Self::Floor => Quantity::Floor,
            Self::P50 => Quantity::P50,
            Self::TimeLost => Quantity::TimeLost,
        }
    }
}

/// One case with the same settings and the same revision of its timed code, in each record that
/// has it.
pub struct Series {
    /// The case's id, followed by its settings and its revision where the records differ in them.
    pub title: String,
    /// Each digest comes with the position of its record.
    pub digests: Vec<(usize, Digest)>,
    /// The positions of the records that have the case with these settings, at another revision.
    pub other_revisions: Vec<usize>,
}

/// A series' floors at one core-to-core latency, or else its p50s, each with the position of its
/// record.
pub struct SeriesFigures {
    pub basis: SeriesBasis,
    pub core_to_core_ns: Option<f64>,
    pub values: Vec<(usize, BoundedValue)>,
}

/// Splits the digests of one case into the series whose figures can be compared.
fn split(digests: Vec<(usize, Digest)>) -> Vec<Series> {
    let mut by_settings = BTreeMap::<String, Vec<(usize, Digest)>>::new();
    let mut revisions = BTreeSet::new();
    for (record, digest) in digests {
        revisions.insert(digest.revision);
        let same_settings = by_settings.entry(digest.settings.clone()).or_default();
        same_settings.push((record, digest));
    }

    let settings_differ = by_settings.len() > 1;
    let mut all = Vec::new();
    for (settings, mut remaining) in by_settings {
        let records = Vec::from_iter(
            remaining
                .iter()
                .map(|(record, digest)| (*record, digest.revision)),
        );
        for &revision in &revisions {
            let digests: Vec<_> = remaining
                .extract_if(.., |(_, digest)| digest.revision == revision)
                .collect();
            let Some((_, first)) = digests.first() else {
                continue;
            };

            let mut title = first.id.clone();
            if settings_differ {
                title += &format!(" {settings}");
            }
            if revisions.len() > 1 {
                title = format!("{} revision={revision}", title.trim_end());
            }

            let others = records.iter().filter(|(_, other)| *other != revision);
            all.push(Series {
                title,
                digests,
                other_revisions: others.map(|(record, _)| *record).collect(),
            });
        }
    }
    all
}

impl Series {
    /// The series of all cases, in the order in which the cases first appear.
    pub fn gather(records: impl IntoIterator<Item = Vec<Digest>>) -> Vec<Self> {
        let mut cases = Vec::<Vec<(usize, Digest)>>::new();
        let mut positions = HashMap::new();
        for (record, digests) in records.into_iter().enumerate() {
            for digest in digests {
                let position = *positions.entry(digest.id.clone()).or_insert(cases.len());
                if position == cases.len() {
                    cases.push(Vec::new());
                }
                cases[position].push((record, digest));
            }
        }
        cases.into_iter().flat_map(split).collect()
    }

    /// The first digest, from which to read what they all share, such as the id and the kind.
    pub fn first(&self) -> &Digest {
        &self.digests[0].1
    }

    pub fn has_neighbour_that_varies(&self) -> bool {
        let shares = || {
            self.digests
                .iter()
                .map(|(_, case)| case.share_beside_neighbour)
        };
        shares().fold(0.0, f64::max) - shares().fold(1.0, f64::min) > LEAST_SHARE_OF_A_NEIGHBOUR
    }

    pub fn repeatability(&self, basis: SeriesBasis) -> Repeatability {
        let is_steady = self.digests.iter().all(|(_, case)| case.is_steady);
        Repeatability::of(basis.quantity(), is_steady)
    }

    /// A floor at the core-to-core latency that the most records have a floor for, provided that
    /// over half of them do.
    fn common_floor(&self) -> Option<&Floor> {
        let mut candidates: Vec<&Floor> = self
            .digests
            .iter()
            .flat_map(|(_, case)| &case.floors)
            .collect();
        candidates.order_by_key(|floor| floor.core_to_core_ns.map(|ns| ns as u64));
        candidates.dedup_by_key(|floor| floor.core_to_core_ns.map(|ns| (ns.ln() * 10.0) as i64));

        let records_at = |floor: &Floor| {
            self.digests
                .iter()
                .filter(|(_, case)| case.floor_at(floor.core_to_core_ns).is_some())
                .count()
        };
        let best = candidates
            .into_iter()
            .min_by_key(|floor| Reverse(records_at(floor)))?;
        (2 * records_at(best) > self.digests.len()).then_some(best)
    }

    pub fn p50s(&self) -> SeriesFigures {
        let values = self
            .digests
            .iter()
            .map(|(record, case)| (*record, case.p50))
            .collect();
        SeriesFigures {
            basis: SeriesBasis::P50,
            core_to_core_ns: None,
            values,
        }
    }

    pub fn figures(&self) -> SeriesFigures {
        let Some(common) = self.common_floor() else {
            return self.p50s();
        };
        let floors = || {
            self.digests.iter().filter_map(|(record, case)| {
                Some((*record, case.floor_at(common.core_to_core_ns)?))
            })
        };
        SeriesFigures {
            basis: SeriesBasis::Floor,
            core_to_core_ns: median(floors().filter_map(|(_, floor)| floor.core_to_core_ns)),
            values: floors()
                .map(|(record, floor)| {
                    (
                        record,
                        BoundedValue::of_floor(floor.ns, floor.low, floor.high),
                    )
                })
                .collect(),
        }
    }

    /// Takes a figure from each floor that `figures` chooses. The result is empty unless all of
    /// them have it.
    fn of_floors<T>(&self, figure: impl Fn(&Floor) -> Option<T>) -> Vec<T> {
        let core_to_core_ns = self.common_floor().map(|floor| floor.core_to_core_ns);
        let floors = self
            .digests
            .iter()
            .filter_map(|(_, case)| case.floor_at(core_to_core_ns?));
        floors
            .map(figure)
            .collect::<Option<_>>()
            .unwrap_or_default()
    }

    pub fn cycles(&self) -> Vec<BoundedValue> {
        self.of_floors(|floor| {
            Some(BoundedValue::of_floor(
                floor.cycles?,
                floor.cycles_low,
                floor.cycles_high,
            ))
        })
    }

    pub fn tails(&self) -> Vec<(usize, BoundedValue)> {
        self.digests
            .iter()
            .filter_map(|(record, case)| Some((*record, case.tail?)))
            .collect()
    }
}
