#!/usr/bin/env python3
"""Measures `--command`, `--call` and `cost` beside hyperfine, strace and perf, as a table in Markdown.

Usage: scripts/own_code.py [medians] [changes] [calls] [counts] [prediction]
It needs root, a release build and those three tools. `changes` takes 40 minutes; TRIALS=4 shortens it.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from targets import ROOT, TOOL, Rows, at_least, at_most, json_of, print_rows, run

DD = "dd if=/dev/zero of=/dev/null bs=1 count=100000"
FILTER = "./surround seccomp"


def hyperfine(*arguments: object) -> list[list[float]]:
    """Each command's times, in nanoseconds."""
    run("hyperfine", "-N", "--warmup", 1, "--export-json", "times.json", *arguments)
    results = json.loads(Path("times.json").read_text())["results"]
    return [[1e9 * seconds for seconds in result["times"]] for result in results]


def lasting(milliseconds: float) -> str:
    """A command that computes for about so long."""
    start_ns, long_ns = (statistics.median(times) for times in hyperfine("-r", 9, "./work spin 0", "./work spin 50"))
    return f"./work spin {50 * max(0, milliseconds * 1e6 - start_ns) / (long_ns - start_ns):.3f}"


def percent_apart(ratios: list[float]) -> float:
    return 100 * abs(statistics.median(ratios) - 1)


def medians() -> Rows:
    """Many short turns, because a neighbour changes both figures by a third from one second to the next."""
    for milliseconds, runs, turns in ((1, 40, 101), (300, 2, 15)):
        command = lasting(milliseconds)
        ratios = []
        for _ in range(turns):
            ours = json_of(TOOL, "run", "--command", command, "--rounds", 2)["cases"][0]["ns"]["p50"]
            ratios.append(ours / statistics.median(hyperfine("-r", runs, command)[0]))
        what = f"The median of a command of {milliseconds} ms, apart from `hyperfine -N`'s"
        yield at_most(what, percent_apart(ratios), 3, "%")


def is_slower_by_hyperfine(command: str, percent: int) -> bool:
    """It gives no verdict, so this takes its ratio as slower if that exceeds 1 by more than its ± does."""
    a, b = hyperfine("-r", 100, f"env WORK_PERCENT=100 {command}", f"env WORK_PERCENT={percent} {command}")
    ratio = statistics.mean(b) / statistics.mean(a)
    spread: float = sum((statistics.stdev(times) / statistics.mean(times)) ** 2 for times in (a, b)) ** 0.5
    return ratio * (1 - spread) > 1


def changes() -> Rows:
    trials = int(os.environ.get("TRIALS", "10"))
    command = lasting(100)
    longest = 0.0
    for percent, count in ((103, trials), (100, 2 * trials)):
        ours, theirs = [], []
        for _ in range(count):
            sides = ["--a-wrap", "env WORK_PERCENT=100", "--b-wrap", f"env WORK_PERCENT={percent}"]
            ran = run(TOOL, "ab", "--command", command, "--threshold", 1, *sides, "--json")
            case = json.loads(ran.output)["cases"][0]
            verdicts = {case[figure]["verdict"] for figure in ("p50", "cpu_time")}
            ours.append("slower" in verdicts if percent > 100 else not verdicts & {"slower", "faster"})
            theirs.append(is_slower_by_hyperfine(command, percent) == (percent > 100))
            longest = max(longest, ran.seconds)
        what = "A change of 3 % found" if percent > 100 else "No false alarm"
        what += f" in a command of 100 ms, by `ab --threshold 1`; by hyperfine in {sum(theirs)} of {count}"
        yield at_least(what, ours, 90 if percent > 100 else 95)
    yield at_most("The longest of those runs", longest, 60, "s")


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

    cost = [TOOL, "cost", "--floors", ROOT / "results/reference.json", "--json", "--"]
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
        part.__name__: part for part in (medians, changes, calls, counts, prediction)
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
