//! The measured price of the mitigations that a process can turn on for itself.

use crate::jobs::compare::Comparison;
use latfloor::system::speculation::Mitigation;
use serde::Serialize;

#[derive(Serialize)]
pub struct Price {
    pub name: String,
    /// Why the kernel does not let a process switch them. There is then no comparison.
    pub reason: Option<String>,
    /// A is the baseline, and B is the run with these mitigations on.
    pub comparison: Option<Comparison>,
    #[serde(skip)]
    pub set: Vec<Mitigation>,
}

/// Turns a mitigation on and off in the driver, which proves that the switch works and leaves it off
/// for the baseline's probes to inherit.
fn why_unswitchable(mitigation: &Mitigation) -> Option<String> {
    if let Some(why) = mitigation.state().why_fixed() {
        return Some(format!("{mitigation} can't be switched: {why}"));
    }
    let switched = mitigation
        .switch(true)
        .and_then(|()| mitigation.switch(false));
    switched.err().map(|stop| stop.reason().into())
}

/// A price still to be measured for the whole of `enable`, or if that is empty for each mitigation by itself.
pub fn plan(enable: &[Mitigation]) -> Vec<Price> {
    let price = |set: &[Mitigation]| Price {
        name: Mitigation::list(set),
        reason: set.iter().find_map(why_unswitchable),
        comparison: None,
        set: set.into(),
    };
    match enable {
        [] => Mitigation::ALL.chunks(1).map(price).collect(),
        set => vec![price(set)],
    }
}
