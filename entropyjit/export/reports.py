"""Report on a newly trained model: how its table was read, and what it learned."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from entropyjit.data.feature import Feature, Kind
from entropyjit.data.spelling import show_text, show_value
from entropyjit.errors import abridged, listed
from entropyjit.export.evaluation_report import evaluation_summary
from entropyjit.export.phrases import (
    kind_of,
    ranked_features,
    show_held_out,
    show_rate,
    show_rows,
    show_size,
)
from entropyjit.inference.evaluation import Validation
from entropyjit.io.arrow_types import time_scale
from entropyjit.kernels.arrays import Floats
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.tree import TreeModel

_WIDTH = 100
_MOST_NAMED_COLUMNS = 60
_MOST_TOP_COLUMNS = 5
NO_RULES = (
    "The rule set has only its default, which gives every row the same prediction: no rule "
    "predicts held-out rows clearly better than chance."
)


def _read_as(feature: Feature) -> tuple[str, str]:
    """Return the heading that a feature is listed under, and its name with any count of values."""
    name = show_text(feature.name)
    notation = feature.notation
    if feature.kind is Kind.NUMBER:
        spelled = notation.date_format or (notation.decimal == "," and "decimal commas")
        heading = (time_scale(feature.type) or ("numbers",))[0].capitalize()
        return heading, f"{name} ({spelled})" if spelled else name
    kinds = {Kind.ORDERED: "Ordered categories", Kind.BINNED: "Cut into bins"}
    count = f"{_n_values(feature):,}" + ", rare ones pooled" * feature.pooled
    return kinds.get(feature.kind, "Categories"), f"{name} ({count})"


def _n_values(feature: Feature) -> int:
    return (feature.n_categories or 0) - feature.pooled + feature.n_dropped


def _why_unused(feature: Feature) -> str:
    if feature.pooled and _n_values(feature) == 0:
        return "its values hardly repeat"
    if feature.categories is not None and not feature.pooled and _n_values(feature) < 2:
        return "it has one value or none"
    return "no test on it helped"


def _listing(heading: str, items: list[str]) -> str:
    items = abridged(items[:_MOST_NAMED_COLUMNS], len(items))
    # NUL stands in for spaces so that no item is wrapped. Items hold no control characters.
    line = f"{heading}: " + ", ".join(item.replace(" ", "\0") for item in items)
    wrapped = textwrap.fill(
        line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace("\0", " ")


def why_one_leaf(model: TreeModel, least_leaf: float) -> str:
    """Explain a self-tuning tree that has no test."""
    tree, curve = model.tree, model.curve
    if np.count_nonzero(tree.class_weights[0]) < 2:
        cause = "all rows have the same class."
    elif tree.weight[0] < 2 * least_leaf:
        cause = f"{show_rows(tree.rows[0])} cannot fill two leaves. Lower min_samples_leaf."
    elif curve is None:
        cause = "too few rows differ to hold any out, and no test clearly lowers the errors."
    elif not model.for_probabilities:
        cause = (
            "no test clearly lowers the errors on held-out rows. If a class is rare, "
            'pruning="auto" (--pruning auto) also keeps tests that rank the rows.'
        )
    else:
        cause = (
            "no test predicts held-out rows clearly better than chance. The columns may say "
            "nothing about the class, or more rows are needed."
        )
    pooled = [feature.name for feature in model.features if feature.pooled]
    remark = f" Most values of {listed(pooled)} are too rare to learn from." if pooled else ""
    return f"The tree is one leaf, which gives every row the same prediction: {cause}{remark}"


def training_summary(
    model: ClassifierModel, layout: Sequence[str], seconds: float, validation: Validation | None
) -> str:
    tree, by_kind = model.members[0], defaultdict(list)
    for kind, name in map(_read_as, model.features):
        by_kind[kind].append(name)
    names = [show_value(label) for label in model.classes]

    def shares(heading: str, amounts: Floats) -> str:
        pairs = zip(names, amounts / amounts.sum(), strict=True)
        return _listing(heading, [f"{name} {show_rate(share)}" for name, share in pairs])

    lines = [_listing("Read as", list(layout))] if layout else []
    lines.append(shares("Classes", model.class_rows))
    if model.is_weighted:
        lines.append(shares("Classes, by weight", model.class_weights))
    lines += [_listing(*item) for item in by_kind.items()]
    rows = show_rows(model.class_rows.sum())
    lines.append(f"{kind_of(model)}: {show_size(model)}, from {rows} in {seconds:.1f} s")
    lines += show_held_out(model) if isinstance(model, EnsembleModel) else []
    if top := ranked_features(model)[:_MOST_TOP_COLUMNS]:
        lines.append(_listing("Top columns", [f"{name} {share:.0%}" for name, share in top]))
    unused, tested = defaultdict(list), set(model.tested_features)
    for feature in (own for index, own in enumerate(model.features) if index not in tested):
        unused[f"Unused, as {_why_unused(feature)}"].append(show_text(feature.name))
    lines += [_listing(*item) for item in unused.items()]
    is_constant = len(tree.label) > 1 and (tree.label == tree.label[0]).all()
    if is_constant and not isinstance(model, EnsembleModel):
        end = "leaf" if isinstance(model, TreeModel) else "rule"
        lines.append(
            f"Every {end} predicts {names[tree.label[0]]}, with different probabilities. Rank rows "
            "with predict --proba, or set --cost."
        )
    if validation:
        folds = validation.accuracies
        where = f"in {len(folds)} folds ({min(folds):.2%} to {max(folds):.2%})"
        lines += ["", evaluation_summary(validation.evaluation, "Cross-validated accuracy", where)]
    return "\n".join(lines).rstrip() + "\n"
