//! `latfloor watch`, and `latfloor report` for its logs.

use super::showing::Showing;
use crate::jobs::watch::collector::Collector;
use crate::jobs::watch::hook::Hook;
use crate::jobs::watch::lines::{FORMAT, Header, Line, Priority};
use crate::jobs::watch::log::LogFile;
use crate::jobs::watch::metrics::Metrics;
use crate::jobs::watch::night::{self};
use crate::jobs::watch::reporter::{self, Reporter};
use crate::jobs::watch::view;
use crate::refusal::Checked;
use crate::store::outputs::{self, Content};
use clap::Args;
use latfloor::error::cause;
use latfloor::harness::parse;
use latfloor::system::exit::Exit;
use latfloor::system::placement::Machine;
use latfloor::system::scheduling::Policy;
use latfloor::system::{host, signals};
use latfloor::term;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
pub struct Arguments {
    /// How long to watch, such as 10m or 8h [default: until Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = length)]
    length: Option<Duration>,
    /// The CPUs to watch, such as 2-5
    #[arg(long, value_name = "LIST", default_value = "all")]
    cpus: String,
    /// A longer delay than this is a stall
    #[arg(long, value_name = "TIME", default_value = "2ms", value_parser = threshold)]
    threshold: Duration,
    /// How long each thread sleeps; a longer time costs less, and misses stalls that fall in a sleep
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = interval)]
    interval: Duration,
    /// With normal, see what a waking service would; with idle, see whatever takes the CPU
    #[arg(long, default_value = "normal")]
    priority: Priority,
    /// Spin and never sleep, for isolated CPUs
    #[arg(long)]
    spin: bool,
    /// Also make a small sync in this folder four times a second, and report the slow ones
    #[arg(long, value_name = "DIR", value_parser = parse::folder)]
    disk: Option<PathBuf>,
    /// Append JSON Lines to this file, for latfloor report
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Keep counters in this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    /// Run this shell command for a stall, with LATFLOOR_NAME, LATFLOOR_PID and more in its environment
    #[arg(long, value_name = "CMD")]
    on_stall: Option<String>,
    /// End after so many stalls, with exit status 4
    #[arg(long, value_name = "N", value_parser = stall_count)]
    stop_after: Option<u64>,
    /// Print JSON Lines
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print nothing until the end, and then the report of --log in Markdown
    #[arg(long, requires = "log")]
    markdown: bool,
    /// At the end, write the report of --log as a page
    #[arg(long, value_name = "FILE", requires = "log")]
    html: Option<PathBuf>,
}

fn length(text: &str) -> Result<Duration, String> {
    parse::duration(
        text,
        &(Duration::from_millis(1)..=Duration::from_secs(366 * 86_400)),
    )
}

fn threshold(text: &str) -> Result<Duration, String> {
    parse::duration(
        text,
        &(Duration::from_micros(1)..=Duration::from_secs(3600)),
    )
}

fn interval(text: &str) -> Result<Duration, String> {
    parse::duration(text, &(Duration::from_micros(100)..=Duration::from_secs(1)))
}

fn stall_count(text: &str) -> Result<u64, String> {
    parse::count(text, &(1..=u64::from(u32::MAX)))
}

impl Arguments {
    fn header(&self) -> Checked<Header> {
        let cpus = Machine::this().select("--cpus", &self.cpus)?;
        if self.spin && Policy::current().is_real_time() {
            return Err("--spin could freeze its CPUs under a real-time policy; drop chrt".into());
        }
        Ok(Header {
            format: FORMAT,
            host: host::read(cpus[0]),
            cpus,
            interval_ns: self.interval.as_nanos() as u64,
            threshold_ns: self.threshold.as_nanos() as u64,
            priority: self.priority,
            spin: self.spin,
            disk: self.disk.is_some(),
            ..Header::default()
        })
    }

    fn reporter(&self, log: Option<LogFile>) -> std::io::Result<Reporter> {
        let form = if self.json {
            Line::to_json
        } else {
            view::for_terminal
        };
        let metrics = |path| Metrics::new(path, self.disk.is_some());
        Ok(Reporter {
            screen: (!self.markdown)
                .then(|| reporter::screen(form))
                .transpose()?,
            is_json: self.json,
            log: log.map(LogFile::into_outlet).transpose()?,
            metrics: self.metrics.clone().map(metrics),
            hook: self.on_stall.clone().map(Hook::new),
            stop_after: self.stop_after,
            ..Reporter::default()
        })
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let mut header = arguments.header()?;
    let files = [
        (Content::Log, "--log", &arguments.log),
        (Content::Other, "--metrics", &arguments.metrics),
        (Content::Other, "--html", &arguments.html),
    ];
    let files = files
        .into_iter()
        .filter_map(|(content, flag, path)| Some(content.to(flag, path.as_ref()?)));
    outputs::check(&Vec::from_iter(files), &[])?;
    let log = arguments.log.as_deref().map(LogFile::open).transpose();
    let log = log.map_err(|why| format!("--log: {why}"))?;

    signals::catch_interruptions();
    let collector = match Collector::start(&mut header, arguments.disk.as_deref()) {
        Ok(collector) => collector,
        Err(stop) => {
            term::fail(stop.reason());
            return Ok(Exit::NothingSupported);
        }
    };
    let reporter = arguments.reporter(log);
    let reporter = reporter.map_err(|error| format!("can't start writing: {}", cause(&error)))?;
    let exit = reporter.follow(collector, header, arguments.length.unwrap_or(Duration::MAX));

    if !arguments.markdown && arguments.html.is_none() {
        return Ok(exit);
    }

    let night = night::read(arguments.log.as_slice(), None)?;
    let showing = Showing {
        markdown: arguments.markdown,
        html: arguments.html.clone(),
        ..Showing::default()
    };
    Ok(exit.or(if arguments.markdown {
        showing.report(&night, None)
    } else {
        showing.write_pages(&night, None)
    }))
}

pub fn report(
    logs: &[PathBuf],
    events: Option<&Path>,
    names: bool,
    showing: &Showing,
) -> Checked<Exit> {
    showing.check(&Vec::from_iter(
        logs.iter().cloned().chain(events.map(PathBuf::from)),
    ))?;
    let mut night = night::read(logs, events)?;
    night.shows_names = names;
    Ok(showing.report(&night, None))
}
