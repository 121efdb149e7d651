//! The cost of waking a thread, on the same CPU and on another.

use latfloor::clock::{align_code, monotonic_ns};
use latfloor::harness::parse;
use latfloor::harness::wait::{self, Futex};
use latfloor::prelude::*;
use latfloor::system::scheduling::Policy;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

const HERD: u32 = 64;
/// Longer than a hypervisor polls for a halted CPU, and long enough for deep idle states.
const USUAL_IDLE: Duration = Duration::from_millis(2);

fn futex(bench: &mut Bench, on: On, pause: impl Fn() -> Result) -> Result {
    let futex = shared::<Futex>()?;
    let mailbox = shared::<Mailbox>()?;
    bench.peer_thread(on, || futex.wait(0).and_then(|()| mailbox.post(now())))?;
    bench.sample(|| {
        pause()?;
        let start = futex.wake_a_sleeper()?;
        Ok(mailbox.take()? - start)
    })
}

fn let_it_sleep() -> Result {
    settle();
    Ok(())
}

/// Returns what lets the other CPU fall idle before each sample.
fn idle_pause(bench: &mut Bench) -> Result<impl Fn() -> Result + use<>> {
    /// Below this, our own sleep's lateness would be much of the time.
    const LONGEST_SPIN: Duration = Duration::from_millis(1);

    let time = bench.option::<Duration>("idle")?;
    if let Some(reason) = Policy::current().refusal(time > LONGEST_SPIN) {
        return Err(Stop::Unsupported(reason));
    }
    // Absent means the default, so records without the setting stay comparable.
    if time != USUAL_IDLE {
        bench.setting("idle_ns", time.as_nanos() as u64);
    }
    Ok(move || {
        let until = monotonic_ns() + time.as_nanos() as i64;
        if time > LONGEST_SPIN {
            wait::sleep_until(until)
        } else {
            spin_until(|| monotonic_ns() >= until)
        }
    })
}

fn idle(bench: &mut Bench) -> Result {
    let pause = idle_pause(bench)?;
    futex(bench, On::OtherCpu, pause)
}

/// Each hop is a thread that sleeps until the one before it, on the other CPU, wakes it.
fn chain(bench: &mut Bench) -> Result {
    let hops = bench.option::<u64>("hops")?;
    bench.setting("hops", hops);
    let pause = idle_pause(bench)?;
    let mailbox = shared::<Mailbox>()?;
    let links: Vec<&Futex> = (0..hops).map(|_| shared()).collect::<Result<_>>()?;

    for (hop, &own) in links.iter().enumerate() {
        let on = if hop % 2 == 0 {
            On::OtherCpu
        } else {
            On::SameCpu
        };
        let next = links.get(hop + 1).copied();
        bench.peer_thread(on, move || {
            own.wait(0)?;
            match next {
                Some(next) => next.wake_a_sleeper().map(drop),
                None => mailbox.post(now()),
            }
        })?;
    }

    bench.sample(|| {
        pause()?;
        let start = links[0].wake_a_sleeper()?;
        Ok(mailbox.take()? - start)
    })
}

fn pipe(bench: &mut Bench, on: On) -> Result {
    let new_pipe = || std::io::pipe().or_unsupported("make a pipe");
    let (requests, request) = new_pipe()?;
    let (replies, reply) = new_pipe()?;
    let mut token = [0; 4];
    bench.peer_process(on, || {
        wait::read_exact(&requests, &mut token)?;
        wait::write(&reply, &token)
    })?;
    let mut sequence = 0u32;
    bench.sample(|| {
        sequence = sequence.wrapping_add(1);
        let (ticks, outcome) = timed(
            #[inline(always)]
            || {
                wait::write(&request, &sequence.to_ne_bytes())?;
                wait::read_exact(&replies, &mut token)
            },
        );
        outcome?;
        prove(token == sequence.to_ne_bytes(), "another token came back").map(|()| ticks)
    })
}

fn spin(bench: &mut Bench) -> Result {
    let line = &shared::<Futex>()?.0;
    let hand_over = |number: u32| line.store(number.wrapping_add(1), Release);
    bench.peer_thread(On::OtherCpu, move || {
        // The peer's turns are timed too, so it stays in this loop until the case is over.
        let mut theirs = 1u32;
        align_code();
        loop {
            spin_until(|| line.load(Acquire) == theirs)?;
            hand_over(theirs);
            theirs = theirs.wrapping_add(2);
        }
    })?;
    let mut ours = 0u32;
    bench.time_batched(
        10,
        2,
        #[inline(always)]
        || {
            hand_over(ours);
            ours = ours.wrapping_add(2);
            spin_until(|| line.load(Acquire) == ours)
        },
        |outcome| outcome,
    )
}

#[derive(Default)]
struct Herd {
    generation: Futex,
    items: AtomicU32,
    winners: AtomicU32,
    awake: AtomicU32,
    last_one: Mailbox,
}

fn herd(bench: &mut Bench) -> Result {
    let herd = shared::<Herd>()?;
    for _ in 0..HERD {
        let mut seen = 0;
        bench.peer_thread(On::SameCpu, move || {
            herd.generation.wait(seen)?;
            let generation = herd.generation.0.load(Acquire);
            if std::mem::replace(&mut seen, generation) == generation {
                return Ok(());
            }
            herd.winners.fetch_add(herd.items.swap(0, AcqRel), Relaxed);
            if herd.awake.fetch_add(1, AcqRel) + 1 == HERD {
                herd.last_one.post(now())
            } else {
                Ok(())
            }
        })?;
    }
    let mut incomplete = 0;
    bench.sample(|| {
        loop {
            herd.awake.store(0, Relaxed);
            herd.items.store(1, Relaxed);
            let start = opening_stamp();
            herd.generation.0.fetch_add(1, Release);
            let woken = herd.generation.wake(HERD)?;
            let end = herd.last_one.take()?;
            prove(
                herd.winners.swap(0, Relaxed) == 1,
                "the item did not go to exactly one waiter",
            )?;
            // With a waiter not yet back asleep, that was a smaller herd.
            if woken == HERD {
                return Ok(end - start);
            }
            incomplete += 1;
            wait::yield_cpu();
        }
    })?;

    bench.count("herds", bench.operations() + incomplete);
    bench.count("incomplete_herds", incomplete);
    if incomplete > 3 * bench.operations() {
        return Err(Stop::unsupported(
            "most herds were incomplete, with a waiter not yet asleep; use an idle CPU",
        ));
    }
    Ok(())
}

fn main() -> ExitCode {
    let wake = "wake, one way";
    let round_trip = "round trip";
    let local = "the scheduler and the switch";
    let remote = "inter-processor interrupts, idle states and halt polling";
    Probe::new("wake", "Waking", "Waking a thread")
        .option(
            ["idle", "TIME"],
            Some("2ms"),
            "How long the other CPU is idle before a wake",
            |text: &str| {
                parse::duration(text, &(Duration::from_micros(1)..=Duration::from_secs(1)))
            },
        )
        .only_for(&["idle", "chain"])
        .option(["hops", "N"], Some("4"), "How many threads a chain wakes in turn", |text: &str| parse::count(text, &(1..=64)))
        .only_for(&["chain"])
        .case(
            CaseSpec::new(
                "futex",
                wake,
                "from the wake call to the sleeper running, on the same CPU",
                |bench| futex(bench, On::SameCpu, || Ok(())),
            )
            .moved_by(local)
            .varies_with(unseen::SCHEDULER)
            .blocks(),
        )
        .case(
            CaseSpec::new(
                "futex-cross",
                wake,
                "the same on another CPU, which has only just gone idle",
                |bench| futex(bench, On::OtherCpu, let_it_sleep),
            )
            .moved_by(remote)
            .varies_with(unseen::IDLE_STATES)
            .two_cpus()
            .blocks()
            .with_reference(),
        )
        .case(
            CaseSpec::new(
                "pipe",
                round_trip,
                "a round trip through pipes between two processes on one CPU",
                |bench| pipe(bench, On::SameCpu),
            )
            .moved_by(local)
            .blocks()
            .with_reference(),
        )
        .case(
            CaseSpec::new(
                "pipe-cross",
                round_trip,
                "the same between two CPUs",
                |bench| pipe(bench, On::OtherCpu),
            )
            .moved_by(remote)
            .varies_with(unseen::IDLE_STATES)
            .two_cpus()
            .blocks(),
        )
        .case(
            CaseSpec::new(
                "spin",
                "hand-over, one way",
                "a value handed between two spinning CPUs by a store and a load, so its cache line crosses twice",
                spin,
            )
            .moved_by("the core-to-core latency, which in a VM depends on where the host puts the CPUs")
            .varies_with(unseen::CACHE_LINES)
            .two_cpus(),
        )
        .case(
            CaseSpec::new(
                "idle",
                wake,
                "a futex wake after the other CPU has slept for --idle (2 ms)",
                idle,
            )
            .moved_by("deep idle states, and the host's scheduler")
            .two_cpus()
            .blocks()
            .waits()
            .varies_with(unseen::IDLE_STATES)
            .weight(10),
        )
        .case(
            CaseSpec::new(
                "chain",
                "chain",
                "a request passed through --hops (4) sleeping threads on two CPUs, after --idle (2 ms)",
                chain,
            )
            .moved_by(remote)
            .two_cpus()
            .blocks()
            .waits()
            .varies_with(unseen::IDLE_STATES)
            .weight(10),
        )
        .case(
            CaseSpec::new(
                "herd",
                "herd",
                "from waking 64 waiters for one item until the last has run, on one CPU",
                herd,
            )
            .moved_by(local)
            .blocks()
            .weight(2),
        )
        .main()
}
