//! The firewall that loopback passes through, and a way around it.

use super::files::{Root, field};
use super::kernel_options::Options;
use super::netlink;
use crate::error::checked;
use rustix::net::{self, AddressFamily, SocketType, ipproto};
use rustix::thread::UnshareFlags;
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsRawFd;

fn nftables_rules() -> Option<u64> {
    const GET_RULES: u16 = 10 << 8 | 7;
    let mut rules = 0;
    netlink::ask(net::netlink::NETFILTER, GET_RULES, true, &[0; 4], |_| {
        rules += 1
    })?;
    Some(rules)
}

/// `ipt_getinfo`, from <linux/netfilter_ipv4/ip_tables.h>.
#[repr(C)]
#[derive(Default)]
struct TableInfo {
    name: [u8; 32],
    hooks: u32,
    offsets: [u32; 10],
    entries: u32,
    size: u32,
}

fn legacy_rules(table: &str) -> Option<u64> {
    const GET_INFO: libc::c_int = 64;
    let socket = net::socket(AddressFamily::INET, SocketType::DGRAM, Some(ipproto::UDP)).ok()?;
    let mut info = TableInfo::default();
    info.name
        .get_mut(..table.len())?
        .copy_from_slice(table.as_bytes());
    let mut length = size_of::<TableInfo>() as libc::socklen_t;
    // SAFETY: `info` is writable for `length`.
    checked(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_IP,
            GET_INFO,
            (&raw mut info).cast(),
            &mut length,
        )
    })
    .ok()?;
    // Each hook's policy is an entry, and so is the table's end.
    Some(
        info.entries
            .saturating_sub(info.hooks.count_ones() + 1)
            .into(),
    )
}

/// The firewall rules of this namespace. A part that is not loaded is not asked, since asking would
/// load it.
pub fn firewall_rules(root: &Root, options: Option<&Options>) -> Option<u64> {
    let modules = root.names_in("sys/module");
    let has_nftables = modules.iter().any(|name| name == "nf_tables")
        || match options?.value("NF_TABLES") {
            // Without sysfs, nothing says that the module is not loaded.
            Some("m") if modules.is_empty() => return None,
            built => built == Some("y"),
        };
    let mut rules = if has_nftables { nftables_rules()? } else { 0 };
    if root
        .names_in("proc/net")
        .iter()
        .any(|name| name == "ip_tables_names")
    {
        for table in root.text("proc/net/ip_tables_names")?.lines() {
            rules += legacy_rules(table)?;
        }
    }
    root.text("proc/net/dev").map(|_| rules)
}

/// Whether a datagram over loopback leaves an entry in the table of connections.
pub fn tracks_connections(root: &Root) -> Option<bool> {
    let count = || root.text("proc/sys/net/netfilter/nf_conntrack_count");
    if count().is_none() {
        // That means that the module is not loaded, unless the other sysctls are hidden too.
        return root.path("proc/sys/net/ipv4").exists().then_some(false);
    }
    // Other entries come and go meanwhile, so it takes many to show.
    const FLOWS: usize = 16;
    let number = || count()?.parse::<usize>().ok();
    let before = number()?;
    for _ in 0..FLOWS {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
        socket.send_to(&[0], socket.local_addr().ok()?).ok()?;
    }
    Some(number()? >= before + FLOWS / 2)
}

/// Whether loopback's packets are handed to another CPU (RPS or RFS). `None` if sysfs shows another network
/// namespace than ours, as it does after `unshare -n`.
pub fn steers_loopback(root: &Root) -> Option<bool> {
    let in_sysfs = || root.number::<u64>("sys/class/net/lo/statistics/rx_packets");
    let before = in_sysfs()?;
    let devices = root.text("proc/net/dev")?;
    let ours: u64 = field(&devices, "lo")?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()?;
    if !(before..=in_sysfs()?).contains(&ours) {
        return None;
    }

    // A kernel without RPS has neither file.
    let is_set = |file| {
        let value = root.text(&format!("sys/class/net/lo/queues/rx-0/{file}"));
        value.is_some_and(|value| value.contains(|digit| !"0,".contains(digit)))
    };
    if is_set("rps_cpus") || !is_set("rps_flow_cnt") {
        return Some(is_set("rps_cpus"));
    }
    // RFS needs this table too, which only the first namespace shows.
    Some(root.text("proc/sys/net/core/rps_sock_flow_entries")? != "0")
}

/// Moves this process, which must have one thread, to a namespace that has only loopback.
/// Async-signal-safe.
pub fn enter_empty_namespace() -> io::Result<()> {
    // SAFETY: the table of descriptors is left alone.
    let unshare = |flags| unsafe { rustix::thread::unshare_unsafe(flags) };
    unshare(UnshareFlags::NEWNET)
        .or_else(|_| unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET))?;

    raise_loopback()
}

/// Async-signal-safe.
pub fn raise_loopback() -> io::Result<()> {
    let socket = net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK) as libc::c_short;
    // SAFETY: `request` is valid for the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &request) }).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steering_is_read_only_from_our_own_namespace() {
        let steers = |mask, packets_in_sysfs| {
            let (_folder, root) = Root::fake([
                ("proc/net/dev", "Inter-| Receive\n    lo: 4000 25 0 0"),
                ("sys/class/net/lo/statistics/rx_packets", packets_in_sysfs),
                ("sys/class/net/lo/queues/rx-0/rps_cpus", mask),
            ]);
            steers_loopback(&root)
        };
        assert_eq!(
            [
                steers("00,0002", "25"),
                steers("00,0000", "25"),
                steers("2", "900")
            ],
            [Some(true), Some(false), None]
        );
    }

    #[test]
    fn steering_by_flow_is_steering() {
        let steers = |table| {
            let (_folder, root) = Root::fake([
                ("proc/net/dev", "lo: 4000 25 0 0"),
                ("sys/class/net/lo/statistics/rx_packets", "25"),
                ("sys/class/net/lo/queues/rx-0/rps_flow_cnt", "4096"),
                table,
            ]);
            steers_loopback(&root)
        };
        let table = "proc/sys/net/core/rps_sock_flow_entries";
        assert_eq!(
            [(table, "32768"), (table, "0"), ("hidden", "")].map(steers),
            [Some(true), Some(false), None]
        );
    }

    #[test]
    fn a_module_is_absent_only_if_it_would_have_shown() {
        let seen = |shown: &[&str]| {
            let files = [
                ("proc/net/dev", ""),
                ("boot/config-6.1", "CONFIG_NF_TABLES=m"),
            ];
            let (_folder, root) = Root::fake(shown.iter().map(|path| (*path, "")).chain(files));
            let rules = firewall_rules(&root, Options::read(&root, "6.1").as_ref());
            (rules, tracks_connections(&root))
        };
        assert_eq!(
            seen(&["sys/module/ext4/uevent", "proc/sys/net/ipv4/ip_forward"]),
            (Some(0), Some(false))
        );
        assert_eq!(seen(&[]), (None, None));
    }
}
