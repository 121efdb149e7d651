//! Where and how a run was measured.

use crate::machine::facts::conditions;
use latfloor::record::{Implementation, Record, Run, Status, StopReason, Stopping, rounded};
use latfloor::term::summary;
use latfloor::term::units::{plural, some_of, time};

fn rounds(record: &Record, run: &Run) -> String {
    // The C references have fewer.
    let measured = record
        .cases
        .iter()
        .filter(|case| case.status == Status::Ok && case.implementation == Implementation::Rust);
    let counts: Vec<usize> = measured.map(|case| case.rounds.len()).collect();
    let was_left_open = run.stopping.is_some() || run.looks.is_some() || record.partial;
    match (was_left_open, counts.iter().min(), counts.iter().max()) {
        (true, Some(fewest), Some(most)) if fewest < most => {
            format!("{fewest} to {most} rounds")
        }
        (true, Some(all), _) => plural(*all as u64, "round"),
        _ => plural(run.rounds.into(), "round"),
    }
}

fn why_stopped(stopping: &Stopping) -> String {
    let precision = format!("±{} %", rounded(stopping.precision_percent));
    let limit = match stopping.reason {
        StopReason::Precision => {
            return format!(
                "once each floor that repeats from run to run was known to {precision}, in cycles"
            );
        }
        StopReason::Floorless => return "early, because no case can have a floor here".into(),
        StopReason::Budget => format!(
            "at the end of its budget of {}",
            time(stopping.budget_ms as f64 * 1e6)
        ),
        StopReason::Rounds => "after the most rounds that a case gets".into(),
    };
    if stopping.unsettled.is_empty() {
        return limit;
    }
    format!(
        "{limit}. More rounds could have sharpened {} or their C references: {}",
        plural(stopping.unsettled.len() as u64, "case"),
        some_of(&stopping.unsettled)
    )
}

pub fn facts(record: &Record) -> Vec<(&'static str, String)> {
    let mut facts = summary::header(record);
    if let Some(run) = &record.run {
        let mut parts = vec![format!(
            "{} (fresh processes) for each case, in {}",
            rounds(record, run),
            time(record.duration_ms as f64 * 1e6)
        )];
        parts.extend(record.partial.then(|| "partial".into()));
        parts.extend(conditions(record));
        parts.extend(record.started.clone());
        facts.push(("run", parts.join(", ")));
        if let Some(stopping) = &run.stopping {
            facts.push(("stopped", why_stopped(stopping)));
        }
    }
    facts
}
