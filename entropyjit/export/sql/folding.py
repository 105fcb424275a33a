"""Write a Spark query that holds trees as one array, and folds each row's parts down their levels.

Spark limits the depth and the rows of a recursive query, and older releases have none. A lateral
view of one item names a value, and keeps Spark from working it out again for each use.
"""

import json
from collections.abc import Iterator
from typing import Any

from entropyjit.export.sql.dialects import OWN, Dialect, aliased, select
from entropyjit.export.sql.tree_data import NULL_ANSWER, TreeData, moves_of
from entropyjit.kernels.predict.transitions import TIE
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.tree import TreeModel

_MOVE = "struct<answer:int, share:double, child:int>"
_TESTS = f"array<struct<place:int, threshold:double, moves:array<{_MOVE}>>>"
# A part that matches no move stays at its node.
_PARTS = """\
aggregate(
    sequence(1, {depth}),
    transform(array({roots}), root -> named_struct('node', root, 'weight', {share})),
    (parts, level) -> flatten(transform(parts, part -> aggregate(
      transform(array({tests}[part.node]), test -> filter(test.moves, move ->
        move.answer = coalesce(CASE WHEN test.threshold IS NULL THEN {own}values[test.place]
          ELSE int({own}values[test.place] > test.threshold) END, {null_answer}))),
      array(part),
      (staying, moves) -> if(size(moves) = 0, staying, transform(moves, move ->
        named_struct('node', move.child, 'weight', part.weight * move.share)))))))"""
_SUMS = """\
aggregate({own}parts, array_repeat(0D, {n_classes}), (total, part) -> zip_with(
    total, {outputs}[part.node], (earlier, added) -> earlier + part.weight * added))"""


def _tests(data: TreeData) -> Iterator[dict[str, Any]]:
    places = {index: place for place, index in enumerate(data.features)}
    for model, start in data.trees:
        for node, index in enumerate(model.tree.feature.tolist()):
            if index < 0:
                yield {"moves": []}
                continue
            moves = [
                own._replace(child=start + own.child)._asdict() for own in moves_of(model, node)
            ]
            yield {"place": places[index], "threshold": data.threshold(model, node), "moves": moves}


def folding_query(
    model: TreeModel | EnsembleModel, dialect: Dialect, table: str, kept: str, names: list[str]
) -> str:
    """Return the query. `names` name the prediction, and then any probabilities."""
    data, n_classes = TreeData(model, dialect), len(model.classes)

    def parsed(items: list[Any], kind: str) -> str:
        return f"from_json({dialect.text(json.dumps(items, separators=(',', ':')))}, '{kind}')"

    outputs = [row for tree in model.members for row in tree.probabilities.tolist()]
    steps = {
        "values": "array("
        + ",\n    ".join(f"double({data.value(i)})" for i in data.features)
        + ")",
        "parts": _PARTS.format(
            own=OWN,
            depth=max(tree.max_depth for tree in model.members),
            roots=", ".join(str(start) for _, start in data.trees),
            share=dialect.number(data.root_share),
            tests=parsed(list(_tests(data)), _TESTS),
            null_answer=NULL_ANSWER,
        ),
    }
    sums = _SUMS.format(
        own=OWN, n_classes=n_classes, outputs=parsed(outputs, "array<array<double>>")
    )
    if data.is_boosted:
        steps |= {
            "sums": sums,
            "powers": f"transform({OWN}sums, own -> exp(own - array_max({OWN}sums)))",
        }
        sums = f"transform({OWN}powers, own -> own / aggregate({OWN}powers, 0D, (a, b) -> a + b))"
    costs = "".join(
        f"\n    - if(label = {predicted}, {dialect.number(extra)} * {OWN}chances[{true}], 0D)"
        for true, predicted, extra in model.costs.tolist()
    )
    steps |= {"chances": sums, "savings": f"transform({OWN}chances, (own, label) -> own{costs})"}
    is_blended = "true" if isinstance(model, EnsembleModel) else f"size({OWN}parts) > 1"
    enough = f"array_max({OWN}savings) - if({is_blended}, {dialect.number(TIE)}, 0D)"
    position = f"int(array_position(transform({OWN}savings, own -> own >= {enough}), true))"
    results = [f"element_at(array({', '.join(map(dialect.label, model.classes))}), {position})"]
    results += [f"{OWN}chances[{label}]" for label in range(len(names) - 1)]
    views = (
        f"\nLATERAL VIEW explode(array({sql})) {OWN}{name}_view AS {OWN}{name}"
        for name, sql in steps.items()
    )
    return select([kept or "t.*", *aliased(results, names)], table) + "".join(views)
