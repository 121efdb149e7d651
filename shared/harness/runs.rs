//! Sampling whole runs of a program. They are too long for witnesses, and may move between CPUs, so they
//! are timed by `CLOCK_MONOTONIC`.

use super::bench::{Bench, Sampled};
use super::histogram::TickHistogram;
use super::phases::Budget;
use super::usage::Usage;
use crate::error::{Explain, Result};
use crate::floor::reason::NoFloor;
use crate::record::{Round, encoding};
use crate::statistics::order::median;
use crate::system::{cpus, signals};
use std::time::{Duration, Instant};

/// A run that ends this soon after the first began is part of the warm-up.
const WARM_UP: Duration = Duration::from_millis(10);

pub struct Run {
    pub wall_ns: i64,
    pub usage: Usage,
}

fn share_done(budget: Budget, began: Instant, runs: u64) -> f64 {
    match budget {
        Budget::Time(time) => began.elapsed().div_duration_f64(time),
        Budget::Samples(count) => runs as f64 / count as f64,
    }
}

impl Bench<'_> {
    /// Takes samples from `one`, on any of the case's CPUs.
    pub fn sample_runs(&mut self, mut one: impl FnMut() -> Result<Run>) -> Result {
        cpus::set_affinity(&self.case.cpus).or_unsupported("move to the command's CPUs")?;
        let mut progress = self.progress();
        // The driver has filled the page cache with a trial run. A lone probe has to do that itself.
        if progress.is_some() {
            one()?;
        }

        let mut histogram = TickHistogram::new(encoding::DIGITS)?;
        let mut cpu_times = Vec::new();
        let mut total = Usage::default();
        let warm_at = Instant::now() + WARM_UP;
        while cpu_times.is_empty() || share_done(self.budget, warm_at, histogram.count()) < 1.0 {
            let run = match one() {
                Err(_) if signals::interruption().is_some() && !cpu_times.is_empty() => break,
                other => other?,
            };
            if Instant::now() >= warm_at {
                histogram.add(&[run.wall_ns])?;
                cpu_times.push(run.usage.cpu_ns() as f64);
                total = total.plus(run.usage);
            }
            if let Some(progress) = &mut progress {
                progress.show(share_done(self.budget, warm_at, histogram.count()).min(1.0));
            }
        }

        let runs = histogram.count();
        self.case.usage = total.per(runs);
        self.case.floor_reason = Some(NoFloor::WholeRuns.to_string());
        self.case.rounds = vec![Round {
            cpu_ns: median(cpu_times),
            ..Round::default()
        }];
        self.sampled = Some(Sampled {
            histogram,
            slicer: None,
            ns_per_unit: Some(1.0),
            longest_pause: 0,
            waited: None,
            operations: runs,
            usage: Some(total),
        });
        Ok(())
    }
}
