//! The watch's main thread, which turns the watchers' messages into what the user is told.

use super::clocks::{Offsets, missed};
use super::disk::{DISK, Disk};
use super::lane::{Lane, NEVER, Part};
use super::lines::{Header, Interval, Line, Source, Stall};
use super::merging::{Merger, Piece};
use super::message::{Message, News};
use super::sleeper::{self, WatchedCpu};
use super::storms::Storms;
use latfloor::clock::{monotonic_ns, read_ns};
use latfloor::error::{self, Explain, Result};
use latfloor::record::Method;
use latfloor::stalls::evidence::{Evidence, Explanation, OwnWork, REFRESHED_EVERY_NS};
use latfloor::stalls::tracing::Trace;
use latfloor::system::{sandbox, scheduling};
use rustix::event::epoll::{self, EventData, EventFlags};
use std::collections::BTreeMap;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

const INTERVAL_NS: i64 = 60_000_000_000;
/// A delay that lasts is reported whenever this much more of it has passed, which is checked twice a second.
const PART_NS: i64 = 3_500_000_000;
/// After a pause of the whole watch, the watchers get this long to say why they are overdue.
const GRACE_NS: i64 = 50_000_000;
/// A task that moves between CPUs makes one stall of delays as short as this, whatever the threshold.
const LEAST_PIECE_NS: i64 = 2_000_000;
/// How soon a stall is looked at again, while further pieces of it may come.
const SETTLING: Duration = Duration::from_millis(10);
/// The least that the collector may spend on naming tasks, for each CPU that it watches.
const SHARE_OF_A_CPU: f64 = 0.01;

pub struct Collector {
    pipe: PipeReader,
    /// It holds the pipe, and each CPU's alarm and ring under that CPU's number.
    epoll: OwnedFd,
    cpus: BTreeMap<usize, Arc<WatchedCpu>>,
    lanes: BTreeMap<usize, Lane>,
    disk: Option<Disk>,
    threshold_ns: i64,
    disk_threshold_ns: i64,
    pub evidence: Evidence,
    merger: Merger,
    storms: Storms,
    offsets: Offsets,
    interval_began_ns: i64,
    next_cut_ns: i64,
    /// When it last woke, and its CPU time when it last went to sleep.
    woke_ns: i64,
    ran_ns: i64,
    /// When the evidence last got its allowance, and the other threads' CPU time then. Threads that spin don't count.
    allowed_at_ns: i64,
    sleepers_ran_ns: Option<i64>,
    /// The events that have been lost, as far as the user has been told, and when that may be done again.
    lost_events: (u64, i64),
    /// What has been observed, and not yet handed on.
    lines: Vec<Line>,
}

fn listen(epoll: &OwnedFd, source: impl AsFd, cpu: usize) {
    let _ = epoll::add(
        epoll,
        source,
        EventData::new_u64(cpu as u64),
        EventFlags::IN | EventFlags::ET,
    );
}

impl Collector {
    /// Starts the watchers that `header` asks for, and completes it. No other thread may be running.
    pub fn start(header: &mut Header, disk_folder: Option<&Path>) -> Result<Self> {
        let (pipe, sender) = io::pipe().or_unsupported("make a pipe")?;
        let disk = disk_folder
            .map(|folder| Disk::start(folder, &sender))
            .transpose()?;
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC).or_unsupported("wait for events")?;
        let added = epoll::add(
            &epoll,
            &pipe,
            EventData::new_u64(DISK as u64),
            EventFlags::IN,
        );
        added.or_unsupported("wait for events")?;

        // A seccomp filter might kill for perf_event_open.
        let traces = (!sandbox::has_seccomp())
            .then(|| Trace::open_all(&header.cpus, header.spin))
            .flatten();
        let method = if traces.is_some() {
            Method::Tracepoints
        } else {
            Method::Schedstat
        };
        header.method = Some(method);
        let evidence = Evidence::new(&header.cpus, method);

        let began_ns = monotonic_ns();
        let sender = Arc::new(sender);
        let mut traces = traces.into_iter().flatten();
        let mut cpus = BTreeMap::new();
        let mut lanes = BTreeMap::from([(DISK, Lane::new(DISK, None))]);
        for &cpu in &header.cpus {
            let watched = sleeper::start(cpu, header, sender.clone())?;
            let mut trace = traces.next();
            if let Some(trace) = &mut trace {
                trace.thread = *watched.thread.wait();
            }
            listen(&epoll, &watched.alarm, cpu);
            lanes.insert(cpu, Lane::new(cpu, trace));
            cpus.insert(cpu, watched);
        }

        let offsets = Offsets::read();
        header.started = offsets.time_of_day(began_ns);
        Ok(Self {
            pipe,
            epoll,
            cpus,
            lanes,
            disk,
            threshold_ns: header.threshold_ns as i64,
            disk_threshold_ns: header.disk_threshold_ns.unwrap_or(0) as i64,
            evidence,
            merger: Merger::new(header.interval_ns as i64, header.priority),
            storms: Storms::new(began_ns),
            offsets,
            interval_began_ns: began_ns,
            next_cut_ns: began_ns,
            woke_ns: began_ns,
            ran_ns: read_ns(libc::CLOCK_THREAD_CPUTIME_ID),
            allowed_at_ns: began_ns,
            sleepers_ran_ns: (!header.spin).then_some(0),
            lost_events: (0, began_ns),
            lines: Vec::new(),
        })
    }

    fn observe(&mut self, source: Source, piece: Piece) {
        let mut stall = Stall {
            source,
            start: self.offsets.time_of_day(piece.from_ns),
            length_ns: piece.late_ns as u64,
            span_ns: Some((piece.to_ns - piece.from_ns) as u64)
                .filter(|ns| *ns > piece.late_ns as u64 + 1_000_000),
            all_cpus: piece.was_at_once
                && self.cpus.len() > 1
                && piece.cpus.len() == self.cpus.len(),
            cpus: piece.cpus,
            memory_pressure: piece.memory_pressure,
            ongoing: !piece.is_over,
            continued: piece.is_continued,
            causes: piece.causes,
            is_in_storm: false,
            from_ns: piece.from_ns,
        };
        stall.is_in_storm = !self.storms.admit(&stall);
        self.lines.push(Line::Stall(stall));
    }

    fn explain(&mut self, part: Part) {
        let Part {
            delay,
            is_continued,
            ..
        } = &part;
        if let Some(disk) = self.disk.as_ref().filter(|_| delay.cpu == DISK) {
            if delay.late_ns > self.disk_threshold_ns || *is_continued {
                let explanation = Explanation {
                    causes: disk.causes(delay),
                    memory_pressure: false,
                };
                self.observe(Source::Disk, Piece::new(&part, Vec::new(), explanation));
            }
        } else if delay.late_ns > self.threshold_ns.min(LEAST_PIECE_NS) || *is_continued {
            let explanation = self.evidence.explain(delay.clone());
            self.merger
                .add(Piece::new(&part, vec![delay.cpu], explanation));
        }
    }

    /// Returns the delays that are over.
    fn receive(&mut self) -> Vec<Part> {
        // These times are read first, so that the messages include all that they vouch for.
        for (watched, lane) in self.cpus.values().zip(self.lanes.values_mut()) {
            lane.due_ns = watched.due_ns.load(Acquire);
        }

        let mut parts = Vec::new();
        for Message {
            news,
            delay,
            due_ns,
        } in Message::receive(&self.pipe)
        {
            let cpu = delay.cpu;
            let Some(lane) = self.lanes.get_mut(&cpu) else {
                continue;
            };
            match news {
                News::Delay => {
                    lane.due_ns = if cpu == DISK {
                        due_ns
                    } else {
                        due_ns.max(lane.due_ns)
                    };
                    parts.extend((delay.late_ns > 0).then(|| lane.add(delay, true)).flatten());
                }
                News::Offline => {
                    lane.due_ns = NEVER;
                    let message = format!(
                        "CPU {cpu} went offline or was taken from the watch, so it is not watched."
                    );
                    self.lines.push(missed("cpu-offline", message));
                }
                News::Online => {
                    lane.trace.as_mut().map(Trace::revive);
                    self.lines
                        .push(missed("cpu-online", format!("CPU {cpu} is watched again.")));
                }
                News::SyncFailed => {
                    let why = error::cause(&io::Error::from_raw_os_error(due_ns as i32));
                    let message =
                        format!("The disk is not watched until a sync works again: {why}.");
                    self.lines.push(missed("sync-failed", message));
                }
            }
        }
        parts.extend(
            self.lanes
                .values_mut()
                .filter_map(|lane| lane.close_before(lane.due_ns)),
        );
        parts
    }

    /// Returns what there is so far of each delay that has lasted for `least_ns`, and is a stall.
    fn cut(&mut self, now_ns: i64, least_ns: i64) -> Vec<Part> {
        let mut parts = Vec::new();
        for (cpu, lane) in &mut self.lanes {
            let threshold_ns = if *cpu == DISK {
                self.disk_threshold_ns
            } else {
                self.threshold_ns
            };
            parts.extend(lane.cut(now_ns, least_ns.max(threshold_ns), least_ns));
        }
        parts
    }

    fn end_interval(&mut self, now_ns: i64) {
        let began_ns = std::mem::replace(&mut self.interval_began_ns, now_ns);
        self.lines.push(Line::Interval(Interval {
            start: self.offsets.time_of_day(began_ns),
            length_ns: (now_ns - began_ns) as u64,
            cpus: Vec::from_iter(
                self.cpus
                    .iter()
                    .map(|(cpu, watched)| watched.delays.take(*cpu)),
            ),
        }));
    }

    /// An interval ends at each jump, so that every interval lies on one side of it.
    fn follow_clocks(&mut self, now_ns: i64) {
        let offsets = Offsets::read();
        let jumps = offsets.jumps_since(self.offsets);
        for lane in self.lanes.values_mut().filter(|_| !jumps.is_empty()) {
            lane.trace.as_mut().map(Trace::revive);
        }
        if !jumps.is_empty() || now_ns - self.interval_began_ns >= INTERVAL_NS {
            self.end_interval(now_ns);
        }
        self.offsets = offsets;
        self.lines.extend(jumps);
    }

    /// Naming may cost as much as the sleeping threads do, so that a slow machine gets as many names as a fast one.
    fn allow_time(&mut self, now_ns: i64) {
        let elapsed_ns = now_ns - std::mem::replace(&mut self.allowed_at_ns, now_ns);
        let mut ns = elapsed_ns as f64 * SHARE_OF_A_CPU * self.cpus.len() as f64;
        if let Some(before_ns) = &mut self.sleepers_ran_ns {
            let ran_ns = read_ns(libc::CLOCK_PROCESS_CPUTIME_ID) - self.ran_ns;
            ns = ns.max((ran_ns - std::mem::replace(before_ns, ran_ns)) as f64);
        }
        self.evidence.allow(ns);
    }

    fn tell_of_lost_events(&mut self, now_ns: i64) {
        let traces = self.lanes.values().filter_map(|lane| lane.trace.as_ref());
        let lost: u64 = traces.map(|trace| trace.lost_events).sum();
        let (told, next_ns) = self.lost_events;
        if lost > told && now_ns >= next_ns {
            self.lost_events = (lost, now_ns.saturating_add(INTERVAL_NS));
            let message = format!(
                "The kernel dropped {} that the watch could not read in time, so a stall may lack some of its causes.",
                latfloor::term::units::plural(lost - told, "event")
            );
            self.lines.push(missed("events-lost", message));
        }
    }

    fn release(&mut self, parts: Vec<Part>, now_ns: i64) -> Vec<Line> {
        for part in parts {
            self.explain(part);
        }
        let of_cpus = self
            .lanes
            .range(..DISK)
            .map(|(_, lane)| lane.reported_until_ns());
        for whole in self
            .merger
            .take_finished(now_ns, of_cpus.min().unwrap_or(NEVER))
        {
            if whole.late_ns
                > if whole.is_continued {
                    0
                } else {
                    self.threshold_ns
                }
            {
                self.observe(Source::Cpu, whole);
            }
        }
        self.lines
            .extend(self.storms.take_finished(now_ns).map(Line::Storm));
        self.tell_of_lost_events(now_ns);
        std::mem::take(&mut self.lines)
    }

    /// Returns the CPUs whose alarm went off or whose ring is filling up.
    fn sleep(&mut self, longest: Duration) -> Vec<usize> {
        let asleep_ns = monotonic_ns();
        let ran_before_ns =
            std::mem::replace(&mut self.ran_ns, read_ns(libc::CLOCK_THREAD_CPUTIME_ID));
        self.evidence.pay_for(OwnWork {
            cpu: rustix::thread::sched_getcpu(),
            from_ns: self.woke_ns,
            to_ns: asleep_ns,
            ran_ns: self.ran_ns - ran_before_ns,
        });

        let mut events = Vec::with_capacity(2 * self.lanes.len());
        let timeout = longest.try_into().ok();
        let _ = epoll::wait(
            &self.epoll,
            rustix::buffer::spare_capacity(&mut events),
            timeout.as_ref(),
        );
        let previous_ns = std::mem::replace(&mut self.woke_ns, monotonic_ns());
        if self.woke_ns - previous_ns > REFRESHED_EVERY_NS + GRACE_NS {
            self.next_cut_ns = self.woke_ns + GRACE_NS;
        }
        events
            .iter()
            .map(|event| event.data.u64() as usize)
            .collect()
    }

    /// Waits for at most `longest`, and returns what has been observed.
    pub fn collect(&mut self, longest: Duration) -> Vec<Line> {
        let until_cut = Duration::from_nanos((self.next_cut_ns - monotonic_ns()).max(0) as u64);
        let settling = if self.merger.is_empty() {
            longest
        } else {
            SETTLING
        };
        let calling = self.sleep(longest.min(until_cut).min(settling));
        let now_ns = self.woke_ns;
        self.follow_clocks(now_ns);
        let mut parts = self.receive();

        for (cpu, watched) in &self.cpus {
            let Some(lane) = self.lanes.get_mut(cpu) else {
                continue;
            };
            if calling.contains(cpu) || now_ns >= self.next_cut_ns {
                let _ = rustix::io::read(&watched.alarm, &mut [0; 8]);
                lane.follow_trace(now_ns);
            }
            if now_ns - lane.reported_until_ns() > LEAST_PIECE_NS {
                self.evidence
                    .catch_in_the_act(lane.reported_until_ns(), now_ns);
            }
        }
        if now_ns >= self.next_cut_ns {
            self.next_cut_ns = now_ns + REFRESHED_EVERY_NS;
            parts.extend(self.cut(now_ns, PART_NS));
            for (cpu, lane) in &mut self.lanes {
                if let Some(ring) = lane.trace.as_mut().and_then(Trace::check) {
                    listen(&self.epoll, ring, *cpu);
                }
            }
            self.allow_time(now_ns);
            self.evidence.refresh(now_ns);
            if let Some(disk) = &mut self.disk {
                disk.refresh(now_ns);
            }
        }
        self.release(parts, now_ns)
    }

    /// Returns all that is still held back or going on, and the last interval.
    pub fn finish(mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        let end_ns = monotonic_ns();
        let is_overdue = |lane: &Lane| lane.due_ns < end_ns;
        while self.woke_ns < end_ns
            || self.woke_ns < end_ns + GRACE_NS && self.lanes.values().any(is_overdue)
        {
            lines.extend(self.collect(SETTLING));
        }

        let now_ns = self.woke_ns;
        for (watched, lane) in self
            .cpus
            .values()
            .zip(self.lanes.values())
            .filter(|(_, lane)| is_overdue(lane))
        {
            watched.delays.add(now_ns - lane.due_ns);
        }
        let parts = self.cut(now_ns, 0);
        lines.extend(self.release(parts, NEVER));
        self.end_interval(now_ns);

        // The process can't end before each of its threads has run once more.
        drop(self.pipe);
        for watched in self.cpus.values() {
            scheduling::set_free(*watched.thread.wait());
        }
        lines.append(&mut self.lines);
        lines
    }
}
