"""The model file: an Arrow IPC file of one row, described in `docs/model-file.md`."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature, Kind
from entropyjit.errors import ModelFileError
from entropyjit.files import StrPath, replacing
from entropyjit.model.checks import check_model
from entropyjit.model.tree import Tree, TreeModel

FORMAT_VERSION = 1

_MAGIC = b"ARROW1"
_VERSION_KEY = b"entropyjit.version"
_CHECKSUM_KEY = b"entropyjit.sha256"
_DESCRIPTION_KEY = b"entropyjit.model"
# Stands where the checksum goes while the checksum is computed.
_BLANK_CHECKSUM = hashlib.sha256(b"entropyjit").hexdigest().encode()

_TREE_TYPES = {field.name: pa.int32() for field in dataclasses.fields(Tree)} | {
    "threshold": pa.float64(),
    "exact_threshold": pa.int64(),
    "nulls_seen": pa.bool_(),
    "class_weights": pa.float64(),
}


@dataclass(frozen=True)
class SavedModel:
    model: TreeModel
    estimator: str
    parameters: dict[str, Any]  # as JSON holds them


def _checksum(blanked: bytes) -> bytes:
    return hashlib.sha256(blanked).hexdigest().encode()


def seal(arrays: dict[str, pa.Array], description: dict[str, Any]) -> bytes:
    """The bytes of a file that holds each array as the one list of a column."""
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


def unseal(content: bytes) -> tuple[dict[str, pa.Array], dict[str, Any]]:
    reader = pa.ipc.open_file(content)
    metadata = reader.schema.metadata or {}
    if _VERSION_KEY not in metadata:
        raise ModelFileError("is not an entropyjit model. Name a file that save or train wrote.")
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
    return arrays, json.loads(metadata[_DESCRIPTION_KEY])


def write_model(saved: SavedModel, path: StrPath) -> None:
    model = saved.model
    arrays = {
        name: pa.array(getattr(model.tree, name).ravel(), arrow_type)
        for name, arrow_type in _TREE_TYPES.items()
    }
    arrays["classes"] = model.classes
    for index, feature in enumerate(model.features):
        no_values = feature.categories is None
        arrays[f"values_{index}"] = pa.array([], feature.type) if no_values else feature.categories
    description = {
        "estimator": saved.estimator,
        "parameters": saved.parameters,
        "target": model.target,
        "named": model.named,
        "features": [{"name": f.name, "kind": f.kind, "wide": f.wide} for f in model.features],
    }
    with replacing(path) as temporary:
        temporary.write_bytes(seal(arrays, description))


def _rebuild(arrays: dict[str, pa.Array], description: dict[str, Any]) -> SavedModel:
    features = []
    for index, item in enumerate(description["features"]):
        values, kind = arrays[f"values_{index}"], Kind(item["kind"])
        categories = None if kind is Kind.NUMBER else values
        features.append(Feature(item["name"], kind, values.type, categories, bool(item["wide"])))
    if any(
        arrays[name].type != kind or arrays[name].null_count for name, kind in _TREE_TYPES.items()
    ):
        raise ValueError("an array is of the wrong type")
    flat = {name: np.array(arrays[name]) for name in _TREE_TYPES}
    flat["class_weights"] = flat["class_weights"].reshape(-1, len(arrays["classes"]))
    model = TreeModel(
        Tree(**flat),
        tuple(features),
        arrays["classes"],
        description["target"],
        description["named"],
    )
    check_model(model)
    return SavedModel(model, str(description["estimator"]), dict(description["parameters"]))


def read_model(path: StrPath) -> SavedModel:
    with Path(path).expanduser().open("rb") as file:
        content = file.read(len(_MAGIC))
        if content != _MAGIC:
            raise ModelFileError(
                f"{str(path)!r} is not an entropyjit model. Name a file that save or train wrote."
            )
        content += file.read()
    try:
        return _rebuild(*unseal(content))
    except ModelFileError as error:
        raise ModelFileError(f"{str(path)!r} {error}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OSError,
        pa.ArrowException,
    ) as error:
        raise ModelFileError(
            f"{str(path)!r} is cut short, damaged or altered ({error}). Copy or save it again."
        ) from error
