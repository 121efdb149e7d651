//! The kernel's own account of a CPU, from its tracepoints.

use super::replay::Event;
use crate::record::{CauseKind, Culprit};
use crate::system::files::Root;
use crate::system::perf::{self, RingEntry, SampleRing, TRACEPOINT, bytes_at};
use crate::system::{interrupts, sandbox, tasks, tracefs};
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

/// In the kernel's order.
const SOFTIRQS: [&str; 10] = [
    "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU",
];
const MOST_TASKS_KNOWN: usize = 1024;
pub const RING_BYTES: usize = 256 << 10;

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
        &["prev_pid", "next_pid", "next_comm", "prev_comm"],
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
pub struct Tracepoint {
    id: u16,
    meaning: Meaning,
    offsets: Vec<usize>,
}

/// Those that this kernel has. `None` without the essential ones.
pub fn tracepoints() -> Option<Vec<Tracepoint>> {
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

/// What the events say of a task that had the CPU.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TracedTask {
    /// The name that it had last, which is that of the program that it ran.
    pub name: String,
    /// Its process, as our namespace numbers it.
    pub pid: Option<u32>,
    /// Known if it ended.
    pub parent: Option<u32>,
}

/// The tasks that had the CPU, by a key that stands for them in the events.
#[derive(Default)]
pub struct TracedTasks {
    pub by_key: BTreeMap<String, TracedTask>,
    running: Option<String>,
}

impl TracedTasks {
    fn running(&mut self) -> Option<&mut TracedTask> {
        self.by_key.get_mut(self.running.as_ref()?)
    }

    fn note_ids(&mut self, process: libc::pid_t, parent: libc::pid_t) {
        let known = |id: libc::pid_t| u32::try_from(id).ok().filter(|id| *id > 0);
        if let Some(task) = self.running() {
            task.pid = task.pid.or(known(process));
            task.parent = task.parent.or(known(parent));
        }
    }

    fn switch_out(&mut self, name: Option<String>) {
        if let Some((task, name)) = self.running().zip(name) {
            task.name = name;
        }
        self.running = None;
    }

    fn switch_in(&mut self, global_id: i32, name: String) -> Culprit {
        let key = global_id.to_string();
        self.by_key.entry(key.clone()).or_default().name = name;
        self.running = Some(key.clone());
        Culprit::new(CauseKind::Task, &key)
    }
}

struct Decoder {
    /// If this is set, tasks are told apart by their ids, and nothing is read from `/proc`.
    tasks: Option<TracedTasks>,
    tracepoints: Vec<Tracepoint>,
    /// Tracepoints number tasks as the first namespace does, so ours is learnt from a switch.
    own_global_id: Option<i32>,
    /// By id and name, since a program may get the id of a thread that has gone.
    is_kernels: BTreeMap<(i32, String), bool>,
}

impl Decoder {
    fn task(&mut self, id: i32, name: String) -> Culprit {
        if let Some(tasks) = &mut self.tasks {
            return tasks.switch_in(id, name);
        }
        if self.is_kernels.len() > MOST_TASKS_KNOWN {
            self.is_kernels.clear();
        }
        let look_up = || match tasks::read(&Root::system(), &format!("proc/{id}")) {
            Some(task) if task.name.starts_with(&name) => task.is_kernels,
            _ => tasks::is_known_kernel_name(&name),
        };
        let is_kernels = *self
            .is_kernels
            .entry((id, name.clone()))
            .or_insert_with(look_up);
        tasks::culprit(&name, is_kernels)
    }

    fn decode(&mut self, raw: &[u8], is_ours: bool) -> Option<Event> {
        let id = u16::from_ne_bytes(bytes_at(raw, 0)?);
        let Tracepoint {
            meaning, offsets, ..
        } = self.tracepoints.iter().find(|known| known.id == id)?;
        let number = |field: usize| bytes_at(raw, offsets[field]).map(i32::from_ne_bytes);
        let interrupt = |name: &str| Culprit::new(CauseKind::Interrupt, name);
        Some(match *meaning {
            Meaning::Switch => {
                if is_ours {
                    self.own_global_id = number(0);
                }
                if let Some(tasks) = &mut self.tasks {
                    tasks.switch_out(text_at(raw, offsets[3]));
                }
                match number(1)? {
                    0 => Event::Idle,
                    next if Some(next) == self.own_global_id => Event::Switch(None),
                    next => {
                        let name = text_at(raw, offsets[2])?;
                        Event::Switch(Some(self.task(next, name)))
                    }
                }
            }
            // The field's lower half says where the text lies.
            Meaning::Device => Event::Enter(interrupt(&interrupts::public_name(&text_at(
                raw,
                number(0)? as usize & 0xffff,
            )?))),
            Meaning::Softirq => Event::Enter(Culprit::new(
                CauseKind::Softirq,
                SOFTIRQS.get(number(0)? as usize).unwrap_or(&"other"),
            )),
            Meaning::Enter(name) => Event::Enter(interrupt(name)),
            Meaning::Untimed(name) => Event::Untimed(interrupt(name)),
            Meaning::Leave => Event::Leave,
        })
    }
}

pub struct Trace {
    ring: SampleRing,
    decoder: Decoder,
    pub lost_events: u64,
}

impl Trace {
    /// `None` without the privilege.
    pub fn open(tracepoints: &[Tracepoint], cpu: usize, ring_bytes: usize) -> Option<Self> {
        let mut ring = SampleRing::open(tracepoints[0].id, cpu, 1, ring_bytes)?;
        for tracepoint in &tracepoints[1..] {
            let added = ring.add(tracepoint.id, cpu);
            if !matches!(tracepoint.meaning, Meaning::Untimed(_)) {
                added?;
            }
        }
        let decoder = Decoder {
            tracepoints: tracepoints.into(),
            tasks: None,
            own_global_id: None,
            is_kernels: BTreeMap::new(),
        };
        Some(Self {
            ring,
            decoder,
            lost_events: 0,
        })
    }

    pub fn skip(&mut self) {
        self.ring.skip();
    }

    /// As `events`, with a key in place of each task's name.
    pub fn events_by_task(&mut self, thread: libc::pid_t) -> (Vec<(i64, Event)>, TracedTasks) {
        self.decoder.tasks = Some(TracedTasks::default());
        let events = self.events(thread);
        (events, self.decoder.tasks.take().unwrap_or_default())
    }

    /// What has happened since the last call. `thread` is the one that watches this CPU.
    pub fn events(&mut self, thread: libc::pid_t) -> Vec<(i64, Event)> {
        let mut events = Vec::new();
        self.ring.drain(|entry| match entry {
            RingEntry::Sample {
                process,
                thread: running,
                time_ns,
                raw,
            } => {
                if let Some(tasks) = &mut self.decoder.tasks {
                    tasks.note_ids(process, 0);
                }
                events.extend(
                    self.decoder
                        .decode(raw, running == thread)
                        .map(|event| (time_ns, event)),
                );
            }
            RingEntry::Exit { process, parent } => {
                if let Some(tasks) = &mut self.decoder.tasks {
                    tasks.note_ids(process, parent);
                }
            }
            RingEntry::Lost(count) => self.lost_events += count,
            RingEntry::Full => events.push((0, Event::Lost)),
        });
        events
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
pub fn has_shifted_clock() -> bool {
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
