//! The histogram that samples drain into.

use crate::clock::Ticks;
use crate::error::{Result, Stop};
use crate::record::{Bin, Samples};
use hdrhistogram::Histogram;

/// Samples in ticks: rounded in the histogram, and exact in the extremes and the sum.
pub struct TickHistogram {
    histogram: Histogram<u64>,
    min: Ticks,
    max: Ticks,
    sum: f64,
}

impl TickHistogram {
    pub fn new(digits: u8) -> Result<Self> {
        let histogram = Histogram::new(digits).map_err(|error| Stop::Failed(error.to_string()))?;
        Ok(Self {
            histogram,
            min: Ticks::MAX,
            max: 0,
            sum: 0.0,
        })
    }

    pub fn add(&mut self, samples: &[Ticks]) -> Result {
        for &ticks in samples {
            let value = u64::try_from(ticks).map_err(|_| Stop::UnsteadyClock)?;
            self.histogram
                .record(value)
                .map_err(|_| Stop::UnsteadyClock)?;
            self.min = self.min.min(ticks);
            self.max = self.max.max(ticks);
            self.sum += ticks as f64;
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: &Self) -> Result {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        self.histogram
            .add(&other.histogram)
            .map_err(|error| Stop::Failed(error.to_string()))
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn quantile(&self, share: f64) -> u64 {
        self.histogram.value_at_quantile(share)
    }

    pub fn to_samples(&self, ns_per_tick: f64) -> Samples {
        let bins = self.histogram.iter_recorded().map(|bin| Bin {
            ticks: self.histogram.median_equivalent(bin.value_iterated_to()),
            count: bin.count_at_value(),
        });
        Samples {
            ns_per_tick,
            min: self.min,
            max: self.max,
            sum: self.sum,
            bins: bins.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_long_sample_keeps_its_length_and_a_negative_one_stops_the_case() {
        let mut histogram = TickHistogram::new(3).unwrap();
        histogram.add(&[300, 300, 9_000_000_000_000]).unwrap();
        let (distribution, exact) = histogram.to_samples(0.4).to_time();
        assert_eq!(
            (exact.min, exact.max, distribution.count()),
            (120.0, 3.6e12, 3)
        );
        assert!((distribution.quantile(1.0).unwrap() / 3.6e12 - 1.0).abs() < 1e-3);
        assert_eq!(histogram.add(&[-1]), Err(Stop::UnsteadyClock));
    }
}
