//! What a reader should know before trusting a comparison. A variant's name is its code in JSON.

use super::inputs::{CaseSettings, ComparedCase, SideName};
use std::collections::BTreeSet;

#[derive(Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ComparisonWarning {
    // About the machines and their set-up.
    DifferentHardware,
    DifferentClock,
    DifferentPlacement,
    DifferentLoad,
    DifferentBuild,
    DifferentScheduling,
    /// Both the kernel and its mitigations differ.
    TwoChanges,
    /// `mitigations=` differs, and no vulnerability's status does.
    ParameterHadNoEffect,
    NoDifference,
    Emulated,

    // About the records of a side.
    MixedSide {
        /// The facts in which the records of one side differ among themselves.
        keys: Vec<String>,
        holds_several_sides_of_one_run: bool,
    },
    /// A side has too few boots to show the variation between boots. These are the two counts.
    OneBoot {
        a: usize,
        b: usize,
    },
    Partial(SideName),
    Throttled(SideName),
    RepeatedRun {
        side: SideName,
        copies: usize,
    },
    RunOnBothSides,

    // About cases.
    /// latfloor's own timed code for the case is not the same in all the records.
    DifferentRevision(ComparedCase),
    DifferentSettings {
        case: ComparedCase,
        a: BTreeSet<CaseSettings>,
        b: BTreeSet<CaseSettings>,
    },
    PartlyMissing {
        case: ComparedCase,
        measured: usize,
        records: usize,
    },
    FewRounds(Vec<ComparedCase>),
    /// What a side's record says of the user's own case, such as that its first run was far slower.
    OwnCase {
        side: SideName,
        message: String,
    },
}

impl ComparisonWarning {
    pub fn code(&self) -> &'static str {
        self.into()
    }

    /// The case, if the warning is about a single one.
    pub fn case(&self) -> Option<&ComparedCase> {
        match self {
            Self::DifferentRevision(case)
            | Self::DifferentSettings { case, .. }
            | Self::PartlyMissing { case, .. } => Some(case),
            _ => None,
        }
    }
}
