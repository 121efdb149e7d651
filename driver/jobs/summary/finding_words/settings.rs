//! Only for `jobs/explain`, until it uses `findings::loopback::Loopback`.

use crate::jobs::summary::findings::evidence::LoopbackSetting;

/// What to do about the settings that may be slowing loopback.
pub fn loopback_action(candidates: &[LoopbackSetting]) -> &'static str {
    let is_steered = candidates.contains(&LoopbackSetting::PacketSteering);
    let is_filtered = candidates
        .iter()
        .any(|setting| matches!(setting, LoopbackSetting::Firewall { .. }));
    let is_tracked = candidates.contains(&LoopbackSetting::ConnectionTracking);
    match (is_filtered, is_steered) {
        (false, true) if is_tracked => "Take connection tracking and packet steering off loopback",
        (false, false) if is_tracked => "Take connection tracking off loopback",
        (true, true) => "Take the firewall and packet steering off loopback",
        (true, false) => "Take the firewall off loopback",
        (false, true) => "Turn off packet steering on loopback",
        (false, false) => "Find what slows loopback in this network namespace",
    }
}
