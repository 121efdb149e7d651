//! The one loop of rounds, and the schedules that a run goes through: passes over the probes' cases, turns of the
//! user's commands, and any sequel that a job has handed in.

use super::floor_search;
use super::group::groups;
use super::launch::Launcher;
use super::pace::Pace;
use super::passes::{self, Passes};
use super::schedule::{RunSoFar, Schedule};
use super::side::Side;
use super::turns::Turns;
use latfloor::record::{Run, Stopping};
use latfloor::term::note;
use latfloor::term::progress::Progress;
use std::time::Duration;

/// Has a run go on after its usual rounds, as it does until limits are decided or a suspect is cleared.
pub struct Sequel<'a> {
    pub schedule: Box<dyn Schedule + 'a>,
    /// The most that the usual rounds may take. `None` if there are to be none.
    pub time_before: Option<Duration>,
    /// How often the schedule may judge limits, which the record has to say.
    pub looks: Option<u32>,
}

fn follow(schedule: &mut dyn Schedule, run: &mut RunSoFar, launcher: &mut impl Launcher) {
    let mut progress = Progress::new("");
    while !launcher.is_interrupted() {
        let step = schedule.next(run, launcher.elapsed());
        if let Some(announcement) = run.announcement.take() {
            // Dropping the bar clears its line.
            progress = Progress::new("");
            note(&announcement);
        }
        let Some(step) = step else { return };

        progress.label.clone_from(&step.label);
        progress.show(step.share_done);
        launcher.pause(step.pause);
        let group = &mut run.groups[step.group];
        group.run_round(run.sides, &run.pace, step.for_floor, launcher);

        if step.for_floor.is_some() {
            floor_search::review(run, step.group);
        } else if step.adapts_length {
            group.allow_for_slow_samples(run.sides, &run.pace);
        }
    }
}

/// Returns why the passes ended, if they had a goal.
fn usual_rounds(
    run: &mut RunSoFar,
    has_sequel: bool,
    launcher: &mut impl Launcher,
) -> Option<Stopping> {
    let pace = run.pace;
    let in_turns = run
        .groups
        .extract_if(.., |group| pace.takes_turns(&group.info));
    let in_turns = Vec::from_iter(in_turns);

    let mut stopping = None;
    if in_turns.is_empty() || !run.groups.is_empty() {
        // A budget that the user has set is for both kinds together.
        if !in_turns.is_empty() && pace.request.budget.is_some() {
            run.pace = pace.within(pace.budget_for_turns / 2);
        }
        follow(&mut Passes::default(), run, launcher);
        stopping =
            passes::why_stopped(run, launcher.elapsed()).filter(|_| !launcher.is_interrupted());
    }

    for group in in_turns {
        let mut turns = Turns::new(run.groups.len(), &pace, has_sequel, launcher.elapsed());
        run.groups.push(group);
        follow(&mut turns, run, launcher);
    }
    stopping
}

/// Runs all rounds, and returns what a record says of how far they went.
pub fn run(
    sides: &mut [Side],
    pace: Pace,
    sequel: Option<Sequel>,
    launcher: &mut impl Launcher,
) -> Run {
    let mut run = RunSoFar {
        groups: groups(sides),
        sides,
        pace,
        learnt: Vec::new(),
        is_on_like_core: false,
        passes: 0,
        announcement: None,
    };
    let mut done = Run::default();

    let time_before = sequel
        .as_ref()
        .map_or(Some(Duration::MAX), |sequel| sequel.time_before);
    if let Some(time) = time_before {
        run.pace = pace.within(time);
        done.stopping = usual_rounds(&mut run, sequel.is_some(), launcher);
    }
    if let Some(mut sequel) = sequel {
        follow(&mut *sequel.schedule, &mut run, launcher);
        done.looks = sequel.looks;
    }

    let has_commands = run.groups.iter().any(|group| group.info.whole_runs);
    let was_open_ended = pace.goal.is_some() || done.looks.is_some() || has_commands;
    done.rounds = if was_open_ended || launcher.is_interrupted() {
        run.passes
    } else {
        pace.rounds
    };
    done
}

#[cfg(test)]
mod replay_tests;
#[cfg(test)]
mod stopping_tests;
#[cfg(test)]
mod tests;
