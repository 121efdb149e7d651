"""Writes what a release offers to programs, for tests/suite/promises.rs to hold later builds to.

Usage: BINARIES REFERENCES FOLDER    Run it on a build of the release's own commit, and never on a later one.

FOLDER is in tests/fixtures, and already holds a default run of that build as run.json.gz. The other saved files are
measured here if they are missing, which needs a C compiler and user namespaces.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

if len(sys.argv) != 4:
    sys.exit(__doc__)
BINARIES, REFERENCES, FOLDER = (Path(folder).resolve() for folder in sys.argv[1:])

BRIEF = "--rounds 1 --time 3ms"
SAVED = f"$FIXTURES/{FOLDER.name}"
RUN = f"{SAVED}/run.json.gz"
SWEEP = f"{SAVED}/sweep.json.gz"
CAMPAIGN = f"{SAVED}/campaign"
# The slowed runs take ten times as long, so that every sound test of a difference gives the same verdict.
BEFORE, SLOWED, RESTORED = (f"{SAVED}/history/{name}" for name in ["before", "slowed", "restored"])
ONE = f"{BEFORE}/1.json.gz"
LOG = f"{SAVED}/watch.jsonl"
# Two runs of one command and one function, which took ten times as long in the second.
OWN, OWN_SLOWED = f"{SAVED}/own.json.gz", f"{SAVED}/own-slowed.json.gz"
FUNCTIONS = "cc -O2 -shared -fPIC -o mine.so $ROOT/tests/tools/functions.c"
COST = f"latfloor cost --floors {RUN}"
AS_ONE_LIST = "sed '1s/^/[/; $!s/$/,/; $s/$/]/'"
MET = "--max 'getpid/parent.p50 < 1s'"
EXCEEDED = "--max 'getpid/parent.p50 < 1ns'"

STATUSES = [
    "latfloor --version",
    "lat-getpid -V",
    "lat-getpid nothing",
    "lat-coroutine boost",
    "lat-getpid loop --time 1ms >/dev/full",
    "lat-sleep tight --time 3ms --causes none",
    "lat-memory chase --size 4k --node any --time 1ms",
    "ref-getpid nothing",
    "ref-memory chase --size 4k --node any --time 1ms",
    "latfloor run nothing",
    f"latfloor run getpid/parent {BRIEF} --out /dev/full",
    f"latfloor run getpid/parent --rounds 5 --time 3ms {EXCEEDED}",
    f"latfloor check {ONE} {MET}",
    f"latfloor check {ONE} --max 'tcp/local.p50 < 1s'",
    f"latfloor check {ONE} --max 'getpid/parent.p50 < 1'",
    f"latfloor check {ONE} {EXCEEDED}",
    f"printf 'max = [\"getpid/parent.p50 < 1s\"]\\n[set]\\ntcp.size = 64' >l && latfloor check {ONE} --limits l",
    f"printf 'max = [\"getpid/parent.p50 < 1ns\"]' >l && latfloor check {ONE} --limits l",
    f"latfloor check {ONE} --limits missing.toml",
    f"latfloor compare {SLOWED} {RESTORED} --check",
    f"latfloor compare {ONE} {SWEEP} --check",
    f"latfloor compare {BEFORE} {SLOWED} --check",
    f"latfloor history {BEFORE} {SLOWED}",
    f"latfloor history {SLOWED} {RESTORED} --check",
    f"latfloor history {ONE} {BEFORE}/2.json.gz --check",
    "latfloor history missing",
    f"latfloor history {BEFORE} {SLOWED} --check",
    f"latfloor sweep tcp/local --over tcp.size=1K,2K {BRIEF} --out /dev/full",
    "latfloor sweep --over tcp.colour=1,2",
    f"latfloor sweep memory/chase --over memory.node=1000,1001 {BRIEF}",
    f"latfloor report {SWEEP} --against {BEFORE}",
    "latfloor explain nothing",
    f"latfloor boots start new -- getpid/parent {BRIEF} && latfloor boots step new",
    "latfloor boots start new -- nothing",
    "latfloor boots step missing",
    f"cp -r {CAMPAIGN} copy && latfloor boots cancel copy",
    f"cp -r {CAMPAIGN} cancelled && latfloor boots cancel cancelled; latfloor boots step cancelled",
    "latfloor watch --for 20ms --log night.log --metrics watch.prom --html night.html",
    "latfloor watch --for 20s --threshold 1us --stop-after 1 --on-stall 'echo $LATFLOOR_CPUS >cpus'",
    "latfloor watch --for 20s --threshold 1us --stop-after 1 --on-stall 'echo $LATFLOOR_CPUS >cpus'; grep [0-9] cpus",
    "latfloor watch --cpus 9999",
    f"echo 1700000000 >events && latfloor report {LOG} --events events",
    f"latfloor report {LOG} --events missing",
    f"{COST} -- true",
    f"{COST} --prepare 'mkdir folder' -- rmdir folder",
    f"{COST} -- false",
    f"{COST} --pid 4194303",
    f"{COST} --system --for 20ms",
    "lat-command true --samples 2",
    "lat-command false",
    f"latfloor run --command 'rmdir folder' --prepare 'mkdir folder' --timeout 1m --command-cpus 0 {BRIEF}",
    f"latfloor run --shell --command 'true | true' command/true {BRIEF}",
    f"latfloor run --command false {BRIEF}",
    "latfloor run --command no-such-program",
    "latfloor run --command true --rounds 6 --max 'command/true.p50 < 1ns'",
    f"{FUNCTIONS} && lat-call ./mine.so:empty --batch 1000 --time 3ms",
    f"{FUNCTIONS} && latfloor run --call ./mine.so:hooked call/hooked {BRIEF}",
    f"{FUNCTIONS} && latfloor run --call ./mine.so:crash {BRIEF}",
    f"{FUNCTIONS} && latfloor run --call ./mine.so:missing",
    f"latfloor check {OWN} --max 'command/nap.p50 < 1s' --max 'call/parent.p50 < 1s'",
    f"latfloor compare {OWN} {OWN_SLOWED} --check",
]
# These measure, so the keys in DEPEND_ON_THE_MACHINE are left out of them.
LIVE_KEYS = [
    "lat-sleep periodic --time 30ms --json",
    "lat-sleep --list --json",
    "latfloor list --json",
    "latfloor host --json",
    f"latfloor run signal/self sleep/tight --references $REFS --load cpu --label note {BRIEF} --json",
    f"latfloor run getpid/parent --rounds 5 --time 3ms {MET} --json",
    "latfloor ab signal/self --b-wrap 'nice -n 1' --rounds 5 --time 3ms --json",
    f"latfloor mitigations signal/self {BRIEF} --json",
    f"latfloor sweep tcp/local --over tcp.size=1K,2K {BRIEF} --json",
    f"latfloor explain slack {BRIEF} --json",
    f"latfloor watch --for 20s --threshold 1us --stop-after 1 --json | {AS_ONE_LIST}",
    f"{COST} --json --prepare true -- true",
    f"{COST} --json --system --for 20ms",
    f"latfloor run --command true --prepare true {BRIEF} --json",
    "latfloor ab --command true --b-wrap 'nice -n 1' --rounds 5 --json",
    f"{FUNCTIONS} && latfloor run --call ./mine.so:empty {BRIEF} --json",
]
SAVED_KEYS = [
    f"latfloor report {RUN} --json",
    f"latfloor report {BEFORE} {RESTORED} {SLOWED}/1.json.gz --json",
    f"latfloor compare {RUN} {RUN} --json",
    f"latfloor compare {BEFORE} {SLOWED} --json",
    f"latfloor compare {ONE} {SWEEP} --json",
    f"latfloor check {ONE} {MET} --json",
    f"latfloor history {BEFORE} {SLOWED} --json",
    f"latfloor boots report {CAMPAIGN} --json",
    f"latfloor compare {OWN} {OWN_SLOWED} --json",
    f"head -n 1 {LOG} | grep -o '20[^\"]*Z' >events && latfloor report {LOG} --events events --json",
]
PRINTED = {
    "export.csv": f"latfloor export {RUN} --format csv",
    "export-sweep.csv": f"latfloor export {SWEEP} --format csv",
    "export.hlog": f"latfloor export {ONE} --format hlog",
    "export.hgrm": f"latfloor export {ONE} --format hgrm",
    "export.benchstat": f"latfloor export {ONE} --format benchstat",
    "export.openmetrics": f"latfloor export {RUN} --format openmetrics --case tcp/local",
    "export-stalls.openmetrics": f"latfloor export {RUN} --format openmetrics --case jitter/gaps",
    "export-own.csv": f"latfloor export {OWN} --format csv",
    "export-watch.hlog": f"latfloor export {LOG} --format hlog",
    "report-watch.json": f"latfloor report {LOG} --json",
}

# These keys are always there, but what is inside them depends on the machine.
OPEN_ENDED = {"vulnerabilities", "boot_parameters", "activity", "usage", "findings", "reboot_only"}
OPEN_ENDED |= {"active", "mitigations/comparison", "settings", "floor", "line", "overall", "frequency"}
DEPEND_ON_THE_MACHINE = {"cases/floor", "floor_reason", "other_floors", "populations", "floor_rounds_max_ns"}
DEPEND_ON_THE_MACHINE |= {"witnesses", "rounds/shared", "distance_ns", "lost", "kernel_options", "preloaded"}
DEPEND_ON_THE_MACHINE |= {"node", "peer_node", "peer_shares_cache", "peer_is_same_type", "causes", "explained"}
DEPEND_ON_THE_MACHINE |= {"method", "causes_observed_ns", "lost_events", "waited_ns"}

SLOW_GETPPID = """
#include <sys/syscall.h>
#include <unistd.h>
pid_t getppid(void)
{
    for (int call = 1; call < CALLS; call++)
        syscall(SYS_getppid);
    return syscall(SYS_getppid);
}
"""


def shell(line: str) -> subprocess.CompletedProcess[str]:
    environment = {
        "PATH": f"{BINARIES}:{REFERENCES}:{os.environ['PATH']}",
        "FIXTURES": str(FOLDER.parent),
        "REFS": str(REFERENCES),
        "ROOT": str(Path(__file__).resolve().parents[2]),
    }
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(["sh", "-c", line], env=environment, cwd=folder, capture_output=True, encoding="utf-8")


def output(line: str) -> str:
    ran = shell(line)
    if ran.returncode != 0:
        sys.exit(f"{line}: {ran.stderr}")
    return ran.stdout


def with_getppid_slowed(factor: int, line: str) -> str:
    compile_it = f"echo '{SLOW_GETPPID}' | cc -xc -O2 -shared -fPIC -DCALLS={factor} -o getppid.so -"
    return f"{compile_it} && export LD_PRELOAD=$PWD/getppid.so && {line}"


def measure_history() -> None:
    for folder, factor in [(BEFORE, 1), (SLOWED, 10), (RESTORED, 1)]:
        for number in range(1, 6):
            run = f"latfloor run getpid/parent --rounds 6 --time 40ms --out {folder}/{number}.json"
            output(with_getppid_slowed(factor, f"mkdir -p {folder} && {run}"))
            # A history is ordered by the second in which each run started.
            time.sleep(1)


def measure_campaign() -> None:
    """Three boots of each configuration. A mount namespace makes this boot look like each of them."""
    start = f"start {CAMPAIGN} --each --boots 3 -- getpid/parent --rounds 6 --time 40ms"
    configurations = [("", "Mitigation: PTI", 10), ("mitigations=off", "Vulnerable", 1), ("pti=off", "Vulnerable", 1)]
    for boot, (parameter, status, factor) in enumerate(configurations * 3):
        write = f"mkdir statuses; echo '{status}' >statuses/meltdown; echo {boot} >id; echo quiet {parameter} >line"
        mounts = [
            "mount --bind statuses /sys/devices/system/cpu/vulnerabilities",
            "mount --bind id /proc/sys/kernel/random/boot_id",
            "mount --bind line /proc/cmdline",
        ]
        # A campaign keeps the folder in which it began, and every machine has this one.
        step = f"cd / && latfloor boots {start if boot == 0 else f'step {CAMPAIGN}'}"
        output(with_getppid_slowed(factor, f"{write}; unshare -rm sh -c '{' && '.join([*mounts, step])}'"))


def measure_own_cases() -> None:
    function = "echo 'int getppid(void); int parent(void) { return getppid() < 0; }' | cc -xc -shared -fPIC -o own.so -"
    for name, factor in [("own", 1), ("own-slowed", 10)]:
        command = f"printf '#!/bin/sh\\nexec sleep {0.02 * factor}' >nap && chmod +x nap"
        cases = "--command './nap for a while' --prepare 'touch prepared' --call ./own.so:parent --set call.batch=10"
        run = f"latfloor run {cases} --rounds 6 --out {SAVED}/{name}.json"
        output(with_getppid_slowed(factor, f"{function} && {command} && {run}"))


def measure_what_is_missing() -> None:
    if not (FOLDER / "own.json.gz").exists():
        measure_own_cases()
    if not (FOLDER / "watch.jsonl").exists():
        bursts = "for burst in 1 2 3; do sleep 1; timeout 0.05 sha1sum /dev/zero; done"
        # The namespace keeps the path of this machine's cgroup out of the log.
        watch = f"unshare -C latfloor watch --for 4s --priority idle --threshold 5ms --log {LOG}"
        output(f"({bursts}) & {watch}; wait")
    if not (FOLDER / "sweep.json.gz").exists():
        output(f"latfloor sweep tcp/local --over tcp.size=1K..4K --time 20ms --out {SAVED}/sweep.json")
    if not (FOLDER / "history").exists():
        measure_history()
    if not (FOLDER / "campaign").exists():
        measure_campaign()

    for record in list(FOLDER.rglob("*.json")):
        if record.name not in ["campaign.json", "promises.json", *PRINTED]:
            record.with_suffix(".json.gz").write_bytes(gzip.compress(record.read_bytes(), mtime=0))
            record.unlink()


def with_subcommands(program: str) -> Iterator[str]:
    yield program
    commands = output(f"{program} --help").partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z]+)", commands, re.MULTILINE):
        if name != "help":
            yield from with_subcommands(f"{program} {name}")


def flags(program: str) -> str:
    """Those that the help offers, and not those of other commands that its sentences mention."""
    pattern = r"(?:^ +(?:-\w, )?|\[|\| )(--[a-z][a-z-]*)"
    return " ".join(sorted(set(re.findall(pattern, output(f"{program} --help"), re.MULTILINE))))


def enumerated_values(program: str) -> str:
    """Each as --FLAG=VALUE."""
    help_text = output(f"{program} --help" if program.startswith("ref-") else f"{program} -h")
    lists = re.findall(r"(--[a-z-]+) <.*\[possible values: (.*?)\]", help_text)
    lists += re.findall(r"\[(--[a-z-]+) (\w+(?:\|\w+)+)\]", help_text)
    if "[--mitigate LIST]" in help_text:
        lists.append(("--mitigate", "store-bypass, indirect-branch"))
    return " ".join(f"{flag}={value}" for flag, values in lists for value in re.split(r", |\|", values))


def key_paths(value: Any, path: str, is_live: bool) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, path, is_live)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}/{key}"
            is_case_id = "/" in key
            if is_case_id or is_live and is_among(inner, DEPEND_ON_THE_MACHINE):
                continue
            yield inner
            # Whether there is any warning is a verdict, which a later build may correct.
            if key != "warnings" and not (is_live and is_among(inner, OPEN_ENDED)):
                yield from key_paths(item, inner, is_live)


def is_among(path: str, endings: set[str]) -> bool:
    return any(path.endswith(f"/{ending}") for ending in endings)


def keys(line: str) -> str:
    return " ".join(sorted(set(key_paths(json.loads(output(line)), "", line in LIVE_KEYS))))


def main() -> None:
    measure_what_is_missing()

    programs = [path.name for path in BINARIES.glob("lat-*") if not path.suffix]
    programs += [path.name for path in REFERENCES.glob("ref-*") if path.name != "ref-boost"]
    programs += with_subcommands("latfloor")
    programs.sort()

    cases = [case for probe in json.loads(output("latfloor list --json")) for case in probe["cases"]]
    promises = {
        "flags": {program: flags(program) for program in programs},
        "values": {program: values for program in programs if (values := enumerated_values(program))},
        "cases": {case["id"]: {"rust": case["rust"], "reference": case["reference"]} for case in cases},
        "statuses": {line: shell(line).returncode for line in STATUSES},
        "keys": {line: keys(line) for line in LIVE_KEYS + SAVED_KEYS},
        "printed": PRINTED,
    }
    (FOLDER / "promises.json").write_text(json.dumps(promises, indent=1) + "\n")
    for name, line in PRINTED.items():
        (FOLDER / name).write_text(output(line), encoding="utf-8")


if __name__ == "__main__":
    main()
