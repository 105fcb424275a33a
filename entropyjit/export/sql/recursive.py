"""Write a recursive query that holds trees as data, and moves all rows a level at a time."""

import functools
from collections.abc import Iterator

import numpy as np

from entropyjit.data.feature import Kind
from entropyjit.export.sql.dialects import OWN, ROW, ROWS, Dialect, aliased
from entropyjit.export.sql.tree_data import NULL_ANSWER, TreeData, moves_of
from entropyjit.kernels.nodes import NO_CHILD
from entropyjit.kernels.predict.transitions import TIE
from entropyjit.model.costs import savings
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.tree import TreeModel

# A part has no feature once it is at a leaf, or has matched no move.
_QUERY = """\
WITH RECURSIVE
{own}roots(node, feature, threshold) AS MATERIALIZED ({roots}),
{own}moves(node, answer, share, child, feature, threshold) AS MATERIALIZED ({moves}),
{own}ends(node, label, probability, saving) AS MATERIALIZED ({ends}),
{rows} AS MATERIALIZED ({numbered}),
{own}parts({row}, weight, node, feature, threshold, {names}) AS (
  SELECT {row}, CAST({share} AS DOUBLE PRECISION), r.node, r.feature, r.threshold,
    {values}
  FROM {rows} AS t, {own}roots AS r
  UNION ALL
  SELECT {row}, weight * coalesce(m.share, 1), coalesce(m.child, p.node), m.feature, m.threshold,
    {names}
  FROM {own}parts AS p LEFT JOIN {own}moves AS m
  ON m.node = p.node AND m.answer = coalesce(CASE p.feature
    {answers}
  END, {null_answer})
  WHERE p.feature IS NOT NULL),
{sums}
{own}scores AS MATERIALIZED (
  SELECT {row}, min(CASE WHEN saving >= best THEN label END) AS label{probabilities}
  FROM {own}sums GROUP BY {row})
"""
_WEIGHED_SUMS = """\
{own}sums AS (
  SELECT {row}, label, sum(weight * probability) AS probability,
    sum(weight * saving) AS saving,
    max(sum(weight * saving)) OVER (PARTITION BY {row})
      - CASE WHEN min(weight) < 1 THEN {tie} ELSE 0 END AS best
  FROM {own}parts AS p JOIN {own}ends AS e ON e.node = p.node
  WHERE p.feature IS NULL GROUP BY {row}, label),"""
# PostgreSQL raises an error where `exp` would underflow.
_SOFTMAX = """\
{own}leads AS (
  SELECT {row}, label,
    sum(weight * probability) - max(sum(weight * probability)) OVER (PARTITION BY {row}) AS lead
  FROM {own}parts AS p JOIN {own}ends AS e ON e.node = p.node
  WHERE p.feature IS NULL GROUP BY {row}, label),
{own}powers AS (
  SELECT {row}, label, CASE WHEN lead > -500 THEN exp(lead) ELSE 0 END AS power FROM {own}leads),
{own}chances AS (
  SELECT {row}, label, power / sum(power) OVER (PARTITION BY {row}) AS probability
  FROM {own}powers),
{own}savings AS (SELECT {row}, label, probability, probability{costs} AS saving FROM {own}chances),
{own}sums AS (SELECT *, max(saving) OVER (PARTITION BY {row}) - {tie} AS best FROM {own}savings),"""


class _TreeRows(TreeData):
    """Spells the trees as lists of rows."""

    def __init__(self, model: TreeModel | EnsembleModel, dialect: Dialect) -> None:
        super().__init__(model, dialect)
        self._dialect = dialect

    def place(self, model: TreeModel, start: int, node: int, typed: bool = False) -> str:
        """Return SQL for a node, its feature and its threshold.

        `typed` adds casts, because a list of rows takes its types from the first.
        """
        index, limit = int(model.tree.feature[node]), self.threshold(model, node)
        feature = str(index) if index >= 0 else "NULL"
        threshold = "NULL" if limit is None else self._dialect.number(limit)
        if typed:
            feature, threshold = (
                f"CAST({feature} AS INTEGER)",
                f"CAST({threshold} AS DOUBLE PRECISION)",
            )
        return f"{start + node}, {feature}, {threshold}"

    def moves(self, model: TreeModel, start: int) -> Iterator[str]:
        for node in np.flatnonzero(model.tree.n_children).tolist():
            place = functools.cache(functools.partial(self.place, model, start, typed=node == 0))
            for answer, share, child in moves_of(model, node):
                yield f"({start + node}, {answer}, {self._dialect.number(share)}, {place(child)})"

    def ends(self, model: TreeModel, start: int) -> Iterator[str]:
        tree = model.tree
        may_stop = np.array([f.n_categories is not None for f in model.features])
        nodes = np.flatnonzero(
            (tree.feature < 0) | may_stop[tree.feature] | (tree.null_child == NO_CHILD)
        )
        probabilities = tree.probabilities[nodes]
        # With costs, a class of no probability may still be the cheapest.
        places, labels = np.nonzero((probabilities > 0) | (len(tree.costs) > 0) | self.is_boosted)
        figures = [
            own[places, labels].tolist()
            for own in (probabilities, savings(probabilities, tree.costs))
        ]
        for node, label, *numbers in zip(
            nodes[places].tolist(), labels.tolist(), *figures, strict=True
        ):
            yield f"({start + node}, {label}, {', '.join(map(self._dialect.number, numbers))})"


def recursive_query(
    model: TreeModel | EnsembleModel, dialect: Dialect, table: str, kept: str, names: list[str]
) -> str:
    """Return the recursive query. `names` name the prediction, and then any probabilities."""
    data, labels = _TreeRows(model, dialect), range(len(names) - 1)
    features = list(data.features.values())
    sums = _SOFTMAX if data.is_boosted else _WEIGHED_SUMS
    costs = "".join(
        f"\n    - CASE WHEN label = {predicted} THEN {dialect.number(extra)} ELSE 0 END * "
        f"sum(CASE WHEN label = {true} THEN probability ELSE 0 END) OVER (PARTITION BY {ROW})"
        for true, predicted, extra in model.costs.tolist()
    )
    common = _QUERY.format(
        own=OWN,
        row=ROW,
        rows=ROWS,
        sums=sums.format(own=OWN, row=ROW, tie=TIE, costs=costs),
        share=dialect.number(data.root_share),
        null_answer=NULL_ANSWER,
        moves=dialect.values([row for own in data.trees for row in data.moves(*own)]),
        ends=dialect.values([row for own in data.trees for row in data.ends(*own)]),
        numbered=dialect.numbered_rows(table, features),
        roots=dialect.values([f"({data.place(*own, 0, typed=True)})" for own in data.trees]),
        names=", ".join(f"v{index}" for index in data.features),
        values=",\n    ".join(map(data.value, data.features)),
        answers="\n    ".join(
            f"WHEN {index} THEN "
            + (f"CAST(v{index} > p.threshold AS INTEGER)" if f.kind is Kind.NUMBER else f"v{index}")
            for index, f in data.features.items()
        ),
        probabilities="".join(
            f",\n    sum(CASE WHEN label = {label} THEN probability ELSE 0.0 END) AS p{label}"
            for label in labels
        ),
    )
    classes = "".join(f" WHEN {i} THEN {dialect.label(c)}" for i, c in enumerate(model.classes))
    outputs = [f"CASE s.label{classes} END", *(f"s.p{label}" for label in labels)]
    named = ",\n  ".join(aliased(outputs, names))
    return common + dialect.with_scores(table, features, f"{OWN}scores", kept, named)
