//! Noticing logs whose stalls can't be counted together.

use crate::jobs::watch::lines::{Header, Priority};
use crate::output::text::named_cpus;
use latfloor::term::summary::machine;
use latfloor::term::units::{some_of, time};
use std::collections::BTreeMap;

/// The values that each setting had, in the order in which they were met.
#[derive(Default)]
pub struct Settings(BTreeMap<&'static str, Vec<String>>);

impl Settings {
    pub fn add(&mut self, header: &Header) {
        let thread = match (header.spin, header.priority) {
            _ if !header.followed.is_empty() => "those of a service".into(),
            (true, _) => "spinning".into(),
            (false, Priority::Normal) => {
                format!("waking every {}", time(header.interval_ns as f64))
            }
            (false, Priority::Idle) => format!(
                "waking every {} at idle priority",
                time(header.interval_ns as f64)
            ),
        };
        for (setting, value) in [
            ("machines or kernels", machine(&header.host)),
            ("thresholds", time(header.threshold_ns as f64)),
            ("threads", thread),
            ("CPUs", named_cpus(&header.cpus)),
        ] {
            let values = self.0.entry(setting).or_default();
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }

    pub fn differences(&self) -> impl Iterator<Item = String> {
        let differing = self.0.iter().filter(|(_, values)| values.len() > 1);
        differing.map(|(setting, values)| format!("different {setting} ({})", some_of(values)))
    }
}
