//! The kernel's own account of a CPU, from its tracepoints.

use super::delay::Holders;
use super::history::{History, Sighting};
use super::replay::{Event, Replay, Running};
use crate::record::{CauseKind, Culprit, Hypervisor};
use crate::system::files::Root;
use crate::system::perf::{self, RingEntry, SampleRing, TRACEPOINT, bytes_at};
use crate::system::{host, interrupts, sandbox, tracefs};
use std::os::fd::{BorrowedFd, OwnedFd};

/// In the kernel's order.
const SOFTIRQS: [&str; 10] = [
    "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU",
];
/// By default any user may lock this much for each CPU. All rings together stay within the second limit, unless
/// that would leave each with less than the third.
const RING_BYTES: usize = 512 << 10;
const ALL_RINGS_BYTES: usize = 8 << 20;
const SMALL_RING_BYTES: usize = 64 << 10;
/// Events this long before a delay are not decoded. A handler that has lasted longer goes without its name.
const LONGEST_HANDLER_NS: i64 = 2_000_000;

#[derive(Debug, Clone, Copy)]
enum Meaning {
    Switch,
    Device,
    Softirq,
    Enter(&'static str),
    Untimed(&'static str),
    Leave,
}

/// Each with the fields that are read. The first five exist on every architecture. Closing a
/// tracepoint is slow, so a short handler is traced at its start only.
const TRACEPOINTS: [(&str, Meaning, &[&str]); 12] = [
    (
        "sched/sched_switch",
        Meaning::Switch,
        &["prev_comm", "prev_state"],
    ),
    ("irq/irq_handler_exit", Meaning::Leave, &[]),
    ("irq/irq_handler_entry", Meaning::Device, &["name"]),
    ("irq/softirq_exit", Meaning::Leave, &[]),
    ("irq/softirq_entry", Meaning::Softirq, &["vec"]),
    ("irq_vectors/local_timer_exit", Meaning::Leave, &[]),
    (
        "irq_vectors/local_timer_entry",
        Meaning::Enter(interrupts::TIMER),
        &[],
    ),
    (
        "irq_vectors/reschedule_entry",
        Meaning::Untimed("Rescheduling interrupts"),
        &[],
    ),
    (
        "irq_vectors/call_function_entry",
        Meaning::Untimed(interrupts::FUNCTION_CALLS),
        &[],
    ),
    (
        "irq_vectors/call_function_single_entry",
        Meaning::Untimed(interrupts::FUNCTION_CALLS),
        &[],
    ),
    (
        "irq_vectors/irq_work_entry",
        Meaning::Untimed("IRQ work interrupts"),
        &[],
    ),
    (
        "nmi/nmi_handler",
        Meaning::Untimed("Non-maskable interrupts"),
        &[],
    ),
];
const ESSENTIAL: usize = 5;

#[derive(Clone)]
struct Tracepoint {
    id: u16,
    meaning: Meaning,
    offsets: Vec<usize>,
}

/// Those that this kernel has. `None` without the essential ones.
fn tracepoints() -> Option<Vec<Tracepoint>> {
    let formats = tracefs::read_events(&TRACEPOINTS.map(|(name, ..)| format!("{name}/format")))?;
    let mut found = Vec::new();
    for (position, ((_, meaning, fields), format)) in
        TRACEPOINTS.into_iter().zip(formats).enumerate()
    {
        let describe = |format: String| {
            let offsets = fields
                .iter()
                .map(|field| tracefs::offset(&format, field))
                .collect::<Option<_>>()?;
            Some(Tracepoint {
                id: tracefs::id(&format)?,
                meaning,
                offsets,
            })
        };
        match format.and_then(describe) {
            Some(tracepoint) => found.push(tracepoint),
            None if position < ESSENTIAL => return None,
            None => {}
        }
    }
    Some(found)
}

fn text_at(raw: &[u8], offset: usize) -> Option<String> {
    let bytes = raw.get(offset..)?.split(|byte| *byte == 0).next()?;
    Some(String::from_utf8_lossy(bytes).into())
}

fn decode(tracepoints: &[Tracepoint], raw: &[u8]) -> Option<Event> {
    let id = u16::from_ne_bytes(bytes_at(raw, 0)?);
    let Tracepoint {
        meaning, offsets, ..
    } = tracepoints.iter().find(|known| known.id == id)?;
    let number = |field: usize| bytes_at(raw, offsets[field]).map(u32::from_ne_bytes);
    let interrupt = |name: &str| Culprit::new(CauseKind::Interrupt, name);
    Some(match *meaning {
        // The higher bits of the state say that it was preempted.
        Meaning::Switch => Event::Switch {
            name: text_at(raw, offsets[0])?,
            sleeps: number(1)? & 0xff != 0,
        },
        Meaning::Device => {
            // The field's lower half says where the text lies.
            let name = text_at(raw, number(0)? as usize & 0xffff)?;
            Event::Enter(interrupt(&interrupts::public_name(&name)))
        }
        Meaning::Softirq => {
            let name = SOFTIRQS.get(number(0)? as usize).unwrap_or(&"other");
            Event::Enter(Culprit::new(CauseKind::Softirq, name))
        }
        Meaning::Enter(name) => Event::Enter(interrupt(name)),
        Meaning::Untimed(name) => Event::Untimed(interrupt(name)),
        Meaning::Leave => Event::Leave,
    })
}

/// Who is to blame for time in which the kernel saw nothing happen. A thread that spins keeps its CPU out of idle states.
fn below_kernel(spins: bool) -> Culprit {
    let name = match host::hypervisor() {
        Hypervisor::Absent if spins => "the firmware",
        Hypervisor::Absent => "the firmware or an idle state",
        Hypervisor::Unknown => "the host or the firmware",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the host",
    };
    Culprit::new(CauseKind::Host, name)
}

fn open_ring(tracepoints: &[Tracepoint], cpu: usize, bytes: usize) -> Option<SampleRing> {
    let mut ring = SampleRing::open(tracepoints[0].id, cpu, 1, bytes)?;
    for tracepoint in &tracepoints[1..] {
        let added = ring.add(tracepoint.id, cpu);
        if !matches!(tracepoint.meaning, Meaning::Untimed(_)) {
            added?;
        }
    }
    Some(ring)
}

/// One CPU's events, read as far as the delays of the thread that watches it require.
pub struct Trace {
    pub(super) cpu: usize,
    thread: libc::pid_t,
    spins: bool,
    pub below_kernel: Culprit,
    tracepoints: Vec<Tracepoint>,
    ring_bytes: usize,
    /// `None` if it could not be opened again.
    ring: Option<SampleRing>,
    /// These two are since the last `check`.
    is_new: bool,
    has_had_events: bool,
    replay: Replay,
    pub lost_events: u64,
    /// Kept only while a service is followed.
    pub history: Option<History>,
}

impl Trace {
    /// One for each CPU. `None` without the privilege, or in a time namespace, whose clock is not that of the events.
    pub fn open_all(cpus: &[usize], spins: bool) -> Option<Vec<Self>> {
        let tracepoints = tracepoints().filter(|_| !has_shifted_clock())?;
        let below_kernel = below_kernel(spins);
        let open = |cpu: usize, ring_bytes| {
            Some(Self {
                cpu,
                thread: 0,
                spins,
                below_kernel: below_kernel.clone(),
                tracepoints: tracepoints.clone(),
                ring_bytes,
                ring: Some(open_ring(&tracepoints, cpu, ring_bytes)?),
                is_new: true,
                has_had_events: true,
                replay: Replay::default(),
                lost_events: 0,
                history: None,
            })
        };

        // A low limit on locked memory may still allow smaller rings.
        let largest =
            (ALL_RINGS_BYTES / cpus.len().next_power_of_two()).clamp(SMALL_RING_BYTES, RING_BYTES);
        let sizes = std::iter::successors(Some(largest), |bytes| Some(bytes / 2));
        let mut sizes = sizes.take_while(|bytes| *bytes >= rustix::param::page_size());
        sizes.find_map(|bytes| cpus.iter().map(|cpu| open(*cpu, bytes)).collect())
    }

    /// Tells it which thread watches its CPU.
    pub fn of(self, thread: libc::pid_t) -> Self {
        Self { thread, ..self }
    }

    /// The kernel drops a CPU's events when that goes offline, as all but one do in a suspend.
    /// Returns whether they had gone, in which case they are opened anew if that can be done.
    pub fn revive(&mut self) -> bool {
        let has_died = !self.ring.as_ref().is_some_and(SampleRing::is_alive);
        if has_died {
            // Closing a tracepoint's last user is slow, so the old ring stays if there is room for both.
            self.ring = open_ring(&self.tracepoints, self.cpu, self.ring_bytes);
            if self.ring.is_none() {
                self.ring = open_ring(&self.tracepoints, self.cpu, self.ring_bytes);
            }
            self.replay.has_a_hole = true;
            self.is_new = true;
        }
        has_died
    }

    /// To be called now and then. A thread that sleeps makes events, so their absence is suspect.
    /// Returns the ring if it is new. That becomes readable each time that half of it has been written.
    pub fn check(&mut self) -> Option<BorrowedFd<'_>> {
        if !std::mem::take(&mut self.has_had_events) && !self.spins {
            self.revive();
        }
        let is_new = std::mem::take(&mut self.is_new);
        self.ring
            .as_ref()
            .filter(|_| is_new)
            .map(SampleRing::descriptor)
    }

    /// Takes the events until `until_ns` out of the ring. Those after `from_ns` count for a delay that begins then.
    pub fn follow(&mut self, from_ns: i64, until_ns: i64) {
        let replay = &mut self.replay;
        if replay.from_ns != from_ns {
            // The events may have been taken for a delay that turned out to begin at another time.
            let has_a_hole =
                replay.has_a_hole || !replay.is_silent() && replay.reached_ns > from_ns;
            *replay = Replay::new(from_ns, self.spins);
            replay.has_a_hole = has_a_hole;
        }
        let Some(ring) = &mut self.ring else { return };
        self.has_had_events |= ring.drain(until_ns, |entry| match entry {
            RingEntry::Sample {
                process,
                thread,
                time_ns,
                raw,
            } => {
                let running = match bytes_at(raw, 4).map_or(0, i32::from_ne_bytes) {
                    0 => Running::Idle,
                    id => Running::Task {
                        id,
                        pid: (process > 0).then_some(process as u32),
                    },
                };
                if let Some(history) = &mut self.history {
                    let event = decode(&self.tracepoints[..1], raw);
                    let event =
                        event.or(history.wants_another_event(time_ns).then_some(Event::Seen));
                    if let Some(event) = event {
                        history.add(Sighting {
                            time_ns,
                            running,
                            thread: thread as u32,
                            event,
                        });
                    }
                }

                if time_ns < from_ns.saturating_sub(LONGEST_HANDLER_NS) {
                    replay.has_a_hole = false;
                    replay.ending = None;
                } else if let Some(event) = decode(&self.tracepoints, raw) {
                    let is_ours = thread == self.thread && running != Running::Idle;
                    replay.step(
                        time_ns,
                        if is_ours { Running::Ours } else { running },
                        event,
                    );
                }
            }
            RingEntry::Exit { process, parent } => {
                replay.ending = (process > 0).then_some((process as u32, parent as u32));
                if let Some(history) = &mut self.history {
                    history.exits.extend(replay.ending);
                }
            }
            RingEntry::Lost(_) | RingEntry::Full => {
                if let RingEntry::Lost(count) = entry {
                    self.lost_events += count;
                }
                replay.has_a_hole = true;
                self.history.as_mut().map(History::forget);
            }
        });
    }

    /// Who had the CPU in that time. `None` if the events had stopped, since their silence then shows nothing.
    pub fn holders(&mut self, from_ns: i64, to_ns: i64, is_over: bool) -> Option<Holders> {
        self.follow(from_ns, to_ns);
        let replay = std::mem::take(&mut self.replay);
        self.replay.has_a_hole = replay.has_a_hole;
        if replay.is_silent() && self.revive() {
            return None;
        }
        Some(replay.finish(is_over.then_some(to_ns), &self.below_kernel))
    }
}

/// Keeps the tracepoints open between searches. The kernel takes most of a second to close their
/// last user, and this way does so only once. Nothing that is measured while this lives may be
/// published.
pub struct OpenTracepoints {
    _counters: Vec<OwnedFd>,
}

impl OpenTracepoints {
    /// Holds nothing without the privilege, or under a seccomp filter, which might kill for the
    /// call.
    pub fn open() -> Self {
        let may_ask = !sandbox::has_seccomp();
        let open = |tracepoint: Tracepoint| {
            perf::open(perf::event(TRACEPOINT, tracepoint.id.into()), 0, None).ok()
        };
        let all = may_ask.then(tracepoints).flatten().unwrap_or_default();
        Self {
            _counters: all.into_iter().filter_map(open).collect(),
        }
    }
}

/// Tracepoints are stamped with the clock of the initial time namespace, so in another namespace
/// their events would not line up with our gaps.
fn has_shifted_clock() -> bool {
    let offsets = Root::system()
        .text("proc/self/timens_offsets")
        .unwrap_or_default();
    let monotonic = offsets
        .lines()
        .filter_map(|line| line.strip_prefix("monotonic"));
    monotonic
        .flat_map(str::split_whitespace)
        .any(|part| part != "0")
}
