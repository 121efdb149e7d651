//! The static tarballs, on real kernels and other CPUs under emulation.

use crate::support::*;

fn prepare() -> String {
    format!(
        "set -e; suite={}; kernel={}",
        static_suite(),
        guest_kernel()
    )
}

fn in_guest(lab: &Lab, parameters: &str, script: &str) -> Vec<serde_json::Value> {
    let ran = lab
        .run(&format!(
            "{}; $ROOT/scripts/guest.sh $kernel '{parameters}' $suite 'set -e; {script}'",
            prepare()
        ))
        .expect(0);
    ran.output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn boot_pair_finds_the_price_of_pti() {
    let lab = Lab::new();
    let ran = lab.run(&format!(
        "{}; $ROOT/scripts/boot-pair.sh --suite $suite --boots 3 --out boots $kernel -- \
         getpid/loop --rounds 3",
        prepare()
    ));
    ran.expect(0)
        .says("A: Mitigation: PTI B: Vulnerable")
        .says("not hardware costs");
    let comparison = lab.json("latfloor compare boots/a boots/b");
    let p50 = &case(&comparison, "getpid/loop", "rust")["p50"];
    assert_eq!([&p50["verdict"], &p50["unit"]], ["faster", "boots"]);
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn the_tarball_runs_with_only_a_shell_and_takes_the_isolated_cpu() {
    let lab = Lab::sharing_the_cpus();
    let script = format!(
        "/latfloor/run-all.sh --json {BRIEF}; ls /latfloor/results/*.html >&2; mount -t tracefs \
         none /sys/kernel/tracing; latfloor host --json; rm /lib64/ld-linux*; latfloor run exec \
         --json {BRIEF}; for cpus in \"\" --cpus=all; do latfloor watch --for 1ms --json $cpus >log; head -n 1 log; done"
    );
    let [run, host, no_loader, watch, of_all] = &in_guest(&lab, "isolcpus=1", &script)[..] else {
        panic!()
    };
    let lists = [&watch["cpus"], &watch["left_out"], &of_all["cpus"]];
    assert_eq!(lists.map(ToString::to_string), ["[0]", "[1]", "[0,1]"]);
    let placement = &run["placement"];
    assert_eq!([&placement["cpu"], &placement["peer_cpu"]], [1, 0]);
    assert_eq!(placement["isolated"], true);
    // This kernel is older than 6.4, and the case checks that no worker did the read.
    assert_eq!(case(run, "uring/read", "rust")["status"], "ok");
    assert_eq!(case(run, "uring/read", "c")["status"], "ok");
    assert_eq!(
        [
            &run["build"]["linkage"],
            &case(run, "exec/main", "rust")["status"],
            &case(run, "tcp/spinning", "c")["status"]
        ],
        ["static", "ok", "ok"]
    );
    assert!(
        items(&run["cases"])
            .iter()
            .all(|case| case["floor"].is_null())
    );
    assert!(
        case(run, "tcp/local", "c")["floor_reason"]
            .as_str()
            .unwrap()
            .contains("emulated")
    );
    assert!(number(&host["background"]["syscalls_per_s"]) > 0.0);
    assert_unsupported(no_loader, "exec/main", "loader");
    assert_eq!(case(no_loader, "exec/bare", "rust")["status"], "ok");
    let contents = lab
        .run("tar -tzf $ROOT/dist/latfloor-*-x86_64.tar.gz")
        .expect(0);
    for file in [
        "share/man/man1/lat-tcp.1",
        "share/man/man1/latfloor-compare.1",
        "completions/zsh/_latfloor",
    ] {
        assert!(contents.output.contains(file), "{file}");
    }
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn a_quota_is_noticed_under_both_cgroup_versions() {
    let lab = Lab::sharing_the_cpus();
    let version_1 =
        "mount -t cgroup -o cpu none /c; mkdir /c/job; echo 30000 >/c/job/cpu.cfs_quota_us";
    let version_2 = "mount -t cgroup2 none /c; echo +cpu >/c/cgroup.subtree_control; mkdir \
                     /c/job; echo 30000 >/c/job/cpu.max";
    for limit in [version_1, version_2] {
        let script = format!(
            "mkdir /c; {limit}; echo $$ >/c/job/cgroup.procs; latfloor run jitter --rounds 1 \
             --time 1s --out r >&2; latfloor report r --json"
        );
        let record = &in_guest(&lab, "", &script)[0];
        assert_eq!(record["host"]["cpu_quota"], "0.3 CPUs");
        assert_eq!(
            record["cases"][0]["stalls"]["causes"][0]["kind"],
            "throttled"
        );
        assert!(
            codes(&record["warnings"]).contains(&"cpu-quota")
                && codes(&record["findings"]).contains(&"throttling")
        );
    }
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn a_counter_that_the_kernel_rejects_is_not_used() {
    let script = format!(
        "latfloor run clock exec/bare --out r {BRIEF} >&2; latfloor report r --json; latfloor \
         mitigations --json || [ $? = 3 ]"
    );
    let [record, prices] = &in_guest(
        &Lab::sharing_the_cpus(),
        "tsc=unstable clocksource=acpi_pm highres=on mitigations=off",
        &script,
    )[..] else {
        panic!()
    };
    assert_eq!(
        [
            &record["clock"]["source"],
            &case(record, "exec/bare", "c")["status"]
        ],
        ["monotonic", "ok"]
    );
    assert_warns(record, "clock-fallback");
    assert!(
        items(&prices["mitigations"])
            .iter()
            .all(|price| price["comparison"].is_null() && price["reason"].is_string())
    );
}

#[test]
#[ignore = "needs qemu-user and user namespaces"]
fn a_cpu_that_hides_its_features_gets_the_safe_clock() {
    let lab = Lab::new();
    let hidden = |line| {
        format!(
            "unshare -rm sh -c 'mount -t tmpfs none /sys; qemu-x86_64 -cpu qemu64 {line} loop \
             --time 3ms'"
        )
    };
    for (line, code) in [
        ("$BIN/lat-getpid --json", "clock-fallback"),
        ("$BIN/lat-getpid --json --clock counter", "doubtful-clock"),
    ] {
        let record = lab.run(&hidden(line)).expect(0).json();
        assert_mentions(&warning(&record, code)["message"], "its rate is constant");
    }
    lab.run(&hidden("$REFS/ref-getpid"))
        .expect(0)
        .says("clock monotonic");
}

#[test]
#[ignore = "needs qemu-user, user namespaces, Linux 6.7, and aarch64 compilers; CROSS_RUST names a \
            folder with that cargo"]
fn everything_works_on_aarch64() {
    let lab = Lab::sharing_the_cpus();
    let build = "suite=$(PATH=${CROSS_RUST:+$CROSS_RUST:}$PATH \
                 NATIVE_LATFLOOR=$BIN/latfloor CARGO_TARGET_DIR=$SCRATCH/cross \
                 $ROOT/scripts/dist.sh aarch64)";
    let record = lab.json(&format!(
        "set -e; {build}; $ROOT/tests/tools/on-aarch64.sh $suite/run-all.sh --results . --clock \
         counter --rounds 1 --time 20ms"
    ));
    assert_eq!(
        [&record["host"]["arch"], &record["clock"]["source"]],
        ["aarch64", "cntvct"]
    );
    assert_eq!(record["host"]["hypervisor"], "QEMU software emulation");
    for case in items(&record["cases"])
        .iter()
        .filter(|case| case["status"] != "ok" && !was_crowded_out(case))
    {
        // The emulator has no io_uring and no caches, and its counter moves in microseconds.
        let reason = case["reason"].as_str().unwrap();
        assert!(
            [
                "io_uring",
                "too short",
                "only x86",
                "Boost",
                "huge page",
                "too fast to be hits"
            ]
            .iter()
            .any(|words| reason.contains(words)),
            "{case}"
        );
        // The emulator refuses to say whether there is a filter, as a kernel without seccomp does.
        assert!(!reason.contains("seccomp"), "{case}");
    }
    for id in [
        "exec/main",
        "exec/bare",
        "exec/spawn",
        "printf/first",
        "setjmp/switch",
        "setjmp/sigmask",
        "coroutine/ucontext",
    ] {
        assert_eq!(
            [
                &case(&record, id, "rust")["status"],
                &case(&record, id, "c")["status"]
            ],
            ["ok", "ok"],
            "{id}"
        );
    }
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn cgroups_that_partition_shrink_or_starve_the_run_are_honoured() {
    let script = "mkdir /c; mount -t cgroup2 none /c; echo +cpuset +memory \
                  >/c/cgroup.subtree_control; mkdir /c/job; echo $$ >/c/job/cgroup.procs; echo \
                  128M >/c/job/memory.max; latfloor run getpid --load memory 2>said || [ $? = 2 \
                  ]; grep -q MiB said; lat-wake futex-cross --time 1m --json & until [ $(ls \
                  /proc/$!/task | wc -l) = 2 ] && [ $(cut -d\" \" -f14 /proc/$!/stat) -gt 80 ]; \
                  do sleep 0.1; done; echo 1 >/c/job/cpuset.cpus; wait $! || [ $? = 1 ]; echo \
                  isolated >/c/job/cpuset.cpus.partition; lat-getpid loop --samples 1 --json";
    let [shrunk, partitioned] = &in_guest(&Lab::new(), "", script)[..] else {
        panic!()
    };
    assert!(
        shrunk["cases"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("moved off CPU 0")
    );
    assert_eq!(partitioned["placement"]["isolated"], true);
}
