#!/usr/bin/env python3
"""Measures `latfloor watch` against its targets, as rows of a table in Markdown.

Usage: scripts/watch.py [week] [planted] [blame] [cost]
It needs root, two CPUs, a release build and perf. `blame` takes ten minutes.
"""

import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from targets import ROOT, TOOL, Rows, at_least, at_most, print_rows, run

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
USERS: list[tuple[str, list[str]]] = [("as root", []), ("without privileges", NOBODY)]
WATCH = ["./latfloor", "watch", "--json"]
BURSTS = 60


def stalls_in(text: str) -> list[Any]:
    lines = [json.loads(line) for line in text.splitlines()]
    stalls = [line for line in lines if line["type"] == "stall"]
    for stall in stalls:
        stall["start_ns"] = datetime.fromisoformat(stall["start"]).timestamp() * 1e9
    return stalls


def is_reported(start_ns: int, length_ns: int, pid: int, stalls: list[Any]) -> bool:
    """Whether exactly one stall names the burst, with its start within 5 ms and its length within 25 %."""
    naming = [
        stall
        for stall in stalls
        if start_ns - stall["length_ns"] < stall["start_ns"] < start_ns + length_ns
        and any(cause.get("pid") == pid and cause["name"] == "bursts" for cause in stall["causes"])
    ]
    return (
        len(naming) == 1
        and abs(naming[0]["start_ns"] - start_ns) <= 5e6
        and abs(naming[0]["length_ns"] / length_ns - 1) <= 0.25
    )


def planted() -> Rows:
    scenes = [("2ms", 0), ("15ms", 0), ("2ms", 2000)]
    for (title, user), (threshold, others) in itertools.product(USERS, scenes):
        crowd = subprocess.Popen(["./sleeper", "900000", "600", "0", str(others)], stdout=subprocess.PIPE)
        assert crowd.stdout and crowd.stdout.readline()
        with tempfile.TemporaryFile("w+") as output:
            watch = subprocess.Popen([*user, *WATCH, "--priority", "idle", "--threshold", threshold], stdout=output)
            bursts = subprocess.Popen([*user, "./bursts", str(BURSTS), "1500"], stdout=subprocess.PIPE, text=True)
            truth = [line.split() for line in bursts.communicate()[0].splitlines()]
            time.sleep(0.3)
            for process in (watch, crowd):
                process.terminate()
                process.wait()
            output.seek(0)
            stalls = stalls_in(output.read())
        found = [is_reported(int(start), int(length), bursts.pid, stalls) for start, length in truth]
        beside = f", beside {others:,} processes" if others else ""
        what = f"Bursts of 20 ms reported once, with name, PID, start and length, at {threshold}, {title}{beside}"
        yield at_least(what, found, 90)
        time.sleep(1)


def runs_in(perf_data: str, offset_ns: int) -> dict[int, list[tuple[int, float, float]]]:
    """For each process, every time that it had a CPU: which, from when and until when."""
    script = run("perf", "script", "-i", perf_data, "-F", "pid,cpu,time,trace", "--ns").output
    runs: dict[int, list[tuple[int, float, float]]] = {}
    last_switch: dict[int, float] = {}
    for pid, cpu, seconds, thread in re.findall(r"(-?\d+) +\[(\d+)\] +([\d.]+):.* prev_pid=(\d+)", script):
        now_ns = float(seconds) * 1e9 + offset_ns
        # A task's last switch has no PID.
        process = int(thread if pid == "-1" else pid)
        if process and int(cpu) in last_switch:
            runs.setdefault(process, []).append((int(cpu), last_switch[int(cpu)], now_ns))
        last_switch[int(cpu)] = now_ns
    return runs


def keep_busy(seconds: int) -> list[subprocess.Popen[bytes]]:
    """Compilers, pipelines, short scripts, threads and bursts, none of them pinned."""
    jobs = [
        f"cc -O2 -pthread -o /dev/null {ROOT}/tests/tools/sleeper.c; sleep 0.4",
        "head -c 2000000 /dev/urandom | gzip | sha256sum; sleep 0.7",
        f"{sys.executable} -c 'import json, decimal'; sleep 0.3",
        "head -c 600000 latfloor | xz -T2 -1 --block-size=100000; sleep 0.9",
        "find /usr/include -name '*.h' | sort | wc -l; sleep 0.5",
        "./bursts 1000 100",
        "./bursts 1000 100 4",
    ]
    loops = (["timeout", str(seconds), "sh", "-c", f"while :; do {job}; done"] for job in jobs)
    return [subprocess.Popen(loop, stdout=subprocess.DEVNULL) for loop in loops]


def resident_mib(pid: int) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def blame() -> Rows:
    """A name is right if perf saw that process on the stall's CPUs for half of the time that it is blamed for."""
    seconds = int(os.environ.get("SECONDS_WATCHED", "600"))
    offset_ns = time.time_ns() - time.monotonic_ns()
    record = ["perf", "record", "-q", "-a", "-k", "mono", "-m", "8M", "-e", "sched:sched_switch", "-o", "perf.data"]
    perf = subprocess.Popen([*record, "sleep", str(seconds + 3)])
    time.sleep(2)
    # Two threads of idle priority on one CPU would hold each other up, so each watch has its own.
    watches = []
    for cpu, (_, user) in enumerate(USERS):
        with open(f"blame-{cpu}", "w") as output:
            options = ["--priority", "idle", "--cpus", str(cpu), "--for", f"{seconds}s"]
            watches.append(subprocess.Popen([*user, *WATCH, *options], stdout=output))
    jobs = keep_busy(seconds)
    time.sleep(0.1 * seconds)
    early = [resident_mib(watch.pid) for watch in watches]
    time.sleep(0.88 * seconds)
    late = [resident_mib(watch.pid) for watch in watches]
    for process in [*jobs, perf]:
        process.wait()

    runs = runs_in("perf.data", offset_ns)
    for cpu, (title, _) in enumerate(USERS):
        right = []
        named_ns = 0
        stalls = stalls_in(Path(f"blame-{cpu}").read_text())
        for stall in stalls:
            start_ns = stall["start_ns"]
            end_ns = start_ns + stall.get("span_ns", stall["length_ns"]) + 2e6
            for cause in (cause for cause in stall["causes"] if "pid" in cause):
                own = runs.get(cause["pid"], [])
                ran_ns = sum(max(0, min(end_ns, to) - max(start_ns, since)) for on, since, to in own if on == cpu)
                right.append(ran_ns >= cause["lost_ns"] / 2)
                named_ns += cause["lost_ns"]
        share = 100 * named_ns / sum(stall["length_ns"] for stall in stalls)
        what = f"Names in {seconds} busy seconds that perf bears out, {title}; they cover {share:.0f} % of the time"
        yield at_least(what, right, 98)
        yield at_most(
            f"Its memory at the end; after a tenth of that time it was {early[cpu]:.1f} MiB", late[cpu], 32, "MiB"
        )


def cpu_percent(commands: list[list[str]], seconds: int) -> float:
    """The CPU time of the commands, which run at once, as a share of two CPUs."""
    children = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    usages = [os.wait4(child.pid, 0)[2] for child in children]
    return 100 * sum(usage.ru_utime + usage.ru_stime for usage in usages) / seconds / 2


def watch_percent(user: list[str], seconds: int, *options: str) -> float:
    """Leaves out the time that it takes to start and to end, which a night does not notice."""
    watch = subprocess.Popen([*user, *WATCH, "--cpus", "0-1", *options], stdout=subprocess.DEVNULL)
    clock = ~watch.pid << 3 | 2
    time.sleep(0.5)
    before = time.clock_gettime(clock)
    time.sleep(seconds)
    used = time.clock_gettime(clock) - before
    watch.terminate()
    watch.wait()
    return 100 * used / seconds / 2


def cost() -> Rows:
    seconds = 3
    for interval_us in (1000, 5000):
        bare = [["taskset", "-c", str(cpu), "./sleeper", str(interval_us), str(seconds)] for cpu in (0, 1)]
        turns = [
            [cpu_percent(bare, seconds)]
            + [watch_percent(user, seconds, f"--interval={interval_us}us") for _, user in USERS]
            for _ in range(3)
        ]
        least, *watches = (statistics.median(column) for column in zip(*turns, strict=True))
        for (title, _), percent in zip(USERS, watches, strict=True):
            what = f"CPU time at {interval_us // 1000} ms, {title}: {percent:.2f} % against a C sleeper's {least:.2f} %"
            yield at_most(what, percent / least, 1.3, "times")

    crowds = {
        "with both CPUs busy": [["sh", "-c", "while :; do :; done"]] * 3,
        "beside 10,000 threads": [["./sleeper", "900000", "60", "10000"], ["./bursts", "200"]],
    }
    for crowd, commands in crowds.items():
        others = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        time.sleep(1.5)
        for title, user in USERS:
            percent = max(watch_percent(user, seconds, f"--priority={priority}") for priority in ("normal", "idle"))
            yield at_most(f"CPU time for each CPU {crowd}, {title}", percent, 3, "%")
        for other in others:
            other.kill()
            other.wait()


def week() -> Rows:
    """Each minute has a real interval's histogram for each of 64 CPUs, and 20 stalls."""
    real = [json.loads(line) for line in run(*WATCH, "--for", "5s").output.splitlines()]
    began = datetime(2026, 1, 1, tzinfo=UTC)
    delays = json.dumps([{**real[-1]["cpus"][0], "cpu": cpu} for cpu in range(64)])

    def after(seconds: float) -> str:
        return (began + timedelta(seconds=seconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    with open("week.log", "w") as log:
        print(json.dumps({**real[0], "started": after(0), "cpus": list(range(64))}), file=log)
        for minute in range(7 * 24 * 60):
            for second in sorted(random.uniform(0, 60) for _ in range(20)):
                ns, job = int(2e6 * random.paretovariate(2)), int(random.paretovariate(1))
                cause = {"kind": "task", "name": f"job-{job}", "program": True, "pid": job, "lost_ns": ns}
                stall = {"type": "stall", "start": after(60 * minute + second), "length_ns": ns, "causes": [cause]}
                print(json.dumps({**stall, "cpus": [random.randrange(64)]}), file=log)
            head = json.dumps({"type": "interval", "start": after(60 * minute), "length_ns": 60 * 10**9})
            print(f'{head[:-1]}, "cpus": {delays}}}', file=log)

    report = run("./latfloor", "report", "week.log", "--html", "week.html")
    megabytes = Path("week.log").stat().st_size / 1e6
    yield at_most(f"`report` on a week of 64 CPUs, a log of {megabytes:.0f} MB", report.seconds, 10, "s")
    yield at_most("Its memory", report.peak_mib, 200, "MiB")
    yield at_most("Its page", Path("week.html").stat().st_size / 1e6, 2, "MB")


def measure(usage: str | None, parts: list[Callable[[], Rows]], tools: list[str]) -> None:
    """Runs the parts that the command line names, or all, in a scratch folder that has latfloor and the tools."""
    by_name = {part.__name__: part for part in parts}
    wanted = sys.argv[1:] or list(by_name)
    if not set(wanted) <= set(by_name) or not TOOL.exists():
        sys.exit(usage)

    with tempfile.TemporaryDirectory() as scratch:
        # What runs without privileges writes here too.
        shutil.chown(scratch, 65534)
        os.chdir(scratch)
        shutil.copy(TOOL, "latfloor")
        for tool in tools:
            run("cc", "-O2", "-pthread", "-o", tool, ROOT / f"tests/tools/{tool}.c")
        print("| What | Measured | Target | Result |\n|---|--:|---|---|")
        for name in wanted:
            print_rows(by_name[name]())


if __name__ == "__main__":
    # A child's peak memory counts what this process held when it forked, so the week comes first.
    measure(__doc__, [week, planted, blame, cost], ["bursts", "sleeper"])
