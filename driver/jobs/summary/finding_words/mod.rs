//! Only for `jobs/explain`, until it uses what stands in their place in `findings`:
//! `Finding::new(code, action, evidence).with_effect(ns)`, whose text is its `notice.message`, and
//! `loopback::Loopback::of(host)` with its `action()` and `remedies()`.

pub mod settings;

pub use super::findings::of;

#[derive(Debug, serde::Serialize)]
pub struct Worded {
    #[serde(flatten)]
    finding: super::findings::Finding,
    #[serde(skip)]
    pub message: String,
}

pub struct Advice(String, String);

impl Advice {
    pub fn measured(action: impl Into<String>, evidence: String) -> Self {
        Self(action.into(), evidence)
    }

    pub fn worded(self, code: &'static str, effect_ns: Option<f64>) -> Worded {
        let finding = super::findings::Finding::new(code, &self.0, &self.1).with_effect(effect_ns);
        let message = finding.notice.message.clone();
        Worded { finding, message }
    }
}
