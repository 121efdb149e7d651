//! What to change in the boot loader, for a campaign by hand.

use super::configuration::BootConfiguration;
use super::parameters::{ALL_OFF, has, key};
use super::plan::Campaign;
use crate::machine::mitigations::table::{all_off, shows_in_statuses};

#[derive(Debug, PartialEq)]
pub struct Edit {
    pub take_out: String,
    pub put_in: String,
}

/// The edit that turns any one of the `present` command lines into the `wanted` one.
fn edit(present: &[Vec<&str>], wanted: &[&str]) -> Edit {
    let mut take_out = Vec::new();
    for word in present.iter().flatten() {
        if !wanted.contains(word) && !take_out.contains(word) {
            take_out.push(*word);
        }
    }
    let is_missing = |word: &&str| present.iter().any(|line| !line.contains(word));
    Edit {
        take_out: take_out.join(" "),
        put_in: Vec::from_iter(wanted.iter().copied().filter(is_missing)).join(" "),
    }
}

impl Campaign {
    /// The words that turn off a mitigation, or set what some configuration sets. All others are
    /// left alone.
    fn concerned<'a>(&self, words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let is_set = |word: &&str| {
            let parameters = self.configurations.iter().map(|each| &each.parameters);
            let mut ours = parameters.flat_map(|parameters| parameters.split_whitespace());
            shows_in_statuses(word) || ours.any(|ours| key(ours) == key(word))
        };
        words.filter(is_set).collect()
    }

    /// A configuration's words replace the machine's own with the same key.
    fn words_for<'a>(&'a self, configuration: &'a BootConfiguration) -> Vec<&'a str> {
        let given = Vec::from_iter(configuration.parameters.split_whitespace());
        let mut words = self.concerned(self.own_words.iter().map(String::as_str));
        words.retain(|own| !given.iter().any(|word| key(word) == key(own)));
        [words, given].concat()
    }

    pub fn edit_for(&self, next: &BootConfiguration, command_line: &str) -> Edit {
        let present = self.concerned(command_line.split_whitespace());
        edit(&[present], &self.words_for(next))
    }

    /// The edit that restores the command line with which the campaign began, except that a
    /// `mitigations=off` which belonged to a side is not put back. If the campaign was cut short,
    /// the boot loader may already hold a later boot's parameters, so those are taken out too.
    pub fn edit_for_the_end(&self, command_line: &str) -> Edit {
        let mut present = vec![self.concerned(command_line.split_whitespace())];
        let to_come = self
            .to_come()
            .into_iter()
            .map(|position| &self.configurations[position]);
        present.extend(to_come.map(|configuration| self.words_for(configuration)));

        let began_off = has(&self.began_with, ALL_OFF);
        // Arm's parameters for turning everything off include those of x86, so they serve for both.
        let mut wanted = self.concerned(self.began_with.split_whitespace());
        wanted.retain(|word| self.is_own(word) || !(began_off && has(all_off("aarch64"), word)));
        edit(&present, &wanted)
    }
}
