//! Putting a stall that lasted together again from its parts.

use super::lines::Stall;
use super::merging::keep_largest;
use crate::store::date;
use latfloor::stalls::cause::add_cause;
use latfloor::system::cpus;

/// A part begins where the one before it ended, but for rounding and for a thread's short turn.
const MOST_NS_APART: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Parts {
    /// The stalls whose last part has not come, each as far as it is known.
    pub unfinished: Vec<Stall>,
}

impl Parts {
    /// Returns the whole stall so far. It is `continued` only if an earlier part was found.
    pub fn add(&mut self, part: &Stall) -> Stall {
        let start_ns = |stall: &Stall| date::ns_since_1970(&stall.start).unwrap_or(0);
        let later_ns = |earlier: &Stall| start_ns(part).abs_diff(start_ns(earlier));
        let is_before = |earlier: &Stall| {
            part.continued
                && earlier.source == part.source
                && (part.cpus.is_empty() || part.cpus.iter().any(|cpu| earlier.cpus.contains(cpu)))
                && later_ns(earlier).abs_diff(earlier.span_ns()) < MOST_NS_APART
        };

        let mut whole = Stall {
            continued: false,
            ..part.clone()
        };
        if let Some(position) = self.unfinished.iter().position(is_before) {
            whole = self.unfinished.remove(position);
            whole.span_ns = Some(later_ns(&whole).saturating_add(part.span_ns()));
            whole.length_ns = whole.length_ns.saturating_add(part.length_ns);
            whole.cpus = cpus::union(&whole.cpus, &part.cpus);
            whole.memory_pressure |= part.memory_pressure;
            whole.ongoing = part.ongoing;
            whole.continued = true;
            for cause in &part.causes {
                add_cause(&mut whole.causes, cause.clone());
            }
            keep_largest(&mut whole.causes);
        }
        self.unfinished.extend(whole.ongoing.then(|| whole.clone()));
        whole
    }
}
