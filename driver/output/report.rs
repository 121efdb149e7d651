//! What a job hands to its command.

use latfloor::term::document::Document;
use serde::Serialize;

/// What a document will become. A job builds only what that shows, so text never pays for a chart.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Terminal { is_verbose: bool },
    Markdown { is_verbose: bool },
    Page,
}

impl Form {
    pub fn has_charts(self) -> bool {
        self == Self::Page
    }

    /// Whether it leaves out the details, which `--verbose` and a page show.
    pub fn is_brief(self) -> bool {
        matches!(
            self,
            Self::Terminal { is_verbose: false } | Self::Markdown { is_verbose: false }
        )
    }

    /// Whether it may show paths, the names of programs and a command's arguments. Markdown and pages get posted.
    pub fn is_private(self) -> bool {
        matches!(self, Self::Terminal { .. })
    }
}

/// A job's result. `--json` prints it as it is, and every other form shows its document.
pub trait Report: Serialize {
    /// The title of its page, and the line below that.
    fn title(&self) -> (&'static str, String);

    fn document(&self, form: Form) -> Document;
}
