//! `latfloor host`.

use crate::measure::background;
use crate::output::json;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::system::settings;
use latfloor::system::{host, placement::Machine};
use latfloor::term;

#[derive(Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let cpu = Machine::this().place(None, None)?.cpu;
    let mut host = host::read(cpu);
    settings::add_to(&mut host, cpu);
    let background = background::sample();
    if arguments.json {
        return Ok(term::print(&json::with_keys(
            &host,
            [("background", serde_json::json!(background))],
        )));
    }

    let mut document = crate::jobs::summary::host::describe(&host);
    document.append(crate::jobs::summary::host::background(&background));
    Ok(term::print(&document.for_terminal()))
}
