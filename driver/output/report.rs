//! What a job hands to its command.

use latfloor::term::document::Document;
use serde::Serialize;

/// A job's result. `--json` prints it as it is, and every other form shows its one document.
pub trait Report: Serialize {
    /// The title of its page, and the line below that.
    fn title(&self) -> (&'static str, String);

    fn document(&self) -> Document;
}
