//! A few microseconds of fixed work that tell the state of the hardware. `docs/method.md` explains
//! them.

pub mod peer_witness;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
pub mod work;

mod window;

use crate::clock::survey::Survey;
use crate::clock::timed;
use crate::floor::{CoreKind, Evidence};
use crate::record::{Hypervisor, Reading};
use crate::system::host;
use window::WindowGauge;

/// Each is about a microsecond on a fast core.
const FREQUENCY_TURNS: u64 = 60;
const WIDTH_TURNS: u64 = 100;
const WINDOW_TURNS: u64 = 6;
/// With a coarser or slower clock the work is longer in proportion, up to a point.
const FINE_CLOCK_NS: f64 = 12.0;
const MOST_SCALE: f64 = 8.0;

/// What is known of the cores of these CPUs before any reading.
pub fn core_kind(cpus: &[usize]) -> CoreKind {
    let evidence = |cpu: Option<&usize>| match cpu {
        Some(cpu) if !host::may_have_sibling(*cpu) => Evidence::NoneNeeded,
        _ => work::evidence(),
    };
    CoreKind {
        peer_told_by: evidence(cpus.get(1).or(cpus.first())),
        ..CoreKind::told_by(evidence(cpus.first()))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Witness {
    pub survey: Survey,
    pub kind: CoreKind,
    scale: u64,
    gauge: Option<WindowGauge>,
}

impl Witness {
    /// The error says why there can be no floor.
    pub fn new(survey: Survey, kind: CoreKind) -> Result<Self, &'static str> {
        if host::hypervisor() == Hypervisor::Emulator {
            return Err("the CPU is emulated, so there is no real core to have to itself");
        }
        let resolution_ns = survey.ns(survey.step.max(survey.overhead / 4.0));
        let scale = (resolution_ns / FINE_CLOCK_NS).ceil().max(1.0);
        if scale > MOST_SCALE {
            return Err("the clock is too coarse or too slow to tell when the core is free");
        }
        let mut witness = Self {
            survey,
            kind,
            scale: scale as u64,
            gauge: None,
        };
        if let (Evidence::Window(_), _) | (_, Evidence::Window(_)) =
            (kind.told_by, kind.peer_told_by)
        {
            // An interrupted loop makes the frequency look lower, never higher.
            let ghz = (0..3).map(|_| witness.ghz()).fold(0.0, f64::max);
            let gauge = WindowGauge::new(&witness.window_timer(ghz), kind.full_window);
            witness.gauge = Some(gauge.ok_or(
                "the core's reorder buffer showed no size, so there is no telling when the core is free",
            )?);
        }
        Ok(witness)
    }

    /// About how long a reading takes on a slow core that is shared.
    pub fn cost_ns(&self) -> i64 {
        8000 * self.scale as i64
    }

    #[inline(never)]
    fn ns_per_turn(&self, work: work::Loop, turns: u64) -> f64 {
        let turns = turns * self.scale;
        let (ticks, ()) = timed(|| work(turns));
        self.survey
            .ns((ticks as f64 - self.survey.overhead).max(1.0))
            / turns as f64
    }

    fn ghz(&self) -> f64 {
        work::CYCLES_PER_TURN as f64 / self.ns_per_turn(work::frequency_loop, FREQUENCY_TURNS)
    }

    fn additions_per_ns(&self) -> f64 {
        work::ADDITIONS_PER_TURN as f64 / self.ns_per_turn(work::width_loop, WIDTH_TURNS)
    }

    fn window_timer(self, ghz: f64) -> impl Fn(work::Loop) -> f64 {
        move |work| {
            // One turn brings the code back into the caches.
            work(1);
            self.ns_per_turn(work, WINDOW_TURNS) * ghz
        }
    }

    pub fn read(&self) -> Reading {
        let first_ghz = self.ghz();
        // The case has pushed the code out of the caches.
        work::width_loop(4);
        let additions_per_ns = self.additions_per_ns();
        // An interrupted chain would make a shared core look wide, so the faster of two counts.
        let ghz = self.ghz().max(first_ghz);
        let window = self
            .gauge
            .and_then(|gauge| gauge.read(&self.window_timer(ghz)));
        Reading {
            width: (additions_per_ns / ghz) as f32,
            ghz: ghz as f32,
            window: window.unwrap_or(0),
            peer: None,
        }
    }
}
