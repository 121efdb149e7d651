//! Machines that lack something, refuse something, or lie.

use crate::support::*;
use serde_json::Value;
use std::os::unix::process::CommandExt;

fn whole_run(lab: &Lab, prefix: &str, filters: &str) -> Value {
    lab.json(&format!(
        "{prefix} latfloor run {filters} --references $REFS --out /dev/stderr {BRIEF}"
    ))
}

/// Runs a line under a seccomp filter that answers one system call with `action`.
fn filtered(lab: &Lab, line: &str, call: libc::c_long, action: u32) -> Ran {
    let instruction = |code: u32, skip_if_false, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        instruction(libc::BPF_RET, 0, action),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let install = move || {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        // SAFETY: `program` and its instructions are valid for the call.
        latfloor::error::checked(unsafe {
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program)
        })
        .map(drop)
    };
    let mut command = lab.command(&format!("ulimit -c 0; {line}"));
    // SAFETY: `install` makes only system calls.
    finish(unsafe { command.pre_exec(install) }.spawn().unwrap())
}

fn answer(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

#[test]
fn a_refused_call_makes_its_case_unsupported_and_the_rest_run() {
    let lab = Lab::new();
    for (call, action, id, words) in [
        (
            libc::SYS_io_uring_setup,
            answer(libc::EPERM),
            "uring/nop",
            "; allow it in the seccomp filter",
        ),
        (
            libc::SYS_io_uring_setup,
            libc::SECCOMP_RET_KILL_PROCESS,
            "uring/nop",
            "seccomp",
        ),
        (
            libc::SYS_socket,
            answer(libc::EAFNOSUPPORT),
            "tcp/local",
            "loopback",
        ),
        (
            libc::SYS_memfd_create,
            answer(libc::EACCES),
            "exec/bare",
            "; allow it in the seccomp filter",
        ),
        (
            libc::SYS_execveat,
            answer(libc::EACCES),
            "exec/main",
            "can't execute",
        ),
        (
            libc::SYS_fdatasync,
            answer(libc::ENOSPC),
            "fsync/append",
            "free some space",
        ),
    ] {
        let record = filtered(
            &lab,
            &format!("latfloor run {id} signal/self --references $REFS --json {BRIEF}"),
            call,
            action,
        )
        .expect(0)
        .json();
        assert_unsupported(&record, id, words);
        assert_eq!(record["host"]["process"]["seccomp"], "filter");
    }
    filtered(
        &lab,
        "lat-uring nop",
        libc::SYS_io_uring_setup,
        libc::SECCOMP_RET_KILL_PROCESS,
    )
    .expect(3);
    filtered(
        &lab,
        "lat-getpid loop --time 3ms",
        libc::SYS_perf_event_open,
        libc::SECCOMP_RET_KILL_PROCESS,
    )
    .expect(0);
}

/// The filter makes each call report success and do nothing, which is as fast as it is wrong.
#[test]
fn work_that_did_not_happen_gives_no_figure() {
    let lab = Lab::new();
    for (call, programs) in [
        (libc::SYS_kill, "lat-signal self,ref-signal self"),
        (
            libc::SYS_execveat,
            "lat-exec main,ref-exec bare,lat-printf first",
        ),
        (
            libc::SYS_madvise,
            "lat-fault anon,lat-fault file,lat-fault cow,ref-fault anon",
        ),
        (libc::SYS_munmap, "lat-fault unmap"),
        (
            libc::SYS_clock_nanosleep,
            "lat-sleep tight,lat-sleep periodic,ref-sleep default,ref-sleep periodic",
        ),
        (libc::SYS_recvfrom, "lat-tcp local,ref-tcp local"),
        (libc::SYS_epoll_ctl, "lat-poll epoll-10"),
    ] {
        for program in programs.split(',') {
            let ran = filtered(&lab, &format!("{program} --samples 500"), call, answer(0));
            assert!(
                matches!(ran.status, Some(1 | 3)) && !ran.output.contains("p50"),
                "{program}: {}{}",
                ran.output,
                ran.errors
            );
        }
    }
}

#[test]
#[ignore = "needs two CPUs and taskset"]
fn few_cpus_and_pins_that_do_not_take() {
    let lab = Lab::new();
    let record = whole_run(&lab, "taskset -c 1", "");
    assert!(
        items(&record["cases"])
            .iter()
            .all(|case| case["cpus"] == serde_json::json!([1]) && case["status"] != "failed")
    );
    for id in ["tcp/spinning", "uring/sqpoll", "wake/spin", "signal/cross"].iter() {
        assert_unsupported(&record, id, "two CPUs");
    }
    lab.run("taskset -c 1 lat-wake spin").expect(3);
    for program in ["lat-getpid", "ref-getpid"] {
        filtered(&lab, program, libc::SYS_sched_setaffinity, answer(0))
            .expect(3)
            .says("did not take");
    }
}

#[test]
fn what_the_parent_left_is_reset_or_recorded() {
    let lab = Lab::new();
    let spoil = || {
        latfloor::system::signals::block_only(&[libc::SIGUSR1, libc::SIGALRM, libc::SIGCHLD]);
        latfloor::system::signals::ignore(libc::SIGCHLD);
        // SAFETY: the parameter is valid for the call.
        unsafe {
            libc::sched_setscheduler(
                0,
                libc::SCHED_BATCH,
                &libc::sched_param { sched_priority: 0 },
            )
        };
        rustix::process::nice(3)?;
        latfloor::system::scheduling::set_timer_slack(900_000_000).map(drop)
    };
    let spoiled = |program: std::path::PathBuf, arguments: &str| {
        let mut command = std::process::Command::new(program);
        command
            .args(arguments.split(' '))
            .env("LC_ALL", "de_DE.UTF-8");
        // SAFETY: `spoil` makes only system calls.
        let ended = unsafe { command.pre_exec(spoil) }.output().unwrap();
        assert!(ended.status.success(), "{arguments}");
        String::from_utf8(ended.stdout).unwrap()
    };
    for (probe, name) in [("signal", "self"), ("exec", "fork"), ("sleep", "default")] {
        let record: Value = serde_json::from_str(&spoiled(
            binaries().join(format!("lat-{probe}")),
            &format!("{name} --samples 20 --json"),
        ))
        .unwrap();
        assert!(
            record["host"]["process"]["policy"] == "other"
                && codes(&record["warnings"]).contains(&"nice")
        );
        assert!(number(&record["cases"][0]["ns"]["p50"]) < 1e8);
        assert!(
            spoiled(
                format!("{}/ref-{probe}", references()).into(),
                &format!("{name} --samples 20")
            )
            .contains("20 samples")
        );
    }
    lab.run(&format!(
        "latfloor run printf exec --references $REFS --out run.json {BRIEF} <&- >&- 2>&-"
    ))
    .expect(0);
    lab.run("lat-printf --samples 3 <&- >&- 2>&- && ref-printf --samples 3 <&- >&- 2>&-")
        .expect(0);
}

#[test]
fn resource_limits_are_raised_or_named() {
    let lab = Lab::new();
    assert_unsupported(
        &whole_run(&lab, "ulimit -n 64;", "poll"),
        "poll/poll-1000",
        "ulimit -n",
    );
    assert_eq!(
        whole_run(&lab, "ulimit -S -n 64;", "poll/poll-1000")["cases"][0]["status"],
        "ok"
    );
    let record = whole_run(&lab, "ulimit -f 0;", "fsync exec");
    for id in ["fsync/append", "exec/main"].iter() {
        assert_unsupported(&record, id, "file size");
    }
    let ran = lab.run("ulimit -v 30000; lat-coroutine cold --json");
    assert_unsupported(&ran.expect(3).json(), "coroutine/cold", "memory");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_bare_container_gives_reasons_and_unknowns() {
    let lab = Lab::new();
    let hide = "for folder in /proc /sys /dev/pts; do mount -t tmpfs none $folder; done; mkdir \
                locked; mount -t tmpfs -o ro none locked; cd locked";
    let record = lab
        .run(&format!(
            "unshare -rmn sh -ec '{hide}; latfloor run --references $REFS --json {BRIEF}'"
        ))
        .expect(0)
        .says("can't save")
        .json();
    for (id, words) in [
        ("tcp/local", "loopback"),
        ("printf/tty", "devpts"),
        ("exec/spawn", "procfs"),
        ("uring/sqpoll", "procfs"),
        ("fsync/append", "writable"),
    ] {
        assert_unsupported(&record, id, words);
    }
    assert_eq!(
        [
            &record["host"]["cpu"],
            &record["host"]["cpu_quota"],
            &case(&record, "exec/main", "c")["status"]
        ],
        ["unknown", "unknown", "ok"]
    );
    let in_memory = "mount -t tmpfs none memory; lat-fsync --dir memory --time 3ms --json";
    let ran = lab.run(&format!("mkdir memory; unshare -rm sh -c '{in_memory}'"));
    assert_warns(&ran.expect(0).json(), "tmpfs");
}

#[test]
#[ignore = "needs strace"]
fn injected_faults_give_reasons() {
    let lab = Lab::new();
    for kind in ["lat", "ref"] {
        for (fault, program, status, words) in [
            (
                "io_uring_register:error=EINVAL",
                "uring async",
                3,
                "Linux 5.14",
            ),
            (
                "clone,clone3:error=EAGAIN",
                "yield thread",
                3,
                "limit on processes",
            ),
            (
                "clone,clone3:error=EAGAIN",
                "exec fork",
                3,
                "limit on processes",
            ),
            (
                "getpid:retval=1:when=9+",
                "getpid loop",
                1,
                "no proof of work",
            ),
            (
                "read:retval=12:when=500",
                "printf pipe",
                1,
                "no proof of work",
            ),
            ("read:retval=4:when=500", "wake pipe", 1, "no proof of work"),
            ("sendto:retval=64:when=20+", "tcp local", 1, "hung"),
        ] {
            lab.run(&format!(
                "strace -fqq -o /dev/null -e inject={fault} {kind}-{program} --samples 1000"
            ))
            .expect(status)
            .says(words);
        }
    }
}
