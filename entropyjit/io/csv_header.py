"""Find a CSV file's separator, its column names, and where its rows begin.

Python's `csv.Sniffer` names the separator of a line. The header is the first line that has as many
fields as most of the rows below it. Lines above it are titles.
"""

import contextlib
import csv
import itertools
import re
import statistics
from dataclasses import dataclass
from typing import TextIO

from entropyjit.errors import InputError
from entropyjit.io.column_names import (
    INDEX_NAME,
    LAYOUT_REMEDY,
    UNNAMED_INDEX,
    positional_names,
    refuse_repeats,
)
from entropyjit.io.locations import Location
from entropyjit.io.sources import Source, format_suffix

_SAMPLED_LINES, _SAMPLED_CHARACTERS = 200, 1 << 20
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_LEAST_SERIES = 5
Rows = list[list[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    named: bool
    separator: str
    n_titles: int  # the lines of text above the table
    n_lines: int  # above the first row
    n_bytes: int  # of those lines, in UTF-8
    line_length: float  # the mean, in the sample


def _separator(lines: list[str], among: str) -> str:
    """Return the separator of the first row, or "" if it has one field."""
    # A quoted name may hold separators and line breaks, which would mislead the sniffer.
    row = re.sub(r'"[^"]*"', "x", "".join(lines[:5])).splitlines()[0].strip(" ")
    with contextlib.suppress(csv.Error):
        return csv.Sniffer().sniff(row, among).delimiter
    return ""


def _rows(lines: list[str], separator: str, options: Source) -> tuple[Rows, int]:
    """Parse the rows that are not blank. Also return the number of lines that the first takes."""
    reader = csv.reader(
        (line.strip(" \r\n") + "\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if options.quoting is False else csv.QUOTE_MINIMAL,
    )
    rows, n_lines = [next(reader)], reader.line_num
    with contextlib.suppress(csv.Error):  # Arrow takes longer fields than Python does.
        rows.extend(row for row in reader if "".join(row).strip())
    return [[field.strip() for field in row] for row in rows], n_lines


def _has_number(row: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _have_row_names(rows: Rows, first_line: str, separator: str) -> bool:
    """Return whether rows start with R's index, rather than hold a number with a bare comma."""
    names = [row[0] for row in rows]
    is_count = names == [str(number + 1) for number in range(len(names))]
    is_clear = separator != "," or is_count or first_line.startswith('"')
    return is_clear and len(set(names)) == len(names) and _has_number(rows[0])


def _heading(rows: Rows, lines: list[str], separator: str) -> list[str] | None:
    """Return the first row with a field for each column, or None if it is a title."""
    first, *below = rows
    width = statistics.mode(map(len, below or rows))
    # A row of group names is mostly empty too, but is told by the full row of names below it.
    is_above_names = below and all(below[0]) and not _has_number(below[0])
    is_title = len(first) > 2 and sum(map(bool, first)) <= (len(first) / 2 if is_above_names else 1)
    # Two words in each row are more often one column of names than two columns.
    is_prose = separator == " " and width < 3 and not _has_number(rows[-1])
    if is_title or is_prose:
        return None
    if below and not _has_number(below[0]):  # The next row may be the header.
        is_other = len(below[0]) == 1 and _separator(below[0], _SEPARATORS)
        is_comment = lines[0].startswith("# ") and (
            lines[-1].startswith("#") or any(map(_has_number, below))
        )
        if is_other or is_comment:
            return None
    if width == len(first) + 1 and len(first) > 1:
        if not any(row[-1] for row in below):  # Each row ends in a separator.
            return [*first, ""]
        if _have_row_names(below, lines[-1], separator):
            return ["", *first]
    return first if width == len(first) else None


def _find_table(lines: list[str], given: str | None, options: Source) -> tuple[int, str, Rows, int]:
    """Return the table's first line, its separator and rows, and the lines in its first row."""
    starts = [i for i, line in enumerate(lines) if line.strip(" \t\r\n,;")]
    for among in [given] if given else [_SEPARATORS, " "]:
        # The last line has no rows below it to show that it is a header.
        for start in starts[: max(1, len(starts) - 1)][: _SAMPLED_LINES // 2]:
            if separator := _separator(lines[start:], among):
                rows, n_lines = _rows(lines[start:], separator, options)
                if first := _heading(rows, lines[start : start + n_lines + 1], separator):
                    return start, separator, [first, *rows[1:]], n_lines
    separator = given or _separator(lines[starts[0] :], _SEPARATORS) or ","
    return starts[0], separator, *_rows(lines[starts[0] :], separator, options)


def _holds_names(rows: Rows) -> bool | None:
    """Judge whether the first row holds names or values, or return None if nothing tells."""
    first, *below = (row for row in rows if len(row) == len(rows[0]))
    numbers, n_recurring = [], 0
    for name, *fields in zip(first, *below, strict=True):
        if _NUMBER.fullmatch(name):
            numbers.append(float(name.replace(",", ".")))
        elif name not in ("", "?", "NA", *fields) and all(
            map(_NUMBER.fullmatch, fields[:1] or "x")
        ):
            return True
        n_recurring += name in fields and not _NUMBER.fullmatch(name)
    # Positions, years and wavelengths are names too.
    steps = [b - a for a, b in itertools.pairwise(numbers)] or [float(numbers == [0])]
    is_series = set(steps) == {1} or (len(numbers) >= _LEAST_SERIES and min(steps) > 0)
    n_values = n_recurring + len(numbers) * (not is_series or n_recurring > 0)
    return False if 2 * n_values > len(first) else None


def _names(fields: list[str]) -> list[str]:
    fields[0] = INDEX_NAME if fields[0] in UNNAMED_INDEX else fields[0]
    names = [name or f"column {i + 1}" for i, name in enumerate(fields)]
    refuse_repeats(names)
    return names


def _sample(text: TextIO) -> list[str]:
    lines, size = [], 0
    for line in itertools.islice(text, _SAMPLED_LINES):
        lines.append(line)
        if (size := size + len(line)) > _SAMPLED_CHARACTERS and len(lines) > _LEAST_SERIES:
            break
    return lines


def read_header(text: TextIO, path: Location, options: Source) -> Header:
    skipped, raw = list(itertools.islice(text, options.skip_rows)), _sample(text)
    lines, suffix = [line.removeprefix("\ufeff") for line in raw], format_suffix(path.path)
    if not "".join(lines).strip(" \t\r\n,;"):
        raise InputError(f"{str(path)!r} has no header. Check that the file is whole.")
    given = options.separator or ("\t" if suffix == ".tsv" else None)
    if excel := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        given, lines[0] = options.separator or excel[1], lines[0] * (len(lines) == 1)
    start, separator, rows, n_lines = _find_table(lines, given, options)

    named = _holds_names(rows) if options.header is None else options.header
    if named is False and options.header is None and suffix not in (".data", ".test"):
        raise InputError(
            f"{str(path)!r} starts with values, not names: {lines[start].strip()[:60]!r}. "
            f"{LAYOUT_REMEDY} If they are names, set header=True (--header)."
        )
    named = suffix not in (".data", ".test") if named is None else named
    above = skipped + raw[: start + n_lines * named]
    n_bytes = len("".join(above).encode()) + 3 * (not above and raw[0].startswith("\ufeff"))
    return Header(
        _names(rows[0]) if named else positional_names(len(rows[0])),
        named,
        separator,
        sum(bool(line.strip(" \t\r\n,;")) for line in lines[:start]),
        len(above),
        n_bytes,
        statistics.fmean(map(len, raw)),
    )
