"""Atomic writes."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from entropyjit.errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]


def check_destination(destination: StrPath) -> Path:
    """The file that would be replaced, behind any link."""
    path = Path(destination).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(path.parent))
    if Path(destination).exists() and not path.is_file():
        raise OSError(errno.EINVAL, "Not a regular file; name a file to write", str(destination))
    return path


@contextlib.contextmanager
def replacing(destination: StrPath) -> Iterator[Path]:
    """Yield a temporary path whose file becomes `destination` if the block succeeds."""
    path = check_destination(destination)
    # The leading dot hides it from those who read the folder as one table.
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        temporary.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_overwriting(destination: StrPath, inputs: Iterable[StrPath]) -> None:
    path = check_destination(destination)
    for source in map(Path, inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(
                f"The output {str(destination)!r} is also an input. Choose another name."
            )
