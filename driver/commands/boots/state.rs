//! The present state of a campaign, and of the kernel that is running.

use crate::analyse::campaign::Campaign;
use crate::refusal::Checked;
use crate::store::campaign::Folder;
use latfloor::system::files::Root;

pub fn read(folder: &Folder) -> Checked<Campaign> {
    Ok(Campaign::new(
        &folder.terms,
        folder.records()?,
        std::env::consts::ARCH,
    ))
}

pub fn command_line() -> String {
    Root::system().text("proc/cmdline").unwrap_or_default()
}
