#!/usr/bin/env python3
"""Measures latfloor against its own targets, and prints a table in Markdown for each part.

Usage: scripts/benchmark.py [build] [witnesses] [probe] [verdicts] [causes] [memory] [scale] [settling]
It needs root, a release build and the C references (./run-all.sh --quick), and an idle machine for half an hour.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nights
from targets import BIN, ROOT, TOOL, Rows, at_least, at_most, json_of, print_rows, run

REFERENCES = ROOT / "c-reference/bin"


def is_found(a: str, b: str, factor: float, *options: object) -> bool:
    """Whether `compare` finds the first case's floor slower, once side B's has been multiplied."""
    record = json.loads(Path(b).read_text())
    floor = record["cases"][0]["floor"]
    for figures in [floor, *floor["rounds"]] if floor else []:
        figures["ns"] *= factor
        figures["cycles"] *= factor
    Path("slowed.json").write_text(json.dumps(record))
    change = json_of(TOOL, "compare", a, "slowed.json", *options)["cases"][0]["floor"]
    return change is not None and change["verdict"] == "slower"


def cargo_build(folder: str, *options: str) -> float:
    manifest = ROOT / "Cargo.toml"
    return run(
        "cargo", "build", "--release", "--locked", "--manifest-path", manifest, "--target-dir", folder, *options
    ).seconds


def build() -> Rows:
    for units in (1, 16):
        cargo_build(f"units-{units}", "--config", f"profile.release.codegen-units={units}")
    run(TOOL, "ab", "--a-dir", "units-1/release", "--b-dir", "units-16/release", "--out", "units.json")
    sides = (json.loads(Path(f"units-{side}.json").read_text())["cases"] for side in "ab")
    close = []
    for a, b in zip(*sides, strict=True):
        if a["floor"] and b["floor"] and "cycles" in a["floor"]:
            one, sixteen = a["floor"]["cycles"], b["floor"]["cycles"]
            close.append(abs(sixteen - one) <= max(0.03 * one, 0.3))
    yield at_least("Floors within 3 % or 0.3 cycles, with 1 and with 16 code generation units", close, 100)


def witnesses() -> Rows:
    """Many short rounds, so that each pair of them sees the same machine."""
    without = """sh -c 'exec "$0" "$@" --no-witnesses'"""
    plain = """sh -c 'exec "$0" "$@"'"""
    cases = json_of(TOOL, "ab", "--a-wrap", without, "--b-wrap", plain, "--rounds", 80, "--time", "10ms")["cases"]
    changes = {case["id"]: case["p50"] for case in cases if "time_lost" not in case}
    for name, change in changes.items():
        if abs(change["ratio"] - 1) > 0.02:
            low, ratio, high = (f"{100 * (change[key] - 1):+.1f}" for key in ("low", "ratio", "high"))
            yield f"What the witnesses do to `{name}`", f"{ratio} % ({low} to {high})", "at most 2 %", False
    small = [abs(change["ratio"] - 1) <= 0.02 for change in changes.values()]
    yield at_least("P50s that the witnesses move by at most 2 %", small, 100)


def own_memory_mib(*command: object) -> float:
    child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = max(peak, int(found[1]) if found else 0)
        time.sleep(0.02)
    return peak / 1024


def probe() -> Rows:
    getpid = BIN / "lat-getpid"
    # These two have nothing to measure until they are given the user's own code.
    probes = [path for path in BIN.glob("lat-*") if not path.suffix and path.name not in ("lat-call", "lat-command")]
    gaps = []
    for _ in range(60):
        in_c = re.search(r"overhead ([\d.]+)", run(REFERENCES / "ref-getpid", "syscall", "--samples", 1).output)
        assert in_c
        gaps.append(json_of(getpid, "syscall", "--samples", 1)["clock"]["floor_ns"] - float(in_c[1]))
    yield at_most("Empty measurement, from C's", abs(statistics.median(gaps)), 2, "ns")
    slow = json_of(getpid, "syscall", "--time", "1s")["clock"]["hz"]
    worst = max(abs(json_of(getpid, "syscall", "--samples", 1)["clock"]["hz"] / slow - 1) for _ in range(30))
    yield at_most("Counter rate, the worst of 30 short calibrations", worst * 1e6, 20, "ppm")
    hungry = [("lat-getpid", "syscall"), ("lat-coroutine", "cold"), ("lat-jitter", "gaps"), ("lat-wake", "herd")]
    yield at_most(
        "A probe's peak memory",
        max(own_memory_mib(BIN / name, case, "--time", "2s") for name, case in hungry),
        32,
        "MiB",
    )
    yield at_most(
        "The slowest probe, when it does not wait", max(run(path, "--wait", "none").seconds for path in probes), 3, "s"
    )

    def p50(events: str) -> float:
        return float(json_of(BIN / "lat-yield", "thread", "--time", "3ms", "--events", events)["cases"][0]["ns"]["p50"])

    ratios = [p50("software") / p50("none") if turn % 2 else 1 / (p50("none") / p50("software")) for turn in range(150)]
    yield at_most("What counting events does to `yield/thread`", abs(statistics.median(ratios) - 1) * 100, 1, "%")


def verdicts() -> Rows:
    found = []
    for _ in range(20):
        run(TOOL, "ab", "getpid", "--threshold", 1, "--out", "pair.json")
        found.append(is_found("pair-a.json", "pair-b.json", 1.02, "--threshold", 1))
    yield at_least("A 2 % change in `getpid/syscall` found with `ab --threshold 1`", found, 90)
    if json_of(TOOL, "host")["process"]["speculation"]["indirect-branch"] == "off":
        prices = [
            json_of(TOOL, "mitigations", "yield/process", "--enable", "indirect-branch")["cases"][0]["p50"]
            for _ in range(10)
        ]
        ratio = statistics.median(price["ratio"] for price in prices)
        yield at_least(
            f"`indirect-branch` found on `yield/process` (ratio {ratio:.2f})",
            [price["verdict"] == "slower" for price in prices],
            100,
        )
    yield at_most("`latfloor mitigations`", run(TOOL, "mitigations").seconds, 180, "s")


def run_beside_planted(folder: Path, user: list[str]) -> Any:
    """A default run as `report` gives it, beside a task that burns 3 ms of CPU 1 in every 200."""
    planted = subprocess.Popen([*user, "taskset", "-c", "1", folder / "planted"])
    try:
        record = run(*user, "env", "-C", folder, "./latfloor", "run", "--names", "--json").output
    finally:
        planted.kill()
        planted.wait()
    Path("watched.json").write_text(record)
    return json_of(TOOL, "report", "watched.json")


def causes_in(record: Any) -> Any:
    return next(case for case in record["cases"] if case["id"] == "jitter/gaps")["stalls"]["causes"]


def names_planted(record: Any) -> bool:
    is_blamed = any(finding["action"].startswith("Stop planted,") for finding in record["findings"])
    on_its_cpu = [cause for cause in causes_in(record) if cause["name"] == "planted" and cause["cpu"] == 1]
    return is_blamed and any(abs((cause["period_ns"] or 0) / 200e6 - 1) <= 0.05 for cause in on_its_cpu)


def explained_share(record: Any) -> float:
    named = sum(cause["lost_ns"] for cause in causes_in(record) if cause["kind"] != "unexplained")
    return float(named / sum(cause["lost_ns"] for cause in causes_in(record)))


def causes() -> Rows:
    """Needs root, and two CPUs."""
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        for program in [TOOL, *BIN.glob("lat-*"), *REFERENCES.glob("ref-*")]:
            shutil.copy(program, folder)
        run("cc", "-O2", "-o", folder / "planted", ROOT / "tests/tools/plant.c")
        as_root = [run_beside_planted(folder, []) for _ in range(10)]
        as_nobody = [run_beside_planted(folder, nobody) for _ in range(10)]

    yield at_least("A planted task named, with its CPU and period, as root", list(map(names_planted, as_root)), 90)
    yield at_least("The same as its own unprivileged user", list(map(names_planted, as_nobody)), 90)
    unexplained = 100 * (1 - min(map(explained_share, as_root)))
    yield at_most("Lost time without a cause, with tracepoints, in the worst run", unexplained, 10, "%")
    yield at_most("`latfloor explain`", run(TOOL, "explain").seconds, 90, "s")


def memory() -> Rows:
    curve = run(TOOL, "sweep", "--over", "memory.size=4K..256M")
    yield at_most("The memory curve, 4 KiB to 256 MiB", curve.seconds, 10, "s")
    cycles = json_of(TOOL, "run", "memory/l1")["cases"][0]["floor"]["cycles"]
    yield "`memory/l1`", f"{cycles:.2f} cycles", "4 or 5, as its maker says, ±1", 3 <= cycles <= 6

    # Each pair is one visit, and one move of the peer to an idle CPU.
    visit = 32 / json_of(BIN / "lat-cores", "--cpus", "0-1", "--time", "1s")["cases"][0]["samples"]
    allowed = os.sched_getaffinity(0)
    start = time.monotonic()
    for move in range(2000):
        os.sched_setaffinity(0, {move % 2})
    pair = visit + (time.monotonic() - start) / 2000
    os.sched_setaffinity(0, allowed)
    for cpus, limit in ((64, 10), (256, 60)):
        yield at_most(f"The matrix of {cpus} CPUs, projected from two", pair * cpus * (cpus - 1) / 2, limit, "s")


def scale() -> Rows:
    def copies(count: int) -> str:
        Path(str(count)).mkdir()
        record = json.loads((ROOT / "results/reference.json").read_text())
        for number in range(count):
            # A copy of a run counts once, and one boot is one host, so each gets a start and a boot of its own.
            record["host"]["boot_id"] = str(number)
            Path(f"{count}/{number}.json").write_text(json.dumps({**record, "started": nights.night(number)}))
        return str(count)

    hundred, more = (run(TOOL, "compare", folder, folder) for folder in (copies(100), copies(400)))
    yield at_most("Comparing 100 records a side", hundred.seconds, 2, "s")
    yield at_most("Its memory", hundred.peak_mib, 200, "MiB")
    yield at_most("Four times the records", more.seconds / hundred.seconds, 5, "times as long")
    fleet = run(TOOL, "report", copies(1000), "--html", "fleet.html")
    yield at_most("A fleet of 1,000, with its page", fleet.seconds, 10, "s")
    yield at_most("Its memory", fleet.peak_mib, 500, "MiB")
    history = run(TOOL, "history", "1000", "--html", "history.html")
    yield at_most("A history of 1,000, with its page", history.seconds, 10, "s")
    yield at_most("Its memory", history.peak_mib, 200, "MiB")
    run(TOOL, "report", ROOT / "results/reference.json", "--html", "one.html")
    yield at_most("One record's page", Path("one.html").stat().st_size / 1e6, 1, "MB")


def settling() -> None:
    """How far a p50 moves between fresh processes, against how long each measures."""
    cases, times = (
        ["getpid/syscall", "yield/process", "tcp/blocking", "sleep/tight", "exec/main"],
        ["2ms", "6ms", "20ms", "60ms", "200ms"],
    )
    print("| Case |", " | ".join(times), "|\n|---|" + "--:|" * len(times))
    for case in cases:
        name, part = case.split("/")
        rounds = [
            [
                json_of(BIN / f"lat-{name}", part, "--time", length, "--events", "none")["cases"][0]["ns"]["p50"]
                for length in times
            ]
            for _ in range(20)
        ]
        quartiles = [statistics.quantiles(column, n=4) for column in zip(*rounds, strict=True)]
        print(
            f"| `{case}` |",
            " | ".join(f"±{(high - low) / 2 / middle * 100:.1f} %" for low, middle, high in quartiles),
            "|",
        )


def main() -> None:
    parts: dict[str, Callable[[], Rows]] = {
        part.__name__: part for part in (build, witnesses, probe, verdicts, causes, memory, scale)
    }
    wanted = sys.argv[1:] or [*parts, "settling"]
    if not set(wanted) <= {*parts, "settling"} or not TOOL.exists():
        sys.exit(__doc__)
    # Beside the build, so that fsync meets a real disk.
    with tempfile.TemporaryDirectory(dir=BIN.parent) as scratch:
        os.chdir(scratch)
        if set(wanted) & set(parts):
            print("| What | Measured | Target | Result |\n|---|--:|---|---|")
        for name in (name for name in wanted if name in parts):
            print_rows(parts[name]())
        if "settling" in wanted:
            print("\n**The spread of a p50, against measuring time**\n")
            settling()


if __name__ == "__main__":
    main()
