//! Which of the user's own commands or functions is faster.

use super::comparison::{Comparison, Names};
use super::versus::Ratio;
use super::{versus, view};
use crate::figure::verdict::Verdict;
use latfloor::term::document::Table;
use latfloor::term::summary;
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, thousands, time, time_or_dash};

/// `low` and `high` are the ends of the factor's interval.
fn wins(faster: &str, slower: &str, [factor, low, high]: [f64; 3]) -> String {
    let decimals = match factor {
        ..1.1 => 3,
        ..10.0 => 2,
        _ => 1,
    };
    format!(
        "{faster} is {factor:.decimals$} times as fast as {slower} (95 % interval {low:.decimals$} to {high:.decimals$})."
    )
}

pub fn sentence(comparison: &Comparison, [a, b]: &Names) -> String {
    let a = bounded_name(a.as_deref().unwrap_or("A"));
    let b = bounded_name(b.as_deref().unwrap_or("B"));
    let tested = comparison
        .cases
        .first()
        .filter(|case| case.usual.was_tested());
    let Some((case, ratio)) = tested.and_then(|case| Some((case, case.usual.ratio?))) else {
        let why = comparison
            .obstacles
            .first()
            .map_or("nothing was measured", |obstacle| &obstacle.message);
        return format!("There is no verdict on {a} and {b}: {why}.");
    };

    let change = &case.usual;
    let interval = view::interval(change);
    let threshold = comparison.threshold_percent;
    let on_average = case.means.map_or(String::new(), |means| {
        let [a, b] = means.mean_ns;
        format!(
            " On average it is {:.1} times as fast, since the other has occasional slow runs.",
            (a / b).max(b / a)
        )
    });
    let [low, high] = [change.low, change.high].map(|end| end.unwrap_or(ratio));
    match change.verdict {
        Verdict::Slower => wins(&a, &b, [ratio, low, high]) + &on_average,
        Verdict::Faster => wins(&b, &a, [ratio, high, low].map(f64::recip)) + &on_average,
        Verdict::Same => format!(
            "{a} and {b} typically take the same time, to within {threshold} % (95 % interval of the difference {interval})."
        ),
        Verdict::Unclear => format!(
            "Neither was shown to be faster by {threshold} % or more. The time of {b} differs from that of {a} by \
             {interval} (95 % interval). A longer --budget would narrow that."
        ),
    }
}

/// The figures of both sides of a pair.
pub fn table(comparison: &Comparison, names: &Names) -> Table {
    let records = comparison.records.each_ref().map(|side| &side[0]);
    let change = comparison.cases.first().map(|case| &case.usual);
    let is_of_runs = records
        .iter()
        .flat_map(|record| &record.cases)
        .any(|case| case.is_of_runs());
    let columns: &[&str] = if is_of_runs {
        &[
            "",
            ">typical",
            ">mean",
            ">fastest?",
            ">slowest?",
            ">CPU time",
            ">peak memory",
            ">runs?",
        ]
    } else {
        &["", ">typical", ">floor", ">p99", ">slowest?", ">calls?"]
    };
    let mut table = Table::new(if is_of_runs { "One run" } else { "One call" }, columns);

    for (side, letter) in ["A", "B"].iter().enumerate() {
        let Some((case, ns)) = records[side]
            .cases
            .first()
            .and_then(|case| Some((case, case.figures()?)))
        else {
            continue;
        };
        let name = names[side].as_deref().unwrap_or_default();
        let typical = change.map(|change| [change.a, change.b][side]);
        let mut cells = vec![
            format!("{letter}  {}", bounded_name(name)),
            time_or_dash(typical.or(ns.p50)),
        ];
        if is_of_runs {
            cells.extend([ns.mean, ns.min, ns.max, case.cpu_ns()].map(time_or_dash));
            cells.push(summary::peak_memory(case).unwrap_or("-".into()));
        } else {
            let floor = case.floor_ns();
            cells.extend([floor, ns.p99, ns.max].map(time_or_dash));
        }
        cells.push(thousands(case.samples.saturating_mul(case.batch)));
        table.row(cells);

        if case.batch > 1 {
            table.legend += &format!(
                "{letter}'s figures are averages over {} calls. ",
                thousands(case.batch)
            );
        }
    }
    if let Some(change) = change {
        table.legend += &format!(
            "They took turns for {} (fresh processes) each, in {}. The typical time is a round's median.",
            plural(change.units as u64, "round"),
            time(records[0].duration_ms as f64 * 1e6)
        );
    }

    table
}

/// Each later case of a run against the first. It is empty unless the run had several of the user's own.
pub fn ratios(ratios: &[Ratio]) -> Table {
    let mut table = Table::new(
        "Each against the first of its kind, in typical time",
        &[
            "case",
            "against",
            ">ratio",
            ">95 % interval",
            ">of the means",
            "verdict",
        ],
    );
    let factor = |ratio: f64| {
        format!(
            "{ratio:.*}×",
            if ratio < 0.1 {
                4
            } else {
                2 + usize::from((ratio - 1.0).abs() < 0.1)
            }
        )
    };
    for ratio in ratios {
        let change = &ratio.change;
        let interval = change
            .low
            .zip(change.high)
            .map(|(low, high)| format!("{} to {}", factor(low), factor(high)));
        table.row([
            bounded_name(ratio.id).into(),
            bounded_name(ratio.against).into(),
            change.ratio.map_or("-".into(), factor).into(),
            interval.unwrap_or("-".into()).into(),
            ratio.of_means.map_or("-".into(), factor).into(),
            view::verdict(change),
        ]);
    }
    table.legend = format!(
        "A difference of less than {} % does not count.",
        versus::THRESHOLD_PERCENT
    );

    table
}
