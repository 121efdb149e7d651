#!/usr/bin/env python3
"""Measures `watch --pid` and `report --events` against their targets, as rows of a table in Markdown.

Usage: scripts/service.py [many] [verdicts] [cost] [harm]
It needs root, two CPUs, a release build, and Debian's redis-server and nginx. It takes about a quarter of an hour.
With KEEP set to a folder, each scene's two logs are left there.
"""

import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from targets import Rows, at_least, at_most, json_of, run
from watch import NOBODY, USERS, measure

SCENE_S = 15
SLOW_S = 0.010
NGINX = """daemon off; pid nginx.pid; error_log stderr crit; worker_processes 1; events {{}}
http {{ access_log off; keepalive_requests 100000000; gzip on; gzip_types *; gzip_comp_level 9;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{ listen 127.0.0.1:{port}; root .; }} }}
"""
# How much work a request is.
LIGHT, MEDIUM, HEAVY = 0, 1, 2
Span = tuple[float, float]


class Cgroup:
    """One of our own, under either version."""

    def __init__(self, controller: str) -> None:
        marker = f":{controller}:"
        own = [line.split(marker)[1] for line in Path("/proc/self/cgroup").read_text().splitlines() if marker in line]
        self.is_version_1 = bool(own)
        self.path = Path(f"/sys/fs/cgroup/{controller}{own[0]}" if own else "/sys/fs/cgroup") / "latfloor-service"
        self.path.mkdir(exist_ok=True)

    def set(self, in_version_1: tuple[str, str], in_version_2: tuple[str, str]) -> None:
        file, value = in_version_1 if self.is_version_1 else in_version_2
        (self.path / file).write_text(value)


class Server(NamedTuple):
    pid: int
    ask: Callable[[int], None]
    cpu: Cgroup
    freezer: Cgroup


def redis_request(work: int) -> bytes:
    return b'EVAL "for i = 1, %d do end" 0\r\n' % (1, 700_000, 12_000_000)[work]


def nginx_request(work: int) -> bytes:
    return b"GET /work-%d HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n" % work


@contextlib.contextmanager
def server(name: str) -> Iterator[Server]:
    """On CPU 1, in cgroups of its own, and as another user."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("nginx.conf").write_text(NGINX.format(port=port))
    command, request, end = {
        "redis": (["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], redis_request, b"\r\n"),
        "nginx": (["nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr"], nginx_request, b"\r\n0\r\n\r\n"),
    }[name]
    cgroups = Cgroup("cpu"), Cgroup("freezer")
    joining = "".join(f"echo $$ >{cgroup.path}/cgroup.procs; " for cgroup in cgroups)
    words = ["sh", "-c", joining + 'exec "$@"', "-", "taskset", "-c", "1", *NOBODY, *command]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    try:
        time.sleep(0.7)
        with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:

            def ask(work: int) -> None:
                connection.sendall(request(work))
                tail = b""
                while not tail.endswith(end):
                    received = connection.recv(1 << 20)
                    assert received
                    tail = tail[-8:] + received

            yield Server(process.pid, ask, *cgroups)
    finally:
        process.terminate()
        process.wait()
        for path in {cgroup.path for cgroup in cgroups}:
            path.rmdir()


def drive(
    ask: Callable[[int], None], seconds: float, work: Callable[[], int], pause_s: float = 0.001
) -> list[tuple[Span, int]]:
    """One request after another."""
    requests = []
    end = time.time() + seconds
    while (start := time.time()) < end:
        amount = work()
        ask(amount)
        requests.append(((start, time.time()), amount))
        if pause_s:
            time.sleep(pause_s)
    return requests


def freeze(freezer: Cgroup) -> None:
    end = time.time() + SCENE_S - 1
    while time.time() < end:
        time.sleep(random.uniform(0.2, 0.6))
        freezer.set(("freezer.state", "FROZEN"), ("cgroup.freeze", "1"))
        time.sleep(random.uniform(0.02, 0.15))
        freezer.set(("freezer.state", "THAWED"), ("cgroup.freeze", "0"))


def play(name: str, scene: str, user: list[str]) -> tuple[Any, int]:
    """Returns what the report says of the slow requests, and how many of those were slow by their own work."""
    with server(name) as service, contextlib.ExitStack() as stack:
        Path("watch.log").unlink(missing_ok=True)
        options = ["--pid", str(service.pid), "--log", "watch.log"]
        watch = subprocess.Popen([*user, "./latfloor", "watch", *options], stdout=subprocess.DEVNULL)
        time.sleep(0.5)
        # A job of another cgroup, whose weight lets it keep the CPU for the whole of a burst.
        if "bursts" in scene:
            service.cpu.set(("cpu.shares", "20"), ("cpu.weight", "2"))
            bursts = ["taskset", "-c", "1", "./bursts", "1000", "100", "30"]
            stack.callback(stack.enter_context(subprocess.Popen(bursts, stdout=subprocess.DEVNULL)).kill)
        if scene == "a quota":
            service.cpu.set(("cpu.cfs_quota_us", "25000"), ("cpu.max", "25000 100000"))
        if scene == "freezes":
            freezing = threading.Thread(target=freeze, args=[service.freezer])
            freezing.start()
            stack.callback(freezing.join)

        usual = LIGHT if scene in ("freezes", "slow work") else MEDIUM
        # The client has a CPU to itself, so that its own delays are few.
        os.sched_setaffinity(0, {0})
        requests = drive(service.ask, SCENE_S, lambda: HEAVY if "slow" in scene and random.random() < 0.01 else usual)
        os.sched_setaffinity(0, {0, 1})
        watch.terminate()
        watch.wait()

    with open("requests.log", "w") as log:
        for (start, end), _ in requests:
            moment = datetime.fromtimestamp(end, UTC).isoformat(timespec="milliseconds")
            print(f"time={moment} msg=done duration={1000 * (end - start):.2f}ms", file=log)
    if keep := os.environ.get("KEEP"):
        for file in ("watch.log", "requests.log"):
            shutil.copy(file, f"{keep}/{name}-{scene.replace(' ', '-')}-{len(user)}-{file}")
    report = json_of("./latfloor", "report", "watch.log", "--events", "requests.log", "--slower-than", f"{SLOW_S}s")
    return report["events"], sum(amount == HEAVY for _, amount in requests)


def verdicts() -> Rows:
    """Every request of over 10 ms is taken to be slow because of what was planted."""
    words = [random.randbytes(3).hex() for _ in range(500)]
    for work, count in enumerate((20, 8_000, 170_000)):
        Path(f"work-{work}").write_text(" ".join(random.choices(words, k=count)))
    scenes = {"bursts": ("task", "bursts"), "a quota": ("throttled", ""), "freezes": ("stopped", "")}
    for title, user in USERS:
        blamed: list[bool] = []
        for name, scene in itertools.product(("redis", "nginx"), (*scenes, "slow work")):
            events, _ = play(name, scene, user)
            judged = events["count"] - events["unwatched"]
            if scene in scenes:
                kind, culprit = scenes[scene]
                right = sum(it["events"] for it in events["culprits"] if it["kind"] == kind and culprit in it["name"])
            else:
                right = judged - events["in_stall"]
                blamed += [True] * events["in_stall"] + [False] * right
            what = (
                f"Slow requests of {name} with {scene} that get the right cause, {title}; verdict `{events['verdict']}`"
            )
            what, measured, target, met = at_least(what, [request < right for request in range(judged)], 90)
            yield what, measured, target, met and events["verdict"] == ("machine" if scene in scenes else "not-machine")
        what = f"Of those {len(blamed)} with slow work, put down to the machine, {title}"
        yield at_most(what, 100 * statistics.mean(blamed), 2, "%")


@contextlib.contextmanager
def watching(user: list[str], *options: str) -> Iterator[int]:
    with subprocess.Popen([*user, "./latfloor", "watch", "--json", *options], stdout=subprocess.DEVNULL) as watch:
        time.sleep(0.5)
        yield watch.pid
        watch.terminate()


def percent_of_a_cpu(user: list[str], *options: str) -> float:
    seconds = 4
    with watching(user, *options) as pid:
        clock = ~pid << 3 | 2
        before = time.clock_gettime(clock)
        time.sleep(seconds)
        return 100 * (time.clock_gettime(clock) - before) / seconds


def cost() -> Rows:
    for busy, work_us in (("work for 1 ms in every 11", "1000"), ("never rest", "1000000000")):
        with subprocess.Popen(["./service", "4", "196", work_us], stdout=subprocess.DEVNULL) as service:
            for title, user in USERS:
                turns = [percent_of_a_cpu(user, "--pid", str(service.pid)) - percent_of_a_cpu(user) for _ in range(5)]
                what = f"CPU time beyond a plain watch, for 200 threads of which 4 {busy}, {title}"
                yield at_most(what, round(statistics.median(turns), 2), 1, "% of a CPU")
            service.kill()


def harm() -> Rows:
    """The watch is on and off in turns. The ratio is the median of the pairs'."""

    def p99(service: Server, pause_s: float) -> float:
        os.sched_setaffinity(0, {0})
        requests = drive(service.ask, 2, lambda: LIGHT, pause_s)
        os.sched_setaffinity(0, {0, 1})
        return statistics.quantiles([end - start for (start, end), _ in requests], n=100)[-1]

    with server("redis") as service:
        for (load, pause_s), (title, user) in itertools.product([("1 ms apart", 0.001), ("back to back", 0)], USERS):
            pairs = []
            for _ in range(15):
                with watching(user, "--pid", str(service.pid)):
                    on = p99(service, pause_s)
                time.sleep(1)
                pairs.append((on, p99(service, pause_s)))
            off_us = 1e6 * statistics.median(off for _, off in pairs)
            change = 100 * (statistics.median(on / off for on, off in pairs) - 1)
            what = f"What the watch adds to redis's p99 of {off_us:.0f} µs, with requests {load}, {title}"
            yield at_most(what, round(change, 1), 5, "%")


def many() -> Rows:
    """A day with a stall in every second, and an access log in which every request is slow enough to be matched."""
    header = json.loads(
        run("./latfloor", "watch", "--json", "--for", "1ms", "--pid", os.getpid()).output.split("\n")[0]
    )
    began = 1_772_000_000

    def utc(seconds: float) -> str:
        return datetime.fromtimestamp(began + seconds, UTC).isoformat(timespec="milliseconds")

    with open("day.log", "w") as log:
        print(json.dumps({**header, "started": utc(0)}), file=log)
        for second in range(86_400):
            ns = int(5e6 * random.paretovariate(2))
            cause = {"kind": "task", "name": f"job-{second % 7}", "program": True, "lost_ns": ns}
            stall = {"type": "stall", "source": "process", "start": utc(second + random.random() / 2), "length_ns": ns}
            print(json.dumps({**stall, "cpus": [0], "causes": [cause]}), file=log)
        print(json.dumps({"type": "interval", "start": utc(0), "length_ns": 86_400 * 10**9}), file=log)

    for millions in (1, 10):
        with open("access.log", "w") as log:
            for request in range(millions * 10**6):
                moment = utc(request * 0.0864 / millions)
                took = 0.003 * random.paretovariate(2)
                log.write(f'192.0.2.7 - - [{moment}] "GET /cart HTTP/1.1" 200 612 "-" "curl/8.0" rt={took:.3f}\n')
        report = run("./latfloor", "report", "day.log", "--events", "access.log", "--html", "day.html")
        yield at_most(f"`report` with {millions:,},000,000 requests", report.seconds, 5 * millions, "s")
        yield at_most("Its memory", report.peak_mib, 200 * millions, "MiB")
    Path("access.log").unlink()


if __name__ == "__main__":
    measure(__doc__, [many, verdicts, cost, harm], ["bursts", "service"])
