//! What the driver tells a round beyond its arguments. It goes in the environment, because a probe of
//! an older release would refuse an unknown flag.

use super::parse;
use std::time::Duration;

/// How long a case may wait for an empty core, as `--wait` takes it.
pub const WAIT: &str = "LATFLOOR_WAIT";
/// The window of an empty core, once the run has seen it.
pub const FULL_WINDOW: &str = "LATFLOOR_WINDOW";

pub fn wait() -> Option<Duration> {
    parse::time_or_none(&std::env::var(WAIT).ok()?).ok()
}

pub fn full_window() -> Option<u16> {
    let window = std::env::var(FULL_WINDOW).ok()?.parse().ok()?;
    (32..=1024).contains(&window).then_some(window)
}

/// Where a measurement stands among all of those of a case of the user's own.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub enum Trial {
    /// There is no driver, so it is the only one.
    Alone,
    First,
    /// The same, and `--setup` has yet to run.
    FirstWithSetup,
    Over,
}

impl Trial {
    pub const VARIABLE: &str = "LATFLOOR_TRIAL";

    pub fn of_round() -> Self {
        let told = std::env::var(Self::VARIABLE).ok();
        told.and_then(|name| name.parse().ok())
            .unwrap_or(Self::Over)
    }
}
