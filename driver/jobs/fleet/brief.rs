//! One machine or a few, in the lines that fit a chat message.

use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::jobs::compare::headlines::{Headlines, LETTERS};
use crate::machine::runs::Machine;
use crate::output::report::{Form, Report};
use crate::refusal::Checked;
use latfloor::record::{Hypervisor, Kind};
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, some_of};
use serde::Serialize;

#[derive(Serialize)]
struct Introduction {
    name: String,
    machine: String,
    conditions: Vec<String>,
    runs: usize,
}

#[derive(Serialize)]
pub struct Brief {
    machines: Vec<Introduction>,
    cases: Headlines,
    /// The name of each record that was left out, and why.
    skipped: Vec<String>,
    #[serde(skip)]
    is_emulated: bool,
}

impl Brief {
    pub fn new(machines: &[Machine], skipped: Vec<String>) -> Checked<Self> {
        if machines.len() > LETTERS.len() {
            return Err(format!(
                "--brief shows up to {} machines, and these records are of {} boots; leave it out to see them as a fleet",
                LETTERS.len(),
                machines.len()
            ));
        }
        if !machines
            .iter()
            .flat_map(|each| &each.cases)
            .any(|case| case.kind == Kind::Latency)
        {
            return Err("--brief shows latencies, and none of the records has one".into());
        }

        let introduce = |each: &Machine| Introduction {
            name: each.name.clone(),
            machine: machine(&each.host),
            conditions: each.conditions.clone(),
            runs: each.runs,
        };
        Ok(Self {
            machines: machines.iter().map(introduce).collect(),
            cases: Headlines::of(machines, USUAL_THRESHOLD_PERCENT),
            skipped,
            is_emulated: machines
                .iter()
                .any(|it| it.host.runs_on() == Hypervisor::Emulator),
        })
    }
}

impl Introduction {
    fn text(&self) -> String {
        let mut text = self.machine.clone();
        text.extend(self.conditions.iter().map(|each| format!(", {each}")));
        format!("{text}; {}", plural(self.runs as u64, "run"))
    }
}

impl Report for Brief {
    fn title(&self) -> (&'static str, String) {
        let machines = plural(self.machines.len() as u64, "machine");
        ("Latency floor in brief", machines)
    }

    fn document(&self, _: Form) -> Document {
        let mut document = Document::default();
        if let [only] = &self.machines[..] {
            document.paragraph(only.text());
        } else {
            let texts = self.machines.iter();
            let texts = texts.map(|each| format!("{}: {}", bounded_name(&each.name), each.text()));
            document.facts(LETTERS.into_iter().zip(texts));
        }

        document.append(self.cases.document());
        if self.is_emulated {
            document.paragraph("Timings from software emulation are not hardware costs.");
        }
        if !self.skipped.is_empty() {
            document.paragraph(format!("Left out: {}.", some_of(&self.skipped)));
        }
        document
    }
}
