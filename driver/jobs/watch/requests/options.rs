//! The options of `report` that say how to read a file of requests.

use super::durations::DurationField;
use super::written;
use jiff::tz::TimeZone;
use latfloor::harness::parse;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum LoggedAt {
    #[default]
    End,
    Start,
}

#[derive(Default, clap::Args)]
#[group(id = "requests")]
pub struct Options {
    /// For a log: your application's own log, with its slow requests
    #[arg(long, value_name = "FILE")]
    pub events: Vec<PathBuf>,
    /// The zone of times in --events that have none: local, UTC, +01:00 or Europe/Berlin
    #[arg(long, value_name = "ZONE", requires = "events", allow_hyphen_values = true, value_parser = written::zone)]
    pub(super) zone: Option<TimeZone>,
    /// How --events writes its times, as for strptime, such as '%d/%m/%Y %H:%M:%S' [default: recognised]
    #[arg(long, value_name = "FORMAT", requires = "events")]
    pub(super) time_format: Option<String>,
    /// The field of --events with a request's duration: a name, a number or last, as in responseTime:ms [default: a usual one that has a unit]
    #[arg(long, value_name = "FIELD[:UNIT]", requires = "events", value_parser = DurationField::parse)]
    pub(super) duration: Option<DurationField>,
    /// Whether a time in --events is a request's end or its start [default: end, unless its field is named start]
    #[arg(long, requires = "events")]
    pub logged_at: Option<LoggedAt>,
    /// Take only the requests in --events that were slower than this
    #[arg(long, value_name = "TIME", requires = "events", value_parser = slower_than)]
    pub slower_than: Option<Duration>,
}

fn slower_than(text: &str) -> Result<Duration, String> {
    parse::duration(text, &(Duration::ZERO..=Duration::from_secs(86_400)))
}
