#!/usr/bin/env python3
"""Sets this checkout beside an earlier commit: the cold build, the probes, the download and the steady floors.

Usage: scripts/size.py COMMIT
It needs an otherwise idle machine, and the files of scripts/dist.sh. It takes about a quarter of an hour.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from targets import BIN, ROOT, Rows, at_least, at_most, print_rows, run

MAIN_PROBES = ["getpid", "coroutine", "setjmp", "yield", "signal", "sleep", "exec", "printf", "tcp", "uring"]
BUILDS = 2
RUNS = 3


def cold_build(source: Path) -> float:
    """From within the source, so that cargo finds that commit's own configuration."""
    os.chdir(source)
    shutil.rmtree("target", ignore_errors=True)
    run("cargo", "fetch", "--locked")
    return run("cargo", "build", "--release", "--locked", "--target-dir", "target").seconds


def largest_probe_mb(source: Path) -> float:
    return max((source / f"target/release/lat-{probe}").stat().st_size for probe in MAIN_PROBES) / 1e6


def default_run(source: Path) -> Any:
    record = source / "run.json"
    run(source / "target/release/latfloor", "run", "--references", source / "c-reference", "--out", record)
    return json.loads(record.read_text())


def steady_cycles(records: list[Any]) -> dict[tuple[str, str], float]:
    """The median floor of each steady case that has one in most runs, by its id and its implementation."""
    floors: dict[tuple[str, str], list[float]] = {}
    for case in (case for record in records for case in record["cases"]):
        if case.get("steady") and case.get("floor") and case["floor"].get("cycles"):
            floors.setdefault((case["id"], case["impl"]), []).append(case["floor"]["cycles"])
    return {key: statistics.median(cycles) for key, cycles in floors.items() if 2 * len(cycles) > len(records)}


def floors(earlier: Path, now: Path) -> Rows:
    for source in (earlier, now):
        run("make", "-C", source / "c-reference")
    turns = [(default_run(earlier), default_run(now)) for _ in range(RUNS)]
    before, after = (steady_cycles(list(records)) for records in zip(*turns, strict=True))

    for language, name in (("rust", "Rust"), ("c", "C")):
        changes = {key[0]: after[key] / before[key] - 1 for key in before if key in after and key[1] == language}
        beyond = [f"`{case}` {100 * change:+.1f} %" for case, change in changes.items() if abs(change) > 0.03]
        exceptions = f"; not {', '.join(beyond)}" if beyond else ""
        within = [abs(change) <= 0.03 for change in changes.values()]
        yield at_least(f"Steady floors in {name} within 3 % in cycles{exceptions}", within, 100)
    yield at_least("Steady floors that it had, and that are still found", [key in after for key in before], 100)


def rows(earlier: Path, now: Path) -> Rows:
    turns = [(cold_build(earlier), cold_build(now)) for _ in range(BUILDS)]
    before, after = (min(seconds) for seconds in zip(*turns, strict=True))
    yield at_most(f"Cold release build: {after:.0f} s against {before:.0f} s", after / before, 0.7, "times")

    what = f"The largest of the ten main probes, against {largest_probe_mb(earlier):.2f} MB"
    yield at_most(what, largest_probe_mb(now), 1.3, "MB")
    for pattern, name in (("*-x86_64.tar.xz", "The `.tar.xz`"), ("*_amd64.deb", "The Debian package")):
        yield at_most(name, max(file.stat().st_size for file in (ROOT / "dist").glob(pattern)) / 1e6, 10, "MB")
    yield from floors(earlier, now)


def main() -> None:
    if len(sys.argv) != 2 or not any((ROOT / "dist").glob("*.deb")):
        sys.exit(__doc__)
    # Beside the build, so that fsync meets a real disk.
    with tempfile.TemporaryDirectory(dir=BIN.parent) as scratch:
        earlier, now = Path(scratch, "earlier"), Path(scratch, "now")
        for commit, source in ((sys.argv[1], earlier), ("HEAD", now)):
            source.mkdir()
            run("git", "-C", ROOT, "archive", "--output", source.with_suffix(".tar"), commit)
            run("tar", "-C", source, "-xf", source.with_suffix(".tar"))
        print("| What | Measured | Target | Result |\n|---|--:|---|---|")
        print_rows(rows(earlier, now))


if __name__ == "__main__":
    main()
