//! Why a case has no floor. The text is saved in the record, as `floor_reason`.

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum NoFloor {
    #[strum(to_string = "interruptions have no floor")]
    Interruptions,
    #[strum(to_string = "a command runs for too long to have the core to itself")]
    WholeRuns,
    #[strum(to_string = "each pair has its own figure, in the matrix")]
    Matrix,
    #[strum(to_string = "the CPU is emulated, so there is no core to witness")]
    Emulated,
    #[strum(to_string = "the clock is too coarse or too slow for the witnesses")]
    CoarseClock,
    #[strum(to_string = "there was no room for the witnesses between its samples")]
    Unwitnessed,
    #[strum(
        to_string = "an empty core was never seen: another thread was on it throughout, or the \
                     run was too short to tell"
    )]
    NeverEmpty,
    #[strum(to_string = "the other CPU did not answer the witnesses")]
    PeerAbsent,
    #[strum(to_string = "the core was too seldom free; measure for longer")]
    RarelyAlone,

    #[strum(
        to_string = "it was slower with the core to itself, as when a neighbour keeps a core awake"
    )]
    SlowerAlone,

    #[strum(to_string = "another task was on its CPU")]
    Crowded,
    #[strum(to_string = "its short rounds disagreed; run without --quick")]
    Unsettled,
}
