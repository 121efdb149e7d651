//! Floors, and what the witnesses saw, in words.

use super::units::{count, percent, time};
use crate::record::{Case, Floor, Witnesses};

pub fn core(seen: &Witnesses) -> String {
    let [low, usual, high] = seen.ghz;
    let frequency = if high > 1.02 * low {
        format!("{low:.2} to {high:.2} GHz")
    } else {
        format!("{usual:.2} GHz")
    };
    match seen.shared {
        Some(shared) => format!(
            "ran at about {frequency}, and a neighbour (another hardware thread) shared it {} of the time",
            percent(shared)
        ),
        None => format!(
            "ran at about {frequency}, and was never seen without a neighbour (another hardware thread)"
        ),
    }
}

pub fn describe(floor: &Floor) -> String {
    let mut text = time(floor.ns);
    if let (Some(low), Some(high)) = (floor.low, floor.high) {
        text += &format!(" (95 % interval {} to {})", time(low), time(high));
    }
    if let Some(estimate) = floor.cycles {
        text += &format!(", about {} cycles", count(estimate));
    }
    if let Some(core_to_core_ns) = floor.core_to_core_ns {
        text += &format!(", at a core-to-core latency of {}", time(core_to_core_ns));
    }
    text + &format!(
        ". This is the median with the core to itself, which it had for {} of the time",
        percent(floor.share)
    )
}

/// The floor or the reason for none, and the case in its other states.
pub fn facts(case: &Case) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    facts.extend(case.floor.as_ref().map(|floor| ("floor", describe(floor))));
    facts.extend(case.floor_reason.clone().map(|reason| ("no floor", reason)));
    if let [round] = &case.rounds[..]
        && let Some(ns) = round.waited_ns
    {
        facts.push((
            "waited",
            format!("{} more, for the core to be free", time(ns)),
        ));
    }
    if let Some(cause) = &case.varies_with {
        facts.push(("varies", format!("between runs, with {cause}")));
    }
    facts.extend(
        case.other_floors
            .iter()
            .map(|floor| ("other floor", describe(floor))),
    );
    if let Some(shared) = case.shared().filter(|shared| shared.share >= 0.01) {
        facts.push((
            "shared",
            format!(
                "{}, in the {} of the time when a neighbour shared the core",
                time(shared.ns),
                percent(shared.share)
            ),
        ));
    }
    facts
}
