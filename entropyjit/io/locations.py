"""Locate a file on this machine, or behind a URL that pyarrow's file systems support."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeAlias

from entropyjit.errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]

_URL = re.compile(r"([a-z][a-z0-9+]+)://(?:[^?]*@(?=[^/@]*(?:/|$)))?([^?]*)")


def shown(path: StrPath) -> str:
    """Return a path for messages, without a URL's user, password and query, which may be secret."""
    url = _URL.match(os.fspath(path))
    return f"{url[1]}://{url[2]}" if url else os.fspath(path)


@dataclass(frozen=True)
class Location:
    path: PurePath  # a `Path` on this machine
    system: Any = None  # a pyarrow file system, for a URL
    scheme: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}{self.path}"

    def at(self, path: str | PurePath) -> "Location":
        """Return the location of another path on the same file system."""
        return replace(self, path=type(self.path)(path))

    def absolute(self) -> "Location":
        return self if self.system else self.at(Path(self.path).absolute())

    def resolved(self) -> "Location":
        """Return the location with any symbolic links followed."""
        return self if self.system else self.at(Path(self.path).resolve())

    def open(self) -> Any:
        import pyarrow as pa

        if self.system:
            return self.system.open_input_file(str(self.path))
        os.stat(self.path)  # Python's error names the file more plainly than Arrow's.
        return pa.OSFile(str(self.path))

    def is_file(self) -> bool:
        if self.system:
            return bool(self.system.get_file_info(str(self.path)).is_file)
        return os.path.isfile(self.path)

    def size(self) -> int:
        return (
            self.system.get_file_info(str(self.path)).size
            if self.system
            else os.stat(self.path).st_size
        )

    def is_same_file(self, other: "Location") -> bool:
        if self.system or other.system:
            return str(self) == str(other)
        first, second = Path(self.path), Path(other.path)
        return first.exists() and second.exists() and first.samefile(second)


def location_of(path: StrPath | Location) -> Location:
    if isinstance(path, Location):
        return path
    if not (url := _URL.match(os.fspath(path))):
        return Location(Path(path).expanduser())
    from pyarrow import fs

    try:
        system, inner = fs.FileSystem.from_uri(os.fspath(path))
    except (ValueError, OSError, NotImplementedError, ImportError) as error:
        cause = str(error).replace(os.fspath(path), shown(path))
        raise InputError(f"Cannot open {shown(path)!r} ({cause}). Check the URL.") from None
    if isinstance(system, fs.LocalFileSystem):
        return Location(Path(inner))
    return Location(PurePosixPath(inner), system, f"{url[1]}://")
