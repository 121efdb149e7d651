//! The watch's main thread, which turns the watchers' delays into what the user is told.

use super::clocks::{Offsets, missed};
use super::following::Following;
use super::lane::{DISK, NEVER, Part};
use super::lines::{Header, Interval, Line, Source, Stall, StallCause};
use super::merging::{Merger, Piece};
use super::storms::Storms;
use super::watchers::Watchers;
use crate::output::text::named_cpus;
use latfloor::clock::{monotonic_ns, read_ns};
use latfloor::error::Result;
use latfloor::record::Method;
use latfloor::stalls::delay::PART_NS;
use latfloor::stalls::evidence::{Evidence, OwnWork, REFRESHED_EVERY_NS};
use latfloor::stalls::service::{Service, Setback};
use latfloor::stalls::tracing::Trace;
use latfloor::term::units::time;
use std::path::Path;
use std::time::Duration;

const INTERVAL_NS: i64 = 60_000_000_000;
/// After a pause of the whole watch, the watchers get this long to say why they are overdue.
const GRACE_NS: i64 = 50_000_000;
/// A task that moves between CPUs makes one stall of delays as short as this, whatever the threshold.
const LEAST_PIECE_NS: i64 = 2_000_000;
/// How soon a stall is looked at again, while further pieces of it may come.
const SETTLING_NS: i64 = 10_000_000;
/// The least that the collector may spend on naming tasks, for each CPU that it watches.
const SHARE_OF_A_CPU: f64 = 0.01;

pub struct Collector {
    watchers: Watchers,
    threshold_ns: i64,
    disk_threshold_ns: i64,
    pub evidence: Evidence,
    merger: Merger,
    following: Option<Following>,
    /// These are held until the CPUs' threads have had time to tell of a freeze.
    slow_syncs: Vec<Part>,
    /// From when until when the watch was last stopped or frozen.
    stopped: (i64, i64),
    storms: Storms,
    offsets: Offsets,
    interval_began_ns: i64,
    next_chores_ns: i64,
    /// When it last woke, and its CPU time when it last went to sleep.
    woke_ns: i64,
    ran_ns: i64,
    /// The other threads' CPU time at the last chores. `None` if they spin.
    sleepers_ran_ns: Option<i64>,
    /// What has been observed, and not yet handed on.
    lines: Vec<Line>,
}

impl Collector {
    /// Starts the watchers that `header` asks for, and completes it. No other thread may be running.
    pub fn start(
        header: &mut Header,
        disk_folder: Option<&Path>,
        service: Option<Service>,
    ) -> Result<Self> {
        let watchers = Watchers::start(header, disk_folder)?;
        let began_ns = monotonic_ns();
        let ran_ns = read_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let offsets = Offsets::read();
        header.started = offsets.time_of_day(began_ns);
        Ok(Self {
            following: service.map(|service| Following::new(service, header.threshold_ns as i64)),
            watchers,
            threshold_ns: header.threshold_ns as i64,
            disk_threshold_ns: header.disk_threshold_ns.unwrap_or(0) as i64,
            evidence: Evidence::new(&header.cpus, header.method.unwrap_or(Method::Schedstat)),
            merger: Merger::new(header.interval_ns as i64, header.priority),
            slow_syncs: Vec::new(),
            stopped: (0, 0),
            storms: Storms::new(began_ns),
            offsets,
            interval_began_ns: began_ns,
            next_chores_ns: began_ns,
            woke_ns: began_ns,
            ran_ns,
            sleepers_ran_ns: (!header.spin).then_some(0),
            lines: Vec::new(),
        })
    }

    fn observe(&mut self, source: Source, piece: Piece) {
        let least_ns = match source {
            _ if piece.is_continued => 0,
            Source::Cpu | Source::Process => self.threshold_ns,
            Source::Disk => self.disk_threshold_ns,
        };
        if piece.late_ns <= least_ns {
            return;
        }

        let watched = self.watchers.cpus.len();
        let has_breaks = piece.span_ns() > piece.late_ns + 1_000_000;
        let mut stall = Stall {
            source,
            start: self.offsets.time_of_day(piece.from_ns),
            length_ns: piece.late_ns as u64,
            span_ns: has_breaks.then_some(piece.span_ns() as u64),
            all_cpus: piece.was_at_once && watched > 1 && piece.cpus.len() == watched,
            victim: piece.victim.clone(),
            cpus: piece.cpus.clone(),
            memory_pressure: piece.memory_pressure,
            ongoing: !piece.is_over,
            continued: piece.is_continued,
            causes: piece.causes.clone(),
            is_in_storm: false,
            from_ns: piece.from_ns,
        };
        stall.is_in_storm = !self.storms.admit(&stall);
        if let (Some(following), Source::Process, true) =
            (&mut self.following, source, stall.is_in_storm)
        {
            following.waits.add(piece);
        }
        self.lines.push(Line::Stall(stall));
    }

    /// For a delay that was mostly the watch's own, and so does not show when the rest of it was.
    fn tell_of_own_delay(&mut self, rest: &Piece) {
        let is_a_stall = |cause: &&StallCause| {
            cause.pid.is_some() && cause.lost_ns as i64 > self.threshold_ns.max(rest.span_ns() / 50)
        };
        if let Some(cause) = rest.causes.iter().find(is_a_stall) {
            let message = format!(
                "The watch or its command held {} for most of {}, in which another task took {} at an unknown time.",
                named_cpus(&rest.cpus),
                time(rest.span_ns() as f64),
                time(cause.lost_ns as f64)
            );
            self.lines.push(missed("on-stall", message));
        }
    }

    fn explain(&mut self, part: Part) {
        let delay = &part.delay;
        let exceeds = |ns| delay.late_ns > ns || part.is_continued;
        if delay.cpu == DISK {
            if exceeds(self.disk_threshold_ns) {
                self.slow_syncs.push(part);
            }
            return;
        }
        if delay.is_a_stop() {
            self.stopped = (delay.from_ns, delay.to_ns);
        }
        if !exceeds(self.threshold_ns.min(LEAST_PIECE_NS)) {
            return;
        }
        // A stop of the watch is still told, since it sees nothing of the service meanwhile.
        if let Some(following) = self.following.as_mut().filter(|_| !delay.is_a_stop()) {
            return following.awaiting_look.push(part);
        }

        let piece = Piece::new(&part, vec![delay.cpu], self.evidence.explain(delay.clone()));
        if 2 * piece.late_ns < delay.late_ns {
            self.tell_of_own_delay(&piece);
        } else if exceeds(LEAST_PIECE_NS / 2) {
            self.merger.add(piece);
        } else {
            // A low threshold gives so many short ones that they can't be held against each other.
            self.observe(Source::Cpu, piece);
        }
    }

    fn explain_sync(&mut self, mut part: Part) {
        // A sync that seems to have ended with a freeze may have been over since that began.
        let sync = &mut part.delay;
        let (frozen_ns, thawed_ns) = self.stopped;
        if (sync.to_ns - thawed_ns).abs() < GRACE_NS {
            sync.to_ns = frozen_ns.clamp(sync.from_ns, sync.to_ns);
            sync.late_ns = sync.late_ns.min(sync.to_ns - sync.from_ns);
        }
        if let Some(disk) = &mut self.watchers.disk {
            let piece = Piece::new(&part, Vec::new(), disk.explain(&part.delay));
            self.observe(Source::Disk, piece);
        }
    }

    /// Explains what there is so far of each delay that has lasted for `least_ns`, and is a stall.
    fn cut(&mut self, least_ns: i64) {
        let mut parts = Vec::new();
        for (cpu, lane) in &mut self.watchers.lanes {
            let threshold_ns = if *cpu == DISK {
                self.disk_threshold_ns
            } else {
                self.threshold_ns
            };
            parts.extend(lane.cut(self.woke_ns, least_ns.max(threshold_ns), least_ns));
        }
        parts.into_iter().for_each(|part| self.explain(part));
    }

    /// Takes a look at the service, if that is due.
    fn look_at_service(&mut self) -> Option<Vec<Setback>> {
        let began_ns = monotonic_ns();
        let following = self
            .following
            .as_mut()
            .filter(|it| began_ns >= it.service.next_look_ns())?;
        let setbacks = following.look(self.watchers.is_traced());
        // The allowance is for finding names.
        self.evidence.allow((monotonic_ns() - began_ns) as f64);
        self.lines.extend(following.news());
        Some(setbacks)
    }

    fn explain_setbacks(&mut self, setbacks: Vec<Setback>) {
        let Some(following) = &mut self.following else {
            return;
        };
        following.take_in_traces(&mut self.watchers.lanes, self.woke_ns);
        self.evidence.note_service(following.service.pids());
        for setback in setbacks {
            following.explain(setback, &mut self.evidence, &self.watchers.lanes);
        }
        following.explain_lost_cpus(&mut self.evidence);
        if let Some(since_ns) = following.service.waiting_since_ns() {
            self.evidence.catch_in_the_act(since_ns, self.woke_ns);
        }
    }

    /// Whether nothing is left of the service that it followed.
    pub fn is_done(&self) -> bool {
        self.following
            .as_ref()
            .is_some_and(|it| it.service.has_ended())
    }

    fn end_interval(&mut self, is_last: bool) {
        let began_ns = std::mem::replace(&mut self.interval_began_ns, self.woke_ns);
        self.lines.push(Line::Interval(Interval {
            start: self.offsets.time_of_day(began_ns),
            length_ns: (self.woke_ns - began_ns) as u64,
            cpus: self.watchers.take_delays(is_last.then_some(self.woke_ns)),
            other_turns: self
                .following
                .as_mut()
                .map(|it| it.service.take_other_turns()),
            time_spent: self
                .following
                .as_mut()
                .map(|it| std::mem::take(&mut it.service.spent)),
        }));
    }

    /// An interval ends at each jump, so that every interval lies on one side of it.
    fn follow_clocks(&mut self) {
        let offsets = Offsets::read();
        let jumps = offsets.jumps_since(self.offsets);
        for lane in self
            .watchers
            .lanes
            .values_mut()
            .filter(|_| !jumps.is_empty())
        {
            lane.trace.as_mut().map(Trace::revive);
        }
        if !jumps.is_empty() || self.woke_ns - self.interval_began_ns >= INTERVAL_NS {
            self.end_interval(false);
        }
        self.offsets = offsets;
        self.lines.extend(jumps);
    }

    fn do_chores(&mut self) {
        let now_ns = self.woke_ns;
        self.next_chores_ns = now_ns + REFRESHED_EVERY_NS;
        self.watchers.tend_traces(now_ns, false);
        self.cut(PART_NS);

        // Naming may cost as much as the sleeping threads do, so that a slow machine gets as many names as a fast one.
        let mut allowed_ns =
            SHARE_OF_A_CPU * (REFRESHED_EVERY_NS as f64) * self.watchers.cpus.len() as f64;
        if let Some(before_ns) = &mut self.sleepers_ran_ns {
            let ran_ns = read_ns(libc::CLOCK_PROCESS_CPUTIME_ID) - self.ran_ns;
            allowed_ns = allowed_ns.max((ran_ns - std::mem::replace(before_ns, ran_ns)) as f64);
        }
        self.evidence.allow(allowed_ns);
        self.evidence.refresh(now_ns);
        if let Some(disk) = &mut self.watchers.disk {
            disk.refresh(now_ns);
        }
    }

    fn release(&mut self, now_ns: i64) -> Vec<Line> {
        for whole in self
            .merger
            .take_finished(now_ns, self.watchers.reported_until_ns())
        {
            self.observe(Source::Cpu, whole);
        }
        for stall in self
            .following
            .as_mut()
            .map(|it| it.take_finished(now_ns))
            .unwrap_or_default()
        {
            self.observe(Source::Process, stall);
        }
        let waits = self
            .following
            .as_mut()
            .and_then(|it| it.waits.take_finished(now_ns, self.offsets));
        self.lines.extend(waits.map(Line::Waits));
        let is_settled = |sync: &mut Part| sync.delay.to_ns + GRACE_NS < now_ns;
        for sync in Vec::from_iter(self.slow_syncs.extract_if(.., is_settled)) {
            self.explain_sync(sync);
        }
        self.lines
            .extend(self.storms.take_finished(now_ns).map(Line::Storm));
        self.lines.append(&mut self.watchers.troubles);
        std::mem::take(&mut self.lines)
    }

    /// Waits for at most `longest`, and returns what has been observed.
    pub fn collect(&mut self, longest: Duration) -> Vec<Line> {
        let asleep_ns = monotonic_ns();
        let ran_before_ns =
            std::mem::replace(&mut self.ran_ns, read_ns(libc::CLOCK_THREAD_CPUTIME_ID));
        self.evidence.pay_for(OwnWork {
            cpu: rustix::thread::sched_getcpu(),
            from_ns: self.woke_ns,
            to_ns: asleep_ns,
            ran_ns: self.ran_ns - ran_before_ns,
        });

        let most_ns = if self.merger.is_empty() && self.slow_syncs.is_empty() {
            NEVER
        } else {
            SETTLING_NS
        };
        let next_look_ns = self
            .following
            .as_ref()
            .map_or(NEVER, |it| it.service.next_look_ns());
        let wait_ns = (self.next_chores_ns.min(next_look_ns) - asleep_ns).clamp(0, most_ns);
        let calling = self
            .watchers
            .wait(longest.min(Duration::from_nanos(wait_ns as u64)));
        let previous_ns = std::mem::replace(&mut self.woke_ns, monotonic_ns());
        let now_ns = self.woke_ns;
        if now_ns - previous_ns > REFRESHED_EVERY_NS + GRACE_NS {
            self.next_chores_ns = now_ns + GRACE_NS;
        }

        self.follow_clocks();
        let setbacks = self.look_at_service();
        for part in self.watchers.receive(&calling, now_ns) {
            self.explain(part);
        }
        if let Some(setbacks) = setbacks {
            self.explain_setbacks(setbacks);
        }
        for (_, lane) in self
            .watchers
            .lanes
            .range(..DISK)
            .filter(|_| self.following.is_none())
        {
            if now_ns - lane.reported_until_ns() > LEAST_PIECE_NS {
                self.evidence
                    .catch_in_the_act(lane.reported_until_ns(), now_ns);
            }
        }
        if now_ns >= self.next_chores_ns {
            self.do_chores();
        }
        self.release(now_ns)
    }

    /// Returns all that is still held back or going on, and the last interval.
    pub fn finish(mut self) -> Vec<Line> {
        let end_ns = monotonic_ns();
        let mut lines = self.collect(Duration::ZERO);
        while self.woke_ns < end_ns + GRACE_NS
            && self
                .watchers
                .lanes
                .values()
                .any(|lane| lane.due_ns() < end_ns)
        {
            lines.extend(self.collect(Duration::from_millis(1)));
        }

        self.cut(0);
        let going_on = self.following.as_mut().map(Following::cut);
        self.explain_setbacks(going_on.unwrap_or_default());
        self.watchers.tend_traces(self.woke_ns, true);
        lines.extend(self.release(NEVER));
        self.end_interval(true);
        self.watchers.end();
        lines.append(&mut self.lines);
        lines
    }
}
