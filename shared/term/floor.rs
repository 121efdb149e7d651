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

/// Where there are cycles the interval is theirs, since the time holds only for the frequency of the moment.
fn describe(floor: &Floor) -> String {
    let interval = |low: Option<f64>, high: Option<f64>, show: fn(f64) -> String| {
        let ends = low.zip(high);
        ends.map(|(low, high)| format!(" (95 % interval {} to {})", show(low), show(high)))
    };

    let mut text = time(floor.ns);
    if let Some(cycles) = floor.cycles {
        text += &format!(
            " at {:.2} GHz, or about {} cycles",
            cycles / floor.ns,
            count(cycles)
        );
        text.extend(interval(floor.cycles_low, floor.cycles_high, count));
    } else {
        text.extend(interval(floor.low, floor.high, time));
    }
    if let Some(core_to_core_ns) = floor.core_to_core_ns {
        text += &format!(", at a core-to-core latency of {}", time(core_to_core_ns));
    }
    text + &format!(
        ". This is the median with the core to itself, over {}",
        match floor.rounds.len() {
            1 => "one process".into(),
            rounds => format!("{rounds} fresh processes"),
        }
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
    for floor in &case.other_floors {
        facts.push(("other floor", describe(floor)));
    }
    if let Some(shared) = case.shared().filter(|shared| shared.share >= 0.01) {
        facts.push((
            "shared",
            format!("{} while a neighbour shared the core", time(shared.ns)),
        ));
    }
    facts
}
