//! What a campaign does as the first process of one of its boots.

use super::booting::{first_process::FirstProcess, kexec};
use super::folder::{Folder, Kexec, Way};
use super::parameters::command_line;
use super::plan::Campaign;
use super::recognising::save;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::time::Duration;

/// Saved as the campaign's trouble before a restart, because a boot that crashes or hangs can't
/// report anything. A boot that gets further replaces it.
pub const BOOT_WAS_LOST: &str = "a boot failed or was reset before it had measured";
const TIME_TO_SAVE: Duration = Duration::from_secs(120);

/// Measures this boot and saves its record. Then it loads the kernel for the next boot, or after
/// the last one the kernel that the machine normally runs.
fn advance(first: &FirstProcess, folder: &Folder, planned: &Kexec) -> Result<(), String> {
    let expected = Campaign::read(folder)?
        .next()
        .map(|next| (next.name.clone(), next.records.len()));
    let record = first
        .measure(folder)
        .map_err(|why| format!("a boot gave no record: {why}"))?;
    save(folder, &record, &command_line())?;

    let campaign = Campaign::read(folder)?;
    let Some(next) = campaign.next().filter(|_| !folder.terms.cancelled) else {
        folder.note_trouble("")?;
        return kexec::load(folder, planned, &planned.command_line);
    };
    // If the boot that was due is still due, trying it again would loop for ever.
    if expected == Some((next.name.clone(), next.records.len())) {
        return Err(format!(
            "the boot for {} turned out to be another configuration",
            next.name
        ));
    }
    kexec::load_for_measuring(folder, planned, &next.parameters)
}

/// When this returns the kernel panics, which its command line turns into a restart.
pub fn run(first: &FirstProcess) -> Exit {
    first.prepare();
    let folder = match Folder::open(first.campaign()) {
        Ok(folder) => folder,
        Err(why) => return term::fail(&why),
    };

    let Way::Kexec(planned) = &folder.terms.way else {
        let answered = first
            .measure(&folder)
            .and_then(|record| first.answer(&record).map_err(|error| error.to_string()));
        return answered.map_or_else(|why| term::fail(&why), |()| Exit::Measured);
    };

    first.restart_after(Duration::from_secs(folder.terms.patience_s) + TIME_TO_SAVE);
    let advanced = advance(first, &folder, planned);
    if let Err(why) = &advanced {
        term::fail(why);
        let _ = folder.note_trouble(why);
    }
    first.restart(advanced.is_ok());
    Exit::Failed
}
