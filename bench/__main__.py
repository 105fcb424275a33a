"""Run entropyjit beside its peers, print a table for each job, and write the results as JSON."""

import argparse
import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import platform
import re
import sys
import warnings
from pathlib import Path

from bench import report
from bench.jobs import JOBS, own
from bench.studies import STUDIES
from bench.tables import Unavailable
from bench.timing import OURS, THREADS

_PACKAGES = [OURS, "numba", "numpy", "pyarrow", "scikit-learn", "pandas", "polars", "lightgbm"]
_PACKAGES += ["xgboost", "ydf", "onnxruntime", "tl2cgen", "duckdb", "Orange3", "optbinning", "dask"]
_ALL = [*JOBS, *STUDIES]
_TIMED = JOBS | {"own": own}
_SCRATCH = Path("build/bench.json")


def _machine():
    found = {"processor": platform.processor() or platform.machine()}
    with contextlib.suppress(OSError, TypeError):
        found["processor"] = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    found |= {"threads": THREADS, "system": platform.system(), "Python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


@functools.cache
def _say_skipped(reason):
    print(f"Skipped: {reason}", file=sys.stderr)


@contextlib.contextmanager
def _skipping():
    try:
        yield
    except Unavailable as reason:
        _say_skipped(str(reason))


def _cells(job, options):
    for title, measurements in job(options):
        if options.only and not re.search(options.only, title):
            continue
        print(title, file=sys.stderr)
        results = []
        for measure in measurements:
            with _skipping():
                results.append(dataclasses.asdict(measure()))
        if results:
            yield {"title": title, "results": results}


def _run(name, options, earlier):
    """Return the job's cells. With `--only`, the earlier ones that were not run again stay."""
    cells = []
    with _skipping():
        cells += STUDIES[name]() if name in STUDIES else _cells(_TIMED[name], options)
    if options.only and name not in STUDIES:
        return list({(c["title"], c["results"][0]["tool"]): c for c in earlier + cells}.values())
    return cells or earlier


def _earlier_jobs(found, options):
    """Return the results in the JSON file, without those of jobs that no longer exist."""
    if not options.json.exists():
        return {}
    earlier = json.loads(options.json.read_text())
    then, now = ({"rows": own["rows"]} | own["machine"] for own in (earlier, found))
    changed = ", ".join(key for key in then | now if then.get(key) != now.get(key))
    if changed and not options.merge:
        if options.json == _SCRATCH:
            return {}
        sys.exit(
            f"{options.json} differs in {changed}. Pass --merge to keep its other jobs anyway."
        )
    return {name: cells for name, cells in earlier["jobs"].items() if name in _TIMED | STUDIES}


def _options():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(_ALL)}; by default all")
    parser.add_argument("--file", help="your own Parquet or CSV table, instead of the jobs")
    parser.add_argument("--target", help="its column of classes")
    parser.add_argument(
        "--rows",
        type=int,
        default=1_000_000,
        help="rows of the synthetic table, and the most of a table in the grid",
    )
    parser.add_argument("--only", help="a pattern for the titles to run")
    parser.add_argument("--json", type=Path, default=_SCRATCH, help="is updated, job by job")
    parser.add_argument(
        "--merge",
        action="store_true",
        help="keep its other jobs, even if the machine or a version has changed",
    )
    parser.add_argument(
        "--docs", type=Path, help="run nothing; fill this folder's tables from the JSON"
    )
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(_ALL):
        parser.error(f"no job is named {', '.join(unknown)}")
    if (options.file is None) != (options.target is None):
        parser.error("--file and --target go together")
    return options


def main():
    options = _options()
    warnings.filterwarnings("ignore", "The number of unique classes")
    warnings.filterwarnings("ignore", "The tree is one leaf|The rule set has only its default")
    warnings.filterwarnings("ignore", "Column .* has values that training never saw")
    if options.docs:
        report.update_docs(json.loads(options.json.read_text()), options.docs)
        return
    found = {"machine": _machine(), "rows": options.rows}
    found["jobs"] = _earlier_jobs(found, options)
    print(report.table_of("machine", found))
    options.json.parent.mkdir(parents=True, exist_ok=True)
    for name in ["own"] if options.file else options.jobs or _ALL:
        found["jobs"][name] = _run(name, options, found["jobs"].get(name, []))
        print(f"### {name}\n\n{report.table_of(name, found)}", flush=True)
        options.json.write_text(json.dumps(found, indent=1))
    if options.json == _SCRATCH:
        report.draw_chart(found, options.json.with_suffix(".png"))


if __name__ == "__main__":
    main()
