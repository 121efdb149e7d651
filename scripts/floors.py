#!/usr/bin/env python3
"""Measures the floors against their targets, on fresh default runs with lone probes between them.

Usage: scripts/floors.py FOLDER [MINUTES]
It adds records to FOLDER for that long (30), and then judges all that are there. The default runs go into FOLDER/run,
which gate.py and baseline.py take. It needs a release build and the C references (./run-all.sh --quick), and an
otherwise idle machine. FOLDER should be on a real disk.
"""

import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from targets import BIN, ROOT, TOOL, Rows, at_least, at_most, json_of, print_rows, run

HEADLINES = ["getpid/syscall", "yield/process", "wake/idle", "sleep/default", "exec/main", "tcp/blocking"]
LONE_PROBES = ["getpid", "mitigation", "yield", "clock", "signal", "file", "fault", "exec", "setjmp", "poll", "wake"]
# The C reference of this case calls glibc, and the probe is assembly.
DIFFERENT_CALLS = {"setjmp/switch"}


def measure(minutes: float) -> None:
    def save(kind: str, *command: object) -> None:
        finished = run(*command, "--json")
        record = {**json.loads(finished.output), "seconds": finished.seconds}
        Path(kind).mkdir(exist_ok=True)
        Path(kind, f"{time.time_ns()}.json").write_text(json.dumps(record))

    end = time.monotonic() + 60 * minutes
    probes = itertools.cycle(LONE_PROBES)
    for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        save("run", TOOL, "run", "--references", ROOT / "c-reference/bin")
        for probe in itertools.islice(probes, 3):
            save("lone", BIN / f"lat-{probe}")
        if turn % 10 == 0:
            save("quick", TOOL, "run", "--quick", "--references", ROOT / "c-reference/bin")


def saved(kind: str) -> list[Any]:
    return [json.loads(path.read_text()) for path in sorted(Path(kind).glob("*.json"))]


def share_free(record: Any) -> float:
    """That of the busier core."""
    seen = record["witnesses"]
    return 0.0 if seen["shared"] is None else float(1 - max(seen["shared"], seen["peer_shared"] or 0))


def probes_cases(records: list[Any]) -> list[Any]:
    """Those that can have a floor."""
    cases = (case for record in records for case in record["cases"] if case["impl"] == "rust")
    return [case for case in cases if case["status"] == "ok" and "kind" not in case and "matrix" not in case]


def steady_floors(records: list[Any]) -> list[tuple[str, Any]]:
    return [(case["id"], case["floor"]) for case in probes_cases(records) if case["steady"] and case["floor"]]


def usual_cycles(records: list[Any]) -> dict[str, float]:
    cycles: dict[str, list[float]] = {}
    for name, floor in steady_floors(records):
        cycles.setdefault(name, []).append(floor["cycles"])
    return {name: statistics.median(each) for name, each in cycles.items()}


def holds(floor: Any, cycles: float) -> bool:
    return bool(floor["cycles_low"] <= cycles <= floor["cycles_high"])


def has_headlines(record: Any) -> bool:
    """A floor that the summary calls unsure does not count."""
    floors = [case["floor"] for case in probes_cases([record]) if case["id"] in HEADLINES and case["floor"]]
    return sum(floor["high"] - floor["low"] < 0.5 * floor["ns"] for floor in floors) == len(HEADLINES)


def completeness(runs: list[Any]) -> Rows:
    def free_for(share: float) -> list[Any]:
        return [record for record in runs if share_free(record) >= share]

    for share, limit in ((0.3, 30), (0.8, 20)):
        if seconds := [record["seconds"] for record in free_for(share)]:
            what = f"A default run, with the cores free {100 * share:.0f} % of the time or more"
            middle = statistics.median(seconds)
            yield at_most(
                f"{what}: the slowest of {len(seconds)}; the median took {middle:.1f} s", max(seconds), limit, "s"
            )
    yield at_most(f"Any default run: the slowest of {len(runs)}", max(record["seconds"] for record in runs), 60, "s")

    complete = [has_headlines(record) for record in free_for(0.15)]
    yield at_least("Runs with six headline floors, with the cores free 15 % or more", complete, 90)
    steady = [case["floor"] for case in probes_cases(free_for(0.3)) if case["steady"]]
    five = [bool(floor) and len(floor["rounds"]) >= 5 for floor in steady]
    yield at_least("Steady cases with five rounds or more, with the cores free 30 % or more", five, 90)
    for cpus, name, free, percent in ((1, "one CPU", 5, 95), (2, "two", 15, 90)):
        found = [bool(case["floor"]) for case in probes_cases(free_for(free / 100)) if len(case["cpus"]) == cpus]
        yield at_least(f"Cases on {name} with a floor, with the cores free {free} % or more", found, percent)


def false_blame() -> Rows:
    findings = [json_of(TOOL, "report", file)["findings"] for file in Path("run").glob("*.json")]
    blameless = [all(finding["code"] != "busy-task" for finding in each) for each in findings]
    yield at_least("Default runs that blame no task, with none planted", blameless, 100)


def intervals(runs: list[Any]) -> Rows:
    widths = [50 * (floor["cycles_high"] - floor["cycles_low"]) / floor["cycles"] for _, floor in steady_floors(runs)]
    yield at_most("Steady intervals: nine in ten are within ±", statistics.quantiles(widths, n=10)[-1], 4, "%")
    held, errors = [], []
    for record in runs:
        others = usual_cycles([other for other in runs if other is not record])
        held += [holds(floor, others[name]) for name, floor in steady_floors([record])]
        errors += [100 * abs(floor["cycles"] / others[name] - 1) for name, floor in steady_floors([record])]
    yield at_least("Those that hold the other runs' median", held, 90)
    yield at_most("The median steady floor's distance from it", statistics.median(errors), 1, "%")


def against_c(runs: list[Any]) -> Rows:
    pairs = []
    for record in runs:
        cases = {(case["id"], case["impl"]): case for case in record["cases"] if case["floor"]}
        for (name, implementation), c in cases.items():
            if implementation == "c" and (name, "rust") in cases and name not in DIFFERENT_CALLS:
                gap = abs(cases[name, "rust"]["floor"]["ns"] - c["floor"]["ns"])
                pairs.append(
                    (c["steady"], gap <= max(0.03 * c["floor"]["ns"], record["clock"]["step_ns"] / c["batch"]))
                )
    yield at_least("Rust's floor within 3 % or a step of C's", [is_close for _, is_close in pairs], 90)
    yield at_least("The same, for the steady cases", [is_close for steady, is_close in pairs if steady], 90)


def short_runs(usual: dict[str, float]) -> Rows:
    def within(share: float, records: list[Any]) -> list[bool]:
        return [abs(floor["cycles"] / usual[name] - 1) <= share for name, floor in steady_floors(records)]

    lone = saved("lone")
    steady = [bool(case["floor"]) for case in probes_cases(lone) if case["steady"]]
    yield at_least("A lone probe's steady cases with a floor", steady, 90)
    yield at_least("Those within 7 % of the runs' median", within(0.07, lone), 100)
    held = [holds(floor, usual[name]) for name, floor in steady_floors(lone)]
    yield at_least("Their intervals that hold it", held, 85)

    quick = saved("quick")
    yield at_most(f"`--quick`, the slowest of {len(quick)}", max(record["seconds"] for record in quick), 10, "s")
    yield at_least("Its steady floors within 5 % of the runs' median", within(0.05, quick), 100)


def main() -> None:
    if len(sys.argv) not in (2, 3) or not TOOL.exists():
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    measure(float(sys.argv[2]) if len(sys.argv) == 3 else 30)

    runs = saved("run")
    if len(runs) < 2:
        sys.exit("error: it takes two runs or more; give it more minutes")
    print("| What | Measured | Target | Result |\n|---|--:|---|---|")
    for rows in (completeness(runs), false_blame(), intervals(runs), against_c(runs), short_runs(usual_cycles(runs))):
        print_rows(rows)
    free = [100 * share_free(record) for record in runs]
    print(f"\nIn {len(runs)} runs, the busier core was free for {min(free):.0f} to {max(free):.0f} % of the time.")


if __name__ == "__main__":
    main()
