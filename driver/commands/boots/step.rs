//! `latfloor boots step`, and showing where a campaign stands.

use super::measure;
use crate::commands::showing::Showing;
use crate::jobs::boots::folder::{Folder, Way};
use crate::jobs::boots::report::Progress;
use crate::jobs::boots::{Campaign, step};
use crate::refusal::Checked;
use latfloor::system::exit::Exit;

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
    let request = || measure::parse(&terms.arguments).map(|run| run.measuring.request());
    let exit = match &terms.way {
        _ if campaign.next().is_none() => Exit::Measured,
        Way::ByHand => step::by_hand(folder, &campaign, || measure::this_boot(terms))?,
        Way::Guest(guest) => step::in_guests(folder, guest, &request()?)?,
        Way::Kexec(planned) => return step::by_kexec(folder, &campaign, planned, &request()?, yes),
    };
    Ok(exit.or(showing.report(&Progress::of(folder, true)?, None)))
}
