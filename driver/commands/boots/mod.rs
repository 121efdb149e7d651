//! `latfloor boots`.

mod start;
mod step;

use super::showing::Showing;
use crate::jobs::boots::folder::Folder;
use crate::jobs::boots::report::Progress;
use crate::refusal::Checked;
use clap::{Args, Subcommand};
use latfloor::system::exit::Exit;
use latfloor::term;
use std::path::{Path, PathBuf};

#[derive(Subcommand)]
pub enum Action {
    /// Begin a campaign in a new folder
    Start(Box<start::Arguments>),
    /// Measure this boot and say what to do next, or go on with an unattended campaign
    Step {
        #[command(flatten)]
        campaign: CampaignArguments,
        /// With --kexec, restart the machine without asking
        #[arg(long)]
        yes: bool,
    },
    /// Show what each mitigation costs, from the boots so far
    Report(CampaignArguments),
    /// End a campaign, and keep its records
    Cancel { folder: PathBuf },
    /// For a boot's first process: print a record of this boot
    #[command(hide = true)]
    Record { folder: PathBuf },
}

#[derive(Args)]
pub struct CampaignArguments {
    /// The campaign's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    showing: Showing,
}

/// Whatever else goes wrong, the user must learn how to get the mitigations back.
fn cancel(path: &Path) -> Checked<Exit> {
    let mut folder = Folder::open(path).map_err(|why| {
        format!(
            "{why}. If you added mitigations=off or another parameter to the kernel's command \
             line for it, take that out and restart"
        )
    })?;
    folder.terms.cancelled = true;
    let saved = match folder.save_terms() {
        Ok(()) => {
            term::note("The campaign is cancelled, and its records are kept.");
            Exit::Measured
        }
        Err(why) => term::fail(&why),
    };

    let progress = Progress::of(&folder, false)?;
    Ok(saved.or(Showing::default().report(&progress, None)))
}

pub fn execute(action: &Action) -> Checked<Exit> {
    match action {
        Action::Start(arguments) => start::execute(arguments),
        Action::Step { campaign, yes } => {
            step::execute(&Folder::open(&campaign.folder)?, &campaign.showing, *yes)
        }
        Action::Report(campaign) => {
            campaign.showing.check(&[])?;
            let progress = Progress::of(&Folder::open(&campaign.folder)?, false)?;
            Ok(campaign.showing.report(&progress, None))
        }
        Action::Cancel { folder } => cancel(folder),
        Action::Record { folder } => Ok(term::print(
            &step::measure_this_boot(&Folder::open(folder)?.terms)?.to_json(),
        )),
    }
}
