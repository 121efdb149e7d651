//! Measuring one boot with the campaign's arguments, and saving its record.

use super::state::read;
use crate::commands::measuring::Measuring;
use crate::commands::showing::Showing;
use crate::jobs::boots::UNFILED;
use crate::jobs::boots::folder::{Folder, Terms};
use crate::jobs::boots::view::why_unrecognised;
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::destination::save_elsewhere;
use clap::Parser;
use latfloor::record::{Record, Status};
use latfloor::system::supervisor::guard;
use latfloor::term::{self, naming::hide_programs};

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct RunArguments {
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    showing: Showing,
}

fn parse_all(arguments: &[String]) -> Checked<RunArguments> {
    RunArguments::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string();
        format!(
            "in the arguments of run: {}",
            text.lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })
}

pub fn parse(arguments: &[String]) -> Checked<Measuring> {
    Ok(parse_all(arguments)?.measuring)
}

/// The options of `run` that were given, and that mean nothing in a campaign.
pub fn ignored_options(arguments: &[String]) -> Checked<Vec<&'static str>> {
    let RunArguments { measuring, showing } = parse_all(arguments)?;
    let options = [
        ("--out", measuring.out.is_some()),
        ("--results", measuring.results.is_some()),
        ("--page", measuring.page),
        ("--json", showing.json),
        ("--markdown", showing.markdown),
        ("--html", showing.html.is_some()),
    ];
    Ok(options
        .into_iter()
        .filter_map(|(name, given)| given.then_some(name))
        .collect())
}

pub fn this_boot(terms: &Terms) -> Checked<Record> {
    // This fails in a guest, which lacks the folder. It then measures in its root folder.
    let is_in_folder = std::env::set_current_dir(&terms.working_folder).is_ok();
    let mut measuring = parse(&terms.arguments)?;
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

/// Saves a record under the configuration that its kernel was in. A boot that does not count
/// towards the campaign is saved apart, and the error says why it does not count.
pub fn save(folder: &Folder, record: &Record, command_line: &str) -> Result<(), String> {
    let campaign = read(folder)?;
    let recognised = if record.partial {
        Err("it was interrupted".into())
    } else if record.cases.iter().all(|case| case.status != Status::Ok) {
        Err("it measured no case".into())
    } else {
        campaign
            .recognise(&record.host, command_line)
            .map_err(why_unrecognised)
    };

    let name = recognised
        .as_ref()
        .map_or(UNFILED, |configuration| &configuration.name);
    let path = folder.file(name, record).map_err(|why| match save_elsewhere(record, name) {
        Some(path) => format!(
            "{why}. It is saved as {} instead; make room, and move it into {} before you restart",
            path.display(),
            folder.path.join(name).display()
        ),
        None => format!("{why}. Make room, and run this step again before you restart"),
    })?;
    term::note(&format!("Saved the record to {}", path.display()));
    recognised
        .map(drop)
        .map_err(|why| format!("the boot does not count: {why}"))
}
