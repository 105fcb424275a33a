"""Models to and from their file, which `docs/model-file.md` describes."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.feature import Feature, Kind, is_text
from entropyjit.errors import ModelFileError
from entropyjit.files import replacing
from entropyjit.kernels.arrays import Records
from entropyjit.kernels.outputs import COST
from entropyjit.locations import StrPath, location_of
from entropyjit.model.base import Model
from entropyjit.model.bins import BinsModel
from entropyjit.model.checks import check_model
from entropyjit.model.container import MAGIC, NOT_A_MODEL, seal, unseal
from entropyjit.model.tree import CURVE, Tree, TreeModel

Arrays = dict[str, pa.Array]

_INDEX_ARRAYS = ("feature", "first_child", "n_children", "null_child")
_CATEGORY_ARRAYS = ("category_start", "category_code", "category_child")
_TREE_TYPES = dict.fromkeys(_INDEX_ARRAYS + _CATEGORY_ARRAYS, pa.int32()) | {
    "threshold": pa.float64(),
    "exact_threshold": pa.int64(),
    "nulls_seen": pa.bool_(),
    "class_weights": pa.float64(),
}
_TREE_SCALARS = ("smoothing", "shrinkage")
_FEATURE_FLAGS = ("wide", "walls", "padded", "pooled")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OSError, pa.ArrowException)


@dataclass(frozen=True)
class SavedModel:
    model: Model
    estimator: str
    parameters: dict[str, Any]  # as JSON holds them


def _fields(prefix: str, records: Records) -> Arrays:
    return {f"{prefix}_{name}": pa.array(records[name]) for name in records.dtype.names or ()}


def _arrays_of(model: Model) -> Arrays:
    arrays = {"classes": model.classes}
    for index, feature in enumerate(model.features):
        no_values = feature.categories is None
        arrays[f"values_{index}"] = pa.array([], feature.type) if no_values else feature.categories
        if feature.kind is Kind.BINNED:
            arrays[f"cuts_{index}"] = pa.array(feature.cuts, feature.cut_type)
        if isinstance(model, BinsModel) and feature.kind is Kind.BINNED:
            arrays[f"class_weights_{index}"] = pa.array(model.class_weights[feature.name].ravel())
    if isinstance(model, TreeModel):
        for name, arrow_type in _TREE_TYPES.items():
            arrays[name] = pa.array(getattr(model.tree, name).ravel(), arrow_type)
        arrays |= {
            name: pa.array([getattr(model.tree, name)], pa.float64()) for name in _TREE_SCALARS
        }
        arrays |= _fields("cost", model.tree.costs)
        if model.tree.class_rows is not None:
            arrays["class_rows"] = pa.array(model.tree.class_rows.ravel())
        if model.curve is not None:
            arrays |= _fields("curve", model.curve)
    return arrays


def write_model(saved: SavedModel, path: StrPath) -> None:
    model = saved.model
    description: dict[str, Any] = {
        "model": "tree" if isinstance(model, TreeModel) else "bins",
        "estimator": saved.estimator,
        "parameters": saved.parameters,
        "target": model.target,
        "named": model.named,
        "features": [
            {name: getattr(f, name) for name in ("name", "kind", *_FEATURE_FLAGS)}
            for f in model.features
        ],
    }
    if isinstance(model, TreeModel):
        description["for_probabilities"] = model.for_probabilities
    with replacing(path) as temporary:
        temporary.write_bytes(seal(_arrays_of(model), description))


def _numbers(arrays: Arrays, name: str, arrow_type: pa.DataType) -> NDArray[Any]:
    if arrays[name].type != arrow_type or arrays[name].null_count:
        raise ValueError(f"{name} is of the wrong type")
    numbers = np.array(arrays[name])
    return numbers.reshape(-1, len(arrays["classes"])) if name.startswith("class_") else numbers


def _feature(arrays: Arrays, index: int, item: dict[str, Any]) -> Feature:
    values, kind = arrays[f"values_{index}"], Kind(item["kind"])
    categories = values if kind in (Kind.CATEGORY, Kind.ORDERED) else None
    feature = Feature(item["name"], kind, values.type, categories, bool(item["wide"]))
    if kind is not Kind.BINNED:
        padded, pooled = (
            item["padded"] and is_text(feature.type),
            item["pooled"] and kind is Kind.CATEGORY,
        )
        return dataclasses.replace(feature, padded=bool(padded), pooled=bool(pooled))
    cuts = _numbers(arrays, f"cuts_{index}", feature.cut_type).tolist()
    return dataclasses.replace(feature, cuts=tuple(cuts), walls=bool(item["walls"]))


def _records(arrays: Arrays, prefix: str, dtype: np.dtype[Any]) -> Records:
    kinds = {name: pa.from_numpy_dtype(dtype[name]) for name in dtype.names or ()}
    columns = [_numbers(arrays, f"{prefix}_{name}", kind) for name, kind in kinds.items()]
    return np.array(list(zip(*columns, strict=True)), dtype)


def _tree(arrays: Arrays) -> Tree:
    fields: dict[str, Any] = {
        name: _numbers(arrays, name, kind) for name, kind in _TREE_TYPES.items()
    }
    fields |= {name: _numbers(arrays, name, pa.float64()).item() for name in _TREE_SCALARS}
    return Tree(
        **fields,
        costs=_records(arrays, "cost", COST),
        class_rows=_numbers(arrays, "class_rows", pa.float64()) if "class_rows" in arrays else None,
    )


def _rebuild(arrays: Arrays, description: dict[str, Any]) -> SavedModel:
    features = tuple(_feature(arrays, *item) for item in enumerate(description["features"]))
    schema = (features, arrays["classes"], description["target"], bool(description["named"]))
    model: Model
    if description["model"] == "tree":
        curve = _records(arrays, "curve", CURVE) if "curve_price" in arrays else None
        model = TreeModel(*schema, _tree(arrays), curve, bool(description["for_probabilities"]))
    else:
        class_weights = {
            feature.name: _numbers(arrays, f"class_weights_{index}", pa.float64())
            for index, feature in enumerate(features)
            if feature.kind is Kind.BINNED
        }
        model = BinsModel(*schema, class_weights)
    check_model(model)
    return SavedModel(model, str(description["estimator"]), dict(description["parameters"]))


def read_model(path: StrPath) -> SavedModel:
    location = location_of(path)
    with location.open() as file:
        content = file.read(len(MAGIC))
        if content != MAGIC:
            raise ModelFileError(f"{str(location)!r} {NOT_A_MODEL}")
        content += file.read()
    try:
        return _rebuild(*unseal(content))
    except ModelFileError as error:
        raise ModelFileError(f"{str(location)!r} {error}") from None
    except _DAMAGE as error:
        raise ModelFileError(
            f"{str(location)!r} is cut short, damaged or altered ({error}). Copy or save it again."
        ) from error
