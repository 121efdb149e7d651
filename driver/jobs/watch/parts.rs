//! Putting a stall that lasted together again from its parts. Each of its CPUs may join and leave at its own time.

use super::lines::{Source, Stall};
use super::merging::keep_largest;
use crate::store::date;
use latfloor::stalls::cause::add_cause;
use latfloor::system::cpus;

/// A part begins where the one before it ended, but for rounding and for a thread's short turn.
const MOST_NS_APART: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Parts {
    /// The stalls whose last part has not come, each as far as it is known, and with the CPUs that are still in it.
    pub unfinished: Vec<(Stall, Vec<usize>)>,
}

fn start_ns(stall: &Stall) -> i64 {
    date::ns_since_1970(&stall.start).unwrap_or(0)
}

fn pid_of(stall: &Stall) -> Option<u32> {
    stall.victim.as_ref().map(|victim| victim.pid)
}

/// Time that both cover counts once.
fn join(a: Stall, b: Stall) -> Stall {
    let (mut whole, later) = if start_ns(&a) <= start_ns(&b) {
        (a, b)
    } else {
        (b, a)
    };
    let later_ns = start_ns(&later).abs_diff(start_ns(&whole));
    let end_ns = later_ns.saturating_add(later.span_ns());
    let beyond_ns = end_ns.saturating_sub(whole.span_ns());
    whole.span_ns = Some(end_ns.max(whole.span_ns()));
    whole.length_ns = whole
        .length_ns
        .saturating_add(later.length_ns.min(beyond_ns));
    whole.cpus = cpus::union(&whole.cpus, &later.cpus);
    whole.memory_pressure |= later.memory_pressure;
    whole.continued = true;
    for cause in later.causes {
        add_cause(&mut whole.causes, cause);
    }
    keep_largest(&mut whole.causes);
    whole
}

impl Parts {
    /// Returns the whole stall so far. It is `continued` only if an earlier part was found.
    pub fn add(&mut self, part: &Stall) -> Stall {
        let is_before = |(earlier, cpus): &mut (Stall, Vec<usize>)| {
            let shares_a_lane =
                part.source != Source::Cpu || part.cpus.iter().any(|cpu| cpus.contains(cpu));
            part.continued
                && shares_a_lane
                && earlier.source == part.source
                && pid_of(earlier) == pid_of(part)
                && start_ns(part).abs_diff(start_ns(earlier))
                    < earlier.span_ns().saturating_add(MOST_NS_APART)
        };

        let mut whole = Stall {
            continued: false,
            ..part.clone()
        };
        let mut still_in = if part.ongoing {
            part.cpus.clone()
        } else {
            Vec::new()
        };
        for (earlier, cpus) in self.unfinished.extract_if(.., is_before) {
            let goes_on = |cpu: &usize| part.source == Source::Cpu && !part.cpus.contains(cpu);
            still_in.extend(cpus.into_iter().filter(goes_on));
            whole = join(earlier, whole);
        }
        whole.ongoing = part.ongoing || !still_in.is_empty();
        self.unfinished
            .extend(whole.ongoing.then(|| (whole.clone(), still_in)));
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_lasts_until_its_last_cpu_is_out_of_it() {
        const SECOND: u64 = 1_000_000_000;
        let mut parts = Parts::default();
        let mut add = |from_s: u64, seconds, cpus: &[usize], ongoing| {
            let whole = parts.add(&Stall {
                start: date::utc((from_s * SECOND) as i64, 3),
                length_ns: seconds * SECOND,
                cpus: cpus.into(),
                ongoing,
                continued: from_s > 0,
                ..Stall::default()
            });
            (whole.length_ns / SECOND, whole.ongoing)
        };
        assert_eq!(add(0, 4, &[0, 1], true), (4, true));
        assert_eq!(add(4, 1, &[0], false), (5, true));
        assert_eq!(add(4, 4, &[1], true), (8, true));
        assert_eq!(add(8, 1, &[1], false), (9, false));
    }
}
