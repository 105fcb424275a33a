"""The files of a source."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import unquote

from pyarrow import fs

from entropyjit.data.sources import CSV_SUFFIXES, Source, format_suffix, is_csv
from entropyjit.errors import InputError
from entropyjit.locations import Location, location_of

# Hive's parts have no suffix.
_TABLE_SUFFIXES = (CSV_SUFFIXES | {".parquet", ".parq", ".pq", ""}) - {".txt"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_DELTA_LOG = "_delta_log"


@dataclass(frozen=True)
class DataFile:
    location: Location
    partition: dict[str, str | None]  # from the `key=value` folders that lead to it


@dataclass(frozen=True)
class _Found:
    """Files that are not empty, and the folder above every part of the path that is a pattern."""

    root: PurePath
    named: list[PurePath]
    inside: list[PurePath]  # the folders that were named
    is_delta: bool = False


def _find_local(path: Path) -> _Found:
    root, matches = path, [path] if path.is_dir() else []
    if not matches:
        root = next((folder for folder in path.parents if folder.is_dir()), Path())
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]
    below = [inner for match in matches if match.is_dir() for inner in match.rglob("*")]
    named, inside = (
        [p for p in paths if p.is_file() and p.stat().st_size] for paths in (matches, below)
    )
    return _Found(root, [*named], [*inside], (root / _DELTA_LOG).is_dir())


def _find_remote(location: Location) -> _Found:
    path = location.path
    root = next(folder for folder in [path, *path.parents] if "*" not in str(folder))
    listed = location.system.get_file_info(
        fs.FileSelector(str(root), allow_not_found=True, recursive=True)
    )
    paths = [type(path)(info.path) for info in listed if info.is_file and info.size]
    pattern = re.escape(str(path)).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
    named, inside = (
        [p for p in paths if re.fullmatch(pattern + end, str(p))] for end in ("", "/.+")
    )
    return _Found(root, named, inside, any(p.parent == root / _DELTA_LOG for p in paths))


def _is_named_like_a_table(path: PurePath) -> bool:
    return format_suffix(path) in _TABLE_SUFFIXES and path.name.upper() not in ("README", "LICENSE")


def _is_marked(path: PurePath) -> bool:
    """Writers mark their logs and unfinished files with a leading dot or underscore."""
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)


def _natural_order(path: PurePath) -> list[list[str | int]]:
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces]


def _partition(path: PurePath) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def list_files(source: Source) -> list[DataFile]:
    """In the order of their names, with part 2 before part 10."""
    location = location_of(source.path)
    if location.is_file():
        return [DataFile(location, {})]
    found = _find_remote(location) if location.system else _find_local(Path(location.path))
    if found.is_delta:
        raise InputError(
            f"{str(location.at(found.root))!r} is a Delta table, whose files keep deleted rows. "
            "Export it first."
        )
    candidates = sorted({*found.named, *filter(_is_named_like_a_table, found.inside)})
    paths = [path for path in candidates if not _is_marked(path.relative_to(found.root))]
    if not paths:
        raise FileNotFoundError(f"No Parquet or CSV file at {str(source)!r}. Check the path.")
    if len({is_csv(path) for path in paths}) > 1:
        raise InputError(
            f"{str(source)!r} holds both CSV and Parquet files. Choose with a glob: *.parquet."
        )
    return [
        DataFile(location.at(path), _partition(path.relative_to(found.root)))
        for path in sorted(paths, key=_natural_order)
    ]
