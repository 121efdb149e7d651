//! Gathering the time that a service lost and that gets no line as a stall. A request can be slowed by many short waits
//! as much as by a long one, so a report needs their times too.

use super::clocks::Offsets;
use super::lines::{StallCause, Waits};
use super::merging::Piece;
use latfloor::record::CauseKind;
use latfloor::stalls::cause::{UNNAMED_TASK, add_cause, largest_first, total_ns};
use std::collections::BTreeMap;

const GATHERED_FOR_NS: i64 = 10_000_000_000;
/// After so many spans the later ones are joined, and over twice the time after each as many more. That bounds the
/// log's growth.
const SPANS_TO_A_DOUBLING: usize = 100;
const FIRST_JOINED_OVER_NS: i64 = 12_000_000;
const MOST_CAUSES: usize = 6;
/// A piece that is at least this long, and had its thread for most of its span, is a stall in a storm.
const LEAST_STALL_NS: i64 = 5_000_000;

/// By whether they are stalls, and whether they are the service's own doing. Joining those would blur the few that matter.
#[derive(Default)]
pub struct ShortWaits(BTreeMap<(bool, bool), Vec<Piece>>);

impl ShortWaits {
    pub fn add(&mut self, piece: Piece) {
        let is_a_stall =
            piece.late_ns >= LEAST_STALL_NS && piece.late_ns >= piece.span_ns() / 10 * 9;
        let is_own = piece.causes.first().is_some_and(|cause| cause.own);
        let like = self.0.entry((is_a_stall, is_own)).or_default();

        let doublings = (like.len() / SPANS_TO_A_DOUBLING).min(20);
        let is_part_of = |last: &&mut Piece| {
            doublings > 0 && piece.to_ns - last.from_ns < FIRST_JOINED_OVER_NS << doublings
                || 2 * last.overlap_ns(&piece) > last.span_ns().max(piece.span_ns())
        };
        match like.last_mut().filter(is_part_of) {
            Some(last) => last.absorb(piece),
            None => like.push(piece),
        }
    }

    /// Returns them every ten seconds.
    pub fn take_finished(&mut self, now_ns: i64, offsets: Offsets) -> Option<Waits> {
        let mut firsts = self.0.values().filter_map(|like| like.first());
        firsts.find(|first| now_ns - first.to_ns >= GATHERED_FOR_NS)?;
        let pieces = Vec::from_iter(std::mem::take(&mut self.0).into_values().flatten());
        // The line's time is rounded down to a millisecond.
        let start_ns = offsets.whole_millisecond(pieces.iter().map(|piece| piece.from_ns).min()?);

        let mut causes = Vec::new();
        for cause in pieces.iter().flat_map(|piece| &piece.causes) {
            add_cause(&mut causes, cause.clone());
        }
        largest_first(&mut causes);
        for small in causes.split_off(causes.len().min(MOST_CAUSES)) {
            add_cause(&mut causes, unnamed(&small));
        }

        let mut spans = Vec::new();
        for piece in &pieces {
            let scale = piece.late_ns as f64 / total_ns(&piece.causes) as f64;
            let mut lost_us = vec![0; causes.len()];
            for cause in &piece.causes {
                let position =
                    |cause: &StallCause| causes.iter().position(|it| it.is_same_as(cause));
                let position = position(cause).or_else(|| position(&unnamed(cause)))?;
                lost_us[position] += (cause.lost_ns as f64 * scale / 1e3) as u64;
            }
            while lost_us.pop_if(|us| *us == 0).is_some() {}
            let times_us = [piece.from_ns - start_ns, piece.span_ns()].map(|ns| ns as u64 / 1000);
            spans.push([&times_us[..], &lost_us].concat());
        }
        Some(Waits {
            start: offsets.time_of_day(start_ns),
            causes,
            spans,
        })
    }
}

/// What stands for a cause that is too small to be listed.
fn unnamed(cause: &StallCause) -> StallCause {
    let name = match cause.culprit.kind {
        _ if cause.own => return cause.clone(),
        CauseKind::Task => UNNAMED_TASK,
        _ => "other causes",
    };
    StallCause::new(cause.culprit.kind, name, cause.lost_ns as i64)
}
