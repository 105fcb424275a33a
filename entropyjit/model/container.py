"""Read and write the model file's container: one Arrow IPC row, a version and a checksum."""

import hashlib
import json
from typing import Any

import pyarrow as pa

from entropyjit.errors import ModelFileError

Arrays = dict[str, pa.Array]

FORMAT_VERSION = 2
MAGIC = b"ARROW1"
NOT_A_MODEL = "is not an entropyjit model. Name a file that save or train wrote."

_VERSION_KEY = b"entropyjit.version"
_CHECKSUM_KEY = b"entropyjit.sha256"
_DESCRIPTION_KEY = b"entropyjit.model"
# This placeholder takes the checksum's place while the file is hashed.
_BLANK_CHECKSUM = hashlib.sha256(b"entropyjit").hexdigest().encode()


def _checksum(blanked: bytes) -> bytes:
    return hashlib.sha256(blanked).hexdigest().encode()


def seal(arrays: Arrays, description: dict[str, Any]) -> bytes:
    """Return the bytes of a one-row file in which each array is a list column."""
    metadata = {
        _VERSION_KEY: str(FORMAT_VERSION),
        _CHECKSUM_KEY: _BLANK_CHECKSUM,
        _DESCRIPTION_KEY: json.dumps(description),
    }
    lists = {name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
    row, sink = pa.record_batch(lists, metadata=metadata), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, row.schema) as writer:
        writer.write_batch(row)
    blanked: bytes = sink.getvalue().to_pybytes()
    return blanked.replace(_BLANK_CHECKSUM, _checksum(blanked))


def unseal(content: bytes) -> tuple[int, Arrays, dict[str, Any]]:
    """Verify the checksum, and return the format version, the arrays and the description."""
    reader = pa.ipc.open_file(content)
    metadata = reader.schema.metadata or {}
    if _VERSION_KEY not in metadata:
        raise ModelFileError(NOT_A_MODEL)
    version = int(metadata[_VERSION_KEY])
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade entropyjit."
        )
    checksum = metadata[_CHECKSUM_KEY]
    if not checksum or _checksum(content.replace(checksum, _BLANK_CHECKSUM)) != checksum:
        raise ValueError("its checksum does not match")
    row = reader.get_batch(0)
    row.validate(full=True)
    arrays = {name: row.column(name).flatten() for name in row.schema.names}
    return version, arrays, json.loads(metadata[_DESCRIPTION_KEY])
