"""List the data files that a path, folder, glob or URL names, with their Hive partition keys."""

import fnmatch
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
from entropyjit.io.sources import Source, format_of

# Every other file in a folder is read, or refused by its name, so that no rows go missing.
_NO_TABLES = re.compile(
    r"(?i)^(readme|licen[cs]e)(\.\w+)?$|\.(crc|html|ipynb|log|md|model|names|pdf|png|py|sql|ya?ml)$"
)
_WILDCARDS = {"**/": "(.+/)?", "*": "[^/]*", "?": "[^/]"}
# The files of these formats keep deleted rows. Each is known by a folder, and has its own library.
_VERSIONED = {
    "_delta_log": ("a Delta", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    "metadata": ("an Iceberg", "pyiceberg's table.scan().to_arrow()"),
    ".hoodie": ("a Hudi", "the Arrow batches that its hudi package reads"),
}


@dataclass(frozen=True)
class DataFile:
    location: Location
    partition: dict[str, str | None]  # from the `key=value` folders that lead to it


def _root(location: Location) -> PurePath:
    """Return the folder that a path names, or the one above any pattern in it."""
    folders = [location.path, *location.path.parents]
    if location.system:
        return next(folder for folder in folders if "*" not in str(folder))
    return next(folder for folder in folders if Path(folder).is_dir())


def _pattern(path: PurePath, has_sets: bool = False) -> str:
    """Translate a glob to a regular expression. Only a local one has sets, such as `[0-9]`."""

    def translated(piece: str) -> str:
        if len(piece) > 1 and piece[0] == "[":
            return fnmatch.translate(piece)[:-2]  # This drops the anchor at its end.
        return _WILDCARDS.get(piece) or re.escape(piece)

    pieces = r"\*\*/|\[!?[^/][^/\]]*\]|." if has_sets else r"\*\*/|."
    return "".join(map(translated, re.findall(pieces, path.as_posix(), re.DOTALL)))


def _matches(location: Location, root: PurePath) -> list[str]:
    """Find the files and folders that a path names."""
    if root == location.path:
        return [str(root)]
    if not location.system:
        return glob.glob(str(location.path), recursive=True)
    below = fs.FileSelector(str(root), allow_not_found=True, recursive=True)
    paths, pattern = location.system.get_file_info(below), re.compile(_pattern(location.path))
    return [info.path for info in paths if pattern.fullmatch(info.path)]


def _files_in(folder: str, system: Any) -> list[str]:
    from pyarrow import dataset  # The import takes 40 ms, which a single file need not pay.

    # With a schema and a format given, no file is opened.
    found = dataset.dataset(folder, pa.schema([]), "parquet", system, ignore_prefixes=["."])
    return list(found.files)


def _refuse_versioned(folders: set[PurePath], location: Location, system: Any) -> None:
    """Raise if any of the folders is that of a Delta, Iceberg or Hudi table, or a part of one."""
    for folder in list(folders):
        while "=" in folder.name or folder.name == "data":
            folders.add(folder := folder.parent)
    logs = [str(own / name) for own in folders if "=" not in own.name for name in _VERSIONED]
    for info in system.get_file_info(sorted(logs)):
        if info.type != fs.FileType.Directory:
            continue
        if info.base_name != "metadata" or any(
            ".metadata.json" in own.base_name
            for own in system.get_file_info(fs.FileSelector(info.path))
        ):
            kind, remedy = _VERSIONED[info.base_name]
            raise InputError(
                f"{str(location.at(PurePath(info.path).parent))!r} is {kind} table, whose files "
                f"keep deleted rows. Pass {remedy} instead, or export it first."
            )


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
    root = _root(location)
    matches = _matches(location, root)
    shown_root, root = root, location.at(root).absolute().path
    named = system.get_file_info([str(location.at(match).absolute().path) for match in matches])
    inside = [
        own
        for info in named
        if info.type == fs.FileType.Directory
        for own in _files_in(info.path, system)
    ]
    tables = system.get_file_info([o for o in inside if not _NO_TABLES.search(PurePath(o).name)])
    filled = {
        type(root)(info.path).relative_to(root)
        for info in named + tables
        if info.is_file and info.size
    }
    paths = sorted(
        (path for path in filled if not _is_marked(path)),
        key=lambda path: (_natural_order(path), path),
    )
    parents = {root / parent for path in paths for parent in path.parents}
    _refuse_versioned({root, *parents}, location, system)
    if not paths:
        raise FileNotFoundError(f"No Parquet or CSV file at {str(source)!r}. Check the path.")
    if odd := next((path for path in paths if format_of(path) != format_of(paths[0])), None):
        raise InputError(
            f"{str(source)!r} holds files of several formats: {str(paths[0])!r} and {str(odd)!r}. "
            "Choose with a glob, such as *.parquet or *.csv."
        )
    return [DataFile(location.at(shown_root / path), _partition(path)) for path in paths]


def would_list(source: Source, file: Location) -> bool:
    """Return whether a new file would be among those of a folder or glob."""
    given = location_of(source.path)
    if given.is_file() or given.scheme != file.scheme:
        return False
    root = _root(given)
    real_root, path = given.at(root).resolved().path, file.resolved().path
    if not path.is_relative_to(real_root) or _is_marked(path := path.relative_to(real_root)):
        return False
    pattern = re.compile(_pattern(given.path.relative_to(root), has_sets=not given.system))
    folders = [folder.as_posix() for folder in path.parents[:-1]]
    is_inside = given.path == root or any(map(pattern.fullmatch, folders))
    is_table = is_inside and not _NO_TABLES.search(path.name)
    return is_table or bool(pattern.fullmatch(path.as_posix()))
