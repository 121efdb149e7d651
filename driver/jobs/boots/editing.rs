//! What the user is to do next. For a campaign by hand, that is a change in the boot loader.

use super::configuration::BootConfiguration;
use super::folder::{Folder, Way, command};
use super::parameters::{ALL_OFF, command_line, has, key};
use super::plan::Campaign;
use crate::machine::mitigations::table::{all_off, shows_in_statuses};
use latfloor::term::document::Document;
use latfloor::term::units::plural;

/// The steps that turn any one of the `present` command lines into the `wanted` one.
fn edit(present: &[Vec<&str>], wanted: &[&str]) -> Vec<String> {
    let mut take_out = Vec::new();
    for word in present.iter().flatten() {
        if !wanted.contains(word) && !take_out.contains(word) {
            take_out.push(*word);
        }
    }
    let is_missing = |word: &&str| present.iter().any(|line| !line.contains(word));
    let take_out = take_out.join(" ");
    let put_in = Vec::from_iter(wanted.iter().copied().filter(is_missing)).join(" ");

    let mut steps = Vec::new();
    if !take_out.is_empty() {
        steps.push(format!(
            "Take {take_out} out of the kernel's command line. With grubby: grubby \
             --update-kernel=ALL --remove-args={}",
            shell_words::quote(&take_out)
        ));
    }
    if !put_in.is_empty() {
        steps.push(format!(
            "Add {put_in} to the kernel's command line. With grubby: grubby --update-kernel=ALL \
             --args={}",
            shell_words::quote(&put_in)
        ));
    }
    if !steps.is_empty() {
        steps.push(
            "Without grubby, edit GRUB_CMDLINE_LINUX in /etc/default/grub, and run update-grub."
                .into(),
        );
    }
    steps
}

impl Campaign {
    /// The words that turn off a mitigation, or set what some configuration sets. All others are
    /// left alone.
    fn concerned<'a>(&self, command_line: &'a str) -> Vec<&'a str> {
        let is_set = |word: &&str| {
            let parameters = self.configurations.iter().map(|each| &each.parameters);
            let mut ours = parameters.flat_map(|parameters| parameters.split_whitespace());
            shows_in_statuses(word) || ours.any(|ours| key(ours) == key(word))
        };
        command_line.split_whitespace().filter(is_set).collect()
    }

    /// A configuration's words replace the machine's own with the same key.
    fn words_for<'a>(&'a self, configuration: &'a BootConfiguration) -> Vec<&'a str> {
        let given = Vec::from_iter(configuration.parameters.split_whitespace());
        let mut words = self.concerned(&self.own_words);
        words.retain(|own| !given.iter().any(|word| key(word) == key(own)));
        [words, given].concat()
    }

    pub fn edit_for(&self, next: &BootConfiguration, command_line: &str) -> Vec<String> {
        let present = self.concerned(command_line);
        edit(&[present], &self.words_for(next))
    }

    /// The edit that restores the command line with which the campaign began, except that a
    /// `mitigations=off` which belonged to a side is not put back. If the campaign was cut short,
    /// the boot loader may already hold a later boot's parameters, so those are taken out too.
    pub fn edit_for_the_end(&self, command_line: &str) -> Vec<String> {
        let mut present = vec![self.concerned(command_line)];
        present.extend(
            self.to_come()
                .into_iter()
                .map(|configuration| self.words_for(configuration)),
        );

        let began_off = has(&self.began_with, ALL_OFF);
        // Arm's parameters for turning everything off include those of x86, so they serve for both.
        let mut wanted = self.concerned(&self.began_with);
        wanted.retain(|word| {
            has(&self.own_words, word) || !(began_off && has(all_off("aarch64"), word))
        });
        edit(&present, &wanted)
    }
}

/// `next` is `None` once the campaign is over.
pub fn what_next(
    folder: &Folder,
    campaign: &Campaign,
    next: Option<&BootConfiguration>,
) -> Document {
    let mut document = Document::default();
    match (&folder.terms.way, next) {
        (Way::ByHand, Some(next)) => {
            let mut steps = campaign.edit_for(next, &command_line());
            if !next.parameters.is_empty() {
                steps.push(
                    "With a mitigation off, the machine is open to the attack that it stops: run no \
                     untrusted code."
                        .into(),
                );
            }
            steps.push("Restart, wait until the machine is idle, and run:".into());
            let boots = plural(campaign.to_come().len() as u64, "boot");
            document.list(&format!("Next, for {} ({boots} to go)", next.name), steps);
        }
        (Way::ByHand, None) => {
            let mut steps = campaign.edit_for_the_end(&command_line());
            let last = if steps.is_empty() {
                "The kernel's command line needs no change. To see which mitigations are on, run latfloor host."
            } else {
                "Restart, and check with latfloor host that the mitigations are back."
            };
            steps.push(last.into());
            document.list("To leave the machine as it was", steps);
        }
        (_, Some(_)) => document.paragraph("To go on, run:"),
        (Way::Kexec(_), None) if folder.terms.cancelled => document.paragraph(
            "The boot loader was never changed, so any ordinary restart has the mitigations on.",
        ),
        (_, None) => {}
    }
    if next.is_some() {
        document.command(command("step", &folder.path));
    }
    document
}
