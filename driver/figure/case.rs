//! What every decision needs to know of a case before it reads its figures.

use crate::store::selection;
use latfloor::record::{Case, Host, Hypervisor, Implementation, Record, differ};
use latfloor::statistics::order::median;

/// The first two releases did not record whether a case is steady. These of their cases are not.
const VARIABLE_IN_OLD_RECORDS: [&str; 33] = [
    "getpid/empty",
    "mitigation/branch-history",
    "coroutine/cold",
    "wake/futex-cross",
    "wake/pipe-cross",
    "wake/spin",
    "wake/idle",
    "signal/cross",
    "sleep/default",
    "sleep/tight",
    "sleep/periodic",
    "jitter/gaps",
    "fault/huge",
    "fault/shootdown",
    "memory/l3",
    "memory/dram",
    "memory/dram-huge",
    "memory/chase",
    "cores/pairs",
    "printf/buffered",
    "printf/format",
    "printf/tty",
    "printf/first",
    "tcp/blocking",
    "tcp/spinning",
    "socket/unix",
    "socket/udp",
    "uring/sqpoll",
    "uring/read",
    "uring/handoff",
    "poll/poll-10000",
    "fsync/append",
    "fsync/overwrite",
];

/// The cases that do no work, and show what the measuring loop itself costs.
const CONTROLS: [&str; 2] = ["getpid/empty", "mitigation/plain"];

/// Whether the case depends only on what the witnesses see.
pub fn is_steady(case: &Case) -> bool {
    case.steady
        .unwrap_or_else(|| !VARIABLE_IN_OLD_RECORDS.contains(&selection::unswept(&case.id)))
}

/// Whether the case is there to check latfloor's method, and not to describe the machine.
pub fn checks_the_method(case: &Case) -> bool {
    case.implementation == Implementation::C || is_control(&case.id)
}

pub fn is_control(id: &str) -> bool {
    CONTROLS.contains(&id)
}

/// Earlier releases gave a figure, with a warning, for a case that had missed its cache and timed
/// another level. That figure is not valid.
pub fn missed_its_cache(record: &Record, case: &Case) -> bool {
    // The releases that did not record `steady` often said this of L2 when it was not so.
    let is_doubtful = case.steady.is_none() && case.id == "memory/l2";
    let mut warnings = record.warnings.iter();
    !is_doubtful
        && warnings.any(|warning| {
            warning.code == "missed-level" && warning.case.as_ref() == Some(&case.id)
        })
}

/// Whether a case's syncs went only to memory, so that its figure is not a disk's.
pub fn reached_no_disk(record: &Record, id: &str) -> bool {
    record.warnings.iter().any(|warning| {
        ["tmpfs", "no-device"].contains(&&*warning.code) && warning.case.as_deref() == Some(id)
    })
}

/// Whether it has no figure because its loads missed a shared cache. The host's other guests decide
/// that, so it must not fail a check. These words are those of lat-memory and of its reference.
pub fn was_crowded_out(case: &Case) -> bool {
    let reason = case.reason.as_deref().unwrap_or_default();
    !is_steady(case) && reason.contains("too slow to be hits")
}

/// The share of the run in which a neighbour was using the case's cores.
/// `None` in a record without witnesses.
pub fn share_beside_neighbour(record: &Record, case: &Case) -> Option<f64> {
    let witnesses = record.witnesses.as_ref()?;
    // A run that never saw an empty core can't give a share.
    let own = witnesses.shared.unwrap_or(1.0);
    let peers = witnesses.peer_shared.filter(|_| case.cpus.len() > 1);
    Some(own.max(peers.unwrap_or(0.0)))
}

/// How far apart the case's CPUs were in most of its rounds. The matrix has no witness, since that is what it times. In
/// a guest it shows where the host has put the CPUs for the moment, and on bare metal it is the machine's own.
pub fn core_to_core_ns(record: &Record, case: &Case) -> Option<f64> {
    let shows_placement =
        case.matrix.is_some() && matches!(record.host.runs_on(), Hypervisor::Named(_));
    median(
        case.rounds
            .iter()
            .filter_map(|round| match shows_placement {
                true => round.ns.p50,
                false => round.core_to_core_ns,
            }),
    )
}

/// The ids of the probes' cases for which something holds.
pub fn ids_where(record: &Record, holds: impl Fn(&Case) -> bool) -> Vec<String> {
    let chosen = |case: &&Case| case.implementation == Implementation::Rust && holds(case);
    let cases = record.cases.iter().filter(chosen);
    cases.map(|case| case.id.clone()).collect()
}

/// Whether the user brought the case, or named it by its id. Such a case must never pass for lack of proof.
pub fn is_users_choice(id: &str, filters: &[String]) -> bool {
    let names = |filter: &String| [id, selection::unswept(id)].contains(&filter.as_str());
    selection::is_users_own(id) || filters.iter().any(names)
}

/// Whether cycles on one host can be compared with cycles on the other.
pub fn is_same_cpu_model(a: &Host, b: &Host) -> bool {
    !differ(&a.arch, &b.arch) && !differ(&a.cpu, &b.cpu) && !differ(&a.cpu_id, &b.cpu_id)
}
