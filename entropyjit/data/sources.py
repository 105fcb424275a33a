"""A path, with the options for reading it."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from entropyjit.errors import InputError
from entropyjit.files import StrPath

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_CSV_SUFFIXES = {".csv", ".tsv", ".txt"}
_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Source:
    """Made by `source`."""

    path: str
    ignore: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    null_markers: tuple[str, ...] = ()
    date_format: str | None = None


def source(
    path: StrPath,
    *,
    ignore: str | Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    null_markers: str | Iterable[str] = (),
    date_format: str | None = None,
) -> Source:
    """A Parquet or CSV file, folder or glob with reading options; accepted wherever a path is.

    Args:
        path: The file, folder or glob.
        ignore: Columns that are no features.
        separator: The CSV separator. By default it is taken from the header.
        decimal: The CSV decimal mark, "." or ",". By default a point, unless that is ambiguous.
        encoding: The CSV text encoding.
        skip_rows: The number of lines above the CSV header.
        null_markers: CSV cells that mean "missing" in every column.
        date_format: A `strptime` format for CSV dates that are not ISO 8601.
    """
    separator = "\t" if separator == r"\t" else separator
    if separator is not None and (len(separator) != 1 or not separator.isascii()):
        raise InputError(f"separator must be one ASCII character, not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if skip_rows < 0:
        raise InputError(f"skip_rows must be 0 or more, not {skip_rows}.")
    return Source(
        os.path.expanduser(path),
        as_names(ignore),
        separator,
        decimal,
        encoding,
        skip_rows,
        as_names(null_markers),
        date_format,
    )


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def as_source(path: Source | StrPath) -> Source:
    return path if isinstance(path, Source) else source(path)


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def format_suffix(path: Path) -> str:
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def is_csv(path: Path) -> bool:
    return format_suffix(path) in _CSV_SUFFIXES


@dataclass(frozen=True)
class DataFile:
    path: Path
    partition: dict[str, str | None]  # from the `key=value` folders that lead to it


def _data_file(path: Path, root: Path) -> DataFile:
    pairs = (part.split("=", 1) for part in path.relative_to(root).parent.parts if "=" in part)
    partition = {unquote(k): None if v == _HIVE_NULL else unquote(v) for k, v in pairs}
    return DataFile(path, partition)


def _is_data(path: Path, root: Path) -> bool:
    """Writers mark their logs and unfinished files with a leading dot or underscore."""
    marked = any(
        part.startswith((".", "_")) and "=" not in part for part in path.relative_to(root).parts
    )
    return not marked and path.is_file() and path.stat().st_size > 0


def _files_below(folder: Path) -> list[Path]:
    """Those that are named like tables, or like Hive's parts, which have no suffix."""
    suffixes = (_PARQUET_SUFFIXES | _CSV_SUFFIXES | {""}) - {".txt"}
    paths = (path for path in folder.rglob("*") if format_suffix(path) in suffixes)
    return [path for path in paths if path.name.upper() not in ("README", "LICENSE")]


def _natural_order(path: Path) -> list[list[str | int]]:
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces]


def list_files(source: Source) -> list[DataFile]:
    """In the order of their names, with part 2 before part 10."""
    path = Path(source.path)
    if path.is_file():
        return [DataFile(path, {})]
    root, matches = path, [path] if path.is_dir() else []
    if not matches:
        root = next((folder for folder in path.parents if folder.is_dir()), Path())
        matches = [Path(match) for match in glob.glob(source.path, recursive=True)]
    if (root / "_delta_log").is_dir():
        raise InputError(
            f"{str(root)!r} is a Delta table, whose files keep deleted rows. Export it first."
        )
    found = {p for match in matches for p in (_files_below(match) if match.is_dir() else [match])}
    paths = sorted((p for p in sorted(found) if _is_data(p, root)), key=_natural_order)
    if not paths:
        raise FileNotFoundError(f"No Parquet or CSV file at {source.path!r}. Check the path.")
    if len({is_csv(path) for path in paths}) > 1:
        raise InputError(
            f"{source.path!r} holds both CSV and Parquet files. Choose with a glob: *.parquet."
        )
    return [_data_file(path, root) for path in paths]
