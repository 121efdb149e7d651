//! What each command has to say, as a document that a terminal, Markdown and a page can all show.

pub mod campaign;
pub mod cautions;
pub mod changes;
pub mod comparison;
pub mod conclusion;
pub mod cost;
pub mod experiments;
pub mod fleet;
mod headlines;
pub mod history;
pub mod host;
mod left_out;
pub mod limits;
pub mod list;
pub mod mechanisms;
pub mod mitigations;
pub mod night;
pub mod record;
pub mod references;
pub mod subjects;
pub mod summary;
pub mod sweep;
mod table;
pub mod text;
pub mod versus;
pub mod watch;
