"""Run the benchmarks, and print a Markdown table for each."""

import argparse
import contextlib
import dataclasses
import importlib.metadata
import json
import platform
import sys
from pathlib import Path

from bench.jobs import JOBS
from bench.peers import PACKAGES
from bench.studies import STUDIES
from bench.tables import Unavailable
from bench.timing import THREADS

_HEADER = (
    "| Job | Tool | Median | Range | Against ours | Accuracy | Leaves | Note |\n"
    "|---|---|--:|--:|--:|--:|--:|---|"
)


def _machine():
    versions = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return {
        "system": platform.machine(),
        "threads": THREADS,
        "python": platform.python_version(),
    } | versions


def _line(title, result, ours):
    scale, unit, digits = (
        (1, "s", 2)
        if result.seconds >= 1
        else (1000, "ms", (result.seconds < 0.1) + (result.seconds < 0.001))
    )
    median, low, high = (
        f"{t * scale:.{digits}f}" for t in (result.seconds, result.fastest, result.slowest)
    )
    cells = [
        title if result is ours else "",
        result.tool,
        f"{median} {unit}",
        f"{low}-{high}" if result.fastest < result.slowest else "",
        "" if result is ours else f"{result.seconds / ours.seconds:.1f}x",
        "" if result.accuracy is None else f"{result.accuracy:.2%}",
        "" if result.leaves is None else f"{result.leaves:,}",
        result.note,
    ]
    return f"| {' | '.join(cells)} |"


@contextlib.contextmanager
def _skipping():
    try:
        yield
    except Unavailable as reason:
        print(f"Skipped: {reason}", file=sys.stderr)


def _run_job(name, n_rows):
    print(_HEADER)
    for title, measurements in JOBS[name](n_rows):
        results = []
        for measure in measurements:
            with _skipping():
                results.append(measure())
                print(_line(title, results[-1], results[0]), flush=True)
        yield from ({"job": title, **dataclasses.asdict(result)} for result in results)


def _run_study(name):
    for index, row in enumerate(STUDIES[name]()):
        if index == 0:
            print(f"| {' | '.join(row)} |\n|---|{'--:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
        yield {"job": name, **row}


def main():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", help=f"any of {', '.join(JOBS | STUDIES)}; by default all"
    )
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the synthetic table")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS | STUDIES):
        parser.error(f"no job is named {', '.join(unknown)}")

    report = {"machine": _machine(), "rows": arguments.rows, "results": []}
    print(", ".join(f"{name} {value}" for name, value in report["machine"].items()))
    for name in arguments.jobs or JOBS | STUDIES:
        print(f"\n### {name}\n")
        with _skipping():
            report["results"] += (
                _run_job(name, arguments.rows) if name in JOBS else _run_study(name)
            )
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
