//! How well a machine is protected from one vulnerability, and how two machines differ in that.

use super::mechanism::Mechanism;
use super::table;
use super::words::title;
use latfloor::record::Host;

/// What runs for a status. The user copy barriers are left out, because they run whatever it says.
fn mechanisms_for(host: &Host, name: &str, status: &str) -> Vec<Mechanism> {
    let rows = table::look_up(host, name, status).into_iter();
    rows.map(|(mechanism, _)| mechanism)
        .filter(|mechanism| *mechanism != Mechanism::CopyBarriers)
        .collect()
}

/// Only the start of the status counts, since the rest may call a single variant "Vulnerable".
pub fn protection(host: &Host, name: &str, status: &str) -> &'static str {
    let starts = |words| status.trim_start_matches("KVM: ").starts_with(words);
    if starts("Not affected") {
        "not affected"
    } else if starts("Vulnerable") && !mechanisms_for(host, name, status).is_empty() {
        // The mitigation runs and takes time, but the kernel still reports the machine as vulnerable.
        "partly mitigated"
    } else if starts("Vulnerable")
        || starts("Processor vulnerable")
        || starts("Mitigation: Vulnerable")
    {
        "vulnerable"
    } else if starts("Mitigation") {
        "mitigated"
    } else {
        "unknown"
    }
}

/// What it amounts to when two machines have different statuses for one vulnerability.
pub fn meaning(name: &str, statuses: [&str; 2], hosts: [&Host; 2]) -> String {
    let [a, b] = [0, 1].map(|side| protection(hosts[side], name, statuses[side]));
    let [in_a, in_b] = [0, 1].map(|side| mechanisms_for(hosts[side], name, statuses[side]));
    let titles = |mechanisms: Vec<Mechanism>| match mechanisms[..] {
        [] => "nothing".into(),
        _ => Vec::from_iter(mechanisms.into_iter().map(title)).join(" and "),
    };

    if a != b {
        format!("{a} in A, {b} in B")
    } else if in_a != in_b {
        format!(
            "{a} on both, but A runs {} and B runs {}",
            titles(in_a),
            titles(in_b)
        )
    } else if in_a.into_iter().any(Mechanism::is_a_catch_all) {
        format!("{a} on both, perhaps by different code")
    } else {
        format!("{a} on both, and the same code runs unless a process asks for more")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_statuses_that_both_say_mitigation_are_told_apart_by_their_code() {
        let host = Host::default();
        let said = |name, statuses| meaning(name, statuses, [&host; 2]);

        assert_eq!(
            said("spectre_v2", ["Mitigation: IBRS", "Mitigation: Retpolines"]),
            "mitigated on both, but A runs IBRS and B runs retpolines"
        );
        assert_eq!(
            said(
                "gather_data_sampling",
                ["Mitigation: Microcode", "Mitigation: AVX disabled"]
            ),
            "mitigated on both, perhaps by different code"
        );
    }
}
