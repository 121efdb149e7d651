//! Deciding which readings are those of an empty core.
//!
//! A core halves its reorder buffer, the window, while its other thread is awake, however little that
//! thread does. Where two sizes have been seen, the larger is therefore an empty core. Where only one
//! has, the core was always empty or always shared, and its width has to say which.

use super::width;
use crate::statistics::order::median;

/// A size of window counts as seen once so many slices had it at both ends.
const FEWEST_SLICES: usize = 3;
/// Rounds may measure the same window a little differently, but never by this factor.
const SAME_WINDOW: f64 = 0.72;

/// What is known of a core before its readings are looked at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CoreKind {
    /// False if the core can have no other thread, so that it is always empty.
    pub may_be_shared: bool,
    /// The window of the empty core, if earlier readings have shown it.
    pub full_window: Option<u16>,
    /// No empty core of this generation has a smaller window, or fewer adders.
    pub least_window: u16,
    pub least_width: f64,
}

/// One CPU's part of a reading.
#[derive(Debug, Clone, Copy)]
pub struct CoreReading {
    pub width: f32,
    pub window: u16,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sign {
    Always,
    Window(u16),
    Width,
}

/// How an empty core is recognised.
#[derive(Debug, Clone, Copy)]
pub struct EmptyCore {
    sign: Sign,
    /// Its usual additions in a cycle.
    pub width: f64,
}

fn is_as_large(window: u16, as_window: u16) -> bool {
    f64::from(window) >= SAME_WINDOW * f64::from(as_window)
}

/// The larger size of window, if two were seen. An interrupt can make one reading look halved, so a
/// slice counts only if its ends agree.
fn larger_of_two_windows(slices: &[[CoreReading; 2]]) -> Option<u16> {
    let mut windows: Vec<u16> = slices
        .iter()
        .filter(|[before, after]| before.window == after.window && after.window > 0)
        .map(|[_, after]| after.window)
        .collect();
    windows.sort_unstable();

    let largest = *windows.iter().nth_back(FEWEST_SLICES - 1)?;
    let (halved, full) =
        windows.split_at(windows.partition_point(|window| !is_as_large(*window, largest)));
    (halved.len() >= FEWEST_SLICES).then_some(full[full.len() / 2])
}

impl EmptyCore {
    /// `slices` holds the readings at the two ends of each. `None` if no empty core was seen.
    pub fn seen_in(slices: &[[CoreReading; 2]], kind: CoreKind) -> Option<Self> {
        let widths_from = |least_window: u16| {
            let readings = slices.iter().map(|[_, after]| after);
            readings
                .filter(move |reading| is_as_large(reading.window, least_window))
                .map(|reading| f64::from(reading.width))
        };

        if !kind.may_be_shared {
            let width = median(widths_from(0))?;
            return Some(Self {
                sign: Sign::Always,
                width,
            });
        }
        if let Some(window) = kind.full_window.or_else(|| larger_of_two_windows(slices)) {
            let width = median(widths_from(window))?;
            return Some(Self {
                sign: Sign::Window(window),
                width,
            });
        }

        let may_be_empty =
            |reading: &&CoreReading| reading.window == 0 || reading.window >= kind.least_window;
        let readings = slices.iter().map(|[_, after]| after).filter(may_be_empty);
        let width = width::find(readings.map(|reading| reading.width), kind.least_width)?;
        Some(Self {
            sign: Sign::Width,
            width,
        })
    }

    pub fn window(self) -> Option<u16> {
        match self.sign {
            Sign::Window(window) => Some(window),
            Sign::Always | Sign::Width => None,
        }
    }

    pub fn is_shown_by(self, reading: CoreReading) -> bool {
        match self.sign {
            Sign::Always => true,
            Sign::Window(full) if reading.window > 0 => is_as_large(reading.window, full),
            // A round may have failed to measure the window.
            Sign::Window(_) | Sign::Width => width::is_at(self.width, reading.width),
        }
    }
}
