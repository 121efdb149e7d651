//! The warnings about a run that only the driver can give. A variant's name is its code in a
//! record.

use latfloor::record::Notice;
use latfloor::term::units::some_of;

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RunWarning {
    LoadShared { cases: Vec<String> },
    LostRounds { cases: Vec<String>, reason: String },
    MeasuredAgain { cases: Vec<String> },
    NoReferences,
}

impl From<RunWarning> for Notice {
    fn from(warning: RunWarning) -> Self {
        Self {
            code: <&str>::from(&warning).into(),
            message: warning.message(),
            ..Self::default()
        }
    }
}

impl RunWarning {
    fn message(&self) -> String {
        match self {
            Self::LoadShared { cases } => format!(
                "The load shared a CPU with {}, so their slowest samples include waiting for it. Move it with \
                 --load-cpus, if there is room.",
                some_of(cases)
            ),
            Self::LostRounds { cases, reason } => format!(
                "Some attempts at {} gave no result ({reason}). The figures are of the good \
                 rounds.",
                some_of(cases)
            ),
            Self::MeasuredAgain { cases } => format!(
                "{} looked slower than the baseline, and was measured again. The figures are \
 those of the second measurement.",
                some_of(cases)
            ),
            Self::NoReferences => "The C references were not found, so only the Rust probes ran. \
                                   Build them with make -C c-reference in a checkout, and pass \
                                   --references c-reference/bin."
                .into(),
        }
    }
}
