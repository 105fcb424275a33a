"""Say, for each row, which rules it matched and which of them decided."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.inference.predictor import predictor_of
from entropyjit.inference.traversal import Scores
from entropyjit.io.arrow_text import joined_text
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.wording import MOST_EXPLAINED, Wording

NO_RULE = "no rule matches"


class RuleExplainer:
    """Turns scores that were made with `trace=True` into explanations. Rules count from 1."""

    def __init__(self, model: RuleModel) -> None:
        self._model, self._predictor, wording = model, predictor_of(model), Wording()
        texts = [
            f"rule {number}: {wording.show_all(conditions, MOST_EXPLAINED)}"
            for number, conditions in enumerate(model.conditions[:-1], 1)
        ]
        self._texts = pa.array([*texts, NO_RULE], pa.large_string())

    def table(self, scores: Scores) -> pa.Table:
        n_rows, n_rules = len(scores.nodes), self._model.rules.n_rules
        matched = scores.matches
        rows = np.concatenate([np.empty(0, np.int64), *matched])
        numbers = np.arange(1, n_rules + 1).repeat(list(map(len, matched)) or 0)
        starts = np.append(0, np.bincount(rows, minlength=n_rows).cumsum())
        fired = pa.ListArray.from_arrays(starts, numbers[rows.argsort(kind="stable")])
        others = pc.binary_join(pc.list_slice(fired, 1).cast(pa.list_(pa.string())), ", ")
        remark = pc.if_else(np.diff(starts) > 1, joined_text(" (also ", others, ")"), "")
        texts = joined_text(self._texts.take(scores.nodes), remark)
        return pa.table(
            {
                "prediction": self._model.classes.take(self._predictor.labels(scores)),
                "rule": pa.array(scores.nodes + 1, mask=scores.nodes == n_rules),
                "explanation": texts.dictionary_encode(),
                "rules": fired,
            }
        )
