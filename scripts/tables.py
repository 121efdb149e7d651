#!/usr/bin/env python3
"""Regenerates the published tables from the files in results/. With --check, fails if one is stale.

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`.
It also writes the summaries of results/machines/ that are built in; if those changed, build and run it again.
Usage: scripts/tables.py LATFLOOR [--check]
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "results"
MARKED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
MACHINES = ROOT / "driver/analyse/reference/machines.json"


def output(*command: str | Path) -> str:
    wide = {**os.environ, "COLUMNS": "100"}
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8", env=wide).stdout


def generate(tool: str, name: str) -> str:
    if name == "headline":
        summary = output(tool, "report", RESULTS / "reference.json").split("\n\n")[0]
        return f"```\n{summary}\n```\n"
    if name == "watch-report":
        answer = output(tool, "report", ROOT / "tests/fixtures/watch-format-1.jsonl").split("\n\nmachine")[0]
        return f"```\n{answer}\n```\n"
    if name == "reference":
        return output(tool, "report", RESULTS / "reference.json", "--markdown")
    return (RESULTS / f"reference-{name}.md").read_text(encoding="utf-8")


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--check"]):
        sys.exit(__doc__)
    tool = sys.argv[1]
    fresh = {MACHINES: output(tool, "machines", "--against", RESULTS / "machines")}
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
