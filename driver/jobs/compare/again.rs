//! Measuring some of a run's cases a second time.

use crate::measure::request::{Configuration, Request};
use crate::measure::session::Session;
use crate::refusal::Checked;
use latfloor::record::{Notice, Record, Status, probe_of};
use latfloor::term::units::some_of;
use std::time::Duration;

/// Puts the later figures in place of the earlier. They are not pooled: the earlier ones were
/// chosen for being slow, which would bias the result.
fn replace_cases(record: &mut Record, later: Record) {
    let mut replaced = Vec::new();
    for mut case in later
        .cases
        .into_iter()
        .filter(|case| case.status != Status::Unsupported)
    {
        let mut cases = record.cases.iter_mut();
        let Some(earlier) = cases
            .find(|earlier| earlier.id == case.id && earlier.implementation == case.implementation)
        else {
            continue;
        };

        for round in &mut case.rounds {
            round.start_ms += record.duration_ms;
        }
        case.add_causes(earlier.stalls.take());
        // Work that failed stays on record, whatever the second measurement gave.
        case.lost
            .extend(earlier.lost.drain(..).filter(|loss| loss.failed));
        replaced.push(case.id.clone());
        *earlier = case;
    }
    replaced.dedup();

    let is_about_one = |warning: &Notice| {
        warning
            .case
            .as_ref()
            .is_some_and(|id| replaced.contains(id))
    };
    record.warnings.retain(|warning| !is_about_one(warning));
    record.warn(later.warnings.into_iter().filter(is_about_one));
    record.duration_ms += later.duration_ms;
    // The later rounds took no turns with the earlier.
    if let Some(run) = &mut record.run {
        run.versus = false;
    }
    let message = format!(
        "{} looked slower than the baseline, and was measured again. The figures are those of the second measurement.",
        some_of(&replaced)
    );
    record.warn([Notice::new("measured-again", message)]);
}

/// `request` and `configurations` are those that the record was made with.
pub fn measure_again(
    record: &mut Record,
    ids: Vec<String>,
    mut request: Request,
    configurations: &[Configuration],
) -> Checked {
    let is_for_one = |setting: &String| {
        ids.iter()
            .any(|id| setting.starts_with(&format!("{}.", probe_of(id))))
    };
    request.settings.retain(is_for_one);
    request.filters = ids;
    request.is_set_up = true;
    request.conditions.causes = Some(Duration::ZERO);

    for later in Session::new(&request, configurations)?.measure() {
        if later.partial {
            record.partial = true;
        } else {
            replace_cases(record, later);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record, warning};

    #[test]
    fn only_the_cases_that_were_measured_again_change_and_the_record_says_which() {
        let mut first = record([case("a/kept", &[1.0]), case("a/slow", &[9.0])]);
        first.warnings = vec![
            warning("missed-level", "a/kept"),
            warning("missed-level", "a/slow"),
        ];

        replace_cases(&mut first, record([case("a/slow", &[2.0])]));

        let p50s = first.cases.iter().map(|case| case.ns.unwrap().p50.unwrap());
        assert_eq!(Vec::from_iter(p50s), [1.0, 2.0]);
        let [kept, added] = &first.warnings[..] else {
            panic!("{:?}", first.warnings)
        };
        assert_eq!(kept.case.as_deref(), Some("a/kept"));
        assert!(added.code == "measured-again" && added.message.contains("a/slow"));
    }
}
