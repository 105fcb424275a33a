"""How well the self-tuning trees rank and decide, beside their peers and at what size.

Every study reports the tables that the defaults were developed on apart from the others.
"""

import functools
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench import programs, tables
from bench.learners import rate_coded_frames

_MODES = {"Default": "auto", '`"accuracy"`': "accuracy"}
_RANKING_SEEDS, _ACCURACY_SEEDS = range(5), range(3)
_CART_LEAST_LEAF = 30


class Quality(NamedTuple):
    accuracy: float
    auc: float  # with more than two classes, the mean of each against the rest
    log_loss: float
    leaves: float


def quality_of(model, test, labels):
    chances = np.zeros((len(labels), max(labels.max(), model.classes_.max()) + 1))
    chances[:, model.classes_] = model.predict_proba(test)
    present = np.unique(labels)
    areas = [roc_auc_score(labels == c, chances[:, c]) for c in present if len(present) > 1]
    return Quality(
        float(np.mean(model.predict(test) == labels)),
        fmean(areas) if areas else np.nan,
        -np.log(chances[np.arange(len(labels)), labels].clip(np.finfo(float).eps)).mean(),
        model.get_n_leaves(),
    )


def measured(model, split):
    return quality_of(model.fit(split.train, split.labels), split.test, split.test_labels)


def mean_of(qualities):
    """Leaves have a geometric mean."""
    *figures, leaves = np.transpose(list(qualities))
    return Quality(*map(np.nanmean, figures), geometric_mean(leaves))


def tuned_cart(split):
    """scikit-learn's entropy tree, with its size chosen by cross-validated log loss."""
    train, test = rate_coded_frames(split)
    search = GridSearchCV(
        DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=_CART_LEAST_LEAF, random_state=0
        ),
        {"max_leaf_nodes": 2 ** np.arange(2, 10)},
        scoring="neg_log_loss",
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        n_jobs=-1,
    )
    return quality_of(search.fit(train, split.labels).best_estimator_, test, split.test_labels)


def _by_group(names, results_of, row_of):
    """A row for each table, and the means of the development tables, the others, and all."""
    results = {name: results_of(name) for name in names}
    for title, is_own in [("development", True), ("held-back", False)]:
        group = [name for name in names if (name in tables.DEVELOPMENT) == is_own]
        yield from (row_of(name, [results[name]]) for name in group)
        yield row_of(f"**Mean of {title} tables**", [results[name] for name in group])
    yield row_of("**Mean of all**", list(results.values()))


def ranking():
    """AUC, log loss and leaves on tables of two classes."""
    learners = {
        "Default": functools.partial(measured, ej.EntropyTreeClassifier()),
        "Tuned CART": tuned_cart,
    }

    def results_of(name):
        splits = [tables.real(name, seed) for seed in _RANKING_SEEDS]
        return {title: list(map(learn, splits)) for title, learn in learners.items()}

    def row_of(table, results):
        row = {"Table": table}
        for where, n_splits in [("standard split", 1), ("five splits", None)]:
            for title in learners:
                own = mean_of(q for result in results for q in result[title][:n_splits])
                row[f"{title}, {where}"] = f"{own.auc:.3f} / {own.log_loss:.3f} / {own.leaves:,.0f}"
        return row

    return _by_group(tables.RANKED, results_of, row_of)


def _against_c50(names):
    """Points of accuracy above C5.0, and the share of its leaves."""

    def results_of(name):
        found = {title: [] for title in _MODES}
        for split in (tables.real(name, seed) for seed in _ACCURACY_SEEDS):
            c50 = programs.fit_c50(split)
            for title, pruning in _MODES.items():
                own = measured(ej.EntropyTreeClassifier(pruning=pruning), split)
                found[title].append(
                    own._replace(
                        accuracy=own.accuracy - c50.accuracy, leaves=own.leaves / c50.leaves
                    )
                )
        return found

    def row_of(table, results):
        row = {"Table": table}
        for title in _MODES:
            for where, n_splits in [("standard split", 1), ("three splits", None)]:
                own = mean_of(q for result in results for q in result[title][:n_splits])
                row[f"{title}, {where}"] = f"{100 * own.accuracy:+.2f} / {own.leaves:.2f}"
            row[f"{title}, AUC / log loss"] = f"{own.auc:.3f} / {own.log_loss:.3f}"
        return row

    return _by_group(names, results_of, row_of)


def against_c50():
    return _against_c50(tables.LARGE)


def against_c50_packaged():
    return _against_c50(tables.MIXED)


def uci():
    """Ten-fold means over the UCI tables, of which every second was used in development."""
    models = {title: ej.EntropyTreeClassifier(pruning=mode) for title, mode in _MODES.items()}
    models |= {"C4.5": ej.C45Classifier(), "ID3": ej.ID3Classifier()}
    all_folds = [folds for _, folds in tables.uci_folds()]
    groups = {"All": slice(None), "Development": slice(1, None, 2), "Held back": slice(0, None, 2)}
    for title, model in models.items():
        by_table = [mean_of(measured(model, split) for split in folds) for folds in all_folds]
        means = {group: mean_of(by_table[own]) for group, own in groups.items()}
        yield {"Model": title} | {
            group: f"{100 * q.accuracy:.2f} / {q.auc:.3f} / {q.log_loss:.3f} / {q.leaves:.0f}"
            for group, q in means.items()
        }
