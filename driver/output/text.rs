//! Ways to write a list or a number that several views share.

use latfloor::system::cpus::format_list;
use latfloor::term::units::time;

/// A time that may be negative.
pub fn signed(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "" }, time(ns.abs()))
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
