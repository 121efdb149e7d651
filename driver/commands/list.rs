//! `latfloor list`.

use crate::measure::suite::Suite;
use crate::output::json;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term;

#[derive(Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let catalogues = Suite::new(None, None)?.catalogues()?;
    let text = if arguments.json {
        json::line(&catalogues)
    } else {
        crate::jobs::summary::list::describe(&catalogues).for_terminal()
    };
    Ok(term::print(&text))
}
