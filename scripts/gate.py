#!/usr/bin/env python3
"""Judges `compare --check`, history, fleets and limits on real runs of one unchanged machine, as a table in Markdown.

It then measures a real change: a seccomp filter that makes every system call a little slower.
Usage: scripts/gate.py FOLDER
"""

import ctypes
import itertools
import json
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nights
from targets import TOOL, Rows, at_least, json_of, print_rows

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD_FIRST_ARGUMENT = struct.pack("HBBI", 0x20, 0, 0, 16)
ALLOW = struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)
FILTERED_CASE = "getpid/syscall"
# From here on, a tail looks far slower even beside a neighbour.
FAR_SLOWER_TAIL = 7.5


def would_be_found(change: Any, factor: float) -> bool:
    """Multiplying side B leaves the scatter as it is, so `detectable` tells what would come of it."""
    return bool(change and change["detectable"] and change["ratio"] * factor > change["detectable"])


def would_not_pass(tail: Any, factor: float) -> bool:
    return would_be_found(tail, factor) or bool(tail and tail["ratio"] and tail["ratio"] * factor > FAR_SLOWER_TAIL)


def steady_floors(comparison: Any) -> list[Any]:
    return [case["floor"] for case in comparison["cases"] if case["gates"] and case["steady"]]


def single_runs(files: list[Path]) -> Rows:
    passed, floors, tails = [], [], []
    for a, b in itertools.permutations(files, 2):
        ran = subprocess.run([TOOL, "compare", a, b, "--check", "--json"], capture_output=True, check=False)
        comparison = json.loads(ran.stdout)
        passed.append(ran.returncode == 0)
        floors += [would_be_found(floor, 1.1) for floor in steady_floors(comparison)]
        tails += [would_not_pass(c["p99"], 10) for c in comparison["cases"] if c["gates"] and "time_lost" not in c]
    yield at_least("Unchanged pairs of single runs that pass `--check`", passed, 95)
    yield at_least("A 10 % change in a steady case found between them", floors, 85)
    yield at_least("A p99 ten times worse does not pass", tails, 100)


def three_a_side(files: list[Path]) -> Rows:
    """Each side is three runs in a row, as a user would take them before and after a change."""
    found, passed = [], []
    for first in range(len(files)):
        with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b:
            for offset in range(6):
                shutil.copy(files[(first + offset) % len(files)], a if offset < 3 else b)
            command = [str(TOOL), "compare", a, b, "--threshold", "3", "--check", "--json"]
            ran = subprocess.run(command, capture_output=True, check=False)
        passed.append(ran.returncode == 0)
        found += [would_be_found(floor, 1.05) for floor in steady_floors(json.loads(ran.stdout))]
    yield at_least("Unchanged sides of three runs that pass with `--threshold 3`", passed, 95)
    yield at_least("A 5 % change in a steady case found between them", found, 90)


def install_filter() -> None:
    """The filter reads an argument, so the kernel can't skip it as one that always allows."""
    code = ctypes.create_string_buffer(LOAD_FIRST_ARGUMENT + ALLOW)
    program = struct.pack("HP", len(code) // len(ALLOW), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    if libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        raise OSError("the kernel refused the seccomp filter")


def real_change(files: list[Path]) -> Rows:
    """Only one case is measured under the filter, and each whole run in turn is its baseline."""
    found, ratios = [], []
    with tempfile.TemporaryDirectory() as folder:
        filtered = Path(folder, "filtered.json")
        for baseline in files:
            command = [str(TOOL), "run", FILTERED_CASE, "--out", str(filtered)]
            subprocess.run(command, capture_output=True, check=True, preexec_fn=install_filter)
            floor = json_of(TOOL, "compare", baseline, filtered, FILTERED_CASE)["cases"][0]["floor"]
            found.append(bool(floor) and floor["verdict"] == "slower")
            ratios += [floor["ratio"]] if floor else []
    percent = 100 * (statistics.median(ratios) - 1)
    yield at_least(f"A seccomp filter that slows `{FILTERED_CASE}` by {percent:.0f} % found", found, 90)


def judge(folder: Path) -> Rows:
    files = sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])
    yield from single_runs(files)
    yield from three_a_side(files)
    yield from real_change(files)
    yield from nights.judge(files)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| What | Measured | Target | Result |\n|---|--:|---|---|")
    print_rows(judge(Path(sys.argv[1])))
