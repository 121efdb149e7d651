"""Reads a record's histograms and exports with the hdrhistogram package. Usage: LATFLOOR RECORD"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p999": 99.9}


def export(*arguments: str) -> str:
    return subprocess.run(
        [sys.argv[1], "export", sys.argv[2], *arguments], check=True, capture_output=True, text=True
    ).stdout


def assert_holds(histogram: HdrHistogram, percentile: float, value: float, rounding: float) -> None:
    """The package rounds a percentile's rank to the nearest and latfloor rounds it up, so allow that one sample."""
    one_sample = 100 / histogram.get_total_count()
    low, high = (histogram.get_value_at_percentile(min(at, 100)) for at in (percentile, percentile + one_sample))
    assert low * 0.997 - rounding <= value <= high * 1.003 + rounding, (percentile, value, low, high)


def read_log() -> dict[str, HdrHistogram]:
    """The package's reader knows no tags, so each tagged line is read as a log of its own."""
    lines = export("--format", "hlog").splitlines()
    header = [line for line in lines if not line.startswith("Tag=")]
    histograms = {}
    with tempfile.TemporaryDirectory() as folder:
        for line in lines[len(header) :]:
            tag, interval = line.removeprefix("Tag=").split(",", 1)
            path = Path(folder, "one.hlog")
            path.write_text("\n".join([*header, interval, ""]))
            reader = HistogramLogReader(str(path), HdrHistogram(1, 10**13, 3))
            histograms[tag] = reader.get_next_interval_histogram()
            reader.close()
    return histograms


def check_table(case_id: str, picoseconds: HdrHistogram) -> None:
    lines = export("--format", "hgrm", "--case", case_id).splitlines()
    assert lines[0].split() == ["Value", "Percentile", "TotalCount", "1/(1-Percentile)"]
    rows = [[float(cell) for cell in line.split()] for line in lines[1:] if line and not line.startswith("#")]
    assert len(rows) > 20 and rows[-1][1:] == [1, picoseconds.get_total_count()]
    for ns, share, _, rarity in rows[:-1]:
        assert_holds(picoseconds, share * 100, ns * 1000, 1)
        assert math.isclose(rarity, 1 / (1 - share), rel_tol=0.01)


def main() -> None:
    cases = [case for case in json.loads(Path(sys.argv[2]).read_text())["cases"] if "histogram" in case]
    log = read_log()
    assert len(log) == len(cases) > 0
    for case in cases:
        picoseconds, nanoseconds = (
            HdrHistogram.decode(case["histogram"]),
            log[case["id"] + (".c" if case["impl"] == "c" else "")],
        )
        assert picoseconds.get_total_count() == nanoseconds.get_total_count() == case["samples"]
        for key, percentile in PERCENTILES.items():
            if case["ns"][key] is not None:
                assert_holds(picoseconds, percentile, case["ns"][key] * 1000, 1)
                assert_holds(nanoseconds, percentile, case["ns"][key], 0.5)
        if case["impl"] == "rust" and case["id"] in ("getpid/syscall", "getpid/empty", "sleep/default"):
            check_table(case["id"], picoseconds)


if __name__ == "__main__":
    main()
