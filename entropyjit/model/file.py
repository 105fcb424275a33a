"""Turn models into the bytes of their file and back. `docs/model-file.md` describes the format."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.feature import Feature, Kind, Notation
from entropyjit.data.schema import Schema
from entropyjit.errors import ModelFileError
from entropyjit.io.atomic import replacing
from entropyjit.io.locations import StrPath, location_of
from entropyjit.kernels.arrays import Records
from entropyjit.kernels.probabilities import COST
from entropyjit.model import migration
from entropyjit.model.base import Model
from entropyjit.model.bins import BinsModel, ColumnBins
from entropyjit.model.checks import check_model
from entropyjit.model.container import MAGIC, NOT_A_MODEL, Arrays, seal, unseal
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.rule_set import RuleModel, RuleSet
from entropyjit.model.tree import CURVE, Tree, TreeModel

# In the file, each of these arrays is the concatenation over all trees.
_BY_NODE = dict.fromkeys(("feature", "first_child", "n_children", "null_child"), pa.int32()) | {
    "threshold": pa.float64(),
    "exact_threshold": pa.int64(),
    "nulls_seen": pa.bool_(),
}
_BY_NODE_AND_CLASS = ("class_weights", "class_rows", "values")
_BY_CATEGORY = ("category_code", "category_child")
_OF_RULES = dict.fromkeys(("rule_start", "feature", "category_start", "category_code"), pa.int32())
_OF_RULES |= {"threshold": pa.float64(), "exact_threshold": pa.int64()}
_OF_RULES |= dict.fromkeys(("is_upper", "takes_null"), pa.bool_())
_BY_RULE_AND_CLASS = (*_BY_NODE_AND_CLASS, "matched_weights", "matched_rows")
_KINDS = {TreeModel: "tree", RuleModel: "rules", EnsembleModel: "ensemble", BinsModel: "bins"}
_FEATURE_KEYS = ("name", "kind", "wide", "walls", "pooled", "n_dropped")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OSError, pa.ArrowException)


@dataclass(frozen=True)
class SavedModel:
    model: Model
    estimator: str  # the name of the class that `load` makes
    parameters: dict[str, Any]  # as JSON holds them


def _fields(prefix: str, records: Records) -> Arrays:
    return {f"{prefix}_{name}": pa.array(records[name]) for name in records.dtype.names or ()}


def _tree_arrays(model: TreeModel | EnsembleModel) -> Arrays:
    kinds = _BY_NODE | dict.fromkeys(("category_start", *_BY_CATEGORY), pa.int32())
    arrays = {"tree_nodes": pa.array([tree.node_count for tree in model.members], pa.int64())}
    for name, kind in (kinds | dict.fromkeys(_BY_NODE_AND_CLASS, pa.float64())).items():
        if getattr(model.members[0], name) is not None:
            parts = [getattr(tree, name).ravel() for tree in model.members]
            arrays[name] = pa.array(np.concatenate(parts), kind)
    if isinstance(model, EnsembleModel):
        figures = {"totals": model.totals.ravel(), "gains": model.gains}
        figures["held_out_accuracy"] = np.array([model.held_out_accuracy])
        arrays |= {name: pa.array(own, pa.float64()) for name, own in figures.items()}
    elif model.curve is not None:
        arrays |= _fields("curve", model.curve)
    return arrays | _fields("cost", model.costs)


def _rule_arrays(rules: RuleSet) -> Arrays:
    kinds = _OF_RULES | dict.fromkeys(_BY_RULE_AND_CLASS, pa.float64())
    held = {name: own for name in kinds if (own := getattr(rules, name)) is not None}
    arrays = {name: pa.array(own.ravel(), kinds[name]) for name, own in held.items()}
    return arrays | _fields("cost", rules.costs)


def to_bytes(saved: SavedModel) -> bytes:
    model = saved.model
    arrays = {"classes": model.classes}
    for index, feature in enumerate(model.features):
        no_values = feature.categories is None
        arrays[f"values_{index}"] = pa.array([], feature.type) if no_values else feature.categories
        if feature.kind is Kind.BINNED:
            arrays[f"cuts_{index}"] = pa.array(feature.cuts, feature.cut_type)
        if isinstance(model, BinsModel) and (own := model.bins.get(feature.name)):
            arrays[f"class_weights_{index}"] = pa.array(own.class_weights.ravel(), pa.float64())
            if own.specials:
                arrays[f"specials_{index}"] = pa.array(own.specials, pa.float64())
            if own.groups is not None:
                arrays[f"groups_{index}"] = pa.array(own.groups, pa.int32())
    description: dict[str, Any] = {
        "model": _KINDS[type(model)],
        "estimator": saved.estimator,
        "parameters": saved.parameters,
        "target": model.schema.target,
        "named": model.schema.named,
        "features": [
            {key: getattr(f, key) for key in _FEATURE_KEYS} | vars(f.notation)
            for f in model.features
        ],
    }
    if isinstance(model, TreeModel):
        arrays |= _tree_arrays(model)
        description["for_probabilities"] = model.for_probabilities
    if isinstance(model, EnsembleModel):
        arrays |= _tree_arrays(model)
        description["is_boosted"] = model.is_boosted
    if isinstance(model, RuleModel):
        arrays |= _rule_arrays(model.rules)
    if isinstance(model, BinsModel):
        description |= {"event": model.event, "is_scorecard": model.is_scorecard}
    return seal(arrays, description)


def write_model(saved: SavedModel, path: StrPath) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(to_bytes(saved))


def _numbers(arrays: Arrays, name: str, arrow_type: pa.DataType) -> NDArray[Any]:
    if arrays[name].type != arrow_type or arrays[name].null_count:
        raise ValueError(f"{name} is of the wrong type")
    return np.array(arrays[name])


def _by_class(arrays: Arrays, name: str) -> NDArray[Any]:
    return _numbers(arrays, name, pa.float64()).reshape(-1, len(arrays["classes"]))


def _records(arrays: Arrays, prefix: str, dtype: np.dtype[Any]) -> Records:
    kinds = {name: pa.from_numpy_dtype(dtype[name]) for name in dtype.names or ()}
    columns = [_numbers(arrays, f"{prefix}_{name}", kind) for name, kind in kinds.items()]
    return np.array(list(zip(*columns, strict=True)), dtype)


def _notation(null_markers: Any, decimal: Any, date_format: Any) -> Notation:
    if decimal not in (None, ".", ",") or not isinstance(date_format, str | None):
        raise ValueError("a feature's notation is unknown")
    markers = None if null_markers is None else tuple(map(str, null_markers))
    return Notation(markers, decimal, date_format)


def _feature(arrays: Arrays, index: int, item: dict[str, Any]) -> Feature:
    values, kind = arrays[f"values_{index}"], Kind(item["kind"])
    feature = Feature(
        item["name"],
        kind,
        values.type,
        categories=values if kind in (Kind.CATEGORY, Kind.ORDERED) else None,
        wide=bool(item["wide"]),
        pooled=bool(item["pooled"]) and kind is Kind.CATEGORY,
        notation=_notation(**{key: item[key] for key in vars(Notation())}),
        n_dropped=int(item["n_dropped"]),
    )
    if kind is not Kind.BINNED:
        return feature
    cuts = _numbers(arrays, f"cuts_{index}", feature.cut_type).tolist()
    return dataclasses.replace(feature, cuts=tuple(cuts), walls=bool(item["walls"]))


def _trees(arrays: Arrays) -> tuple[Tree, ...]:
    def split(whole: NDArray[Any], lengths: Any) -> list[NDArray[Any]]:
        return np.split(whole, np.cumsum(lengths)[:-1])

    n_nodes, costs = _numbers(arrays, "tree_nodes", pa.int64()), _records(arrays, "cost", COST)
    parts = {name: split(_numbers(arrays, name, kind), n_nodes) for name, kind in _BY_NODE.items()}
    parts |= {n: split(_by_class(arrays, n), n_nodes) for n in _BY_NODE_AND_CLASS if n in arrays}
    parts["category_start"] = split(_numbers(arrays, "category_start", pa.int32()), n_nodes + 1)
    n_categories = [starts[-1] for starts in parts["category_start"]]
    parts |= {
        name: split(_numbers(arrays, name, pa.int32()), n_categories) for name in _BY_CATEGORY
    }
    by_tree = zip(*parts.values(), strict=True)
    return tuple(Tree(**dict(zip(parts, own, strict=True)), costs=costs) for own in by_tree)


def _bins(arrays: Arrays, index: int, feature: Feature) -> ColumnBins:
    weights, name = _by_class(arrays, f"class_weights_{index}"), f"specials_{index}"
    if feature.categories is not None:
        return ColumnBins(weights, (), _numbers(arrays, f"groups_{index}", pa.int32()))
    specials = _numbers(arrays, name, pa.float64()).tolist() if name in arrays else ()
    return ColumnBins(weights, tuple(specials))


def _rebuild(version: int, arrays: Arrays, description: dict[str, Any]) -> SavedModel:
    migration.migrate_contents(version, arrays, description)
    features = tuple(_feature(arrays, *item) for item in enumerate(description["features"]))
    schema = Schema(features, arrays["classes"], description["target"], bool(description["named"]))
    model: Model
    if description["model"] == "tree":
        curve = _records(arrays, "curve", CURVE) if "curve_price" in arrays else None
        (tree,) = _trees(arrays)
        model = TreeModel(schema, tree, curve, bool(description["for_probabilities"]))
    elif description["model"] == "ensemble":
        gains, (accuracy,) = (
            _numbers(arrays, n, pa.float64()) for n in ("gains", "held_out_accuracy")
        )
        is_boosted, totals = bool(description["is_boosted"]), _by_class(arrays, "totals")
        model = EnsembleModel(schema, _trees(arrays), is_boosted, totals, gains, float(accuracy))
    elif description["model"] == "rules":
        parts = {name: _numbers(arrays, name, kind) for name, kind in _OF_RULES.items()}
        parts |= {name: _by_class(arrays, name) for name in _BY_RULE_AND_CLASS if name in arrays}
        model = RuleModel(schema, RuleSet(**parts, costs=_records(arrays, "cost", COST)))
    elif description["model"] == "bins":
        bins = {
            f.name: _bins(arrays, i, f) for i, f in enumerate(features) if f.kind is not Kind.PASSED
        }
        model = BinsModel(schema, bins, description["event"], bool(description["is_scorecard"]))
    else:
        raise ValueError("its kind of model is unknown")
    check_model(model)
    model = migration.migrate_model(version, arrays, model)
    return SavedModel(model, str(description["estimator"]), dict(description["parameters"]))


def from_bytes(content: bytes, name: str) -> SavedModel:
    """Parse a model, and check it in full before any kernel sees it. `name` is for messages."""
    try:
        return _rebuild(*unseal(content))
    except ModelFileError as error:
        raise ModelFileError(f"{name} {error}") from None
    except _DAMAGE as error:
        raise ModelFileError(
            f"{name} is cut short, damaged or altered ({error}). Copy or save it again."
        ) from error


def read_model(path: StrPath) -> SavedModel:
    location = location_of(path)
    with location.open() as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise ModelFileError(f"{str(location)!r} {NOT_A_MODEL}")
        return from_bytes(MAGIC + file.read(), repr(str(location)))
