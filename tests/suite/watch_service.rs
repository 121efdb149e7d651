//! The watch on many hosts: its metrics, its package and units, and the playbook.

use crate::support::*;
use crate::watching::lines_of;

#[test]
#[ignore = "needs promtool, prometheus-node-exporter and curl"]
fn node_exporter_serves_the_metrics_and_promtool_accepts_them() {
    let lab = Lab::new();
    lab.run("mkdir textfiles; latfloor watch --for 300ms --threshold 1us --disk . --metrics textfiles/latfloor.prom").expect(0);
    lab.run("promtool check metrics <textfiles/latfloor.prom")
        .expect(0);

    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let exporter = format!(
        "prometheus-node-exporter --web.listen-address={address} --collector.disable-defaults \
         --collector.textfile --collector.textfile.directory=textfiles"
    );
    let fetch = format!(
        "curl -s --noproxy '*' --retry 20 --retry-delay 1 --retry-connrefused http://{address}/metrics"
    );
    let served = lab.run_beside(&exporter, &fetch).expect(0);
    assert!(served.output.contains("node_textfile_scrape_error 0"));

    let count = served.output.lines().find_map(|line| {
        line.strip_prefix("latfloor_watch_stall_duration_seconds_count{source=\"cpu\"} ")
    });
    assert!(count.unwrap().parse::<u64>().unwrap() > 0);
}

#[test]
#[ignore = "needs Ansible"]
fn the_playbook_brings_back_a_record_for_each_host_after_one_that_fails() {
    let lab = Lab::new();
    let hosts = [
        ("broken", "/bin/false"),
        ("one", "/usr/bin/python3"),
        ("two", "/usr/bin/python3"),
    ];
    let line = |(host, python)| format!("{host} ansible_python_interpreter={python}\n");
    lab.write_text("hosts", hosts.map(line).concat());
    lab.run(&format!(
        "LC_ALL=C.UTF-8 ANSIBLE_HOME=$PWD ansible-playbook -i hosts -c local $ROOT/packaging/fleet.yml \
         -e tarball={}.tar.gz -e results=$PWD/fleet \
         -e '{{\"arguments\": [\"getpid\", \"--rounds\", \"2\"]}}'",
        static_suite()
    ))
    .expect(2);
    assert_eq!(items(&lab.json("latfloor report fleet")["hosts"]).len(), 2);
}

#[test]
#[ignore = "needs lintian"]
fn lintian_finds_nothing_wrong_with_the_package() {
    let package = format!("{}/../latfloor_*_amd64.deb", static_suite());
    Lab::new()
        .run(&format!("lintian --fail-on error,warning {package}"))
        .expect(0);
}

const IN_GUEST: &str = r#"
export PATH=/usr/sbin:/usr/bin
units='latfloor-watch.service latfloor-nightly.timer'
log=/var/log/latfloor/watch.log
await() { for turn in $(seq 300); do grep -qs "$1" $log && return; sleep 0.2; done; }

dpkg -i /latfloor.deb >&2
echo 'OPTIONS=--interval 20ms --threshold 200ms' >/etc/default/latfloor
echo 'NIGHTLY_OPTIONS=getpid/loop --rounds 1' >>/etc/default/latfloor
echo $(systemctl is-enabled $units)

systemctl start $units
await '"watch"'
first=$(systemctl show --value -p MainPID latfloor-watch.service)
dpkg -i /latfloor.deb >&2
test -e /proc/$first || echo restarted

systemctl stop latfloor-watch.service
systemctl start latfloor-nightly.service
systemctl is-active latfloor-watch.service
systemctl start latfloor-watch.service
systemctl start latfloor-nightly.service
for turn in $(seq 300); do systemctl -q is-active latfloor-watch.service && break; sleep 0.2; done
echo $(systemctl is-active $units) $(ls /var/lib/latfloor | wc -l) $(cat /var/lib/latfloor/* | grep -c watch-running)
systemctl stop latfloor-watch.service
rm $log
systemctl start latfloor-watch.service
await '"watch"'
echo 0 >/sys/devices/system/cpu/cpu1/online
await cpu-offline
echo 1 >/sys/devices/system/cpu/cpu1/online
await cpu-online
date -s '-1 hour' >&2
await clock-step
systemctl stop latfloor-watch.service
systemctl show --value -p Result latfloor-watch.service
cat $log
sleep 1
systemctl poweroff --force --force
"#;

#[test]
#[ignore = "needs root, QEMU, mmdebstrap and apt"]
fn in_a_guest_the_packaged_service_survives_an_offline_cpu_and_a_clock_step() {
    let lab = Lab::sharing_the_cpus();
    lab.write_text("script", IN_GUEST);
    let line = format!(
        "GUEST_CPUS=2 $ROOT/tests/tools/debian-guest.sh $SCRATCH/debian {} {} script",
        guest_kernel(),
        static_suite()
    );
    let ran = lab.run(&line).expect(0);

    let (log, states): (Vec<&str>, Vec<&str>) =
        ran.output.lines().partition(|line| line.starts_with('{'));
    assert_eq!(
        states,
        [
            "disabled disabled",
            "restarted",
            "inactive",
            "active active 2 0",
            "success"
        ],
        "{}",
        ran.errors
    );
    let log = lines_of(&log.join("\n"));
    let reasons = Vec::from_iter(log.iter().filter_map(|line| line["reason"].as_str()));
    assert_eq!(reasons, ["cpu-offline", "cpu-online", "clock-step"]);
    assert_eq!(log[0]["method"], "tracepoints");
    assert!(
        log.iter()
            .all(|line| line["length_ns"].as_f64() < Some(600e9))
    );
}
