//! The time from an io_uring submission, or from the event that it waits for, to its completion.

use io_uring::{IoUring, opcode, squeue, types};
use latfloor::harness::wait::{self, Futex};
use latfloor::prelude::*;
use latfloor::system::files::Root;
use latfloor::system::{cpus, process, sandbox};
use rustix::fs::OFlags;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::AtomicBool;

const NO_POLLING: &str =
    "this kernel's io_uring reads a pipe through a worker, which adds a wake; it needs Linux 5.15";

struct Ring {
    ring: IoUring,
    sequence: u64,
}

// Inlined, because each return that follows a system call is mispredicted under some mitigations.
impl Ring {
    fn new(polling_cpu: Option<usize>) -> Result<Self> {
        // At 1, the sysctl still lets root through.
        let refusing = if rustix::process::geteuid().is_root() {
            2
        } else {
            1
        };
        let remedy = &sandbox::remedy_for_refusal("kernel.io_uring_disabled", refusing);
        // Some filters kill the caller, so under any filter a child goes first.
        if sandbox::has_seccomp() {
            let trial =
                process::fork(|| i32::from(IoUring::new(1).is_err())).and_then(process::reap);
            if trial.is_ok_and(|status| status.signal() == Some(libc::SIGSYS)) {
                return Err(Stop::Unsupported(format!(
                    "a seccomp filter kills whoever asks for a ring; {remedy}"
                )));
            }
        }
        let mut ring = IoUring::new(8).or_advise("set up io_uring", remedy)?;
        if let Some(cpu) = polling_cpu {
            let polled = IoUring::builder()
                .setup_sqpoll(1000)
                .setup_sqpoll_cpu(cpu as u32)
                .build(8);
            ring = polled.or_advise("start a polling thread", "it needs Linux 5.11")?;
        }
        ring.submit().or_advise("enter a ring", remedy)?;
        Ok(Self { ring, sequence: 0 })
    }

    #[inline(always)]
    fn push(&mut self, entry: squeue::Entry) -> Result {
        self.sequence += 1;
        // SAFETY: the only buffer that an entry names is never freed.
        prove(
            unsafe { self.ring.submission().push(&entry.user_data(self.sequence)) }.is_ok(),
            "the queue is full",
        )
    }

    /// Submits what was pushed, sleeps until it completes, and returns its result.
    #[inline(always)]
    fn complete(&mut self) -> Result<i32> {
        loop {
            blocking("enter the ring", || self.ring.submit_and_wait(1))?;
            if let Some(result) = self.pop()? {
                return Ok(result);
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Result<Option<i32>> {
        let Some(completion) = self.ring.completion().next() else {
            return Ok(None);
        };
        prove(
            completion.user_data() == self.sequence,
            "another request completed",
        )?;
        if completion.result() == -libc::EINVAL {
            return Err(Stop::unsupported(
                "this kernel's io_uring lacks the request; it needs Linux 5.6",
            ));
        }
        Ok(Some(completion.result()))
    }
}

fn kernel_threads(prefix: &str) -> Vec<libc::pid_t> {
    let root = Root::system();
    let named = |id: &String| {
        root.text(&format!("proc/self/task/{id}/comm"))
            .is_some_and(|name| name.starts_with(prefix))
    };
    root.names_in("proc/self/task")
        .into_iter()
        .filter(named)
        .filter_map(|id| id.parse().ok())
        .collect()
}

/// io_uring's threads don't inherit a pin, so the pin is checked on the thread itself.
fn check_kernel_thread(prefix: &str, cpu: usize) -> Result {
    let threads = kernel_threads(prefix);
    match threads.iter().all(|thread| cpus::is_pinned(*thread, cpu)) {
        _ if threads.is_empty() => Err(Stop::unsupported(
            "can't find io_uring's thread to check its pin; it needs procfs and Linux 5.12",
        )),
        true => Ok(()),
        false => Err(Stop::unsupported(
            "the pin of io_uring's thread did not take",
        )),
    }
}

fn time_nops(bench: &mut Bench, nop: impl FnMut() -> Result<i32>) -> Result {
    bench.time(nop, |result| prove(result? == 0, "the request failed"))
}

fn inline(bench: &mut Bench) -> Result {
    let mut ring = Ring::new(None)?;
    time_nops(
        bench,
        #[inline(always)]
        || {
            ring.push(opcode::Nop::new().build())?;
            ring.complete()
        },
    )
}

fn through_worker(bench: &mut Bench) -> Result {
    let mut ring = Ring::new(None)?;
    let cpu = bench.cpu(On::SameCpu)?;
    const REGISTER_WORKER_AFFINITY: libc::c_uint = 17;
    let mask = cpus::mask_of(&[cpu]);
    // SAFETY: the kernel reads at most the given size from `mask`.
    let pinned = unsafe {
        libc::syscall(
            libc::SYS_io_uring_register,
            ring.ring.as_raw_fd(),
            REGISTER_WORKER_AFFINITY,
            mask.as_ptr(),
            size_of_val(&mask),
        )
    };
    checked(pinned).or_advise("pin io_uring's workers", "it needs Linux 5.14")?;
    // At a limit on processes the kernel can't start its worker, and would cancel the request or
    // retry for a while.
    process::fork(|| 0)
        .and_then(process::reap)
        .or_unsupported("start a worker")?;
    time_nops(
        bench,
        #[inline(always)]
        || {
            ring.push(opcode::Nop::new().build().flags(squeue::Flags::ASYNC))?;
            ring.complete()
        },
    )?;
    check_kernel_thread("iou-wrk", cpu)
}

fn through_polling_thread(bench: &mut Bench) -> Result {
    let cpu = bench.cpu(On::OtherCpu)?;
    let mut ring = Ring::new(Some(cpu))?;
    time_nops(
        bench,
        #[inline(always)]
        || {
            ring.push(opcode::Nop::new().build())?;
            // Dropping a queue would write to the cache line that the polling thread is about to use.
            if ManuallyDrop::new(ring.ring.submission()).need_wakeup() {
                blocking("wake the polling thread", || ring.ring.submit())?;
            }
            spin_until(|| !ManuallyDrop::new(ring.ring.completion()).is_empty())?;
            Ok(ring.pop()?.unwrap_or(-1))
        },
    )?;
    check_kernel_thread("iou-sqp", cpu)
}

/// Keeps a read pending on a pipe while the other CPU writes its stamp into it. `finish` gives the
/// closing stamp.
fn reads(bench: &mut Bench, mut ring: Ring, mut finish: impl FnMut() -> Result<Ticks>) -> Result {
    let (reader, writer) = std::io::pipe().or_unsupported("make a pipe")?;
    // Before Linux 6.4, io_uring polls a pipe only if it can't block, and otherwise uses a worker.
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK).or_unsupported("set up a pipe")?;
    let pending = shared::<AtomicBool>()?;
    let written = shared::<std::sync::atomic::AtomicI64>()?;
    bench.peer_thread(On::OtherCpu, move || {
        spin_until(|| pending.load(Acquire))?;
        pending.store(false, Relaxed);
        settle();
        wait::write(&writer, &opening_stamp().to_ne_bytes())
    })?;
    let read = opcode::Read::new(types::Fd(reader.as_raw_fd()), written.as_ptr().cast(), 8).build();
    bench.sample(|| {
        ring.push(read.clone())?;
        blocking("submit", || ring.ring.submit())?;
        let early = ring.pop()?;
        if early == Some(-libc::EAGAIN) {
            return Err(Stop::unsupported(NO_POLLING));
        }
        prove(early.is_none(), "the read did not wait")?;
        pending.store(true, Release);
        let length = ring.complete()?;
        let end = finish()?;
        prove(length == 8, "the stamp did not arrive").map(|()| end - written.load(Acquire))
    })?;
    if kernel_threads("iou-wrk").is_empty() {
        Ok(())
    } else {
        Err(Stop::unsupported(NO_POLLING))
    }
}

fn handoff(bench: &mut Bench) -> Result {
    let ring = Ring::new(None)?;
    let work = shared::<Futex>()?;
    let mailbox = shared::<Mailbox>()?;
    bench.peer_thread(On::SameCpu, || {
        work.wait(0).and_then(|()| mailbox.post(now()))
    })?;
    reads(bench, ring, || {
        work.wake_a_sleeper().and_then(|_| mailbox.take())
    })
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "completion", about, measure).moved_by(moved_by)
    };
    Probe::new(
        "uring",
        "Input and output",
        "Completing an io_uring request",
    )
    .case(
        case(
            "nop",
            "a no-op from submission to completion, inline",
            inline,
            "kernel entry",
        )
        .with_reference(),
    )
    .case(
        case(
            "async",
            "the same through a kernel worker on the same CPU",
            through_worker,
            "two thread switches",
        )
        .with_reference()
        .blocks(),
    )
    .case(
        case(
            "sqpoll",
            "the same through a polling thread on the other CPU",
            through_polling_thread,
            "the core-to-core latency",
        )
        .varies_with(unseen::CACHE_LINES)
        .with_reference()
        .two_cpus(),
    )
    .case(
        case(
            "read",
            "from a write on the other CPU to the completion of a pending read",
            |bench| reads(bench, Ring::new(None)?, || Ok(now())),
            "waking an idle CPU",
        )
        .varies_with(unseen::IDLE_STATES)
        .with_reference()
        .two_cpus(),
    )
    .case(
        case(
            "handoff",
            "as read, then on to a worker asleep on a futex on the same CPU",
            handoff,
            "the same, and a thread switch",
        )
        .varies_with(unseen::IDLE_STATES)
        .two_cpus(),
    )
    .main()
}
