//! One case across a fleet, and the hosts that stand out in it.

use super::groups::{HostSet, within};
use super::member::Member;
use crate::figure::digest::BoundedValue;
use crate::figure::series::{Series, SeriesBasis};
use crate::figure::thresholds::{LEAST_SHARE_OF_A_NEIGHBOUR, Repeatability};
use latfloor::record::{Kind, rounded};
use latfloor::statistics::order::{median, quantile};
use serde::Serialize;

/// With fewer hosts than this, none can be called an outlier.
pub const FEWEST_HOSTS: usize = 3;
/// An outlier is at least this many standard deviations from the median, where the standard
/// deviation is estimated from the median absolute deviation (MAD). It must also differ by a least
/// ratio.
const LEAST_STANDARD_DEVIATIONS: f64 = 3.5;
const STANDARD_DEVIATIONS_PER_MAD: f64 = 1.4826;
/// Hosts are compared in time, so this allows for their frequencies too. Other figures must differ
/// by more than two runs of one machine can.
const RATIO_OF_A_STEADY_FLOOR: f64 = 1.15;

#[derive(Serialize)]
pub struct FleetCase {
    /// The case's id, with its settings if the records differ in them.
    pub id: String,
    #[serde(skip)]
    pub kind: Kind,
    pub basis: SeriesBasis,
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<f64>,
    pub hosts: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    pub outliers: usize,
}

/// The hosts of a group that stand out, each with its ratio to the median.
fn outliers(
    values: &[(usize, BoundedValue)],
    group: &HostSet,
    least_ratio: impl Fn(usize) -> f64,
) -> Vec<(usize, f64)> {
    let (hosts, values) = within(values, group);
    let Some(typical) = BoundedValue::typical(&values).filter(|_| values.len() >= FEWEST_HOSTS)
    else {
        return Vec::new();
    };
    let residual = |bounded: &BoundedValue| bounded.log() - typical.log();
    let mad = median(values.iter().map(|bounded| residual(bounded).abs())).unwrap_or(0.0);
    let limit = |host: usize| {
        least_ratio(host)
            .ln()
            .max(LEAST_STANDARD_DEVIATIONS * STANDARD_DEVIATIONS_PER_MAD * mad)
    };

    let far = hosts.into_iter().zip(values).filter(|(host, bounded)| {
        residual(bounded).abs() > limit(*host) && bounded.is_separated_from(typical)
    });
    far.map(|(host, bounded)| (host, rounded(residual(&bounded).exp())))
        .collect()
}

/// Summarises one case, and records in each host its figure and whether it is an outlier.
pub fn judge_case(series: &Series, groups: &[HostSet], hosts: &mut [Member]) -> FleetCase {
    let figures = series.figures();
    let id = &series.title;
    for (host, digest) in &series.digests {
        hosts[*host].p50.insert(id.clone(), digest.p50.value);
    }
    for (host, bounded) in figures
        .values
        .iter()
        .filter(|_| figures.basis == SeriesBasis::Floor)
    {
        hosts[*host].floor.insert(id.clone(), bounded.value);
    }

    let case = series.first();
    let has_neighbour = |host: usize| {
        let position = series
            .digests
            .binary_search_by_key(&host, |(host, _)| *host);
        position.is_ok_and(|position| {
            series.digests[position].1.share_beside_neighbour > LEAST_SHARE_OF_A_NEIGHBOUR
        })
    };
    let least_ratio = |host: usize| match series.repeatability(figures.basis) {
        // The length of an interruption means nothing without their number, so only the time lost
        // is judged.
        _ if case.kind == Kind::Interruptions => f64::INFINITY,
        Repeatability::Steady => RATIO_OF_A_STEADY_FLOOR,
        other if has_neighbour(host) => other.ratio_beside_neighbour(),
        other => other.ratio_between_runs(),
    };
    // A host that lacks a floor which the others have probably had a busy neighbour.
    let least_without_floor =
        |host| least_ratio(host).max(Repeatability::Variable.ratio_beside_neighbour());
    let least_of_tail = |_| Repeatability::Tail.ratio_beside_neighbour();

    let tails = series.tails();
    let p50s = series.p50s();
    let mut count = 0;
    for group in groups {
        let mut without_floor = outliers(&p50s.values, group, least_without_floor);
        let (judged, _) = within(&figures.values, group);
        without_floor.retain(|(host, _)| judged.len() < FEWEST_HOSTS || !judged.contains(host));
        for (host, ratio) in outliers(&figures.values, group, least_ratio)
            .into_iter()
            .chain(without_floor)
        {
            hosts[host].outliers.insert(id.clone(), ratio);
            count += 1;
        }
        for (host, ratio) in outliers(&tails, group, least_of_tail) {
            hosts[host].tail_outliers.insert(id.clone(), ratio);
        }
    }

    let at = |share| {
        quantile(
            figures.values.iter().map(|(_, bounded)| bounded.value),
            share,
        )
        .unwrap_or(0.0)
    };
    FleetCase {
        id: id.clone(),
        kind: case.kind,
        basis: figures.basis,
        core_to_core_ns: figures.core_to_core_ns.map(rounded),
        hosts: figures.values.len(),
        min: at(0.0),
        median: rounded(at(0.5)),
        max: at(1.0),
        outliers: count,
    }
}
