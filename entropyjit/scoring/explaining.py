"""Say, for each row, which conditions led to its prediction."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.spelling import show_text
from entropyjit.kernels.arrays import Ints, Records
from entropyjit.model.base import fitted_model
from entropyjit.model.rules import Rulebook
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.descent import Scores
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.tables import score_batches

# A row with many nulls can take thousands of paths, of which its text names only the heaviest.
_MOST_NAMED_PATHS = 3


def _joined(*parts: Any, separator: str = "") -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p.cast(pa.large_string())
        for p in (*parts, separator)
    )
    return pc.binary_join_element_wise(*texts)


class Explainer:
    """Takes scores that were traced."""

    def __init__(self, model: TreeModel) -> None:
        self._model, self._book, self._predictor = model, Rulebook(model), predictor_of(model)
        self._texts: dict[int, str] = {}

    def _text(self, key: int) -> str:
        """The key is twice a node, plus one for rows that have nulls."""
        if key not in self._texts:
            (node, any_nulls), tree = divmod(key, 2), self._model.tree
            text = self._book.show_rule(node, bool(any_nulls))
            if tree.n_children[node]:
                name = show_text(self._model.features[tree.feature[node]].name)
                stop = f"{name} has a value with no branch"
                text = f"{text} and {stop}" if node else stop
            self._texts[key] = text
        return self._texts[key]

    def _conditions(self, scores: Scores, parts: Records) -> pa.DictionaryArray:
        assert scores.has_nulls is not None
        keys = 2 * parts["node"] + scores.has_nulls[parts["row"]]
        used = np.zeros(2 * self._model.tree.node_count, np.bool_)
        used[keys] = True
        texts = pa.array(
            [self._text(key) for key in np.flatnonzero(used).tolist()], pa.large_string()
        )
        return pa.DictionaryArray.from_arrays(
            np.cumsum(used, dtype=np.int32)[keys] - 1, texts, safe=False
        )

    @staticmethod
    def _summaries(
        conditions: pa.DictionaryArray, parts: Records, starts: Ints
    ) -> pa.DictionaryArray:
        """A text for each row, from those of its parts, which start at `starts`."""
        indices, counts = conditions.indices.to_numpy()[starts[:-1]], np.diff(starts)
        divided = np.flatnonzero(counts > 1)
        if len(divided) == 0:
            return pa.DictionaryArray.from_arrays(indices, conditions.dictionary, safe=False)
        counts, weights = counts[divided], parts["weight"].copy()
        named = []
        for rank in range(_MOST_NAMED_PATHS):
            heaviest = np.maximum.reduceat(weights, starts[:-1])
            candidates = np.flatnonzero(weights == heaviest[parts["row"]])
            chosen = candidates[np.searchsorted(candidates, starts[divided])]
            percent = pa.array(np.round(100 * weights[chosen], 1), mask=counts <= rank)
            named.append(_joined(percent, "%: ", conditions.take(chosen)))
            weights[chosen] = -1.0
        n_more = pa.array(counts - _MOST_NAMED_PATHS, mask=counts <= _MOST_NAMED_PATHS)
        separator = pa.scalar(" | ", pa.large_string())
        texts = pc.binary_join_element_wise(
            *named, _joined(n_more, " more"), separator, null_handling="skip"
        )
        indices[divided] = len(conditions.dictionary) + np.arange(len(divided))
        return pa.DictionaryArray.from_arrays(
            indices, pa.concat_arrays([conditions.dictionary, texts]), safe=False
        )

    def table(self, scores: Scores) -> pa.Table:
        parts = scores.all_parts()
        starts = np.append(0, np.cumsum(np.bincount(parts["row"], minlength=len(scores.nodes))))
        conditions = self._conditions(scores, parts)
        paths = pa.StructArray.from_arrays(
            [parts["node"].copy(), parts["weight"].copy(), conditions],
            ["leaf", "weight", "conditions"],
        )
        return pa.table(
            {
                "prediction": self._model.classes.take(self._predictor.labels(scores)),
                "leaf": scores.nodes,
                "explanation": self._summaries(conditions, parts, starts),
                "paths": pa.ListArray.from_arrays(starts, paths),
            }
        )


def explain(model: Any, X: Any) -> pa.Table:
    """A row for each of X: `prediction`, `leaf`, `explanation` and `paths`.

    `leaf` is the node that `apply` gives, and `explanation` the conditions that led there. `paths`
    lists the `leaf`, `weight` and `conditions` of the row's parts: one, unless nulls divide it.
    """
    fitted = fitted_model(model, TreeModel)
    explainer, n_jobs = Explainer(fitted), getattr(model, "n_jobs", None)
    return pa.concat_tables(
        score_batches(predictor_of(fitted), X, explainer.table, n_jobs, trace=True)
    )
