//! `latfloor watch`, and `latfloor report` for its logs.

use super::showing::Showing;
use crate::jobs::watch::collector::Collector;
use crate::jobs::watch::hook::Hook;
use crate::jobs::watch::lines::{FORMAT, Header, Line, Named, Priority, Source};
use crate::jobs::watch::log;
use crate::jobs::watch::metrics::{self, Metrics};
use crate::jobs::watch::night::{self};
use crate::jobs::watch::outlet::{Destination, Outlet};
use crate::jobs::watch::reporter::{self, Reporter};
use crate::jobs::watch::requests;
use crate::jobs::watch::view::{Detail, Screen};
use crate::refusal::Checked;
use crate::store::outputs::{self, Content};
use crate::store::save::is_stream;
use clap::Args;
use latfloor::error::cause;
use latfloor::harness::parse;
use latfloor::stalls::service::Service;
use latfloor::system::cpus::set_affinity;
use latfloor::system::exit::Exit;
use latfloor::system::files::{Root, is_same_file};
use latfloor::system::placement::Machine;
use latfloor::system::scheduling::Policy;
use latfloor::system::{host, signals, topology};
use latfloor::term;
use std::path::{Path, PathBuf};
use std::time::Duration;

const THRESHOLD: Duration = Duration::from_millis(2);
/// A healthy disk may need several milliseconds for every sync.
const DISK_THRESHOLD: Duration = Duration::from_millis(20);

#[derive(Args)]
pub struct Arguments {
    /// How long to watch, such as 10m or 8h [default: until Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = length)]
    length: Option<Duration>,
    /// Report the stalls of this process, with its threads and children, and end when it does; may be repeated
    #[arg(long, value_name = "PID", value_delimiter = ',', conflicts_with = "spin", value_parser = clap::value_parser!(u32).range(1..1 << 22))]
    pid: Vec<u32>,
    /// The CPUs to watch, such as 2-5, or all [default: those that are not isolated]
    #[arg(long, value_name = "LIST")]
    cpus: Option<String>,
    /// A longer delay than this is a stall [default: 2ms, and 20ms for a sync of --disk]
    #[arg(long, value_name = "TIME", value_parser = threshold)]
    threshold: Option<Duration>,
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
    /// Keep counters in this .prom file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    /// Run this shell command for a stall, with LATFLOOR_NAME, LATFLOOR_PID and more in its environment
    #[arg(long, value_name = "CMD")]
    on_stall: Option<String>,
    /// End after so many stalls, with exit status 4
    #[arg(long, value_name = "N", value_parser = stall_count)]
    stop_after: Option<u64>,
    /// Give each program's cgroup and parent on every line, and not only once
    #[arg(long)]
    verbose: bool,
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
        let mut cpus = Machine::this().select("--cpus", self.cpus.as_deref().unwrap_or("all"))?;
        let undisturbed = topology::undisturbed(&Root::system());
        let mut left_out = Vec::new();
        // A mask that holds only such CPUs names them too.
        if self.cpus.is_none() && !cpus.iter().all(|cpu| undisturbed.contains(cpu)) {
            left_out.extend(cpus.extract_if(.., |cpu| undisturbed.contains(cpu)));
            let _ = set_affinity(&cpus);
        }
        if self.spin && Policy::current().is_real_time() {
            return Err("--spin could freeze its CPUs under a real-time policy; drop chrt".into());
        }
        let threshold_ns = |default| self.threshold.unwrap_or(default).as_nanos() as u64;
        Ok(Header {
            format: FORMAT,
            host: host::read(cpus[0]),
            cpus,
            left_out,
            interval_ns: self.interval.as_nanos() as u64,
            threshold_ns: threshold_ns(THRESHOLD),
            disk_threshold_ns: self.disk.as_ref().map(|_| threshold_ns(DISK_THRESHOLD)),
            priority: self.priority,
            spin: self.spin,
            disk: self.disk.is_some(),
            ..Header::default()
        })
    }

    fn reporter(&self, header: &Header, log: Option<Destination>) -> std::io::Result<Reporter> {
        let is_json = self.json;
        let mut screen = Screen::new(if self.verbose {
            Detail::Full
        } else {
            Detail::Brief
        });
        let form = move |line: &Line| {
            if is_json {
                line.to_json()
            } else {
                screen.show(line)
            }
        };
        let logs_elsewhere = self
            .log
            .as_ref()
            .is_some_and(|log| !is_same_file(log, Path::new("/dev/stdout")));
        let mut sources = vec![Source::Cpu, header.source()];
        sources.extend(header.disk.then_some(Source::Disk));
        let metrics = |path| Metrics::new(path, &sources);
        Ok(Reporter {
            screen: (!self.markdown)
                .then(|| reporter::screen(form))
                .transpose()?,
            is_json,
            has_other_use: logs_elsewhere || self.metrics.is_some() || self.on_stall.is_some(),
            log: log.map(Outlet::start).transpose()?,
            metrics: self.metrics.clone().map(metrics),
            hook: self.on_stall.clone().map(Hook::new),
            stop_after: self.stop_after,
            ..Reporter::default()
        })
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let mut header = arguments.header()?;
    let service = (!arguments.pid.is_empty()).then(|| Service::follow(&arguments.pid));
    let service = service.transpose().map_err(|why| format!("--pid: {why}"))?;
    for &pid in &arguments.pid {
        let name = service
            .as_ref()
            .and_then(|it| it.name_of(pid))
            .unwrap_or_default();
        header.followed.push(Named {
            name: name.into(),
            pid,
        });
    }
    let files = [
        (Content::Log, "--log", &arguments.log),
        (Content::Other, "--metrics", &arguments.metrics),
        (Content::Other, "--html", &arguments.html),
    ];
    let files = files
        .into_iter()
        .filter_map(|(content, flag, path)| Some(content.to(flag, path.as_ref()?)));
    outputs::check(&Vec::from_iter(files), &[])?;
    let reads_log = arguments.markdown || arguments.html.is_some();
    if reads_log && arguments.log.as_deref().is_some_and(is_stream) {
        return Err(
            "--html and --markdown read the log again at the end, so --log must be a file".into(),
        );
    }
    let metrics = arguments
        .metrics
        .as_deref()
        .map_or(Ok(()), metrics::check_file);
    metrics.map_err(|why| format!("--metrics: {why}"))?;
    let log = arguments.log.as_deref().map(log::open).transpose();
    let log = log.map_err(|why| format!("--log: {why}"))?;

    signals::catch_interruptions();
    let collector = match Collector::start(&mut header, arguments.disk.as_deref(), service) {
        Ok(collector) => collector,
        Err(stop) => {
            term::fail(stop.reason());
            return Ok(Exit::NothingSupported);
        }
    };
    let reporter = arguments.reporter(&header, log);
    let reporter = reporter.map_err(|error| format!("can't start writing: {}", cause(&error)))?;
    let exit = reporter.follow(collector, header, arguments.length.unwrap_or(Duration::MAX));

    if !reads_log {
        return Ok(exit);
    }

    let night = night::read(arguments.log.as_slice(), &requests::Options::default())?;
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
    requests: &requests::Options,
    names: bool,
    showing: &Showing,
) -> Checked<Exit> {
    showing.check(&Vec::from_iter(
        logs.iter().cloned().chain(requests.events.clone()),
    ))?;
    let mut night = night::read(logs, requests)?;
    night.shows_names = names;
    Ok(showing.report(&night, None))
}
