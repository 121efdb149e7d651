//! `latfloor list`.

pub use super::host::Arguments;
use crate::measure::suite::{PROBES, Suite};
use crate::refusal::Checked;
use latfloor::system::exit::Exit;

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let catalogues = Suite::new(None, None)?.catalogues(PROBES.iter().copied())?;
    Ok(arguments.showing().report(&catalogues, None))
}
