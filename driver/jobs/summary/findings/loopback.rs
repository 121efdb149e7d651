//! The settings that may slow the packets on loopback. No figure can tell which of them is to blame.

use super::finding::Finding;
use crate::figure::lookup::{alike, measured};
use latfloor::record::{Host, Record, Setting};
use latfloor::term::units::{number, plural, time};

/// With no firewall, a loopback TCP round trip takes about this many times as long as one through
/// pipes.
const TCP_PER_PIPE: f64 = 2.5;

/// What is in effect on a host. Each is `None` where it could not be seen.
pub struct Loopback {
    firewall_rules: Option<u64>,
    is_tracked: Option<bool>,
    is_steered: Option<bool>,
}

impl Loopback {
    pub fn of(host: &Host) -> Self {
        let rules = host.setting(Setting::NetfilterRules);
        let is_on = |setting| host.setting(setting).map(|value| value == "on");
        Self {
            firewall_rules: rules.map(|_| host.count(Setting::NetfilterRules)),
            is_tracked: is_on(Setting::ConnectionTracking),
            is_steered: is_on(Setting::PacketSteering),
        }
    }

    pub fn action(&self) -> &'static str {
        let is_filtered = self.firewall_rules > Some(0);
        match (
            is_filtered,
            self.is_tracked == Some(true),
            self.is_steered == Some(true),
        ) {
            (true, _, true) => "Take the firewall and packet steering off loopback",
            (true, _, false) => "Take the firewall off loopback",
            (false, true, true) => "Take connection tracking and packet steering off loopback",
            (false, true, false) => "Take connection tracking off loopback",
            (false, false, true) => "Turn off packet steering on loopback",
            (false, false, false) => "Find what slows loopback in this network namespace",
        }
    }

    /// The name of each setting, and how to undo it.
    fn suspects(&self) -> (Vec<String>, Vec<&'static str>) {
        let mut suspects = Vec::new();
        if let Some(rules @ 1..) = self.firewall_rules {
            suspects.push((
                format!("a firewall with {}", plural(rules, "rule")),
                "accept loopback in the firewall's first rule, with iptables -I INPUT -i lo -j ACCEPT and \
                 iptables -I OUTPUT -o lo -j ACCEPT, or in nftables with iif lo accept and oif lo accept",
            ));
        }
        if self.is_tracked == Some(true) {
            let remedy = "iptables -t raw -I OUTPUT -o lo -j NOTRACK";
            suspects.push(("connection tracking".into(), remedy));
        }
        if self.is_steered == Some(true) {
            let remedy = "write 0 to rps_cpus and rps_flow_cnt in /sys/class/net/lo/queues/rx-0";
            suspects.push(("packet steering (RPS)".into(), remedy));
        }
        suspects.into_iter().unzip()
    }

    /// What could not be ruled out. No record shows the last ones.
    fn unseen(&self) -> String {
        let unseen = [
            self.firewall_rules
                .is_none()
                .then_some("a firewall (only root can list its rules)"),
            self.is_tracked.is_none().then_some("connection tracking"),
            self.is_steered.is_none().then_some("packet steering"),
            Some(
                "a tc qdisc or filter on lo, a BPF program, a packet capture or a sysctl under net",
            ),
        ];
        Vec::from_iter(unseen.into_iter().flatten()).join(", ")
    }

    /// How to carry out the action.
    pub fn remedies(&self) -> String {
        let (_, remedies) = self.suspects();
        if remedies.is_empty() {
            return format!("no cause was seen, so look for {}", self.unseen());
        }
        let remedies = remedies.join("; ");
        format!("{remedies}. If that saves less, look for {}", self.unseen())
    }
}

pub fn slow_loopback(record: &Record) -> Option<Finding> {
    let ([tcp, pipe], _) = alike(record, ["tcp/local", "wake/pipe"])?;
    let size = measured(record, "tcp/local")?.settings.get("size");
    let is_small = size.and_then(|size| size.as_u64()) <= Some(1024);
    if !is_small || tcp <= 1.2 * TCP_PER_PIPE * pipe {
        return None;
    }

    let loopback = Loopback::of(&record.host);
    let code = match loopback.firewall_rules {
        Some(20..) => "firewall",
        _ if loopback.is_steered == Some(true) => "packet-steering",
        _ => return None,
    };
    let (names, _) = loopback.suspects();
    let evidence = format!(
        "A TCP round trip on one CPU takes {}. That is {} times as long as one through pipes, \
         where up to {TCP_PER_PIPE} is usual. Loopback here passes through {}. What could not be seen may \
         add to it: {}. To measure the saving, run latfloor explain netns.",
        time(tcp),
        number(tcp / pipe),
        names.join(", and "),
        loopback.unseen()
    );
    let finding = Finding::untested(code, loopback.action(), &evidence);
    Some(finding.with_effect(tcp - TCP_PER_PIPE * pipe))
}
