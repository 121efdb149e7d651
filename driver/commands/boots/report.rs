//! Telling the user how far a campaign has got and what it has found.

use super::state::{campaign_of, command_line, intact_boots};
use crate::commands::showing::Showing;
use crate::jobs::boots::costs;
use crate::jobs::boots::folder::{Folder, Way, command};
use crate::refusal::Checked;
use latfloor::system::exit::Exit;
use latfloor::term::{self, document::Tone};

const THRESHOLD_PERCENT: f64 = 5.0;

/// Says why this machine can't carry out the campaign.
pub fn unsupported(reason: &str) -> Exit {
    term::fail(reason);
    Exit::NothingSupported
}

/// Shows the progress and the next step. The costs are shown too if `with_costs` is set or the
/// campaign is over.
pub fn show(folder: &Folder, showing: &Showing, with_costs: bool) -> Checked<Exit> {
    let boots = if folder.terms.cancelled {
        folder.boots()
    } else {
        intact_boots(folder)?
    };
    for (file, fault) in &boots.unreadable {
        term::note(&format!(
            "warning: left out {}: {}",
            file.display(),
            fault.why()
        ));
    }
    let campaign = campaign_of(folder, boots);
    let costs = costs::of(&campaign, THRESHOLD_PERCENT);
    let next = campaign.next().filter(|_| !folder.terms.cancelled);

    let document = || {
        let mut document = crate::jobs::boots::view::progress(&campaign);
        if with_costs || next.is_none() {
            document.append(crate::jobs::boots::view::costs(&campaign, &costs));
            if let Some(verdict) = crate::jobs::boots::view::verdict(&campaign, &costs) {
                document.lead_with(verdict);
            }
        }
        if let Some(trouble) = folder.trouble().filter(|_| next.is_some()) {
            document.paragraph(Tone::Bad.cell(format!("It stopped short: {trouble}.")));
        }
        // The next steps name a local path, so they are left out of Markdown, which gets posted.
        match folder.terms.way {
            _ if showing.markdown => {}
            Way::ByHand => document.append(crate::jobs::boots::view::what_next(
                &campaign,
                next,
                &command_line(),
                &folder.path,
            )),
            _ if next.is_some() => {
                document.paragraph("To go on, run:");
                document.command(command("step", &folder.path));
            }
            Way::Kexec(_) if folder.terms.cancelled => document.paragraph(
                "The boot loader was never changed, so any ordinary restart has the mitigations on.",
            ),
            _ => {}
        }
        document
    };
    let trouble = folder.trouble().filter(|_| next.is_some());
    Ok(showing.show(
        document,
        || crate::jobs::boots::json::campaign(&campaign, &costs, trouble),
        || crate::jobs::boots::charts::page(&campaign, &costs),
        None,
    ))
}
