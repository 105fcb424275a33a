"""Read the header of a CSV file: its column names, its separator and where its rows begin."""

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
    n_bytes: int  # from the start of the file to the end of the header, in UTF-8
    next_lines: list[str]


def _separator(line: str, path: Location, options: Source) -> str:
    if options.separator or format_suffix(path.path) == ".tsv":
        return options.separator or "\t"
    with contextlib.suppress(csv.Error):  # One column has no separator to find.
        return csv.Sniffer().sniff(line, _SEPARATORS).delimiter
    return ","


def _names(fields: list[str], path: Location) -> list[str]:
    if len(fields) > 2 and sum(map(bool, fields)) == 1:
        raise InputError(f"{str(path)!r} starts with a title, not a header. {LAYOUT_REMEDY}")
    fields[0] = INDEX_NAME if fields[0] in UNNAMED_INDEX else fields[0]
    names = [name or f"column {i + 1}" for i, name in enumerate(fields)]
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
    names = _names([field.strip() for field in next(rows)], path)
    n_bytes = len("".join(itertools.islice(passed, n_lines + rows.line_num)).encode())
    return Header(names, separator, n_bytes, list(itertools.islice(lines, _SAMPLED_LINES)))
