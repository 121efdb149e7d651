//! What keeps `--check` from passing, apart from regressions.

use super::inputs::{ComparedCase, Presence, SideName};
use crate::figure::means::Means;
use latfloor::record::{Case, Loss};

#[derive(Debug)]
pub enum Obstacle {
    // About one case.
    Failed {
        side: SideName,
        case: Box<Case>,
    },
    FailedRound {
        side: SideName,
        case: ComparedCase,
        loss: Loss,
    },
    /// A measured the case, and B did not.
    Missing {
        case: ComparedCase,
        in_b: Presence,
    },
    /// All of A's records have the case, and only `measured` of B's `records` do.
    PartlyMissing {
        case: ComparedCase,
        measured: usize,
        records: usize,
    },
    DifferentSettings(ComparedCase),
    UnevenRuns(ComparedCase, Means),
    /// Of a pair of functions, only one was timed in batches.
    DifferentBatches,

    // About several cases.
    FewRounds(Vec<ComparedCase>),
    ZeroTimes(Vec<ComparedCase>),
    MissedCache(Vec<ComparedCase>),
    /// Their verdicts are unclear, but their estimated changes are too large to let pass.
    LooksFarSlower(Vec<ComparedCase>),

    // About the sides.
    NoCaseInCommon,
    /// Each case that they have in common was timed by different code, so none could be compared.
    EveryCaseRevised,
    NothingJudged,
    MixedSide,
    RunOnBothSides,
    ThrottledUnevenly,
}
