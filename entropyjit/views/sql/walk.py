"""Fractional descent as a recursive query: a row with a null goes on as several weighted parts.

A part's state is one number:

    a leaf's index             it ends there
    an inner node's index      it takes that node's test next
    ~index                     a null divides it among that node's children
    node count + index         it stops at that inner node
"""

from collections.abc import Iterable

import numpy as np

from entropyjit.kernels.predict import TIE
from entropyjit.kernels.state import EVERY_CHILD
from entropyjit.model.tree import TreeModel
from entropyjit.views.sql.cases import Cases
from entropyjit.views.sql.dialects import OWN, ROW, ROWS, Dialect, quoted

_QUERY = """\
WITH RECURSIVE
{own}moves(state, node, share) AS MATERIALIZED (VALUES
{moves}),
{own}ends(state, label, probability) AS MATERIALIZED (VALUES
{ends}),
{rows} AS MATERIALIZED ({numbered}),
{own}parts AS (
SELECT {carried}, {first_state} AS {own}state, CAST(1 AS DOUBLE PRECISION) AS {own}weight
FROM {rows} AS t
UNION ALL
SELECT {carried}, {next_state}, t.{own}weight * m.share
FROM {own}parts AS t JOIN {own}moves AS m ON m.state = t.{own}state),
{own}sums AS (
SELECT {row}, label, sum(weight * probability) AS probability,
  max(sum(weight * probability)) OVER (PARTITION BY {row})
    - CASE WHEN min(weight) < 1 THEN {tie} ELSE 0 END AS best
FROM (SELECT {row}, {own}state AS state, {own}weight AS weight FROM {own}parts) AS p
JOIN {own}ends AS e ON e.state = p.state GROUP BY {row}, label),
{own}scores AS MATERIALIZED (
SELECT {row}, min(CASE WHEN probability >= best THEN label END) AS label{probabilities}
FROM {own}sums GROUP BY {row})
"""


def _values(
    dialect: Dialect, keys: Iterable[int], items: Iterable[int], numbers: Iterable[float]
) -> str:
    rows = zip(keys, items, numbers, strict=True)
    return ",\n".join(f"({key}, {item}, {dialect.number(number)})" for key, item, number in rows)


def _moves(model: TreeModel, dialect: Dialect) -> str:
    tree = model.tree
    inner = np.flatnonzero(tree.n_children)
    spread = np.flatnonzero(tree.null_child[tree.parent[1:]] == EVERY_CHILD) + 1
    shares = tree.weight[spread] / tree.weight[tree.parent[spread]]
    return _values(
        dialect,
        np.append(inner, ~tree.parent[spread]).tolist(),
        np.append(inner, spread).tolist(),
        np.append(np.ones(len(inner)), shares).tolist(),
    )


def _ends(model: TreeModel, dialect: Dialect) -> str:
    tree = model.tree
    may_stop = np.array([feature.n_categories is not None for feature in model.features])
    ends = np.flatnonzero(
        (tree.n_children == 0) | may_stop[tree.feature] | (tree.null_child < EVERY_CHILD)
    )
    places, labels = np.nonzero(tree.probabilities[ends])
    nodes = ends[places]
    states = nodes + tree.node_count * (tree.n_children[nodes] > 0)
    return _values(
        dialect, states.tolist(), labels.tolist(), tree.probabilities[nodes, labels].tolist()
    )


def walking_query(
    model: TreeModel, cases: Cases, dialect: Dialect, table: str, names: list[str]
) -> str:
    """`names` are the prediction's, and then those of any probabilities."""
    tree = model.tree
    features, is_inner = (
        [model.features[i] for i in tree.tested_features],
        (tree.n_children > 0).tolist(),
    )

    def state(end: int) -> str:
        return str(end + tree.node_count if end >= 0 and is_inner[end] else end)

    common = _QUERY.format(
        own=OWN,
        row=ROW,
        rows=ROWS,
        tie=TIE,
        moves=_moves(model, dialect),
        ends=_ends(model, dialect),
        numbered=dialect.numbered_rows(table, features),
        carried=", ".join([f"t.{ROW}", *(f"t.{quoted(feature.name)}" for feature in features)]),
        first_state=cases.whole(state),
        next_state=cases.step("m.node", state, str),
        probabilities="".join(
            f",\n  sum(CASE WHEN label = {label} THEN probability ELSE 0.0 END) AS p{label}"
            for label in range(len(names) - 1)
        ),
    )
    labels = "".join(f" WHEN {i} THEN {dialect.label(c)}" for i, c in enumerate(model.classes))
    outputs = [f"CASE s.label{labels} END", *(f"s.p{label}" for label in range(len(names) - 1))]
    named = ",\n  ".join(f"{value} AS {name}" for value, name in zip(outputs, names, strict=True))
    return common + dialect.with_scores(table, features, f"{OWN}scores", named)
