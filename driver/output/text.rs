//! Ways to write a list or a number that several views share.

use latfloor::system::cpus::format_list;
use latfloor::term::document::{Cell, Tone};
use latfloor::term::units::time;

pub const WHAT_A_FLOOR_IS: &str =
    "The floor is the median while no other thread shared the CPU core.";

/// A figure with its mark, if it is known to be slower or faster than another.
pub fn marked(text: String, is_slower: Option<bool>) -> Cell {
    match is_slower {
        Some(true) => Tone::Bad.cell(format!("▲ {text}")),
        Some(false) => Tone::Good.cell(format!("▼ {text}")),
        None => text.into(),
    }
}

/// A time that may be negative.
pub fn signed(ns: f64) -> String {
    let size = time(ns.abs());
    if ns < 0.0 && size != time(0.0) {
        format!("-{size}")
    } else {
        size
    }
}

/// "a, b and c".
pub fn with_and(items: &[impl AsRef<str>]) -> String {
    let items = Vec::from_iter(items.iter().map(AsRef::as_ref));
    match items.split_last() {
        Some((last, earlier @ [_, ..])) => format!("{} and {last}", earlier.join(", ")),
        _ => items.concat(),
    }
}

pub fn named_cpus(cpus: &[usize]) -> String {
    let noun = if cpus.len() == 1 { "CPU" } else { "CPUs" };
    format!("{noun} {}", format_list(cpus))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_that_rounds_to_zero_has_no_sign() {
        let shown = [-0.001, -0.01, 1500.0].map(super::signed);
        assert_eq!(shown, ["0.00 ns", "-0.01 ns", "1.50 µs"]);
    }
}
