"""Writes what a release offers to programs, for tests/suite/promises.rs to hold later builds to.

Usage: BINARIES REFERENCES FOLDER    Run it on a build of the release's own commit, and never on a later one.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SUBCOMMANDS = ["run", "list", "host", "compare", "ab", "mitigations", "report", "export"]
BRIEF = "--rounds 1 --time 3ms"
RUN = "$FIXTURES/format-1.json"
BOOTS = "$FIXTURES/boot-mitigations-off.json $FIXTURES/boot-mitigations-auto.json"
STATUSES = [
    "lat-signal self --samples 10 --clock auto --events none",
    "lat-signal self --time 1ms --clock clock_gettime",
    "lat-getpid nothing",
    "lat-coroutine boost",
    "lat-getpid loop --time 1ms >/dev/full",
    "ref-signal self --samples 10 --clock monotonic --raw",
    "ref-getpid nothing",
    f"latfloor run signal/self {BRIEF}",
    f"latfloor run signal/self {BRIEF} --out /dev/full",
    "latfloor run nothing",
    f"latfloor ab coroutine/boost {BRIEF}",
    "latfloor report missing.json",
    f"latfloor compare {RUN} $FIXTURES/boot-mitigations-off.json",
    f"latfloor compare {BOOTS} --check",
    f"latfloor ab signal/self {BRIEF} --check",
    f"latfloor export {RUN} --format hgrm",
]
KEYS = [
    "lat-sleep periodic --time 30ms --json",
    "lat-sleep --list --json",
    "latfloor list --json",
    "latfloor host --json",
    f"latfloor run signal/self sleep/tight --references $REFS --load cpu --label note {BRIEF} --json",
    "latfloor ab signal/self --b-wrap 'nice -n 1' --rounds 5 --time 3ms --json",
    f"latfloor mitigations signal/self {BRIEF} --json",
    f"latfloor report {RUN} --json",
    f"latfloor report {RUN} {BOOTS} --json",
    f"latfloor compare {RUN} $FIXTURES/boot-mitigations-off.json --json",
]
PRINTED = {
    "compare.json": f"latfloor compare {BOOTS} --json",
    "export.csv": f"latfloor export {RUN} --format csv",
    "export.hlog": f"latfloor export {RUN} --format hlog --case tcp/local",
    "export.hgrm": f"latfloor export {RUN} --format hgrm --case getpid/syscall",
    "export.benchstat": f"latfloor export {RUN} --format benchstat --case tcp/local",
}
# Below these, the keys depend on the machine or are data.
OPEN_ENDED = {"vulnerabilities", "boot_parameters", "activity", "usage", "outliers", "comparison", "warnings"}
OPEN_ENDED |= {"reboot_only"}


def shell(line: str) -> subprocess.CompletedProcess[str]:
    binaries, references = (Path(folder).resolve() for folder in sys.argv[1:3])
    environment = {"PATH": f"{binaries}:{references}:{os.environ['PATH']}", "FIXTURES": str(FIXTURES)}
    environment["REFS"] = str(references)
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(["sh", "-c", line], env=environment, cwd=folder, capture_output=True, encoding="utf-8")


def key_paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            if "/" not in key:
                yield f"{path}/{key}"
                if key not in OPEN_ENDED:
                    yield from key_paths(item, f"{path}/{key}")


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    programs = [path.name for path in Path(sys.argv[1]).glob("lat-*") if not path.suffix]
    programs += [path.name for path in Path(sys.argv[2]).glob("ref-*") if path.name != "ref-boost"]
    programs += [f"latfloor {name}" for name in SUBCOMMANDS]
    cases = [case for probe in json.loads(shell("latfloor list --json").stdout) for case in probe["cases"]]
    promises = {
        "flags": {
            program: " ".join(sorted(set(re.findall(r"--[a-z][a-z-]*", shell(f"{program} --help").stdout))))
            for program in sorted(programs)
        },
        "cases": {case["id"]: {"rust": case["rust"], "reference": case["reference"]} for case in cases},
        "statuses": {line: shell(line).returncode for line in STATUSES},
        "keys": {line: " ".join(sorted(set(key_paths(json.loads(shell(line).stdout), "")))) for line in KEYS},
        "printed": PRINTED,
    }
    folder = Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "promises.json").write_text(json.dumps(promises, indent=1) + "\n")
    for name, line in PRINTED.items():
        (folder / name).write_text(shell(line).stdout, encoding="utf-8")


if __name__ == "__main__":
    main()
