//! `latfloor cost`.

use super::against::Against;
use super::showing::Showing;
use crate::jobs::cost::counting::command::CountedCommand;
use crate::jobs::cost::counting::running;
use crate::jobs::cost::floors;
use crate::jobs::cost::prices::Cost;
use crate::refusal::Checked;
use clap::{ArgGroup, Args};
use latfloor::harness::parse;
use latfloor::system::exit::Exit;
use latfloor::system::placement::Machine;
use latfloor::system::{host, signals};
use latfloor::term;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true).args(["command", "pid", "system"])))]
pub struct Arguments {
    /// Take this machine's floors from a record [default: measure them, in a few seconds]
    #[arg(long, value_name = "RECORD")]
    floors: Option<PathBuf>,
    #[command(flatten)]
    against: Against,
    /// Count a running process, with its children
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(u32).range(1..1 << 22))]
    pid: Option<u32>,
    /// Count the whole machine
    #[arg(long)]
    system: bool,
    /// How long to count a process or the machine
    #[arg(long = "for", value_name = "TIME", default_value = "5s", conflicts_with = "command", value_parser = parse::measuring_time)]
    time: Duration,
    #[command(flatten)]
    counted: CountedCommand,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        floors,
        against,
        counted,
        showing,
        ..
    } = arguments;
    showing.check(&[floors.as_slice(), &against.against, &counted.inputs()].concat())?;
    let saved = floors.as_deref().map(floors::read).transpose()?;
    let others = against.read()?;

    let activity = match arguments.pid {
        Some(pid) => running::process(pid, &running::name_of(pid)?, arguments.time),
        None if arguments.system => running::machine(arguments.time),
        None => counted.count(&counted.name()?),
    };
    if let Some(signal) = signals::interruption() {
        return Ok(Exit::Interrupted { signal });
    }
    let activity = match activity {
        Ok(activity) => activity,
        Err(why) => return Ok(term::fail(&why)),
    };

    let record = saved.map_or_else(floors::measure, Ok)?;
    let host = match floors {
        Some(_) => host::read(Machine::this().place(None, None)?.cpu),
        None if record.partial => return Ok(Exit::of(&record)),
        None => record.host.clone(),
    };
    let cost = Cost {
        against_built_in: against.against.is_empty(),
        ..Cost::of(activity, host, &record, &others)
    };
    Ok(showing.report(&cost, None))
}
