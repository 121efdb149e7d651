//! `latfloor boots step`, and measuring one boot with the campaign's arguments.

use crate::commands::measuring::Measuring;
use crate::commands::showing::Showing;
use crate::jobs::boots::folder::{Folder, Terms, Way};
use crate::jobs::boots::report::Progress;
use crate::jobs::boots::{Campaign, step};
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Parser;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::system::supervisor::guard;
use latfloor::term::naming::hide_programs;

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct RunArguments {
    #[command(flatten)]
    measuring: Measuring,
    /// These are accepted, and ignored.
    #[command(flatten)]
    showing: Showing,
}

pub fn parse_run(arguments: &[String]) -> Checked<Measuring> {
    let run = RunArguments::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string();
        let line = text.lines().next().unwrap_or_default();
        format!(
            "in the arguments of run: {}",
            line.trim_start_matches("error: ")
        )
    })?;
    Ok(run.measuring)
}

pub fn measure_this_boot(terms: &Terms) -> Checked<Record> {
    // This fails in a guest, which lacks the folder. It then measures in its root folder.
    let is_in_folder = std::env::set_current_dir(&terms.working_folder).is_ok();
    let mut measuring = parse_run(&terms.arguments)?;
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

pub fn execute(folder: &Folder, showing: &Showing, yes: bool) -> Checked<Exit> {
    let terms = &folder.terms;
    if terms.cancelled {
        return Err(format!(
            "the campaign in {} was cancelled; start another",
            folder.path.display()
        ));
    }
    // Measuring changes the working directory, so a relative path has to be resolved first.
    let html = showing
        .html
        .as_ref()
        .and_then(|page| std::path::absolute(page).ok());
    let showing = &Showing { html, ..*showing };
    showing.check(&[])?;
    let _lock = folder.lock()?;

    let campaign = Campaign::read(folder)?;
    let request = || parse_run(&terms.arguments).map(|measuring| measuring.request());
    let exit = match &terms.way {
        _ if campaign.next().is_none() => Exit::Measured,
        Way::ByHand => step::by_hand(folder, &campaign, || measure_this_boot(terms))?,
        Way::Guest(guest) => step::in_guests(folder, guest, &request()?)?,
        Way::Kexec(planned) => return step::by_kexec(folder, &campaign, planned, &request()?, yes),
    };
    Ok(exit.or(showing.report(&Progress::of(folder, true)?, None)))
}
