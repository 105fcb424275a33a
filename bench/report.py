"""Results as Markdown tables and a chart. `<!-- table: JOB -->` marks a place in a page."""

import re
from pathlib import Path

from bench.tables import module
from bench.timing import OURS

_PLACE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
# For the chart: the job, the row, and its title there.
_HEADLINES = [
    ("fit", "Depth 10", "Depth-10 tree"),
    ("fit", "C4.5", "C4.5, with pruning"),
    ("discretize", "MDLP cuts of 20 columns", "MDLP cuts"),
    ("score", "Predict", "Predict, 4,096 leaves"),
]


def show_seconds(seconds):
    value, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return (
        f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f} {unit}"
    )


def _markdown(rows):
    """Columns that are empty throughout are left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
    rule = [
        "---"
        if name in ("Job", "Case", "Tool", "Table", "Note", "Fastest peer", "Model")
        else "--:"
        for name in names
    ]
    lines = [names, rule, *([row[name] for name in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _optional(value, spelling):
    return "" if value is None else spelling(value)


def _timing_row(title, result, ours):
    has_spread = result["fastest"] < result["slowest"]
    return {
        "Job": title if result is ours else "",
        "Tool": result["tool"],
        "Median": show_seconds(result["seconds"]),
        "Range": f"{show_seconds(result['fastest'])} to {show_seconds(result['slowest'])}"
        * has_spread,
        "First call": _optional(result["first"], show_seconds),
        "Against ours": "" if result is ours else f"{result['seconds'] / ours['seconds']:.1f}x",
        "Peak": f"{result['peak_bytes'] / 1e6:,.0f} MB"
        if (result["peak_bytes"] or 0) >= 1e6
        else "",
        "Accuracy": _optional(result["accuracy"], "{:.2%}".format),
        "Leaves": _optional(result["leaves"], "{:,}".format),
        "Note": result["note"],
    }


def _against_fastest(cell):
    ours, *peers = cell["results"]
    fastest = min(peers, key=lambda result: result["seconds"])
    return fastest["seconds"] / ours["seconds"], ours, fastest


def _pair(ours, theirs, key, spelling):
    figures = [_optional(result[key], spelling.format) or "-" for result in (ours, theirs)]
    return "" if figures == ["-", "-"] else " / ".join(figures)


def _grid_rows(cells):
    """From the worst ratio to the best."""
    compared = [
        (*_against_fastest(cell), cell["title"]) for cell in cells if len(cell["results"]) > 1
    ]
    return [
        {
            "Case": title,
            "Ours": show_seconds(ours["seconds"]),
            "Fastest peer": fastest["tool"],
            "Its time": show_seconds(fastest["seconds"]),
            "Against ours": f"{ratio:.{1 + (ratio < 2)}f}x",
            "Accuracy": _pair(ours, fastest, "accuracy", "{:.1%}"),
            "Size": _pair(ours, fastest, "leaves", "{:,}"),
            "Note": fastest["note"],
        }
        for ratio, ours, fastest, title in sorted(compared, key=lambda item: item[0])
    ]


def table_of(name, report):
    if name == "machine":
        return ", ".join(f"{key} {value}" for key, value in report["machine"].items()) + ".\n"
    cells = report["jobs"][name]
    if name == "grid":
        return _markdown(_grid_rows(cells))
    if cells and "results" not in cells[0]:
        return _markdown(cells)
    return _markdown(
        [_timing_row(c["title"], r, c["results"][0]) for c in cells for r in c["results"]]
    )


def draw_chart(report, path):
    figures = module("matplotlib.figure")
    cells = {(job, cell.get("title")): cell for job, own in report["jobs"].items() for cell in own}
    shown = [
        (title, cells[job, row]["results"]) for job, row, title in _HEADLINES if (job, row) in cells
    ]
    if not shown:
        return
    figure = figures.Figure((10, 1.9 * -(-len(shown) // 2)), layout="constrained")
    for place, (title, results) in enumerate(shown, 1):
        tools = [r for r in results if "," not in r["tool"]]
        tools = sorted(tools, key=lambda result: result["seconds"])[:4]
        ax = figure.add_subplot(-(-len(shown) // 2), 2, place)
        seconds = [r["seconds"] for r in tools]
        colours = ["#0072b2" if result["tool"] == OURS else "#b8c0c8" for result in tools]
        bars = ax.barh([result["tool"] for result in tools], seconds, color=colours, height=0.7)
        ax.bar_label(bars, list(map(show_seconds, seconds)), padding=4)
        ax.set(xticks=[], xlim=(0, 1.2 * max(seconds)), ylim=(3.5, -0.5))
        ax.set_title(f"{title}, {report['rows']:,} rows", loc="left", size=11, weight="bold")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    figure.savefig(path, dpi=130)


def draw_ensembles(report, path):
    figure = module("matplotlib.figure").Figure((7.5, 4.2), layout="constrained")
    ax = figure.add_subplot(xscale="log")
    for job, marker in (("forests", "^"), ("boosting", "o")):
        for row in (own for own in report["jobs"].get(job, []) if own["Table"] == "Large"):
            place = float(row["Fit"]), float(row["Accuracy"])
            is_ours = row["Tool"].startswith(OURS)
            ax.plot(*place, marker, color="#0072b2" if is_ours else "#7b8794")
            offset = (-20, 7) if is_ours else (6, -3)
            ax.annotate(row["Tool"], place, xytext=offset, textcoords="offset points", size=9)
    ax.set(xlabel="Seconds to fit (geometric mean)", ylabel="Mean test accuracy, %")
    ax.set_title("Boosting (dots) and forests (triangles) on seven tables", loc="left", size=11)
    ax.margins(0.16, 0.1)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def update_docs(report, folder):
    def filled(place):
        is_known = place[2] == "machine" or place[2] in report["jobs"]
        return f"{place[1]}\n{table_of(place[2], report)}\n{place[3]}" if is_known else place[0]

    for page in Path(folder).glob("*.md"):
        page.write_text(_PLACE.sub(filled, page.read_text("utf-8")), "utf-8")
    draw_chart(report, Path(folder, "speed.png"))
    draw_ensembles(report, Path(folder, "ensembles.png"))
