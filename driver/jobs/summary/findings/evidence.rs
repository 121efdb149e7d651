//! Only for `jobs/explain`, until it uses `loopback::Loopback`.

use latfloor::record::{Host, Setting};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LoopbackSetting {
    Firewall { rules: u64 },
    UnknownFirewall,
    ConnectionTracking,
    PacketSteering,
}

/// The settings that are in effect on a host, and could slow its loopback.
pub fn on_loopback(host: &Host) -> Vec<LoopbackSetting> {
    let is_on = |setting| host.setting(setting) == Some("on");
    let rules = host.count(Setting::NetfilterRules);
    let all = [
        (rules > 0, LoopbackSetting::Firewall { rules }),
        (
            is_on(Setting::ConnectionTracking),
            LoopbackSetting::ConnectionTracking,
        ),
        (
            is_on(Setting::PacketSteering),
            LoopbackSetting::PacketSteering,
        ),
        (
            host.setting(Setting::NetfilterRules).is_none(),
            LoopbackSetting::UnknownFirewall,
        ),
    ];
    all.into_iter()
        .filter_map(|(holds, setting)| holds.then_some(setting))
        .collect()
}
