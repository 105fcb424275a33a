"""Describe an input path together with the options for reading it."""

import enum
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from entropyjit.errors import InputError
from entropyjit.io.locations import StrPath, shown

_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}


class Format(enum.StrEnum):
    PARQUET = "Parquet"
    CSV = "CSV"
    ARFF = "ARFF"
    C45 = "C4.5"


_FORMATS = dict.fromkeys((".csv", ".tsv", ".txt"), Format.CSV)
_FORMATS |= {".arff": Format.ARFF, ".data": Format.C45, ".test": Format.C45}


@dataclass(frozen=True)
class Source:
    """A path and its reading options, as `source` returns them."""

    path: str
    ignore: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    null_markers: tuple[str, ...] | None = None
    date_format: str | None = None
    scheduler: str | None = None
    header: bool | None = None
    quoting: bool | None = None

    def __str__(self) -> str:
        return shown(self.path)


def source(
    path: StrPath,
    *,
    ignore: str | Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    header: bool | None = None,
    quoting: bool | None = None,
    null_markers: str | Iterable[str] | None = None,
    date_format: str | None = None,
    scheduler: str | None = None,
) -> Source:
    r"""Attach reading options to a file, folder or glob.

    Args:
        path: The file, folder or glob, or its URL.
        ignore: Columns that are not to be used as features.
        separator: The CSV separator. By default it is taken from the header.
        decimal: The CSV decimal mark, "." or ",". By default the one that the cells show.
        encoding: The CSV text encoding.
        skip_rows: Lines to leave out at the top of a CSV file. Titles are found without it.
        header: Whether a CSV file starts with names. If not, its columns are x0, x1, ...
        quoting: False makes quotes in CSV plain text. True accepts a quoted cell that looks like
            several rows.
        null_markers: CSV fields that mean "missing" in every column; by default "?".
        date_format: A `strptime` format for CSV dates whose spelling is ambiguous or unusual.
        scheduler: The address of a Dask scheduler, whose workers then read and process the files.

    Returns:
        An object that is accepted wherever a table's path is. Nothing is read yet.

    Example:
        >>> from pathlib import Path
        >>> import entropyjit as ej
        >>> _ = Path("days.csv").write_text("day;sky;play\n1;sun;yes\n2;rain;no\n")
        >>> days = ej.source("days.csv", separator=";", ignore="day")
        >>> ej.ID3Classifier().fit(days, "play").feature_names_in_.tolist()
        ['sky']
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"This takes a path, not a {type(path).__name__}. Write the table to a file."
        )
    separator = "\t" if separator == r"\t" else separator
    if separator is not None and (len(separator) != 1 or not separator.isascii()):
        raise InputError(f"separator must be one ASCII character, not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    for name, value in (("header", header), ("quoting", quoting)):
        if not isinstance(value, bool | None):
            raise InputError(f"{name} must be True, False or None, not {value!r}.")
    if skip_rows < 0:
        raise InputError(f"skip_rows must be 0 or more, not {skip_rows}.")
    return Source(
        os.path.expanduser(path),
        as_names(ignore),
        separator,
        decimal,
        encoding,
        skip_rows,
        None if null_markers is None else tuple(map(str, as_names(null_markers))),
        date_format,
        scheduler,
        header,
        quoting,
    )


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def as_source(path: Source | StrPath) -> Source:
    return path if isinstance(path, Source) else source(path)


def compression_of(path: PurePath) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def without_compression(path: PurePath) -> PurePath:
    return path.with_suffix("") if compression_of(path) else path


def format_suffix(path: PurePath) -> str:
    """Return the suffix that names the format, ignoring any compression suffix."""
    return without_compression(path).suffix.lower()


def format_of(path: PurePath) -> Format:
    """Tell a file's format by its name. Parquet files have all kinds of suffixes, or none."""
    return _FORMATS.get(format_suffix(path), Format.PARQUET)


def names_file(path: PurePath) -> PurePath:
    """Return the file that would declare the columns of one in C4.5's format."""
    return without_compression(path).with_suffix(".names")


def is_csv(path: PurePath) -> bool:
    return format_of(path) is Format.CSV
