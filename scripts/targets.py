"""Running latfloor, and the rows of a table of targets."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
TOOL = BIN / "latfloor"
Rows = Iterator[tuple[str, str, str, bool]]


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_mib: float


def run(*command: object, statuses: tuple[int, ...] = (0,)) -> Finished:
    """The peak is never below this script's own size, which the child has until it execs."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        words = [str(word) for word in command]
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in statuses:
            sys.exit(f"error: {command} ended with status {os.waitstatus_to_exitcode(status)}")
        output.seek(0)
        return Finished(output.read(), time.monotonic() - start, usage.ru_maxrss / 1024)


def json_of(*command: object) -> Any:
    return json.loads(run(*command, "--json").output)


def slowed(record: Any, factor: float, ids: set[str]) -> Any:
    """A copy in which the floors and the rounds of these cases are multiplied."""
    record = json.loads(json.dumps(record))
    for case in (case for case in record["cases"] if case["id"] in ids):
        floors = [case["floor"], *case.get("other_floors", [])] if case["floor"] else []
        rounds = [each for floor in floors for each in floor["rounds"]] + [each["ns"] for each in case["rounds"]]
        for figures in floors + rounds:
            for key in ("ns", "low", "high", "cycles", "cycles_low", "cycles_high", "min", "p50", "p90", "p99", "max"):
                if figures.get(key):
                    figures[key] *= factor
    return record


def at_most(what: str, value: float, limit: float, unit: str) -> tuple[str, str, str, bool]:
    return what, f"{value:.4g} {unit}", f"at most {limit:g} {unit}", value <= limit


def at_least(what: str, hits: list[bool], percent: float) -> tuple[str, str, str, bool]:
    if not hits:
        return what, "none to judge", f"at least {percent:g} %", False
    share = 100 * statistics.mean(hits)
    # It is rounded down, so that a miss never reads as its target.
    return (
        what,
        f"{sum(hits)} of {len(hits)} ({100 * sum(hits) // len(hits)} %)",
        f"at least {percent:g} %",
        share >= percent,
    )


def print_rows(rows: Rows) -> None:
    for what, measured, target, met in rows:
        print(f"| {what} | {measured} | {target} | {'met' if met else 'missed'} |", flush=True)
