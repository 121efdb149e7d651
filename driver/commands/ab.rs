//! `latfloor ab`.

use super::judging::Judging;
use super::measuring::Measuring;
use crate::measure::load::Load;
use crate::measure::request::Configuration;
use crate::measure::suite::Suite;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A command to run side A's probes under
    #[arg(long, value_name = "CMD")]
    a_wrap: Option<String>,
    /// A command to run side B's probes under, such as 'unshare -r'
    #[arg(long, value_name = "CMD")]
    b_wrap: Option<String>,
    /// A folder with another build of the probes, for side A
    #[arg(long, value_name = "DIR")]
    a_dir: Option<PathBuf>,
    /// A folder with another build of the probes, for side B
    #[arg(long, value_name = "DIR")]
    b_dir: Option<PathBuf>,
    /// A background load for side A only
    #[arg(long, value_name = "KIND")]
    a_load: Option<Load>,
    /// A background load for side B only
    #[arg(long, value_name = "KIND")]
    b_load: Option<Load>,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    judging: Judging,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let measuring = &arguments.measuring;
    let judging = &arguments.judging;
    let a = Configuration {
        suite: Suite::new(arguments.a_dir.as_deref(), arguments.a_wrap.as_deref())?,
        load: arguments.a_load.or(measuring.load),
        ..measuring.configuration("A")?
    };
    let b = Configuration {
        suite: Suite::new(arguments.b_dir.as_deref(), arguments.b_wrap.as_deref())?,
        load: arguments.b_load.or(measuring.load),
        ..measuring.configuration("B")?
    };

    let measured = measuring.measure(&[a, b], &judging.showing, Some(judging.threshold))?;
    let (a, b) = measured.records.split_at(1);
    Ok(measured.exit.or(judging.compare_and_show(
        a,
        b,
        &measuring.request().filters,
        Some(measured.kept),
    )))
}
