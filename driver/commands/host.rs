//! `latfloor host`.

use super::showing::Showing;
use crate::jobs::summary::host::HostReport;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;

#[derive(Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn showing(&self) -> Showing {
        Showing {
            json: self.json,
            ..Showing::default()
        }
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    Ok(arguments.showing().report(&HostReport::read()?, None))
}
