#!/usr/bin/env python3
"""Regenerates the published tables from the files in results/. With --check, fails if one is stale.

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`.
Usage: scripts/tables.py LATFLOOR [--check]
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "results"
MARKED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
HEADLINE = re.compile(
    r"machine|  case |  (getpid/syscall|yield/process|wake/idle|sleep/default|exec/main|tcp/blocking)  "
)


def generate(tool: str, name: str) -> str:
    def output(*arguments: str | Path) -> str:
        return subprocess.run([tool, *arguments], check=True, capture_output=True, encoding="utf-8").stdout

    if name == "headline":
        rows, findings = output("report", RESULTS / "reference.json").split("What sets this machine's floor\n")
        kept = [line for line in rows.splitlines() if HEADLINE.match(line)]
        first_finding = findings.split("\n- ")[0]
        return "\n".join(["```", *kept, "", "What sets this machine's floor", first_finding, "```\n"])
    if name == "reference":
        return output("report", RESULTS / "reference.json", "--markdown")
    return (RESULTS / f"reference-{name}.md").read_text(encoding="utf-8")


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--check"]):
        sys.exit(__doc__)
    stale = []
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        fresh = MARKED.sub(lambda found: found[1] + generate(sys.argv[1], found[2]) + found[3], text)
        if fresh != text and "--check" in sys.argv:
            stale.append(page.name)
        elif fresh != text:
            page.write_text(fresh, encoding="utf-8")
    if stale:
        print(f"error: stale tables in {', '.join(stale)}; run scripts/tables.py without --check", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
