//! Reading the witnesses from the driver, between rounds.

use latfloor::clock::trust::{self, Choice};
use latfloor::harness::witness::Witness;
use latfloor::system::threads;

/// `None` where the witnesses can't work.
pub fn prepare() -> Option<Witness> {
    Witness::new(trust::select(Choice::Auto, None).ok()?.survey).ok()
}

/// The narrowest of a few readings on that CPU, so that a neighbour's short pause does not count.
pub fn width(witness: Witness, cpu: usize) -> Option<f32> {
    let look = move || {
        // The first may find the core still waking.
        witness.read();
        Ok((0..6)
            .map(|_| witness.read().width)
            .fold(f32::MAX, f32::min))
    };
    threads::result_of(threads::start(cpu, look).ok()?.join()).ok()
}
