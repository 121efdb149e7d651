//! Measuring one boot with the campaign's arguments.

use crate::commands::measuring::Measuring;
use crate::commands::showing::Showing;
use crate::jobs::boots::folder::Terms;
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Parser;
use latfloor::record::Record;
use latfloor::system::supervisor::guard;
use latfloor::term::naming::hide_programs;

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
pub struct RunArguments {
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub showing: Showing,
}

pub fn parse(arguments: &[String]) -> Checked<RunArguments> {
    RunArguments::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string();
        let line = text.lines().next().unwrap_or_default();
        format!(
            "in the arguments of run: {}",
            line.trim_start_matches("error: ")
        )
    })
}

pub fn this_boot(terms: &Terms) -> Checked<Record> {
    // This fails in a guest, which lacks the folder. It then measures in its root folder.
    let is_in_folder = std::env::set_current_dir(&terms.working_folder).is_ok();
    let mut measuring = parse(&terms.arguments)?.measuring;
    if !is_in_folder && !measuring.own_cases.probes().is_empty() {
        return Err(format!(
            "can't enter {}, where the campaign runs your code",
            terms.working_folder.display()
        ));
    }
    // An unattended boot may lack the folder that was named. Its C references were copied to the
    // folder of the probes, where they are found by default.
    measuring.references.take_if(|folder| !folder.is_dir());

    let mut record = Session::new(&measuring.request(), &[measuring.configuration("")?])?
        .measure()
        .remove(0);
    guard::end_leftovers();
    if !measuring.conditions.names {
        hide_programs(&mut record);
    }
    Ok(record)
}
