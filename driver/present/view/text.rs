//! Ways to write a name or a number that several views share.

use latfloor::term::units::time;

/// A time that may be negative.
pub fn signed(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "" }, time(ns.abs()))
}

/// Shortens a name in the middle, because its end often tells it apart from similar names.
pub fn shorten_within(name: &str, most: usize) -> String {
    let count = name.chars().count();
    if count <= most {
        return name.into();
    }
    let end = name.chars().skip(count - (most - 1) / 2);
    name.chars()
        .take(most / 2)
        .chain(['…'])
        .chain(end)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_name_keeps_both_of_its_ends() {
        assert_eq!(super::shorten_within("production-pool-17", 9), "prod…l-17");
        assert_eq!(super::shorten_within("pool-17", 9), "pool-17");
    }
}
