//! Sampling whole runs of a program. They are too long for witnesses, and may move between CPUs, so they
//! are timed by `CLOCK_MONOTONIC`.

use super::bench::{Bench, Sampled};
use super::hints::Trial;
use super::histogram::TickHistogram;
use super::phases::Budget;
use super::usage::Usage;
use crate::error::Result;
use crate::record::{PEAK_MEMORY_KEY, encoding};
use crate::statistics::order::median;
use crate::system::signals;
use std::time::Instant;

pub struct Run {
    pub wall_ns: i64,
    pub usage: Usage,
    pub peak_memory_bytes: i64,
}

fn share_done(budget: Budget, began: Instant, runs: u64) -> f64 {
    match budget {
        Budget::Time(time) => began.elapsed().div_duration_f64(time),
        Budget::Samples(count) => runs as f64 / count as f64,
    }
}

impl Bench<'_> {
    /// Takes samples from `one`, which is told whether its run is the very first. That run fills the caches, so it is
    /// kept apart. Every later one counts, whatever its length.
    pub fn sample_runs(&mut self, mut one: impl FnMut(bool) -> Result<Run>) -> Result {
        let mut progress = self.progress();
        // The driver has a round of its own for the first run.
        if self.trial == Trial::Alone {
            self.note_first(one(true)?.wall_ns as f64);
        }

        let mut histogram = TickHistogram::new(encoding::DIGITS)?;
        let mut cpu_times = Vec::new();
        let mut total = Usage::default();
        let mut peak_memory_bytes = 0;
        let began = Instant::now();
        while cpu_times.is_empty() || share_done(self.budget, began, histogram.count()) < 1.0 {
            let run = match one(matches!(self.trial, Trial::First | Trial::FirstWithSetup)) {
                Err(_) if signals::interruption().is_some() && !cpu_times.is_empty() => break,
                other => other?,
            };
            histogram.add(&[run.wall_ns])?;
            cpu_times.push(run.usage.cpu_ns() as f64);
            total = total.plus(run.usage);
            peak_memory_bytes = peak_memory_bytes.max(run.peak_memory_bytes);

            if let Some(progress) = &mut progress {
                progress.show(share_done(self.budget, began, histogram.count()).min(1.0));
            }
        }

        let runs = histogram.count();
        self.result.usage = total.per(runs);
        self.result
            .usage
            .insert(PEAK_MEMORY_KEY.into(), peak_memory_bytes as f64);
        self.result.floor_reason =
            Some("a command runs for too long to have the core to itself".into());
        self.result.cpu_ns = median(cpu_times);
        self.sampled = Some(Sampled {
            ns_per_unit: Some(1.0),
            ..Sampled::new(histogram, runs, Some(total))
        });
        Ok(())
    }
}
