//! `latfloor watch`.

mod outputs;

use super::night;
use super::showing::Showing;
use crate::jobs::watch::collector::{Collector, Observation};
use crate::jobs::watch::hook::{Hook, HookTrouble};
use crate::jobs::watch::log::LogFile;
use crate::jobs::watch::outlet::Outlet;
use crate::refusal::Checked;
use crate::store::outputs::Content;
use clap::Args;
use latfloor::error::cause;
use latfloor::harness::parse;
use latfloor::record::watch::{FORMAT, Header, Line, Priority, Stall};
use latfloor::system::exit::Exit;
use latfloor::system::placement::Machine;
use latfloor::system::scheduling::Policy;
use latfloor::system::{host, signals};
use latfloor::term;
use outputs::{MetricsFile, StandardOutput};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A signal does not end the collector's wait, so this is how long Ctrl-C may take.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// The command for the last stall may be saving a trace, and gets this long to finish.
const TIME_FOR_LAST_COMMAND: Duration = Duration::from_secs(60);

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

/// Passes on what the collector observes.
struct Reporter {
    screen: Option<Outlet>,
    log: Option<Outlet>,
    metrics: Option<MetricsFile>,
    hook: Option<Hook>,
    stop_after: Option<u64>,
    stalls: u64,
    longest: Option<Stall>,
}

impl Reporter {
    fn write(&mut self, line: &Line) {
        if let (Line::Missed(_), Some(file)) = (line, &mut self.metrics) {
            file.metrics.missed += 1;
        }
        for outlet in self.screen.iter().chain(&self.log) {
            outlet.send(line);
        }
    }

    fn has_enough_stalls(&self) -> bool {
        self.stop_after.is_some_and(|most| self.stalls >= most)
    }

    /// With its reader gone and nowhere else to write, the watch is of no use.
    fn is_unheard(&self) -> bool {
        let has_other_use = self.log.is_some() || self.metrics.is_some() || self.hook.is_some();
        !has_other_use && self.screen.as_ref().is_some_and(Outlet::is_closed)
    }

    fn tell_of_hook(&mut self, collector: &Collector, troubles: Option<Vec<HookTrouble>>) {
        for trouble in troubles.unwrap_or_default() {
            self.write(&crate::jobs::watch::view::hook_trouble(
                collector.time_of_day(),
                &trouble,
            ));
        }
    }

    fn count(&mut self, collector: &Collector, stall: Stall, is_listed: bool) {
        self.stalls += 1;
        if let Some(file) = &mut self.metrics {
            file.metrics.add(&stall);
        }
        if is_listed {
            self.write(&Line::Stall(stall.clone()));
            let troubles = self.hook.as_mut().map(|hook| hook.run(&stall));
            self.tell_of_hook(collector, troubles);
        }
        if self
            .longest
            .as_ref()
            .is_none_or(|longest| longest.length_ns < stall.length_ns)
        {
            self.longest = Some(stall);
        }
    }

    fn pass_on(&mut self, collector: &Collector, observations: Vec<Observation>) {
        for observation in observations {
            match observation {
                Observation::Stall { .. } if self.has_enough_stalls() => {}
                Observation::Stall { stall, is_listed } => self.count(collector, stall, is_listed),
                Observation::Storm(storm) => self.write(&Line::Storm(storm)),
                Observation::Interval(interval) => self.write(&Line::Interval(interval)),
                Observation::Gap(gap) => self.write(&crate::jobs::watch::view::gap(
                    collector.time_of_day(),
                    &gap,
                )),
            }
        }
        let troubles = self.hook.as_mut().map(Hook::poll);
        self.tell_of_hook(collector, troubles);
        if let Some(file) = &mut self.metrics {
            file.update();
        }
    }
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
        let screen = (!self.markdown).then(|| Outlet::start(StandardOutput::new(self.json)?));
        Ok(Reporter {
            screen: screen.transpose()?,
            log: log.map(Outlet::start).transpose()?,
            metrics: self
                .metrics
                .clone()
                .map(|path| MetricsFile::new(path, self.disk.is_some())),
            hook: self.on_stall.clone().map(Hook::new),
            stop_after: self.stop_after,
            stalls: 0,
            longest: None,
        })
    }

    /// Flushes every output, and says which of them lost its last lines.
    fn close(&self, reporter: Reporter, watched: Duration) -> Exit {
        let mut exit = Exit::Measured;
        if let Some(Err(why)) = reporter.log.map(Outlet::finish) {
            exit = term::fail(&format!("the log lacks its last lines: {why}"));
        }
        if let Some(Err(why)) = reporter.metrics.map(MetricsFile::finish) {
            exit = term::fail(&why);
        }
        match reporter.screen.map(Outlet::finish) {
            Some(Err(why)) => term::fail(&format!("the output lacks its last lines: {why}")),
            Some(Ok(())) if !self.json => {
                let closing = crate::jobs::watch::view::closing(
                    watched.as_nanos() as f64,
                    reporter.stalls,
                    reporter.longest.as_ref(),
                );
                exit.or(term::print(&closing))
            }
            _ => exit,
        }
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let mut header = arguments.header()?;
    let showing = Showing {
        verbose: false,
        json: false,
        markdown: arguments.markdown,
        html: arguments.html.clone(),
    };
    let files = [
        arguments
            .log
            .as_ref()
            .map(|path| Content::Log.to("--log", path)),
        arguments
            .metrics
            .as_ref()
            .map(|path| Content::Other.to("--metrics", path)),
        showing.page(),
    ];
    crate::store::outputs::check(&Vec::from_iter(files.into_iter().flatten()), &[])?;
    let log = arguments.log.as_deref().map(LogFile::open).transpose();
    let log = log.map_err(|why| format!("--log: {why}"))?;

    signals::catch_interruptions();
    let mut collector = match Collector::start(&mut header, arguments.disk.as_deref()) {
        Ok(collector) => collector,
        Err(stop) => {
            term::fail(stop.reason());
            return Ok(Exit::NothingSupported);
        }
    };
    let began = Instant::now();
    let mut reporter = arguments
        .reporter(log)
        .map_err(|error| format!("can't start writing: {}", cause(&error)))?;
    reporter.write(&Line::Watch(header.into()));

    let left = || {
        arguments.length.map_or(LONGEST_WAIT, |length| {
            length.saturating_sub(began.elapsed())
        })
    };
    while !left().is_zero()
        && signals::interruption().is_none()
        && !reporter.has_enough_stalls()
        && !reporter.is_unheard()
    {
        let observations = collector.collect(left().min(LONGEST_WAIT));
        reporter.pass_on(&collector, observations);
    }
    let observations = collector.finish();
    let watched = began.elapsed();
    reporter.pass_on(&collector, observations);

    let patience = if signals::interruption().is_some() {
        LONGEST_WAIT
    } else {
        TIME_FOR_LAST_COMMAND
    };
    let troubles = reporter.hook.as_mut().map(|hook| hook.finish(patience));
    reporter.tell_of_hook(&collector, troubles);
    drop(collector);

    let mut exit = match signals::interruption() {
        _ if reporter.has_enough_stalls() => Exit::Regression,
        Some(signal) => Exit::Interrupted { signal },
        None => Exit::Measured,
    };
    exit = exit.or(arguments.close(reporter, watched));
    if arguments.markdown || arguments.html.is_some() {
        exit = exit.or(night::after_watch(arguments.log.as_slice(), &showing)?);
    }
    Ok(exit)
}
