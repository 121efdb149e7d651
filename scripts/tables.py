#!/usr/bin/env python3
"""Regenerates the published tables from the files in results/. With --check, fails if one is stale.

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`.
It also writes the summaries of results/machines/ that are built in; if those changed, build and run it again.
Usage: scripts/tables.py LATFLOOR [--check]
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "results"
MARKED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
MACHINES = ROOT / "driver/jobs/summary/reference/machines.json"


COMPARE = "compare results/reference.json results/reference-seccomp.json.gz getpid yield"
SERVICE = "report tests/fixtures/service-format-1.jsonl --events tests/fixtures/service-requests.log --slower-than 10ms"
LIMITS = "check results/reference.json --max 'wake/chain.p50 < 1ms' --max 'exec/main.p50 < 100us'"


class Example(NamedTuple):
    """Part of what latfloor prints for some arguments: the paragraphs that begin with these patterns."""

    arguments: str
    openings: list[str]
    most_lines: int = 99


EXAMPLES = {
    "headline": Example("report results/reference.json", [r".*Linux \d", "Compared|Stalls"]),
    "histogram": Example("report results/reference.json --only getpid/syscall", ["Histogram"]),
    "causes": Example("report results/reference.json --only jitter", ["Who took the time"], 7),
    "gate-example": Example(COMPARE, ["B is slower", "Next"], 5),
    "comparison": Example(COMPARE, ["B is slower", "Next", "What changed"]),
    "limits": Example(LIMITS, ["Limits"]),
    "history": Example("history results/machines/zen3", ["Over ", "Each case"], 6),
    "brief": Example("report results/machines/zen3 results/machines/zen5 --brief", ["A  ", "Latency floor"]),
    "fleet": Example("report results/machines/*/*-1.json.gz", ["This fleet", "Groups|Slower"]),
    "service-report": Example(SERVICE, ["redis-server had", "It was", "Of "]),
    "watch-report": Example("report tests/fixtures/watch-format-1.jsonl", ["There were", "Who took"]),
}


def output(tool: str, arguments: str) -> str:
    line = f"{shlex.quote(str(Path(tool).resolve()))} {arguments}"
    narrow = {**os.environ, "COLUMNS": "80"}
    ran = subprocess.run(line, shell=True, check=False, capture_output=True, encoding="utf-8", env=narrow, cwd=ROOT)
    if not ran.stdout:
        sys.exit(f"error: latfloor {arguments} printed nothing: {ran.stderr}")
    return ran.stdout


def excerpt(tool: str, example: Example) -> str:
    paragraphs = output(tool, example.arguments).split("\n\n")
    chosen = []
    for opening in example.openings:
        chosen += [paragraph for paragraph in paragraphs if re.match(opening, paragraph)][:1]
    if not chosen:
        sys.exit(f"error: latfloor {example.arguments} printed none of {example.openings}")
    return "\n".join("\n\n".join(chosen).splitlines()[: example.most_lines])


def generate(tool: str, name: str) -> str:
    saved_output = RESULTS / f"reference-{name}.txt"
    if name in EXAMPLES:
        return f"```\n{excerpt(tool, EXAMPLES[name])}\n```\n"
    if saved_output.exists():
        return f"```\n{saved_output.read_text(encoding='utf-8')}```\n"
    return (RESULTS / f"reference-{name}.md").read_text(encoding="utf-8")


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--check"]):
        sys.exit(__doc__)
    tool = sys.argv[1]
    fresh = {MACHINES: output(tool, "machines --against results/machines")}
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        fresh[page] = MARKED.sub(lambda found: found[1] + generate(tool, found[2]) + found[3], text)

    stale = []
    for path, text in fresh.items():
        if path.read_text(encoding="utf-8") != text and "--check" in sys.argv:
            stale.append(path.name)
        elif path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
    if stale:
        print(f"error: stale tables in {', '.join(stale)}; run scripts/tables.py without --check", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
