//! The trial that each of the user's own cases gets on each side, before its rounds. It is a command's first run,
//! which fills the caches, and it shows whether a function is to be timed in batches or uses threads.

use super::launch::Launcher;
use super::request::{Configuration, Request};
use super::side::{Side, fail_own_cases_if_spoilt};
use latfloor::harness::hints::Trial;
use latfloor::system::cpus::format_list;
use latfloor::term::note;

/// Functions that are compared get the same size of batch, since it changes what reading the clock adds to each. It
/// is the largest, unless a batch of the slowest would take too long.
fn shared_batch(trials: &[(u64, f64)]) -> Option<u64> {
    const LONGEST_BATCH_NS: f64 = 1e6;
    let batch = trials.iter().map(|(batch, _)| *batch).max()?;
    let fits = |(_, ns): &(u64, f64)| ns * batch as f64 <= LONGEST_BATCH_NS;
    trials.iter().all(fits).then_some(batch)
}

/// `configurations` has an entry for each side.
pub fn run(
    sides: &mut [Side],
    configurations: &[Configuration],
    request: &Request,
    launcher: &mut impl Launcher,
) {
    // A wrapper may give its side another view of the machine, which needs its own setting up.
    let mut wrappers_set_up = Vec::new();
    let mut functions = Vec::new();
    for (position, configuration) in configurations.iter().enumerate() {
        let wrapper = configuration.suite.wrapper();
        for index in 0..sides[position].jobs.len() {
            let side = &mut sides[position];
            let info = side.jobs[index].job.info.clone();
            if !info.is_users_own() {
                continue;
            }
            if !info.whole_runs {
                let tried = side.try_out(launcher, index, Trial::First);
                functions.extend(tried.map(|result| (position, index, result)));
                continue;
            }

            let trial = if wrappers_set_up.contains(&wrapper) {
                Trial::First
            } else {
                Trial::FirstWithSetup
            };
            if position == 0 && index == 0 {
                note(
                    "Each command runs once first, to fill the caches. That run is kept out of the figures.",
                );
            }
            side.try_out(launcher, index, trial);
            fail_own_cases_if_spoilt(sides);
            wrappers_set_up.push(wrapper);
        }
    }

    let sizes = functions
        .iter()
        .map(|(.., tried)| (tried.batch, tried.samples.max_ns()));
    let shared = shared_batch(&Vec::from_iter(sizes));
    for (position, index, tried) in functions {
        let job = &mut sides[position].jobs[index].job;
        let was_chosen = job
            .arguments
            .iter()
            .any(|argument| argument.starts_with("--batch="));
        let batch = match shared {
            _ if was_chosen => tried.batch,
            _ if request.single_calls.contains(&job.info.id) => 1,
            Some(batch) if configurations.len() > 1 => batch,
            _ => tried.batch,
        };
        job.arguments.push(format!("--batch={batch}"));
        if tried.cpus.len() > 1 {
            job.arguments
                .push(format!("--cpus={}", format_list(&tried.cpus)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_share_a_size_of_batch_unless_one_is_too_slow_for_it() {
        assert_eq!(shared_batch(&[(1000, 5.0), (1, 200.0)]), Some(1000));
        assert_eq!(shared_batch(&[(1000, 5.0), (1, 2e6)]), None);
    }
}
