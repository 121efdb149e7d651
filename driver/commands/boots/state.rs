//! The present state of a campaign, and of the kernel that is running.

use crate::jobs::boots::Campaign;
use crate::jobs::boots::folder::{Boots, Folder};
use crate::refusal::Checked;
use crate::store::read::Unreadable;
use latfloor::system::files::Root;

pub fn campaign_of(folder: &Folder, boots: Boots) -> Campaign {
    Campaign::new(&folder.terms, boots.records, std::env::consts::ARCH)
}

/// A crash or a full disk can leave an empty file, whose boot is then simply due again. A damaged record
/// is an error, because leaving it out could change the result.
pub fn intact_boots(folder: &Folder) -> Checked<Boots> {
    let boots = folder.boots();
    let mut unreadable = boots.unreadable.iter();
    match unreadable.find(|(_, fault)| matches!(fault, Unreadable::Damaged(_))) {
        Some((file, fault)) => Err(fault.explain(file)),
        None => Ok(boots),
    }
}

pub fn read(folder: &Folder) -> Checked<Campaign> {
    Ok(campaign_of(folder, intact_boots(folder)?))
}

pub fn command_line() -> String {
    Root::system().text("proc/cmdline").unwrap_or_default()
}
