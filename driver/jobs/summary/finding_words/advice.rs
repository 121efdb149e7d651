//! The form that every finding is worded in: an action, and then its evidence.

use latfloor::record::rounded;
use serde::Serialize;

const UNTESTED: &str = " (untested).";

#[derive(Debug, Serialize)]
pub struct Worded {
    pub code: &'static str,
    /// The message's first sentence.
    pub action: String,
    pub message: String,
    pub effect_ns: Option<f64>,
    /// Whether it is about stalls, and not a cost of every operation.
    pub stalls: bool,
    /// What following it would save, or why it is advised, in a few words.
    #[serde(skip)]
    pub gain: Option<String>,
}

impl Worded {
    pub fn in_brief(&self) -> String {
        let action = self
            .action
            .strip_suffix(UNTESTED)
            .map_or(self.action.clone(), |action| format!("{action}."));
        match &self.gain {
            Some(gain) => format!("{action} {gain}"),
            None => self.action.clone(),
        }
    }
}

/// What to do, and why.
pub struct Advice {
    action: String,
    evidence: String,
}

impl Advice {
    /// Advice whose saving the figures show.
    pub fn measured(action: impl Into<String>, evidence: String) -> Self {
        Self {
            action: action.into() + ".",
            evidence,
        }
    }

    /// Advice on how to find out more, which promises no saving.
    pub fn next_step(action: impl Into<String>, evidence: String) -> Self {
        Self::measured(action, evidence)
    }

    pub fn untested(action: impl Into<String>, evidence: String) -> Self {
        Self {
            action: action.into() + UNTESTED,
            evidence,
        }
    }

    pub fn worded(self, code: &'static str, effect_ns: Option<f64>) -> Worded {
        Worded {
            code,
            message: format!("{} {}", self.action, self.evidence),
            action: self.action,
            effect_ns: effect_ns.map(rounded),
            stalls: false,
            gain: None,
        }
    }
}
