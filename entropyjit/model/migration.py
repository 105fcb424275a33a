"""Bring the contents of a file of an earlier format up to the present one."""

from typing import Any

import numpy as np
import pyarrow as pa


def _from_version_1(arrays: dict[str, pa.Array], description: dict[str, Any]) -> None:
    for feature in description["features"]:
        feature.setdefault("padded", False)
        feature["pooled"] = False
    if description["model"] != "tree":
        return
    # What was then called "auto" pruned for accuracy alone.
    description["for_probabilities"] = False
    if description["parameters"].get("pruning") == "auto":
        description["parameters"]["pruning"] = "accuracy"
    arrays["shrinkage"] = pa.array([0.0])
    arrays["cost_true"] = arrays["cost_predicted"] = pa.array([], pa.int32())
    arrays["cost_extra"] = pa.array([], pa.float64())
    if "curve_price" in arrays:
        unknown = pa.array(np.full(len(arrays["curve_price"]), np.nan))
        arrays["curve_held_out_log_loss"] = arrays["curve_held_out_cost"] = unknown


_STEPS = [_from_version_1]


def migrate(version: int, arrays: dict[str, pa.Array], description: dict[str, Any]) -> None:
    """Change both in place, one version at a time."""
    for step in _STEPS[version - 1 :]:
        step(arrays, description)
