//! `latfloor cost`.

use super::against::Against;
use super::measuring::Measuring;
use super::showing::Showing;
use crate::jobs::cost;
use crate::jobs::cost::counting::command::Counted;
use crate::jobs::cost::counting::running;
use crate::jobs::cost::view;
use crate::jobs::cost::view::Subject;
use crate::jobs::cost::{Activity, Cost};
use crate::measure::own_cases::files_named_by;
use crate::measure::session::Session;
use crate::output::json;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use clap::{ArgGroup, Args, FromArgMatches};
use latfloor::harness::parse;
use latfloor::record::Record;
use latfloor::system::command_line::{files_named_in, is_assignment, without_folder};
use latfloor::system::exit::Exit;
use latfloor::system::input::{self, Input};
use latfloor::system::placement::Machine;
use latfloor::system::supervisor::guard;
use latfloor::system::{host, signals};
use latfloor::term::{self, summary::machine};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// The mitigations that run in every system call, and the case that they are measured against.
const SEQUENCES: [&str; 3] = [
    "mitigation/plain",
    "mitigation/clear-buffers",
    "mitigation/branch-history",
];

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
    /// Run the command a second time, to count its system calls without root and without slowing the first run
    #[arg(long, requires = "command")]
    twice: bool,
    /// A shell command to run before each run of the command; it allows a second run where counting needs one
    #[arg(long, value_name = "CMD", requires = "command")]
    prepare: Option<String>,
    #[command(flatten)]
    showing: Showing,
    /// The command to count, which runs once, with this standard input
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn read_floors(path: &PathBuf) -> Checked<Record> {
    let read = folders::each(std::slice::from_ref(path), Skip::Nothing, |_, record| {
        record
    });
    let record = read
        .map_err(|why| format!("--floors: {why}"))?
        .kept
        .remove(0);
    if record
        .cases
        .iter()
        .all(|case| case.id != cost::CASES[0] || case.figures().is_none())
    {
        return Err(format!(
            "--floors: {} has no figure for {}; give the record of a whole run",
            path.display(),
            cost::CASES[0]
        ));
    }
    Ok(record)
}

fn measure_floors() -> Checked<Record> {
    term::note("Measuring this machine's floors, which takes a few seconds.");
    let words = ["run", "--budget=5s", "--events=none"]
        .iter()
        .chain(&cost::CASES)
        .chain(&SEQUENCES);
    let matches = Measuring::augment_args(clap::Command::new("run")).get_matches_from(words);
    let measuring = Measuring::from_arg_matches(&matches).map_err(|error| error.to_string())?;

    let mut request = measuring.request();
    request.wants_references = false;
    Ok(Session::new(&request, &[measuring.configuration("")?])?
        .measure()
        .remove(0))
}

fn options_to_measure(command: &str, prepare: Option<&str>) -> String {
    let mut words = vec!["--command", command];
    words.extend(
        prepare
            .into_iter()
            .flat_map(|prepare| ["--prepare", prepare]),
    );
    if matches!(input::waiting(Duration::ZERO), Input::File | Input::Piped) {
        words.extend(["--input", "FILE"]);
    }
    shell_words::join(words)
}

fn subject(words: &[String], arguments: &Arguments) -> Checked<Subject> {
    Ok(match (words.first(), arguments.pid) {
        (Some(program), _) if is_assignment(program) => {
            return Err("the command begins with a variable, which only a shell understands; put env in front of it".into());
        }
        (Some(program), _) => Subject::Command {
            name: without_folder(program).into(),
            options: options_to_measure(&shell_words::join(words), arguments.prepare.as_deref()),
        },
        (None, Some(pid)) => Subject::Process {
            name: running::find_process(pid)?,
            pid,
        },
        (None, None) => Subject::Machine,
    })
}

fn count(subject: &Subject, arguments: &Arguments) -> Checked<Activity> {
    match subject {
        Subject::Command { name, .. } => {
            guard::start()?;
            let counted = Counted {
                name,
                words: &arguments.command,
                prepare: arguments.prepare.as_deref(),
                twice: arguments.twice,
            };
            let activity = counted.count();
            guard::end_leftovers();
            activity
        }
        Subject::Process { pid, .. } => running::process(*pid, arguments.time),
        Subject::Machine => running::machine(arguments.time),
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        against, showing, ..
    } = arguments;
    let words = Vec::from_iter(
        arguments
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned()),
    );
    let mut inputs = [arguments.floors.as_slice(), &against.against].concat();
    inputs.extend(files_named_in(&words));
    inputs.extend(
        arguments
            .prepare
            .iter()
            .flat_map(|script| files_named_by(script)),
    );
    showing.check(&inputs)?;
    let saved = arguments.floors.as_ref().map(read_floors).transpose()?;
    let others = against.read()?;
    let subject = subject(&words, arguments)?;

    let counted = count(&subject, arguments);
    if let Some(signal) = signals::interruption() {
        return Ok(Exit::Interrupted { signal });
    }
    let activity = match counted {
        Ok(activity) => activity,
        Err(why) => return Ok(term::fail(&why)),
    };
    let record = saved.clone().map_or_else(measure_floors, Ok)?;
    if saved.is_none() && record.partial {
        return Ok(Exit::of(&record));
    }

    let host = match saved {
        Some(_) => host::read(Machine::this().place(None, None)?.cpu),
        None => record.host.clone(),
    };
    let cost = Cost::of(activity, &host, &record, &others);
    let document =
        |for_terminal| view::describe(&cost, &subject, against.against.is_empty(), for_terminal);
    Ok(showing.show(
        || document(!showing.markdown),
        || json::line(&view::json(&cost)),
        || {
            crate::output::page::plain_page(
                "What the floor costs",
                &machine(&host),
                &document(false),
            )
        },
        None,
    ))
}
