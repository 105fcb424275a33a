"""Assemble the ONNX graph of a classifier."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.export.onnx.builder import Graph
from entropyjit.export.onnx.columns import OUTPUTS, encoded_input
from entropyjit.export.onnx.trees import add_ends
from entropyjit.export.phrases import plain_names
from entropyjit.kernels.predict.transitions import TIE
from entropyjit.model.base import fitted_model
from entropyjit.model.costs import savings
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel


def _labels(classes: pa.Array) -> Any:
    """Return the classes in their own type, or as text if ONNX has no such type."""
    kind = classes.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_():
        return classes.to_numpy(zero_copy_only=False)
    return np.array(plain_names(classes), object)


def _combined(graph: Graph, model: EnsembleModel, ends: str) -> tuple[str, str]:
    """Add an ensemble's probabilities, and the position of its class of least expected cost."""
    starts = np.array(model.member_starts, np.int64)
    values = np.concatenate([tree.probabilities for tree in model.trees])
    by_tree = graph.add("Gather", values, graph.add("Add", ends, starts))
    total = graph.add("ReduceSum", by_tree, [1], keepdims=0)
    probabilities = (
        graph.add("Softmax", total)
        if model.is_boosted
        else graph.add("Div", total, float(len(starts)))
    )
    saved = probabilities
    if len(model.costs):
        saved = graph.add("MatMul", probabilities, savings(np.eye(len(model.classes)), model.costs))
    enough = graph.add("Sub", graph.add("ReduceMax", saved, [1]), TIE)
    is_best = graph.cast(graph.add("GreaterOrEqual", saved, enough), np.int32)
    return probabilities, graph.add("ArgMax", is_best, axis=1, keepdims=0)


def export_onnx(model: Any) -> bytes:
    """Translate a classifier into an ONNX model that gives `predict` and `predict_proba`.

    Args:
        model: A fitted tree, rule set or ensemble. C4.5, which divides nulls, is refused.

    Returns:
        The bytes of the file. It has an input of shape (rows, 1) for each tested column, by its
        name: strings with "" for null, or else doubles with NaN for null. Times are counts of their
        unit. The outputs are `label` and `probabilities`. It needs the extra `onnx`.

    Example:
        >>> import onnxruntime
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.EntropyTreeClassifier().fit(table, "play")
        >>> session = onnxruntime.InferenceSession(ej.export_onnx(model))
        >>> session.run(["label"], {"humidity": [[62.0], [95.0]]})[0].tolist()
        ['yes', 'no']
    """
    fitted, graph = fitted_model(model, ClassifierModel), Graph()
    tested, labels = fitted.tested_features, _labels(fitted.classes)
    columns = [
        encoded_input(graph, fitted.features[index], bool(tested)) for index in tested or [0]
    ]
    ends = graph.cast(add_ends(graph, fitted, graph.add("Concat", *columns, axis=1)), np.int64)
    if isinstance(fitted, EnsembleModel):
        probabilities, chosen = _combined(graph, fitted, ends)
    else:
        ends, (member,) = graph.add("Squeeze", ends, [1]), fitted.members
        probabilities, chosen = (
            graph.add("Gather", own, ends) for own in (member.probabilities, member.label)
        )
    graph.output(OUTPUTS[0], graph.add("Gather", labels, chosen), labels.dtype)
    graph.output(OUTPUTS[1], probabilities, float, len(labels))
    return graph.to_bytes({"classes": json.dumps(labels.tolist())})
