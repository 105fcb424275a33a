"""Say, for each row, which conditions led to its prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.spelling import show_text
from entropyjit.inference.batches import score_batches
from entropyjit.inference.predictor import predictor_of
from entropyjit.inference.rule_explaining import RuleExplainer
from entropyjit.inference.traversal import Scores
from entropyjit.io.arrow_text import joined_text
from entropyjit.kernels.arrays import Ints, Records
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NULL_CATEGORY
from entropyjit.model.base import fitted_model
from entropyjit.model.conditions import Condition
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import TreeModel
from entropyjit.model.wording import EVERY_ROW, names_own_value

# A row with many nulls can take thousands of paths, of which its text names only the heaviest.
_MOST_NAMED_PATHS = 3


class Explainer:
    """Turns scores that were made with `trace=True` into explanations."""

    def __init__(self, model: TreeModel) -> None:
        self._model, self._book, self._predictor = model, Rulebook(model), predictor_of(model)
        self._places = {f.name: place for place, f in enumerate(self._predictor.features)}
        self._tree = model.tree
        self._plain_texts: dict[int, str] = {}

    def _text(self, node: int, code_of: Callable[[Condition], int]) -> str:
        """Word the path to a node, given the row's category for each condition; -1 is null."""
        reasons = [self._book.show_reason(c, code_of(c)) for c in self._book.rule(node)]
        if self._tree.n_children[node]:
            name = show_text(self._model.features[self._tree.feature[node]].name)
            reasons.append(f"{name} has a value with no branch")
        return " and ".join(reasons) or EVERY_ROW

    def _plain_text(self, node: int) -> str:
        if node not in self._plain_texts:
            self._plain_texts[node] = self._text(node, lambda _: 0)
        return self._plain_texts[node]

    def _codes(self, place: int, scores: Scores) -> Ints:
        """Return each row's category in a column: -1 for null, and 0 for any number."""
        values = scores.encoded[place]
        if self._predictor.features[place].n_categories is None:
            return -np.isnan(values).astype(np.int64)
        return np.where(values == NULL_CATEGORY, -1, (values - FIRST_CATEGORY).clip(0)).astype(int)

    def _conditions(self, scores: Scores, parts: Records) -> pa.DictionaryArray:
        """Word each part's path, once per end node and per pattern of the values that it names."""
        coded = pa.array(parts["node"]).dictionary_encode()
        nodes, ends = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        is_tested, is_named = np.zeros((2, len(self._places), len(nodes)), np.bool_)
        for end, node in enumerate(nodes):
            for condition in self._book.rule(node):
                place = self._places[condition.feature.name]
                is_tested[place, end], is_named[place, end] = True, names_own_value(condition)
        keys, n_keys, codes = ends.astype(np.int64), len(nodes), {}
        for name, place in self._places.items():
            codes[name] = self._codes(place, scores)
            if not is_named[place].any() and codes[name].min(initial=0) >= 0:
                continue
            own = codes[name][parts["row"]]
            shown = np.flatnonzero(is_named[place][ends] | (is_tested[place][ends] & (own < 0)))
            refined = pa.array(keys[shown] << 32 | own[shown] + 1).dictionary_encode()
            keys[shown] = n_keys + refined.indices.to_numpy()
            n_keys += len(refined.dictionary)
        coded = pa.array(keys).dictionary_encode()
        examples = np.empty(len(coded.dictionary), np.int64)
        examples[coded.indices.to_numpy()] = np.arange(len(keys))

        def text(key: int, part: int) -> str:
            row, node = parts["row"][part], nodes[ends[part]]
            if key < len(nodes):
                return self._plain_text(node)
            return self._text(node, lambda condition: int(codes[condition.feature.name][row]))

        texts = list(map(text, coded.dictionary.to_pylist(), examples.tolist()))
        return pa.DictionaryArray.from_arrays(
            coded.indices, pa.array(texts, pa.large_string()), safe=False
        )

    @staticmethod
    def _summaries(
        conditions: pa.DictionaryArray, parts: Records, starts: Ints
    ) -> pa.DictionaryArray:
        """Join the texts of each row's heaviest parts. Row i's parts begin at `starts[i]`."""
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
            named.append(joined_text(percent, "%: ", conditions.take(chosen)))
            weights[chosen] = -1.0
        n_more = pa.array(counts - _MOST_NAMED_PATHS, mask=counts <= _MOST_NAMED_PATHS)
        separator = pa.scalar(" | ", pa.large_string())
        texts = pc.binary_join_element_wise(
            *named, joined_text(n_more, " more"), separator, null_handling="skip"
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


def explainer_of(model: ClassifierModel) -> Explainer | RuleExplainer:
    if isinstance(model, RuleModel):
        return RuleExplainer(model)
    return Explainer(fitted_model(model, TreeModel))


def explain(model: Any, X: Any) -> pa.Table:
    """List the conditions that led to each row's prediction.

    Args:
        model: A fitted classifier.
        X: A table or path with the columns that the tree tests.

    Returns:
        An Arrow table with a row for each of `X`: `prediction`, `leaf` (the node that `apply`
        gives), `explanation` (the conditions as text) and `paths`. That lists the `leaf`, `weight`
        and `conditions` of each path that the row takes: one, unless nulls divide the row.
        A rule set gives `prediction`, the number of the deciding `rule`, `explanation`, and the
        numbers of all the `rules` that the row matches.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> ej.explain(model, {"humidity": [62, 95]})["explanation"].to_pylist()
        ['humidity <= 79', 'humidity > 79']
    """
    fitted = fitted_model(model, ClassifierModel)
    explainer, n_jobs = explainer_of(fitted), getattr(model, "n_jobs", None)
    return pa.concat_tables(
        score_batches(predictor_of(fitted), X, explainer.table, n_jobs, trace=True)
    )
