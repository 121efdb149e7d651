//! From `--over` to the values of a sweep, and the cases that they change.

use crate::measure::settings::{self, unit_of};
use crate::measure::suite::Suite;
use crate::refusal::Checked;
use latfloor::harness::parse;
use latfloor::record::{Sweep, SweptUnit, SweptValue, list_or_none};
use latfloor::system::pages;
use std::collections::BTreeSet;
use std::time::Duration;

const MOST_VALUES: usize = 64;

fn read(text: &str, unit: SweptUnit) -> Checked<u64> {
    settings::read(text, unit).map_err(|choices| format!("--over: '{text}': {choices}"))
}

/// A range doubles from its start, and has its end too.
fn values(list: &str, unit: SweptUnit) -> Checked<Vec<SweptValue>> {
    let mut values = BTreeSet::new();
    for item in list.split(',') {
        let (from, to) = item.split_once("..").unwrap_or((item, item));
        let [from, to] = [read(from.trim(), unit)?, read(to.trim(), unit)?];
        if from > to || from == 0 && to > 0 {
            return Err(format!(
                "--over: the range {item} must rise, and start above 0"
            ));
        }
        values.extend(
            std::iter::successors(Some(from), |value| Some(value * 2))
                .take_while(|value| *value < to),
        );
        values.insert(to);
    }
    if !(2..=MOST_VALUES).contains(&values.len()) {
        return Err(format!(
            "--over: give from 2 to {MOST_VALUES} different values"
        ));
    }

    let spell = |value| match unit {
        SweptUnit::Number => format!("{value}"),
        SweptUnit::Bytes => parse::spell_size(value),
        SweptUnit::Ns => parse::spell(Duration::from_nanos(value)),
    };
    Ok(values
        .into_iter()
        .map(|value| SweptValue {
            value,
            text: spell(value),
        })
        .collect())
}

/// The sweep, and the filters narrowed to the cases that its option changes.
pub fn plan(over: &str, filters: &[String], suite: &Suite) -> Checked<(Sweep, Vec<String>)> {
    let malformed =
        || format!("--over {over}: write it as PROBE.OPTION=VALUES, such as memory.size=4K..256M");
    let (name, list) = over.split_once('=').ok_or_else(malformed)?;
    let (probe, option) = name.split_once('.').ok_or_else(malformed)?;
    let catalogue = suite.plain_catalogue(probe)?;
    let options = catalogue.options.iter();
    let options = options.filter_map(|option| Some((option, unit_of(option)?)));
    let Some((option, unit)) = options.clone().find(|(known, _)| known.name == option) else {
        let names = Vec::from_iter(options.map(|(option, _)| option.name.clone()));
        return Err(format!(
            "--over: {probe} has no option '{option}' to sweep; it has {}",
            list_or_none(&names)
        ));
    };

    let values = values(list, unit)?;
    if let Some(largest) = values.last().filter(|_| option.copies_in_memory > 0) {
        pages::check_room(largest.value.saturating_mul(option.copies_in_memory))
            .map_err(|why| format!("--over: {name}={} would not fit: {why}", largest.text))?;
    }

    let changed = catalogue.ids_changed_by(option);
    if changed.is_empty() {
        return Err(format!(
            "--over: a sweep is for the built-in cases, and {name} changes none of them"
        ));
    }
    if let Some(filter) = filters
        .iter()
        .find(|filter| *filter != probe && !changed.contains(filter))
    {
        return Err(format!(
            "{name} does not change '{filter}'; choose from {}",
            changed.join(", ")
        ));
    }
    let wants_all = filters.is_empty() || filters.iter().any(|filter| filter == probe);
    Ok((
        Sweep {
            option: name.into(),
            unit,
            values,
        },
        if wants_all { changed } else { filters.into() },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_mix() {
        let texts = |list, unit| {
            values(list, unit)
                .map(|all| Vec::from_iter(all.into_iter().map(|each| each.text)).join(" "))
        };
        assert_eq!(
            texts("4k..20K,2300,0,4096", SweptUnit::Bytes).unwrap(),
            "0 2300 4K 8K 16K 20K"
        );
        assert_eq!(
            texts("250us..1ms", SweptUnit::Ns).unwrap(),
            "250us 500us 1ms"
        );
        assert_eq!(
            texts("4K, 8KiB , 16kb .. 32KB", SweptUnit::Bytes).unwrap(),
            "4K 8K 16K 32K"
        );
        assert_eq!(texts("0, 1", SweptUnit::Number).unwrap(), "0 1");
        for wrong in ["8..4", "0..4", "4", "4,", "1..2..3", "1ms,2ms"] {
            assert!(texts(wrong, SweptUnit::Bytes).is_err(), "{wrong}");
        }
    }
}
