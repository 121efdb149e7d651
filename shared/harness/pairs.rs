//! Handing cache lines between every two CPUs. Two threads move from pair to pair, so no pair is
//! disturbed by another, and every other CPU is idle.

use super::bench::{Bench, Sampled};
use super::histogram::TickHistogram;
use super::peer::On;
use super::phases::Budget;
use super::wait::spin_until;
use super::watchdog;
use crate::clock::{Ticks, now, opening_stamp};
use crate::error::{Result, Stop};
use crate::record::{Matrix, Sharing, encoding, rounded};
use crate::statistics::order::median;
use crate::system::files::Root;
use crate::system::{cpus, signals, topology};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// A line's address decides which slice of the cache it passes through, so one line is not typical.
const LINES: usize = 32;
const ROUND_TRIPS: u32 = 10;

/// These untimed trips bring the line into the pair's caches, and let the peer catch up.
const WARMING_TRIPS: u32 = 2;
/// The most visits that are kept, over all pairs. A pair's first few are enough for its median.
const VISITS_KEPT: usize = 1 << 17;
const NOWHERE: usize = usize::MAX;

/// Far enough apart that no prefetcher takes the next, and in several pages.
#[derive(Default)]
#[repr(align(512))]
struct SpacedLine(AtomicU32);

#[derive(Default)]
struct SharedLines {
    lines: [SpacedLine; LINES],
    /// Where the peer is to go next. It answers with `NOWHERE` once it is there.
    destination: AtomicUsize,
}

/// Waits until the line holds `number`, and answers with the next number, which proves the
/// hand-over. With compare-and-swap the line crosses once, where a load and then a store would make
/// it cross twice.
#[inline(always)]
fn answer(line: &SpacedLine, number: u32) -> Result {
    spin_until(|| {
        line.0
            .compare_exchange(number, number.wrapping_add(1), Relaxed, Relaxed)
            .is_ok()
    })
}

/// What the first thread answers on each line. The peer answers those in between.
fn numbers(visit: u32) -> impl Iterator<Item = u32> {
    const TRIPS: u32 = WARMING_TRIPS + ROUND_TRIPS;
    (0..TRIPS).map(move |trip| visit.wrapping_mul(TRIPS).wrapping_add(trip).wrapping_mul(2))
}

fn serve(shared: &SharedLines) -> Result {
    for visit in (0..=u32::MAX).cycle() {
        spin_until(|| shared.destination.load(Acquire) != NOWHERE)?;
        cpus::pin(shared.destination.load(Acquire))?;
        shared.destination.store(NOWHERE, Release);
        for line in &shared.lines {
            for number in numbers(visit) {
                answer(line, number + 1)?;
            }
        }
    }
    Ok(())
}

/// The ticks of each line's round trips.
fn visit(shared: &SharedLines, visit: u32, cpu: usize) -> Result<[Ticks; LINES]> {
    shared.destination.store(cpu, Release);
    spin_until(|| shared.destination.load(Acquire) == NOWHERE)?;

    let mut samples = [0; LINES];
    for (line, sample) in shared.lines.iter().zip(&mut samples) {
        let mut numbers = numbers(visit);
        for number in numbers.by_ref().take(WARMING_TRIPS as usize) {
            answer(line, number)?;
        }

        let start = opening_stamp();
        for number in numbers {
            answer(line, number)?;
        }
        *sample = now() - start;
    }
    Ok(samples)
}

/// Every pair of positions once. The first moves only while the second is on the last CPU, so the
/// two never meet.
fn order(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(move |first| (first + 1..count).map(move |second| (first, second)))
}

fn sharing(cpus: &[usize]) -> Sharing {
    let root = Root::system();
    let first_of = |group: &dyn Fn(usize) -> Option<Vec<usize>>| {
        let firsts = cpus.iter().map(|cpu| group(*cpu)?.first().copied());
        firsts.collect::<Option<_>>().unwrap_or_default()
    };
    Sharing {
        core: first_of(&|cpu| topology::group(&root, cpu, topology::CORE)),
        cache: first_of(&|cpu| topology::cache_group(&root, cpu)),
        socket: first_of(&|cpu| topology::group(&root, cpu, topology::SOCKET)),
    }
}

impl Bench<'_> {
    /// Visits every pair at least once, and goes on for the time that is left. Returns each pair's
    /// visits.
    fn visit_all_pairs(
        &self,
        shared: &SharedLines,
        histogram: &mut TickHistogram,
    ) -> Result<Vec<Vec<f64>>> {
        let cpus = &self.result.cpus;
        let (end, wanted) = match self.budget {
            Budget::Time(time) => (now() + self.survey.ticks_in(time), u64::MAX),
            Budget::Samples(count) => (Ticks::MAX, count),
        };
        let mut visits = vec![Vec::new(); order(cpus.len()).count()];
        let mut number = 0u32;
        let mut progress = self.progress();

        for pass in 0.. {
            for (done, ((first, second), medians)) in order(cpus.len()).zip(&mut visits).enumerate()
            {
                cpus::pin(cpus[first])?;
                let samples = visit(shared, number, cpus[second])?;
                number = number.wrapping_add(1);

                histogram
                    .add(&samples[..(wanted - histogram.count()).min(LINES as u64) as usize])?;
                if pass == 0 || (number as usize) < VISITS_KEPT {
                    medians.extend(median(samples.map(|ticks| ticks as f64)));
                }
                watchdog::feed();
                if let Some(progress) = progress.as_mut().filter(|_| pass == 0 && done % 256 == 255)
                {
                    progress.show(2.0 * done as f64 / cpus.len().pow(2) as f64);
                }
                if signals::interruption().is_some() {
                    return Ok(visits);
                }
            }
            if now() >= end || histogram.count() >= wanted {
                break;
            }
        }
        Ok(visits)
    }

    pub fn between_each_pair(&mut self) -> Result {
        let cpus = self.result.cpus.clone();
        if cpus.len() < 2 {
            return Err(Stop::unsupported(
                "it needs two CPUs, and only one is allowed; widen the CPU set",
            ));
        }

        let shared = Arc::new(SharedLines {
            destination: NOWHERE.into(),
            ..SharedLines::default()
        });
        let mut histogram = TickHistogram::new(encoding::DIGITS)?;
        let usage_before = self.begin_counting();
        let peers_lines = shared.clone();
        let serve = Box::new(move || serve(&peers_lines));
        self.peers
            .start_thread(cpus[cpus.len() - 1], On::OtherCpu, serve)?;
        let visits = self.visit_all_pairs(&shared, &mut histogram);
        let visits = self.peers.end().and(visits)?;

        self.result.batch = u64::from(2 * ROUND_TRIPS);
        let ns_per_tick = 1e9 / self.survey.calibrated_hz() / self.result.batch as f64;
        let mut ns = vec![vec![None; cpus.len()]; cpus.len()];
        for ((first, second), medians) in order(cpus.len()).zip(visits) {
            ns[first][second] = median(medians).map(|ticks| rounded(ticks * ns_per_tick));
            ns[second][first] = ns[first][second];
        }
        self.result.matrix = Some(Matrix {
            kernel: sharing(&cpus),
            cpus,
            ns,
        });
        self.result.floor_reason = Some("each pair has its own figure, in the matrix".into());

        let operations = histogram.count() * self.result.batch;
        let usage = self.usage_since(usage_before, operations);
        self.sampled = Some(Sampled::new(histogram, operations, usage));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_comes_once_and_the_threads_never_meet() {
        for count in [2, 3, 64] {
            let pairs: Vec<_> = order(count).collect();
            assert_eq!(
                std::collections::BTreeSet::from_iter(&pairs).len(),
                count * (count - 1) / 2
            );

            let mut peer = count - 1;
            for &(first, second) in pairs.iter().cycle().take(2 * pairs.len()) {
                assert!(first != peer && first < second);
                peer = second;
            }
        }
    }
}
