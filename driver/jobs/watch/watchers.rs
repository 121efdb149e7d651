//! The threads and the process that watch, as the collector sees them: from their messages to delays.

use super::clocks::missed;
use super::disk::Disk;
use super::lane::{DISK, Lane, NEVER, Part};
use super::lines::{CpuDelays, Header, Line};
use super::message::{Message, News};
use super::sleeper::{self, WatchedCpu};
use latfloor::error::{self, Explain, Result};
use latfloor::record::Method;
use latfloor::stalls::history::History;
use latfloor::stalls::tracing::Trace;
use latfloor::system::{sandbox, scheduling};
use latfloor::term::units::plural;
use rustix::event::epoll::{self, EventData, EventFlags};
use std::collections::BTreeMap;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

/// A thread that finds the pipe full has to wait, and would report that as a delay.
const PIPE_BYTES: usize = 1 << 20;
const BETWEEN_TELLING_OF_LOSSES_NS: i64 = 60_000_000_000;

pub struct Watchers {
    pipe: PipeReader,
    /// It holds the pipe, and each CPU's alarm and ring under that CPU's number.
    epoll: OwnedFd,
    pub cpus: BTreeMap<usize, Arc<WatchedCpu>>,
    /// The CPUs' in the same order, and then the disk's.
    pub lanes: BTreeMap<usize, Lane>,
    pub disk: Option<Disk>,
    told_of_losses_ns: i64,
    /// What the user has yet to hear.
    pub troubles: Vec<Line>,
}

fn listen(epoll: &OwnedFd, source: impl AsFd, cpu: usize) -> Result {
    let data = EventData::new_u64(cpu as u64);
    epoll::add(epoll, source, data, EventFlags::IN).or_unsupported("wait for events")
}

impl Watchers {
    /// Starts those that `header` asks for, and gives it their method. No other thread may be running.
    pub fn start(header: &mut Header, disk_folder: Option<&Path>) -> Result<Self> {
        let (pipe, sender) = io::pipe().or_unsupported("make a pipe")?;
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES);
        let disk = disk_folder.map(|folder| Disk::start(folder, &sender));
        let mut watchers = Self {
            disk: disk.transpose()?,
            pipe,
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC).or_unsupported("wait for events")?,
            cpus: BTreeMap::new(),
            lanes: BTreeMap::from([(DISK, Lane::new(DISK, None))]),
            told_of_losses_ns: -BETWEEN_TELLING_OF_LOSSES_NS,
            troubles: Vec::new(),
        };
        listen(&watchers.epoll, &watchers.pipe, DISK)?;

        // A seccomp filter might kill for perf_event_open.
        let may_trace = !sandbox::has_seccomp();
        let traces = may_trace.then(|| Trace::open_all(&header.cpus, header.spin));
        let mut traces = traces.flatten().unwrap_or_default().into_iter();
        header.method = Some(match traces.len() {
            0 => Method::Schedstat,
            _ => Method::Tracepoints,
        });

        let sender = Arc::new(sender);
        for &cpu in &header.cpus {
            let watched = sleeper::start(cpu, header, sender.clone())?;
            let mut trace = traces.next().map(|trace| trace.of(*watched.thread.wait()));
            if let Some(trace) = trace.as_mut().filter(|_| !header.followed.is_empty()) {
                trace.history = Some(History::default());
            }
            listen(&watchers.epoll, &watched.alarm, cpu)?;
            watchers.lanes.insert(cpu, Lane::new(cpu, trace));
            watchers.cpus.insert(cpu, watched);
        }
        Ok(watchers)
    }

    pub fn is_traced(&self) -> bool {
        self.lanes.values().any(|lane| lane.trace.is_some())
    }

    /// Returns the CPUs whose alarm went off or whose ring is filling up.
    pub fn wait(&self, longest: Duration) -> Vec<usize> {
        let mut events = Vec::with_capacity(2 * self.lanes.len());
        let room = rustix::buffer::spare_capacity(&mut events);
        let _ = epoll::wait(&self.epoll, room, longest.try_into().ok().as_ref());
        Vec::from_iter(events.iter().map(|event| event.data.u64() as usize))
    }

    fn take_in(&mut self, message: Message) -> Option<Part> {
        let cpu = message.delay.cpu;
        let lane = self.lanes.get_mut(&cpu)?;
        let (reason, text) = match message.news {
            News::Delay => {
                lane.told_due_ns = message.due_ns;
                return (message.delay.late_ns > 0).then(|| lane.add(message.delay, true))?;
            }
            News::Offline => {
                lane.told_due_ns = NEVER;
                let what = "went offline or was taken from the watch, so it is not watched";
                ("cpu-offline", format!("CPU {cpu} {what}."))
            }
            News::Online => {
                lane.told_due_ns = message.due_ns;
                lane.trace.as_mut().map(Trace::revive);
                ("cpu-online", format!("CPU {cpu} is watched again."))
            }
            News::SyncFailed => {
                let why = error::cause(&io::Error::from_raw_os_error(message.due_ns as i32));
                (
                    "sync-failed",
                    format!("The disk is not watched until a sync works again: {why}."),
                )
            }
        };
        self.troubles.push(missed(reason, text));
        None
    }

    /// Returns the delays that are over. `calling` is what `wait` gave.
    pub fn receive(&mut self, calling: &[usize], now_ns: i64) -> Vec<Part> {
        // These times are read first, so that the messages include all that they vouch for.
        for (watched, lane) in self.cpus.values().zip(self.lanes.values_mut()) {
            lane.seen_due_ns = watched.due_ns.load(Acquire);
        }
        let messages = Message::receive(&self.pipe).into_iter();
        let mut parts = Vec::from_iter(messages.filter_map(|message| self.take_in(message)));

        for (cpu, lane) in &mut self.lanes {
            parts.extend(lane.close_before(lane.due_ns()));
            if let Some(watched) = self.cpus.get(cpu).filter(|_| calling.contains(cpu)) {
                let _ = rustix::io::read(&watched.alarm, &mut [0; 8]);
                lane.follow_trace(now_ns);
            }
        }
        parts
    }

    /// No delay of a CPU that is still to come begins before this.
    pub fn reported_until_ns(&self) -> i64 {
        let of_cpus = self.lanes.range(..DISK);
        of_cpus.fold(NEVER, |ns, (_, lane)| ns.min(lane.reported_until_ns()))
    }

    /// Keeps the traces running, and tells of the events that they have lost.
    pub fn tend_traces(&mut self, now_ns: i64, is_last: bool) {
        let may_tell = is_last || now_ns - self.told_of_losses_ns >= BETWEEN_TELLING_OF_LOSSES_NS;
        let mut lost = 0;
        for (cpu, lane) in &mut self.lanes {
            lane.follow_trace(now_ns);
            let Some(trace) = &mut lane.trace else {
                continue;
            };
            if may_tell {
                lost += std::mem::take(&mut trace.lost_events);
            }
            if let Some(ring) = trace.check() {
                // A ring that has died may stay ready for ever, so only a change counts.
                let data = EventData::new_u64(*cpu as u64);
                let _ = epoll::add(&self.epoll, ring, data, EventFlags::IN | EventFlags::ET);
            }
        }
        if lost > 0 {
            self.told_of_losses_ns = now_ns;
            let effect =
                "that the watch could not read in time, so a stall may lack some of its causes";
            let text = format!("The kernel dropped {} {effect}.", plural(lost, "event"));
            self.troubles.push(missed("events-lost", text));
        }
    }

    /// How late each thread has been since the last call. With `end_ns`, a wait that is still going on counts.
    pub fn take_delays(&self, end_ns: Option<i64>) -> Vec<CpuDelays> {
        let mut all = Vec::new();
        for ((cpu, watched), lane) in self.cpus.iter().zip(self.lanes.values()) {
            if let Some(end_ns) = end_ns.filter(|ns| *ns > lane.due_ns()) {
                watched.delays.add(end_ns - lane.due_ns());
            }
            all.push(watched.delays.take(*cpu));
        }
        all
    }

    /// The process can't end before each of its threads has run once more.
    pub fn end(self) {
        drop(self.pipe);
        for watched in self.cpus.values() {
            scheduling::set_free(*watched.thread.wait());
        }
    }
}
