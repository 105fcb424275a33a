"""The top of a CSV file."""

import contextlib
import csv
import itertools
from dataclasses import dataclass
from typing import TextIO

from entropyjit.errors import InputError
from entropyjit.io.column_names import INDEX_NAME, LAYOUT_REMEDY, UNNAMED_INDEX, refuse_repeats
from entropyjit.io.locations import Location
from entropyjit.io.sources import Source, format_suffix

_SAMPLED_LINES = 100
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    n_bytes: int  # up to its end, in UTF-8
    next_lines: list[str]


def _separator(line: str, path: Location, options: Source) -> str:
    if options.separator or format_suffix(path.path) == ".tsv":
        return options.separator or "\t"
    with contextlib.suppress(csv.Error):  # One column has no separator to find.
        return csv.Sniffer().sniff(line, _SEPARATORS).delimiter
    return ","


def _names(cells: list[str], path: Location) -> list[str]:
    if len(cells) > 2 and sum(map(bool, cells)) == 1:
        raise InputError(f"{str(path)!r} starts with a title, not a header. {LAYOUT_REMEDY}")
    cells[0] = INDEX_NAME if cells[0] in UNNAMED_INDEX else cells[0]
    names = [name or f"column {i + 1}" for i, name in enumerate(cells)]
    refuse_repeats(names)
    return names


def read_header(text: TextIO, path: Location, options: Source) -> Header:
    lines, passed = itertools.tee(text)
    n_lines = options.skip_rows
    for line in itertools.islice(lines, options.skip_rows, None):
        line = line.removeprefix("\ufeff")
        if line.strip(" \t\r\n,;"):
            break
        n_lines += 1
    else:
        raise InputError(f"{str(path)!r} has no header. Check that the file is whole.")
    separator = _separator(line, path, options)
    rows = csv.reader(itertools.chain([line], lines), delimiter=separator, skipinitialspace=True)
    names = _names([cell.strip() for cell in next(rows)], path)
    n_bytes = len("".join(itertools.islice(passed, n_lines + rows.line_num)).encode())
    return Header(names, separator, n_bytes, list(itertools.islice(lines, _SAMPLED_LINES)))
