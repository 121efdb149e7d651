//! The one check that a command's outputs replace nothing that the user needs.

use super::logs::is_log;
use super::read::{self, Unreadable};
use super::save::{check_writable, is_stream};
use crate::refusal::Checked;
use latfloor::system::files::is_same_file;
use std::path::{Path, PathBuf};

/// What is written, which decides what it may be written over.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// It may replace an earlier record.
    Record,
    /// It is added to what is there, which its writer checks.
    Log,
    Other,
}

pub struct Output {
    flag: &'static str,
    path: PathBuf,
    content: Content,
}

impl Content {
    pub fn to(self, flag: &'static str, path: impl Into<PathBuf>) -> Output {
        Output {
            flag,
            path: path.into(),
            content: self,
        }
    }
}

fn may_hold_a_record(path: &Path) -> bool {
    !matches!(read::file(path), Err(Unreadable::NoRecord(_)))
}

/// An input that is a folder stands for the files that are in it now.
fn is_among(path: &Path, inputs: &[PathBuf]) -> bool {
    let is_within = |folder: &Path| {
        let both = path.canonicalize().ok().zip(folder.canonicalize().ok());
        both.is_some_and(|(path, folder)| path.starts_with(folder))
    };

    let is_read = |input: &PathBuf| {
        is_same_file(path, input) || input.is_dir() && is_within(input) && may_hold_a_record(path)
    };
    inputs.iter().any(is_read) || is_same_file(path, Path::new("/dev/stdin"))
}

impl Output {
    /// What would be lost.
    fn loss(&self, others: &[Self], inputs: &[PathBuf]) -> Option<String> {
        let path = &self.path;
        if let Some(other) = others.iter().find(|other| is_same_file(path, &other.path)) {
            return Some(format!("which {} writes too", other.flag));
        }
        if is_among(path, inputs) {
            return Some("which this command reads".into());
        }

        let is_campaign = || path.ends_with("campaign.json") && read::file(path).is_err();
        let holds_results = path.is_file()
            && self.content != Content::Log
            && (is_log(path)
                || is_campaign()
                || self.content == Content::Other && may_hold_a_record(path));
        holds_results.then(|| "which holds results".into())
    }
}

/// Call it before anything is measured or written.
pub fn check(outputs: &[Output], inputs: &[PathBuf]) -> Checked {
    for (position, output) in outputs.iter().enumerate() {
        // Only what is replaced needs a folder in which a file can be made.
        if output.content != Content::Log {
            check_writable(output.flag, &output.path)?;
        }
        if !is_stream(&output.path)
            && let Some(loss) = output.loss(&outputs[..position], inputs)
        {
            return Err(format!(
                "{}: that would replace {}, {loss}; name another file",
                output.flag,
                output.path.display()
            ));
        }
    }
    Ok(())
}
