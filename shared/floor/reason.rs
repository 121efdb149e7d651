//! Why a case has no floor. The text is saved in the record, as `floor_reason`.

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum NoFloor {
    #[strum(to_string = "it counts interruptions, and times no operation")]
    Interruptions,
    #[strum(to_string = "a command runs for too long to have the core to itself")]
    WholeRuns,
    #[strum(to_string = "it runs on several CPUs, so it has no one core to itself")]
    SeveralCpus,
    #[strum(to_string = "a single call is too short for the clock")]
    TooShort,
    #[strum(to_string = "each pair has its own figure, in the matrix")]
    Matrix,
    #[strum(to_string = "the CPU is emulated, so there is no real core to have to itself")]
    Emulated,
    #[strum(to_string = "the clock is too coarse or too slow to tell when the core is free")]
    CoarseClock,
    #[strum(to_string = "there was no time between its samples to check whether the core was free")]
    Unwitnessed,
    #[strum(
        to_string = "the core was never seen free: another thread was on it throughout, or the \
                     run was too short to tell"
    )]
    NeverEmpty,
    #[strum(to_string = "the other CPU did not answer when asked whether its core was free")]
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
