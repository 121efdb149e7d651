//! Numbers as people read them.

/// Three significant digits, or more before the point.
pub fn number(value: f64) -> String {
    let decimals = [9.995, 99.95]
        .iter()
        .filter(|limit| value.abs() < **limit)
        .count();
    format!("{value:.decimals$}")
}

pub fn time(ns: f64) -> String {
    let (unit, scale) = [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]
        .into_iter()
        .find(|(_, scale)| ns >= scale * 0.9995)
        .unwrap_or(("ns", 1.0));
    format!("{} {unit}", number(ns / scale))
}

/// As `time`, but a long one is in its two largest units.
pub fn long_time(ns: f64) -> String {
    let seconds = (ns / 1e9).round() as u64;
    let (large, small) = match seconds {
        0..120 => return time(ns),
        120..3600 => (format!("{} min", seconds / 60), (seconds % 60, "s")),
        3600..172_800 => (format!("{} h", seconds / 3600), (seconds / 60 % 60, "min")),
        _ => (
            format!("{} days", seconds / 86_400),
            (seconds / 3600 % 24, "h"),
        ),
    };
    match small {
        (0, _) => large,
        (count, unit) => format!("{large} {count} {unit}"),
    }
}

pub fn time_or_dash(ns: Option<f64>) -> String {
    ns.map_or("-".into(), time)
}

pub fn memory(bytes: f64) -> String {
    let mebibytes = bytes / 1_048_576.0;
    match mebibytes {
        ..999.5 => format!("{} MiB", number(mebibytes)),
        _ => format!("{} GiB", number(mebibytes / 1024.0)),
    }
}

pub fn percent(share: f64) -> String {
    let decimals = [0.00995, 0.0995]
        .iter()
        .filter(|limit| share.abs() < **limit)
        .count();
    format!("{:.decimals$} %", share * 100.0)
}

pub fn thousands(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn plural(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        thousands(count),
        if count == 1 { "" } else { "s" }
    )
}

pub fn list_or_none(names: &[String]) -> String {
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}

/// The first few of a list that may be long.
pub fn some_of(names: &[String]) -> String {
    if names.len() > 5 {
        format!("{} and {} more", names[..4].join(", "), names.len() - 4)
    } else {
        names.join(", ")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_keep_three_digits_across_unit_boundaries() {
        let shown = [0.314, 9.996, 128.8, 999.6, 64_200.0, 2.5e9].map(super::time);
        assert_eq!(
            shown,
            [
                "0.31 ns", "10.0 ns", "129 ns", "1.00 µs", "64.2 µs", "2.50 s"
            ]
        );
    }
}
