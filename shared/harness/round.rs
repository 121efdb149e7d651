//! A probe as one round of the driver's: it measures one case once, and concludes nothing.

use super::events::Events;
use super::hints::HostDetail;
use super::phases::Margins;
use super::recording::this_build;
use super::runner::{Purpose, Runner};
use super::spec::CaseSpec;
use crate::error::Result;
use crate::record::{Reply, RoundResult, json_line};
use crate::system::exit::Exit;
use crate::system::supervisor::guard;
use crate::system::{process, signals};
use crate::term;

fn measure(runner: &Runner, case: &CaseSpec) -> Result<RoundResult> {
    let flags = runner.flags;
    runner.begin()?;
    if flags.hints.inquire {
        return runner.search_for_causes(case, runner.budget(case));
    }

    let purpose = match flags.conditions.events {
        Events::None => runner.times(
            case,
            Margins {
                wait: flags.wait.unwrap_or_default(),
                ..Margins::default()
            },
        ),
        events => Purpose::Events(events),
    };
    runner.measure(case, runner.budget(case), purpose)
}

pub(super) fn run(runner: &Runner, case: &CaseSpec) -> Exit {
    process::die_with(rustix::process::getppid());
    let result = measure(runner, case);
    guard::end_leftovers();

    let exit = Exit::Measured.unless_interrupted();
    // A case that an interruption has stopped has not failed.
    if result.is_err() && exit != Exit::Measured {
        return exit;
    }

    let detail = runner.flags.hints.host;
    let reply = Reply {
        notices: runner.warnings(),
        build: this_build(),
        placement: runner.placement,
        host: (detail != HostDetail::Nothing).then(|| runner.host(detail, result.is_ok())),
        result,
    };
    signals::stop_catching();
    term::print(&json_line(&reply)).or(exit)
}
