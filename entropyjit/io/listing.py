"""List the data files that a path, folder, glob or URL names, with their Hive partition keys."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from entropyjit.errors import InputError
from entropyjit.io.locations import Location, location_of
from entropyjit.io.sources import CSV_SUFFIXES, Source, format_suffix, is_csv

# Hive's data files have no suffix.
_TABLE_SUFFIXES = (CSV_SUFFIXES | {".parquet", ".parq", ".pq", ""}) - {".txt"}
_DELTA_LOG = "_delta_log"


@dataclass(frozen=True)
class DataFile:
    location: Location
    partition: dict[str, str | None]  # from the `key=value` folders that lead to it


def _matches(location: Location, system: Any) -> tuple[PurePath, list[str]]:
    """Find the files and folders that a path names, and the folder above any pattern in it."""
    path = location.path
    if not location.system:
        root = next(folder for folder in [path, *path.parents] if Path(folder).is_dir())
        return root, [str(path)] if root == path else glob.glob(str(path), recursive=True)
    root = next(folder for folder in [path, *path.parents] if "*" not in str(folder))
    pattern = re.escape(str(path)).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
    below = fs.FileSelector(str(root), allow_not_found=True, recursive=True)
    paths = [str(root)] if root == path else [info.path for info in system.get_file_info(below)]
    return root, [own for own in paths if re.fullmatch(pattern, own)]


def _files_in(folder: str, system: Any) -> list[str]:
    from pyarrow import dataset  # The import takes 40 ms, which a single file need not pay.

    # With a schema and a format given, no file is opened.
    found = dataset.dataset(folder, pa.schema([]), "parquet", system, ignore_prefixes=["."])
    return list(found.files)


def _is_named_like_a_table(path: PurePath) -> bool:
    return format_suffix(path) in _TABLE_SUFFIXES and path.name.upper() not in ("README", "LICENSE")


def _is_marked(path: PurePath) -> bool:
    """Return whether a path has the leading dot or underscore of a log or an unfinished file."""
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)


def _natural_order(path: PurePath) -> list[list[str | int]]:
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces]


def _partition(path: PurePath) -> dict[str, str | None]:
    """Read the `key=value` folders of a path, as text, which is typed as CSV fields are."""
    keys = [unquote(part.partition("=")[0]) for part in path.parent.parts if "=" in part]
    if not keys:
        return {}
    from pyarrow import dataset

    hive = dataset.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
    return dict.fromkeys(keys) | dataset.get_partition_keys(hive.parse(path.as_posix()))


def list_files(source: Source) -> list[DataFile]:
    """List the non-empty files in the natural order of their names, with part 2 before part 10."""
    location = location_of(source.path)
    if location.is_file():
        return [DataFile(location, {})]
    system = location.system or fs.LocalFileSystem()
    root, matches = _matches(location, system)
    if system.get_file_info(str(root / _DELTA_LOG)).type == fs.FileType.Directory:
        raise InputError(
            f"{str(location.at(root))!r} is a Delta table, whose files keep deleted rows. "
            "Export it first."
        )
    shown_root, root = root, location.at(root).absolute().path
    named = system.get_file_info([str(location.at(match).absolute().path) for match in matches])
    inside = [
        own
        for info in named
        if info.type == fs.FileType.Directory
        for own in _files_in(info.path, system)
    ]
    tables = system.get_file_info([own for own in inside if _is_named_like_a_table(PurePath(own))])
    filled = {
        type(root)(info.path).relative_to(root)
        for info in named + tables
        if info.is_file and info.size
    }
    paths = sorted(
        (path for path in filled if not _is_marked(path)),
        key=lambda path: (_natural_order(path), path),
    )
    if not paths:
        raise FileNotFoundError(f"No Parquet or CSV file at {str(source)!r}. Check the path.")
    if len(set(map(is_csv, paths))) > 1:
        raise InputError(
            f"{str(source)!r} holds both CSV and Parquet files. Choose with a glob: *.parquet."
        )
    return [DataFile(location.at(shown_root / path), _partition(path)) for path in paths]
