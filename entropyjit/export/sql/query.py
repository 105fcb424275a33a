"""Assemble the SQL query for a classifier or a discretizer."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from entropyjit.data.feature import Feature
from entropyjit.errors import InputError, listed
from entropyjit.export.sql.cases import Cases
from entropyjit.export.sql.dialects import OWN, Dialect, aliased, dialect_named, select
from entropyjit.export.sql.folding import folding_query
from entropyjit.export.sql.predicates import Predicates
from entropyjit.export.sql.recursive import recursive_query
from entropyjit.io.sources import as_names
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.bins import MOST_NAMED_VALUES, BinsModel, checked_encoding
from entropyjit.model.ensemble import EnsembleModel, combined
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.tree import Tree, TreeModel

# Each probability repeats the tree's CASE. Beyond this many, the recursive query is shorter.
_MOST_CASES = 9


def _refuse_twin_names(model: Model, dialect: Dialect) -> None:
    names = [*(feature.name for feature in model.features), *filter(None, [model.schema.target])]
    counts = Counter(name.encode().lower() for name in names)
    used = (
        model.tested_features if isinstance(model, ClassifierModel) else range(len(model.features))
    )
    keys = {names[index].encode().lower() for index in used}
    twins = [name for name in names if (key := name.encode().lower()) in keys and counts[key] > 1]
    if twins and dialect.ignores_case_of_names:
        raise InputError(f"This database takes {listed(twins)} for one column. Rename one.")


def _first_rule(model: RuleModel, predicates: Predicates) -> Callable[[Callable[[int], str]], str]:
    """Return a function that writes a rule set's CASE, given the spelling of each rule's result."""
    tests = [
        " AND ".join(predicates.passes(own, own.null_share > 0) for own in conditions)
        for conditions in model.conditions[:-1]
    ]

    def expression(spell: Callable[[int], str]) -> str:
        clauses = "".join(
            f"\n    WHEN {test} THEN {spell(rule)}" for rule, test in enumerate(tests)
        )
        return f"CASE{clauses}\n    ELSE {spell(len(tests))}\n  END" if tests else spell(0)

    return expression


def _is_held_as_data(tree: Tree, n_outputs: int, dialect: Dialect) -> bool:
    is_long = n_outputs > _MOST_CASES or n_outputs * tree.node_count > dialect.most_case_nodes
    return tree.divides_nulls or (is_long and tree.node_count > 1)


def _classifier_query(
    model: ClassifierModel, dialect: Dialect, table: str, names: list[str], keep: Sequence[str]
) -> str:
    own = {feature.name.lower() for feature in model.features}
    returned = {name.lower() for name in keep} or own
    kept = ", ".join(f"t.{dialect.quoted(name)}" for name in keep)
    if clashing := [name for name in names if name.lower() in returned]:
        raise InputError(f"The table has a column {listed(clashing)}. Set prefix (--prefix).")
    if reserved := [name for name in own if name.startswith(OWN)]:
        raise InputError(f"The query needs names such as {listed(reserved)} itself. Rename those.")
    ends, names = model.members[0], [dialect.quoted(name) for name in names]
    as_data = recursive_query if dialect.has_recursion else folding_query
    if isinstance(model, RuleModel):
        expression = _first_rule(model, Predicates(dialect))
    elif isinstance(model, EnsembleModel):
        if model.tested_features:
            return as_data(model, dialect, table, kept, names)
        # Every row then has the probabilities of the one leaf that all the trees add up to.
        values = combined(
            np.sum([tree.probabilities for tree in model.trees], axis=0),
            len(model.trees),
            model.is_boosted,
        )
        ends, expression = replace(ends, values=values), lambda spell: spell(0)
    elif _is_held_as_data((model := fitted_model(model, TreeModel)).tree, len(names), dialect):
        return as_data(model, dialect, table, kept, names)
    else:
        expression = Cases(model, Predicates(dialect)).expression
    classes, labels = [dialect.label(label) for label in model.classes], ends.label.tolist()

    def probability(label: int) -> str:
        values = ends.probabilities[:, label].tolist()
        return f"CAST({expression(lambda end: dialect.number(values[end]))} AS {dialect.double})"

    outputs = [
        expression(lambda end: classes[labels[end]]),
        *map(probability, range(len(names) - 1)),
    ]
    return select([kept or "t.*", *aliased(outputs, names)], table)


def _bins_query(
    model: BinsModel, dialect: Dialect, table: str, encode: str, keep: Sequence[str]
) -> str:
    predicates = Predicates(dialect)

    def output(feature: Feature) -> str:
        if (bins := model.bins.get(feature.name)) is None:
            return f"t.{dialect.quoted(feature.name)}"
        if encode == "woe":
            *names, of_null = map(dialect.number, model.evidence(feature)[0].tolist())
            case = f"coalesce({predicates.column_bin(feature, bins, names)}, {of_null})"
            return f"CAST({case} AS {dialect.double}) AS {dialect.quoted(feature.name)}"
        labels = enumerate(model.labels(feature, MOST_NAMED_VALUES))
        names = [str(i) if encode == "ordinal" else dialect.text(label) for i, label in labels]
        return f"{predicates.column_bin(feature, bins, names)} AS {dialect.quoted(feature.name)}"

    own = {feature.name for feature in model.features}
    kept = [f"t.{dialect.quoted(name)}" for name in keep if name not in own]
    return select([*kept, *map(output, model.features)], table)


def export_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "duckdb",
    proba: bool = False,
    *,
    prefix: str = "",
    keep: str | Iterable[str] = (),
    encode: Literal["ordinal", "interval", "woe"] | None = None,
) -> str:
    """Translate a model into one SQL query that gives what `predict` or `transform` would.

    Args:
        model: A fitted classifier, whose query returns the table's columns and `prediction`; or a
            discretizer, whose query returns its features, with bins in place.
        table: The name of a table or view, or its parts: `("sales", "orders")`.
        dialect: "duckdb", "sqlite", "postgresql" or "spark".
        proba: Whether a classifier adds `proba_<class>`.
        prefix: Text to put before the names of the columns that a classifier adds.
        keep: The columns that a classifier returns, if not all; or further ones for a discretizer.
        encode: "ordinal", "interval" or "woe"; by default the discretizer's own setting.

    Returns:
        The query, without a final semicolon.

    Example:
        >>> import sqlite3
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.EntropyTreeClassifier().fit(table, "play")
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE days AS SELECT 62 AS humidity")
        >>> database.execute(ej.export_sql(model, "days", "sqlite")).fetchall()
        [(62, 'yes')]
        >>> database.close()
    """
    fitted, spelling = fitted_model(model, Model), dialect_named(dialect)
    _refuse_twin_names(fitted, spelling)
    source = ".".join(map(spelling.quoted, as_names(table)))
    kept = list(dict.fromkeys(as_names(keep)))
    if isinstance(fitted, BinsModel) and not proba:
        chosen = checked_encoding(encode or getattr(model, "encode", "ordinal"))
        return _bins_query(fitted, spelling, source, chosen, kept)
    classifier = fitted_model(fitted, ClassifierModel)
    return _classifier_query(
        classifier, spelling, source, [prefix + n for n in classifier.output_names(proba)], kept
    )
