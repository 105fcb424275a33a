"""Fill the HTML template with a model's data, which its script shows as text, never as markup."""

import base64
import hashlib
import html
import json
import string
from collections.abc import Iterable
from importlib import resources
from typing import Any

import numpy as np

from entropyjit.data.file_table import is_path
from entropyjit.data.spelling import show_text, show_value
from entropyjit.errors import InputError
from entropyjit.export.colours import MOST_BAR_CLASSES, class_colours
from entropyjit.export.outline import leaves_of, rulebook_of, shares_of, weight_of
from entropyjit.export.page.bins_page import bins_body, bins_summary
from entropyjit.export.page.evaluation_page import evaluation_section
from entropyjit.export.page.markup import Page
from entropyjit.export.phrases import (
    kind_of,
    ranked_features,
    show_held_out,
    show_rows,
    show_size,
    show_training,
)
from entropyjit.export.rule_measures import leaf_measures, rule_set_measures
from entropyjit.export.rule_table import numbered_conditions
from entropyjit.inference.evaluate_file import evaluate_file
from entropyjit.inference.evaluation import evaluate_table, labels_or_target
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.bins import BinsModel
from entropyjit.model.conditions import Condition
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import Tree
from entropyjit.model.wording import Wording

_NO_MARKUP = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&"})


def _bars(tree: Tree) -> dict[str, Any]:
    """Return each node's commonest classes and their shares, for its bar."""
    weights = tree.rows_by_class
    count = min(MOST_BAR_CLASSES, weights.shape[1])
    labels = np.sort(np.argpartition(weights, -count)[:, -count:])
    shares = np.take_along_axis(weights, labels, 1) / tree.rows.clip(1e-9)[:, np.newaxis]
    return {"barLabels": labels.tolist(), "barShares": shares.round(4).tolist()}


def _listed_rules(
    model: ClassifierModel,
    event: int | None,
    rules: Iterable[Iterable[Condition]],
    measures: dict[str, Floats],
) -> dict[str, Any]:
    """Return what the pages of a tree and of a rule set have in common."""
    conditions, indices = numbered_conditions(rules)
    if event is not None:  # The event's figures take the place of the predicted class's.
        name = model.classes[event].as_py()
        measures |= {"confidence": measures[f"rate_{name}"], "lift": measures[f"lift_{name}"]}
    return {
        "classes": [show_value(label) for label in model.classes],
        "colours": class_colours(len(model.classes)),
        "event": event,
        "isWeighted": model.members[0].class_rows is not None,
        "importances": ranked_features(model),
        "clauses": list(map(Wording().show_clause, conditions)),
        "rules": {"clauses": indices}
        | {name: measures[name].round(6).tolist() for name in ("rows", "confidence", "lift")},
    }


def _rule_set_data(model: RuleModel, event: int | None) -> dict[str, Any]:
    data = _listed_rules(model, event, model.conditions, rule_set_measures(model, event))
    data["rules"]["label"] = model.rules.label.tolist()
    return data | {"nodes": None}


def _tree_data(book: Rulebook) -> dict[str, Any]:
    tree, leaves = book.model.tree, leaves_of(book)
    data = _listed_rules(
        book.model, book.event, map(book.rule, leaves), leaf_measures(book, leaves)
    )
    data["rules"] |= {"leaf": leaves, "label": tree.label[leaves].tolist()}
    shares = shares_of(tree, tree.label if book.event is None else book.event)
    return data | {
        "nodes": {
            "text": [book.show_branch(node) for node in range(tree.node_count)],
            "firstChild": tree.first_child.tolist(),
            "nChildren": tree.n_children.tolist(),
            "label": tree.label.tolist(),
            "share": shares.round(6).tolist(),
            "rows": tree.rows.round(2).tolist(),
            "weight": None if tree.class_rows is None else tree.weight.round(2).tolist(),
            **_bars(tree),
        }
    }


def _contents(
    model: ClassifierModel, event: Any, index: int | None
) -> tuple[str, str, dict[str, Any]]:
    """Return the kind of a model, a line that sums it up, and the page's data."""
    if isinstance(model, RuleModel):
        summary = f"{show_size(model)} · Trained on {show_training(model)}"
        summary += " · The first rule that a row matches decides"
        return "Rules", summary, _rule_set_data(model, model.shown_event(event))
    if isinstance(model, EnsembleModel):
        data = _tree_data(rulebook_of(model.one_tree(index or 0), event))
        parts = [show_size(model), f"Trained on {show_training(model)}", *show_held_out(model)]
        summary = " · ".join([*parts, f"Tree {index or 0} is shown, and the importances of all"])
        return kind_of(model), summary, data | {"importances": ranked_features(model)}
    book = rulebook_of(model, event)
    tree = book.model.tree
    summary = f"Leaves: {tree.n_leaves:,} · Depth: {tree.max_depth:,} · Trained on "
    return "Decision tree", summary + show_rows(tree.rows[0], weight_of(tree, 0)), _tree_data(book)


def _evaluated(model: ClassifierModel, held_out: Any, y: Any, event: Any) -> str:
    y = labels_or_target(model, y)
    if is_path(held_out) and isinstance(y, str):
        return evaluation_section(model, evaluate_file(model, held_out, y, event=event))
    return evaluation_section(model, evaluate_table(model, held_out, y, event))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def export_html(
    model: Any,
    title: str | None = None,
    *,
    event: Any = None,
    tree: int | None = None,
    held_out: Any = None,
    y: Any = None,
) -> str:
    """Build a web page with a collapsible tree, feature importances and searchable rules.

    Args:
        model: A fitted classifier, or a discretizer, whose page has a table of bins per column.
        title: The page's title; by default made from the target's name.
        event: The class whose rate each node shows. By default it is the rarer class of a binary
            classifier, and otherwise the class that the node predicts.
        tree: For an ensemble, the tree to show beside its summary; by default the first, 0.
        held_out: Labelled rows that the model did not learn from, as a table or path. The page then
            adds their confusion matrix, ROC, lift and calibration, and the pruning curve.
        y: Their labels, or the name of that column; by default the target of training.

    Returns:
        The HTML of a page that needs no other file. A notebook displays it as that page.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> "<title>When to play</title>" in ej.export_html(model, title="When to play")
        True
    """
    fitted = fitted_model(model, Model) if tree is None else fitted_model(model, EnsembleModel)
    script = _asset("page.js")
    if isinstance(fitted, BinsModel):
        if held_out is not None:
            raise InputError("held_out (--evaluate) needs a classifier, not a discretizer.")
        kind, summary, body = "Bins", bins_summary(fitted), str(bins_body(fitted, event))
    else:
        classifier = fitted_model(fitted, ClassifierModel)
        kind, summary, data = _contents(classifier, event, tree)
        body = string.Template(_asset("classifier.html")).substitute(
            evaluation="" if held_out is None else _evaluated(classifier, held_out, y, event),
            data=json.dumps(data, separators=(",", ":")).translate(_NO_MARKUP),
            script=script,
        )
    if title is None:
        title = f"{kind} for {show_text(target)}" if (target := fitted.schema.target) else kind
    page = string.Template(_asset("page.html")).substitute(
        title=html.escape(title),
        summary=summary,
        style=_asset("page.css"),
        body=body,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Page(page)
