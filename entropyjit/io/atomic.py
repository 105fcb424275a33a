"""Write local and remote files atomically, so that a failure leaves no partial output."""

import contextlib
import errno
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

from entropyjit.io.locations import Location, StrPath, location_of

# An upload to one of these appears whole or not at all.
_OBJECT_STORES = ("s3", "gcs", "abfs")


def _hidden_name() -> str:
    """Return a temporary name, whose leading dot hides it from readers of the folder as a table."""
    return f".{uuid.uuid4().hex}.partial"


def local_destination(destination: Location) -> Path:
    """Return the file that would be replaced, following links, and check that it is a valid one."""
    path = Path(destination.path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(path.parent))
    if Path(destination.path).exists() and not path.is_file():
        raise OSError(errno.EINVAL, "Not a regular file; name a file to write", str(destination))
    return path


@contextlib.contextmanager
def _removed_afterwards(path: Path) -> Iterator[None]:
    """Remove a file when the block ends, also by SIGTERM, which by default runs no clean-up."""

    def terminate(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    if handles := is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextlib.contextmanager
def _replacing_local(path: Path) -> Iterator[Path]:
    temporary = path.with_name(_hidden_name())
    with _removed_afterwards(temporary):
        temporary.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)


@contextlib.contextmanager
def _replacing_remote(destination: Location) -> Iterator[Path]:
    from pyarrow import fs

    system, path = destination.system, destination.path
    first = path if system.type_name in _OBJECT_STORES else path.with_name(_hidden_name())
    with tempfile.TemporaryDirectory(prefix="entropyjit-") as folder:
        temporary = Path(folder, "output")
        yield temporary
        fs.copy_files(str(temporary), str(first), destination_filesystem=system)
    if first != path:
        system.move(str(first), str(path))


def replacing(destination: StrPath) -> contextlib.AbstractContextManager[Path]:
    """Yield a temporary path whose file becomes `destination` if the block succeeds."""
    location = location_of(destination)
    if location.system:
        return _replacing_remote(location)
    return _replacing_local(local_destination(location))
