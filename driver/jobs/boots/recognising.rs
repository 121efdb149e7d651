//! Which of a campaign's configurations a boot turned out to be in.

use super::configuration::{BootConfiguration, mechanisms};
use super::folder::Folder;
use super::parameters::has;
use super::plan::{Campaign, UNFILED};
use crate::machine::mitigations::table::shows_in_statuses;
use crate::refusal::Checked;
use crate::store::destination::save_elsewhere;
use latfloor::record::{Host, Record, Status};
use latfloor::term;
use std::collections::BTreeSet;

const OTHER_PARAMETERS: &str = "its parameters are those of no configuration";

impl Campaign {
    /// The configuration that the kernel says it is in, whatever was planned, or why it is in none.
    pub fn recognise(&self, host: &Host, command_line: &str) -> Checked<&BootConfiguration> {
        let configuration = self.nearest(host, command_line)?;
        match configuration.records.first() {
            Some(first) if mechanisms(&first.host) != mechanisms(host) => Err(format!(
                "its mitigations are not those of the earlier boots of {}",
                configuration.name
            )),
            _ => Ok(configuration),
        }
    }

    fn nearest(&self, host: &Host, command_line: &str) -> Checked<&BootConfiguration> {
        let all_words: BTreeSet<&str> = self
            .configurations
            .iter()
            .flat_map(|each| each.parameters.split_whitespace())
            .chain(
                command_line
                    .split_whitespace()
                    .filter(|word| shows_in_statuses(word)),
            )
            .filter(|word| !has(&self.own_words, word))
            .collect();
        let is_asked_for = |each: &&BootConfiguration| {
            all_words
                .iter()
                .all(|word| has(command_line, word) == has(&each.parameters, word))
        };
        let asked_for = self
            .next()
            .into_iter()
            .chain(&self.configurations)
            .find(is_asked_for);

        let Some(baseline) = self.baseline().filter(|_| !self.has_two_kernels) else {
            return asked_for.ok_or(OTHER_PARAMETERS.into());
        };
        if host.kernel != baseline.kernel {
            return Err(format!(
                "its kernel is {}, and the campaign's is {}",
                host.kernel, baseline.kernel
            ));
        }

        // The statuses are trusted over the command line, since a boot loader or the kernel's build
        // options may have overridden a parameter.
        let gone = &mechanisms(baseline) - &mechanisms(host);
        let is_baseline = |each: &BootConfiguration| each.name == self.configurations[0].name;
        match asked_for {
            Some(each) if gone.is_empty() || !is_baseline(each) => Ok(each),
            _ if gone.is_empty() => Err(OTHER_PARAMETERS.into()),
            _ => self
                .configurations
                .iter()
                .find(|each| each.removes == gone)
                .ok_or("the mitigations that are off are those of no configuration".into()),
        }
    }
}

/// Saves a record under the configuration that its kernel was in. A boot that does not count
/// towards the campaign is saved apart, and the error says why it does not count.
pub fn save(folder: &Folder, record: &Record, command_line: &str) -> Checked {
    let campaign = Campaign::read(folder)?;
    let recognised = if record.partial {
        Err("it was interrupted".into())
    } else if record.cases.iter().all(|case| case.status != Status::Ok) {
        Err("it measured no case".into())
    } else {
        campaign.recognise(&record.host, command_line)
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
