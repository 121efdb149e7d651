"""The rows of gate.py on history, fleets and limits."""

import gzip
import itertools
import json
import statistics
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from targets import TOOL, Rows, at_least, at_most, json_of, run, slowed

HISTORIES = 40
RUNS_IN_A_HISTORY = 12
RUNS_AFTER = 3
STEP = 1.1


def night(number: int) -> str:
    return f"{datetime(2026, 1, 1) + timedelta(days=number):%Y-%m-%dT%H:%M:%SZ}"


def history_of(records: list[Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        for number, record in enumerate(records):
            Path(folder, f"{number}.json").write_text(json.dumps({**record, "started": night(number)}))
        return json_of(TOOL, "history", folder)


def histories(records: list[Any]) -> Rows:
    """Each history begins at another run and wraps around, so neighbours in time stay neighbours."""
    quiet: list[bool] = []
    placed: list[bool] = []
    declared = {case["id"] for case in records[0]["cases"] if case.get("steady")}

    for first in sorted({turn * len(records) // HISTORIES for turn in range(HISTORIES)}):
        turned = (records[first:] + records[:first])[:RUNS_IN_A_HISTORY]
        unchanged = history_of(turned)
        quiet.append(not unchanged["changes"] and not unchanged["regressions"])

        step = len(turned) - RUNS_AFTER
        history = history_of(turned[:step] + [slowed(record, STEP, declared) for record in turned[step:]])
        for case in (case for case in history["cases"] if case["basis"] == "floor" and case["id"] in declared):
            runs = [change["run"] for change in history["changes"] if change["id"] == case["id"]]
            placed.append(step in runs)

    yield at_least(f"Histories of {len(turned)} unchanged runs that show no step", quiet, 95)
    yield at_least("A 10 % step in a steady case placed on its run, with three runs after it", placed, 90)


def fleet_of(records: list[Any]) -> Any:
    """A label makes each run a host of its own."""
    with tempfile.TemporaryDirectory() as folder:
        for number, record in enumerate(records):
            Path(folder, f"{number}.json").write_text(json.dumps({**record, "label": str(number)}))
        return json_of(TOOL, "report", folder)


def fleets(records: list[Any]) -> Rows:
    fives = [fleet_of((records + records)[first : first + 5]) for first in range(len(records))]
    even = [
        not fleet["groups"] and not any(host["outliers"] or host["tail_outliers"] for host in fleet["hosts"])
        for fleet in fives
    ]
    yield at_least("Fleets of five such runs with no outlier and no group", even, 95)


def limits(files: list[Path], records: list[Any]) -> Rows:
    """Two runs contradict each other if some limit is met by one and exceeded by the other."""
    ids = [case["id"] for case in records[0]["cases"] if case["impl"] == "rust" and case["status"] == "ok"]
    rules = [f"--max={name}.p99 < 1s" for name in ids]
    judged = json.loads(run(TOOL, "check", *files, "--json", *rules, statuses=(0, 1, 4)).output)["limits"]
    apart = []
    for position in range(len(rules)):
        for a, b in itertools.combinations(judged[position :: len(rules)], 2):
            apart.append(max(a["low"], b["low"]) > min(a["high"] or float("inf"), b["high"] or float("inf")))
    yield at_most("Pairs of runs that can contradict each other on a p99's limit", 100 * statistics.mean(apart), 5, "%")


def judge(files: list[Path]) -> Rows:
    texts = (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files)
    records = sorted(map(json.loads, texts), key=lambda record: str(record["started"]))
    yield from histories(records)
    yield from fleets(records)
    yield from limits(files, records)
