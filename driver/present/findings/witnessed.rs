//! The witnesses' findings in words.

use crate::analyse::findings::witnessed::{Cost, Example};
use latfloor::record::{Distance, Host, Hypervisor};
use latfloor::term::units::{percent, plural, some_of, time};

pub fn neighbour(
    share: f64,
    peer_share: Option<f64>,
    cost: Option<&Cost>,
    beside_load: bool,
    host: &Host,
) -> String {
    let mut text = format!(
        "Another thread shared the measuring core for {} of the time",
        percent(share)
    );
    if let Some(share) = peer_share {
        text += &format!(", and the peer's for {}", percent(share));
    }
    if let Some(Cost { typical, worst }) = cost {
        let Example { case, floor, other } = worst;
        text += &format!(
            ". Beside it the median case took {typical:.2} times as long, and {case} {} against {}",
            time(*other),
            time(*floor)
        );
    }

    let advice = match host.runs_on() {
        _ if beside_load => "It may be the load that was asked for",
        Hypervisor::Absent | Hypervisor::Unknown => {
            "Keep the core's other hardware thread idle, or turn SMT off"
        }
        _ => "Only a guest with whole cores to itself avoids it",
    };
    format!(
        "{text}. The floors leave that time out, and the figures as found include it. {advice}."
    )
}

pub fn no_empty_core(beside_load: bool) -> String {
    let advice = if beside_load {
        "It may be the load that was asked for"
    } else {
        "Measure for longer with --budget, or on another CPU with --cpu"
    };
    format!(
        "The measuring core was never seen empty, which suggests a neighbour that never rests. \
         There are no floors, and the figures as found may be well above them. {advice}."
    )
}

pub fn distance(distances: &[Distance], cost: Option<&Cost>) -> String {
    let describe =
        |distance: &Distance| format!("{} for {}", time(distance.ns), percent(distance.share));
    let seen: Vec<String> = distances.iter().map(describe).collect();
    let mut text = format!(
        "The distance between the two CPUs moved: a cache line crossed in {} of the time",
        seen.join(" and in ")
    );
    if let Some(Example { case, floor, other }) = cost.map(|cost| &cost.worst) {
        text += &format!(
            ". {case} takes {} near and {} far",
            time(*floor),
            time(*other)
        );
    }
    text + ". A guest can't hold its CPUs together; the host must pin them."
}

pub fn noise(noisy: &[String], cases: usize, witnessed: bool) -> String {
    let which = format!("in {} of {}", noisy.len(), plural(cases as u64, "case"));
    let moved = format!(
        "the median moved by more than ±10 % between rounds ({})",
        some_of(noisy)
    );
    let advice = "Stop other work or try a quieter host, and compare with latfloor ab.";
    if witnessed {
        format!(
            "Some noise is unexplained: {which} {moved}, with no change in the neighbour, the \
             distance or the frequency. {advice}"
        )
    } else {
        format!("This run is too noisy to trust in detail: {which} {moved}. {advice}")
    }
}
