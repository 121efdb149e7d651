//! The trial that each of the user's own cases gets before its rounds. It shows how many rounds of a command
//! fit, and whether a function is to be timed in batches. Its times are thrown away.

use super::launch::Launcher;
use super::pace::{MOST_ROUNDS, Pace};
use super::request::{Effort, Request};
use super::side::Side;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::Case;
use latfloor::term::note;
use latfloor::term::units::{long_time, plural};
use std::time::Duration;

/// With fewer, a comparison has hardly any power.
const FEWEST_ROUNDS: u32 = 6;
/// A first run may be slow because caches are cold, so a trial that is shorter than this is run again.
const LONGEST_REPEATED: Duration = Duration::from_secs(5);

/// The time for the rounds of one command, on all sides.
fn budget(request: &Request, sides: u32, commands: u32) -> Duration {
    let for_small_changes = request
        .threshold_percent
        .map_or(1.0, |percent| (5.0 / percent).clamp(1.0, 2.5));
    let each_side = match request.effort {
        Effort::Quick => Duration::from_secs(2),
        Effort::Usual => Duration::from_secs(10).mul_f64(for_small_changes),
        Effort::Thorough => Duration::from_secs(120),
    };
    request
        .budget
        .map_or(each_side * sides, |budget| budget / commands)
}

/// The number is fixed beforehand, so that no result can decide when to stop.
fn rounds_that_fit(budget: Duration, on_all_sides: Duration) -> u32 {
    (budget.div_duration_f64(on_all_sides) as u32).clamp(FEWEST_ROUNDS, MOST_ROUNDS)
}

/// Tries the case on the first side where it works. Returns its result, and how long the round took.
fn try_out(
    info: &CaseInfo,
    sides: &mut [Side],
    pace: &Pace,
    launcher: &mut impl Launcher,
) -> Option<(Case, Duration)> {
    sides.iter_mut().find_map(|side| {
        let index = side
            .jobs
            .iter()
            .position(|state| state.job.info.id == info.id)?;
        let start = launcher.elapsed();
        let case = side.try_out(launcher, index, pace.time(info))?;
        Some((case, launcher.elapsed() - start))
    })
}

pub fn run(sides: &mut [Side], request: &Request, pace: &Pace, launcher: &mut impl Launcher) {
    let mut cases: Vec<CaseInfo> = Vec::new();
    for state in sides.iter().flat_map(|side| &side.jobs) {
        let info = &state.job.info;
        if info.is_users_own() && cases.iter().all(|known| known.id != info.id) {
            cases.push(info.clone());
        }
    }
    let commands = cases.iter().filter(|info| info.whole_runs).count() as u32;
    let side_count = sides.len() as u32;

    for info in &cases {
        if info.whole_runs {
            note(&format!(
                "Trying {} first, to see how long it takes.",
                info.id
            ));
        }
        let mut trial = try_out(info, sides, pace, launcher);
        if info.whole_runs
            && trial
                .as_ref()
                .is_some_and(|(_, took)| *took < LONGEST_REPEATED)
        {
            trial = try_out(info, sides, pace, launcher);
        }
        let Some((case, took)) = trial else {
            continue;
        };

        let jobs = sides
            .iter_mut()
            .flat_map(|side| &mut side.jobs)
            .map(|state| &mut state.job);
        let jobs = jobs.filter(|job| job.info.id == info.id);
        if !info.whole_runs {
            for job in jobs {
                job.arguments.push(format!("--batch={}", case.batch));
            }
            continue;
        }

        let fitting = rounds_that_fit(budget(request, side_count, commands), took * side_count);
        let rounds = request.rounds.unwrap_or(fitting);
        for job in jobs {
            job.planned_rounds = rounds;
        }
        note(&format!(
            "It gets {}{}, which will take about {}.",
            plural(rounds.into(), "round"),
            if side_count > 1 { " on each side" } else { "" },
            long_time((took * side_count * rounds).as_nanos() as f64)
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rounds_fill_the_budget_but_are_never_too_few_to_compare() {
        let fitting = |ms| rounds_that_fit(Duration::from_secs(20), Duration::from_millis(ms));
        assert_eq!([1, 250, 60_000].map(fitting), [1000, 80, 6]);
    }
}
