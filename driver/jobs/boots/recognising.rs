//! Which of a campaign's configurations a boot turned out to be in.

use super::configuration::{BootConfiguration, mechanisms};
use super::parameters::has;
use super::plan::Campaign;
use crate::machine::mitigations::table::shows_in_statuses;
use latfloor::record::Host;
use std::collections::BTreeSet;

/// Why a boot is in none of the configurations.
#[derive(Debug)]
pub enum Unrecognised {
    /// Its parameters are those of this configuration, whose earlier boots ran other mitigations.
    UnlikeEarlierBoots {
        configuration: String,
    },
    OtherParameters,
    OtherKernel {
        booted: String,
        expected: String,
    },
    OtherMitigations,
}

impl Campaign {
    /// The configuration that the kernel says it is in, whatever was planned.
    pub fn recognise(
        &self,
        host: &Host,
        command_line: &str,
    ) -> Result<&BootConfiguration, Unrecognised> {
        let configuration = self.nearest(host, command_line)?;
        match configuration.records.first() {
            Some(first) if mechanisms(&first.host) != mechanisms(host) => {
                Err(Unrecognised::UnlikeEarlierBoots {
                    configuration: configuration.name.clone(),
                })
            }
            _ => Ok(configuration),
        }
    }

    fn nearest(&self, host: &Host, command_line: &str) -> Result<&BootConfiguration, Unrecognised> {
        let all_words: BTreeSet<&str> = self
            .configurations
            .iter()
            .flat_map(|each| each.parameters.split_whitespace())
            .chain(
                command_line
                    .split_whitespace()
                    .filter(|word| shows_in_statuses(word)),
            )
            .filter(|word| !self.is_own(word))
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
            return asked_for.ok_or(Unrecognised::OtherParameters);
        };
        if host.kernel != baseline.kernel {
            return Err(Unrecognised::OtherKernel {
                booted: host.kernel.clone(),
                expected: baseline.kernel.clone(),
            });
        }

        // The statuses are trusted over the command line, since a boot loader or the kernel's build
        // options may have overridden a parameter.
        let gone = &mechanisms(baseline) - &mechanisms(host);
        let is_baseline = |each: &BootConfiguration| each.name == self.configurations[0].name;
        match asked_for {
            Some(each) if gone.is_empty() || !is_baseline(each) => Ok(each),
            _ if gone.is_empty() => Err(Unrecognised::OtherParameters),
            _ => self
                .configurations
                .iter()
                .find(|each| each.removes == gone)
                .ok_or(Unrecognised::OtherMitigations),
        }
    }
}
