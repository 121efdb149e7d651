//! The settings that may slow the packets on loopback. No figure can tell which of them is to blame.

use super::finding::Finding;
use crate::figure::lookup::{alike, measured};
use latfloor::record::{Host, Record, Setting};
use latfloor::term::units::{number, plural, time};

/// With no firewall, a loopback TCP round trip takes about this many times as long as one through
/// pipes.
const TCP_PER_PIPE: f64 = 2.5;

/// What is in effect on a host.
pub struct Loopback {
    /// It takes root to list them.
    firewall_rules: Option<u64>,
    is_tracked: bool,
    is_steered: bool,
}

impl Loopback {
    pub fn of(host: &Host) -> Self {
        let rules = host.setting(Setting::NetfilterRules);
        Self {
            firewall_rules: rules.map(|_| host.count(Setting::NetfilterRules)),
            is_tracked: host.setting(Setting::ConnectionTracking) == Some("on"),
            is_steered: host.setting(Setting::PacketSteering) == Some("on"),
        }
    }

    pub fn action(&self) -> &'static str {
        let is_filtered = self.firewall_rules > Some(0);
        match (is_filtered, self.is_tracked, self.is_steered) {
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
        if self.is_tracked {
            let remedy = "iptables -t raw -I OUTPUT -o lo -j NOTRACK";
            suspects.push(("connection tracking".into(), remedy));
        }
        if self.is_steered {
            let remedy = "write 0 to /sys/class/net/lo/queues/rx-0/rps_cpus";
            suspects.push(("packet steering (RPS)".into(), remedy));
        }
        if self.firewall_rules.is_none() {
            let remedy = "run this as root, which can see whether there is a firewall";
            suspects.push((
                "perhaps a firewall, which only root can list".into(),
                remedy,
            ));
        }
        suspects.into_iter().unzip()
    }

    /// How to carry out the action.
    pub fn remedies(&self) -> String {
        let (_, remedies) = self.suspects();
        if remedies.is_empty() {
            return "no firewall or packet steering was seen, so look for a packet capture, a tc qdisc \
                    on lo, or a sysctl under net"
                .into();
        }
        remedies.join("; ")
    }
}

pub fn slow_loopback(record: &Record) -> Option<Finding> {
    let [tcp, pipe] = alike(record, ["tcp/local", "wake/pipe"])?;
    let size = measured(record, "tcp/local")?.settings.get("size");
    let is_small = size.and_then(|size| size.as_u64()) <= Some(1024);
    if !is_small || tcp <= 1.2 * TCP_PER_PIPE * pipe {
        return None;
    }

    let loopback = Loopback::of(&record.host);
    let code = match loopback.firewall_rules {
        Some(20..) => "firewall",
        _ if loopback.is_steered => "packet-steering",
        _ => return None,
    };
    let (names, _) = loopback.suspects();
    let evidence = format!(
        "A TCP round trip on one CPU takes {}. That is {} times as long as one through pipes, \
         where up to {TCP_PER_PIPE} is usual. Loopback here passes through {}. To measure the \
         saving, run latfloor explain netns.",
        time(tcp),
        number(tcp / pipe),
        names.join(", and ")
    );
    let finding = Finding::untested(code, loopback.action(), &evidence);
    Some(finding.with_effect(tcp - TCP_PER_PIPE * pipe))
}
