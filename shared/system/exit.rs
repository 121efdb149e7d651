//! The exit statuses that scripts rely on.

use super::signals;
use crate::record::{Case, Record, Status};
use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Measured,
    Failed,
    BadInput,
    NothingSupported,
    Regression,
    Interrupted { signal: i32 },
}

impl Exit {
    /// The status of a run that has just made `record`.
    pub fn of(record: &Record) -> Self {
        let any = |status| record.cases.iter().any(|case| case.status == status);
        let search_failed = record
            .warnings
            .iter()
            .any(|warning| warning.code == "search-failed");
        let exit = if search_failed || record.cases.iter().any(Case::had_trouble) {
            Self::Failed
        } else if any(Status::Ok) {
            Self::Measured
        } else {
            Self::NothingSupported
        };
        exit.unless_interrupted()
    }

    pub fn unless_interrupted(self) -> Self {
        signals::interruption().map_or(self, |signal| Self::Interrupted { signal })
    }

    /// This status, unless it is a success, or `other` is a regression, which outranks all.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Measured || other == Self::Regression {
            other
        } else {
            self
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Measured => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::NothingSupported => 3,
            Exit::Regression => 4,
            Exit::Interrupted { signal } => 128 + signal as u8,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Exit::*;

    #[test]
    fn the_first_trouble_stands_unless_there_is_a_regression() {
        assert_eq!(
            [
                Measured.or(Failed),
                Failed.or(Measured),
                Failed.or(NothingSupported)
            ],
            [Failed; 3]
        );
        assert_eq!(
            [
                Failed.or(Regression),
                Regression.or(Failed),
                Measured.or(Regression)
            ],
            [Regression; 3]
        );
    }
}
