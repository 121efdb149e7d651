//! Prints the summaries of reference machines in the form in which they are built in.

use super::against::Against;
use crate::refusal::Checked;
use latfloor::system::exit::Exit;
use latfloor::term;

pub fn execute(against: &Against) -> Checked<Exit> {
    let machines: Vec<String> = against
        .read()?
        .iter()
        .map(|machine| serde_json::to_string(machine).unwrap_or_default())
        .collect();
    Ok(term::print(&format!("[\n{}\n]\n", machines.join(",\n"))))
}
