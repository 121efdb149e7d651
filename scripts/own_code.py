#!/usr/bin/env python3
"""Measures `--command`, `--call` and `cost` beside hyperfine, strace and perf, as a table in Markdown.

Usage: scripts/own_code.py [medians] [changes] [clear] [calls] [counts] [prediction]
It needs root, a release build and those three tools, with hyperfine 2.0 or later. `changes` takes 20 minutes;
TRIALS=4 shortens it.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from targets import ROOT, TOOL, Rows, at_least, at_most, json_of, print_rows, run

DD = "dd if=/dev/zero of=/dev/null bs=1 count=100000"
FILTER = "./surround seccomp"


def hyperfine(*arguments: object) -> list[list[float]]:
    """Each command's times, in nanoseconds, with its output drained as latfloor drains it."""
    run("hyperfine", "--warmup", 1, "--output=pipe", "--export-json", "times.json", *arguments)
    results = json.loads(Path("times.json").read_text())["results"]
    return [[1e9 * one["time_wall_clock"]["value"] for one in result["measurements"]] for result in results]


def lasting(*milliseconds: float) -> list[str]:
    """Commands that compute for about so long, their start included. One calibration keeps their ratios exact."""
    start_ns, long_ns = (statistics.median(times) for times in hyperfine("-r", 9, "./work spin 0", "./work spin 50"))
    return [f"./work spin {50 * max(0, time * 1e6 - start_ns) / (long_ns - start_ns):.3f}" for time in milliseconds]


def percent_apart(ratios: list[float]) -> float:
    return 100 * abs(statistics.median(ratios) - 1)


def scatter_percent(medians: list[float]) -> float:
    """How far a tool's median typically moves from one turn to the next."""
    return 100 * statistics.median(abs(later / earlier - 1) for earlier, later in pairwise(medians))


def medians() -> Rows:
    """Many short turns, because a neighbour changes both figures by a third from one second to the next."""
    Path("lines").write_text("a line that matches\n" * 500_000)
    for what, command, budget, runs, turns in (
        ("a command of 1 ms", lasting(1)[0], "200ms", 150, 101),
        ("a command of 10 ms", lasting(10)[0], "400ms", 35, 61),
        ("a command of 300 ms", lasting(300)[0], "1s", 3, 31),
        ("a command of 1 ms, with one run in five of 60 ms", "./work uneven 20", "1500ms", 100, 31),
        ("`grep` with 10 MB of output", "grep line lines", "600ms", 15, 51),
    ):
        ours, theirs = [], []
        for _ in range(turns):
            ours.append(json_of(TOOL, "run", "--command", command, "--budget", budget)["cases"][0]["ns"]["p50"])
            theirs.append(statistics.median(hyperfine("-r", runs, command)[0]))
        scatter = max(scatter_percent(ours), scatter_percent(theirs))
        apart = percent_apart([a / b for a, b in zip(ours, theirs, strict=True)])
        yield at_most(f"The median of {what}, apart from hyperfine's", apart, max(3, round(scatter, 1)), "%")


def is_slower_by_hyperfine(first: str, second: str) -> bool:
    """It gives no verdict, so this takes its ratio as slower if that exceeds 1 by more than its ± does."""
    a, b = hyperfine("-r", 100, first, second)
    ratio = statistics.mean(b) / statistics.mean(a)
    spread: float = sum((statistics.stdev(times) / statistics.mean(times)) ** 2 for times in (a, b)) ** 0.5
    return ratio * (1 - spread) > 1


def verdict_and_seconds(first: str, second: str) -> tuple[str, float]:
    ran = run(TOOL, "ab", "--a-command", first, "--b-command", second, "--json")
    return json.loads(ran.output)["cases"][0]["p50"]["verdict"], ran.seconds


def changes() -> Rows:
    trials = int(os.environ.get("TRIALS", "10"))
    seconds = []
    for percent, count in ((3, trials), (0, 2 * trials)):
        commands = lasting(100, 100 + percent)
        ours, theirs = [], []
        for _ in range(count):
            verdict, took = verdict_and_seconds(*commands)
            ours.append(verdict == "slower" if percent else verdict in ("same", "unclear"))
            theirs.append(is_slower_by_hyperfine(*commands) == bool(percent))
            seconds.append(took)
        what = "A difference of 3 % found" if percent else "No false alarm"
        what += f" between two commands of 100 ms; by hyperfine in {sum(theirs)} of {count}"
        yield at_least(what, ours, 90 if percent else 95)
    yield at_most(
        f"The longest of those runs; the median took {statistics.median(seconds):.1f} s", max(seconds), 30, "s"
    )


def clear() -> Rows:
    commands = lasting(10, 12)
    results = [verdict_and_seconds(*commands) for _ in range(20)]
    typical = statistics.median(seconds for _, seconds in results)
    what = f"A difference of 20 % at 10 ms found within 3 s; the median took {typical:.1f} s"
    yield at_least(what, [verdict == "slower" and seconds <= 3 for verdict, seconds in results], 100)


def calls() -> Rows:
    ratios, empty = [], []
    for _ in range(3):
        record = json_of(TOOL, "run", "getpid/syscall", "--call", "./mine.so:get_pid", "--call", "./mine.so:empty")
        floors = {case["id"]: case["floor"] for case in record["cases"] if case["impl"] == "rust"}
        ratios.append(floors["call/get_pid"]["cycles"] / floors["getpid/syscall"]["cycles"])
        empty.append(floors["call/empty"]["ns"])
    yield at_most("getpid through `--call`, apart from `getpid/syscall`", percent_apart(ratios), 3, "%")
    yield at_most("An empty function", statistics.median(empty), 2, "ns")


def counts() -> Rows:
    command = ["sh", "-c", "for i in $(seq 200); do ./work count; sleep 0.001; done"]
    run("strace", "-c", "-f", "-o", "strace.txt", *command)
    total = int(Path("strace.txt").read_text().splitlines()[-1].split()[3])

    cost = [TOOL, "cost", "--floors", ROOT / "results/reference.json", "--twice", "--json", "--"]
    for way, wrapper in (("ptrace", FILTER.split()), ("tracepoints", [])):
        ours = json.loads(run(*wrapper, *cost, *command).output)["counts"]["syscalls"]
        yield at_most(f"System calls by {way}, apart from `strace -c -f`", percent_apart([ours / total]), 1, "%")

    ping_pong = "taskset -c 1 perf bench sched pipe -l 20000".split()
    for what, key, event, counted in (
        ("Page faults", "faults", "faults", command),
        ("Switches in a ping-pong through pipes", "switches", "cs", ping_pong),
        ("Switches in a script of 1,000 short processes", "switches", "cs", command),
    ):
        run("perf", "stat", "-x,", "-e", event, "-o", "perf.txt", *counted)
        theirs = int(re.findall(r"^(\d+),", Path("perf.txt").read_text(), re.M)[0])
        ours = json.loads(run(*cost, *counted).output)["counts"][key]
        yield at_most(f"{what}: {ours} against {theirs} by `perf stat`", percent_apart([ours / theirs]), 1, "%")

    def cpu_ns(*options: str) -> float:
        return float(json.loads(run(*cost[:4], *options, "--json", "--", *DD.split()).output)["cpu_ns"])

    ratios = [cpu_ns() / cpu_ns("--twice") for _ in range(15)]
    yield at_most("The CPU time of `dd bs=1` in its counted run, apart from `--twice`", percent_apart(ratios), 10, "%")


def prediction() -> Rows:
    sides = ["--a-wrap", "env", "--b-wrap", FILTER]
    run(TOOL, "ab", "getpid/loop", *sides, "--out", "floors.json")
    cost = run(TOOL, "cost", "--floors", "floors-a.json", "--against", "floors-b.json", "--json", "--", *DD.split())
    predicted_ns = json.loads(cost.output)["against"][0]["change_ns"]
    change = json_of(TOOL, "ab", "--command", DD, *sides)["cases"][0]["p50"]
    measured_ns = change["b"] - change["a"]
    what = f"A seccomp filter on `dd bs=1`: {predicted_ns / 1e6:.1f} ms by `cost`, {measured_ns / 1e6:.1f} ms by `ab`"
    yield at_most(what, percent_apart([predicted_ns / measured_ns]), 25, "%")


def main() -> None:
    parts: dict[str, Callable[[], Rows]] = {
        part.__name__: part for part in (medians, changes, clear, calls, counts, prediction)
    }
    wanted = sys.argv[1:] or list(parts)
    if not set(wanted) <= set(parts) or not TOOL.exists():
        sys.exit(__doc__)

    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for tool in ("work", "surround"):
            run("cc", "-O2", "-o", tool, ROOT / f"tests/tools/{tool}.c")
        run("cc", "-O2", "-shared", "-fPIC", "-o", "mine.so", ROOT / "tests/tools/functions.c")
        print("| What | Measured | Target | Result |\n|---|--:|---|---|")
        for name in wanted:
            print_rows(parts[name]())


if __name__ == "__main__":
    main()
