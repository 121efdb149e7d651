#!/usr/bin/env python3
"""Judges `run --baseline` and `ab` on fresh runs, as rows of a table in Markdown.

Usage: scripts/baseline.py FOLDER [TRIALS]
FOLDER has default runs of this machine, which serve as baselines in turn, and is on a real disk. With the usual 40
trials it takes half an hour, and needs a release build, a C compiler and an otherwise idle machine.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from targets import TOOL, Rows, at_least, at_most, json_of, print_rows, run, slowed

CONTROL = "mitigation/plain"
PLANTED_IN_A_RUN = 3
FUNCTION = """
int work(void)
{
    unsigned long value = 3;
    for (int step = 0; step < STEPS; step++)
        __asm__ volatile("" : "+r"(value) : "r"(value *= value));
    return 0;
}
"""
WRITER = """
import os
file = os.open("written", os.O_WRONLY | os.O_CREAT)
while True:
    os.pwrite(file, bytes(8 << 20), 0)
    os.fsync(file)
"""


class Gated(NamedTuple):
    status: int
    comparison: Any
    # How many times as long the run took as it would have without a second look.
    lengthening: float


def gate(*arguments: object) -> Gated:
    command = [str(word) for word in (TOOL, "run", *arguments, "--out", "now.json", "--json")]
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as child:  # type: ignore[call-overload]
            announced = [time.monotonic() - start for line in child.stderr if "again, for up to" in line]
        seconds = time.monotonic() - start
        output.seek(0)
        record = json.load(output)
    second_look = record["duration_ms"] / 1e3 - announced[0] if announced else 0.0
    return Gated(child.returncode, record["comparison"], seconds / (seconds - max(second_look, 0.0)))


def slower_cases(comparison: Any) -> set[str]:
    figures = ("floor", "p50", "p99")
    gating = (case for case in comparison["cases"] if case["gates"])
    return {case["id"] for case in gating if any((case[key] or {}).get("verdict") == "slower" for key in figures)}


def whole_runs(files: list[Path], trials: int) -> Rows:
    """Each trial serves both rates: a few steady cases are made faster in the baseline, and the rest are unchanged."""
    chance = random.Random(1)
    passed, found, lengthenings = [], [], []
    for trial in range(trials):
        baseline = json.loads(files[trial % len(files)].read_text())
        steady = {case["id"] for case in baseline["cases"] if case["steady"] and case["impl"] == "rust"}
        planted = set(chance.sample(sorted(steady - {CONTROL}), PLANTED_IN_A_RUN))
        Path("baseline.json").write_text(json.dumps(slowed(baseline, 1 / 1.1, planted)))

        gated = gate("--baseline", "baseline.json")
        slower = slower_cases(gated.comparison)
        obstacles = [text for text in gated.comparison["obstacles"] if not any(name in text for name in planted)]
        passed.append(slower <= planted and not obstacles)
        found += [name in slower for name in planted]
        lengthenings.append(gated.lengthening)
        print(f"{trial}: missed {planted - slower}, accused {slower - planted} {obstacles}", file=sys.stderr)
    yield at_least("`run --baseline`: runs in which every unchanged case passes", passed, 98)
    yield at_least("A 10 % change in a steady case found", found, 95)
    yield at_most("The longest such run, against one without a second look", max(lengthenings), 1.5, "times")


def own_function(trials: int) -> Rows:
    for folder, steps in (("old", 1000), ("new", 1100)):
        Path(folder).mkdir()
        build = ["cc", "-O2", "-shared", "-fPIC", f"-DSTEPS={steps}", "-xc", "-", "-o", f"{folder}/mine.so"]
        subprocess.run(build, input=FUNCTION, text=True, check=True)
    unchanged, changed = [], []
    for _ in range(trials):
        run(TOOL, "run", "--call", "old/mine.so:work", "--out", "baseline.json")
        unchanged.append(gate("--call", "old/mine.so:work", "--baseline", "baseline.json"))
        changed.append(gate("--call", "new/mine.so:work", "--baseline", "baseline.json"))
    yield at_least("An unchanged function passes", [gated.status == 0 for gated in unchanged], 98)
    yield at_least("A function with 10 % more work gives status 4", [gated.status == 4 for gated in changed], 95)
    yield at_least("It does not pass", [gated.status != 0 for gated in changed], 100)


def own_command(trials: int) -> Rows:
    """The command's arguments must stay the same, so it reads its work from a file."""
    command = ("--command", "gzip -1 -c input", "--budget", "1s")
    data = random.Random(2).randbytes(280_000)
    statuses = []
    for _ in range(trials):
        Path("input").write_bytes(data[:180_000])
        run(TOOL, "run", *command, "--out", "baseline.json")
        Path("input").write_bytes(data)
        gated = gate(*command, "--baseline", "baseline.json")
        statuses.append((gated.status, gated.comparison["cases"][0]["p50"]["ratio"]))
    percent = 100 * (statistics.median(ratio for _, ratio in statuses) - 1)
    yield at_least(f"A command that is {percent:.0f} % slower does not pass", [each != 0 for each, _ in statuses], 100)


def disk_writer(trials: int) -> Rows:
    """Only the probe is named, so its cases are judged as those of a whole run are."""
    statuses, ratios = [], []
    for _ in range(trials):
        run(TOOL, "run", "fsync", "--out", "baseline.json")
        with subprocess.Popen([sys.executable, "-c", WRITER]) as writer:
            try:
                gated = gate("fsync", "--baseline", "baseline.json", "--budget", "3s")
            finally:
                writer.kill()
        os.sync()
        statuses.append(gated.status)
        ratios.append(max(case["p99"]["ratio"] or 0 for case in gated.comparison["cases"] if case["p99"]))
    what = f"A p99 of `fsync` that a writer makes {min(ratios):.0f} to {max(ratios):.0f} times worse does not pass"
    yield at_least(what, [status != 0 for status in statuses], 100)


def identical_sides(trials: int) -> Rows:
    """A trial is the leading figure of one case."""
    verdicts = []
    for _ in range(max(trials // 20, 1)):
        cases = [case for case in json_of(TOOL, "ab")["cases"] if case["gates"]]
        leading = (case["floor"] if case["floor"] and case["floor"]["p"] is not None else case["p50"] for case in cases)
        verdicts += [change["verdict"] for change in leading]
    false = 100 * statistics.mean(verdict in ("slower", "faster") for verdict in verdicts)
    yield at_most(f"`ab` with identical sides: false verdicts in {len(verdicts)} cases", false, 1, "%")
    yield at_least("Those within the threshold", [verdict == "same" for verdict in verdicts], 70)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    runs = sorted(Path(sys.argv[1]).resolve().glob("*.json"))
    count = int(sys.argv[2]) if len(sys.argv) == 3 else 40
    print("| What | Measured | Target | Result |\n|---|--:|---|---|")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        os.chdir(scratch)
        print_rows(whole_runs(runs, count))
        for trials in (own_function, own_command, identical_sides, disk_writer):
            print_rows(trials(count))
