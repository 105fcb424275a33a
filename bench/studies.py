"""Accuracy and size. Each study yields the rows of a table."""

from statistics import fmean

import numpy as np
import pyarrow as pa
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench import (
    attribution,
    bayes,
    ensembles,
    exhaustive,
    programs,
    quality,
    readable,
    real_tables,
    scorecards,
    tables,
    threads,
)
from bench.learners import described, rate_coded_frames, ready_frames, ydf_leaves
from bench.tables import TARGET, Unavailable, module
from bench.timing import THREADS, timed_once
from entropyjit.out_of_core.budget import Budget

_SEEDS = range(3)


def _fitted(model, split):
    model.fit(split.train, split.labels)
    return model.score(split.test, split.test_labels), model.get_n_leaves()


def _cell(accuracy, leaves):
    return f"{100 * accuracy:.2f} / {leaves:,.0f}"


def _peer_cell(fit, split):
    try:
        result = fit(split)
    except Unavailable:
        return "not installed"
    return _cell(result.accuracy, result.leaves)


def fit_ydf(split):
    """Its CART with its defaults, which prune on a tenth of the rows."""
    ydf, (train, test) = module("ydf"), ready_frames(split)
    ydf.verbose(0)
    learner = ydf.CartLearner(label=TARGET, num_threads=THREADS)
    result, model = timed_once(
        "YDF", lambda: learner.train(train.assign(**{TARGET: split.labels}), verbose=0)
    )
    predicted = model.predict_class(test).astype(int)
    return described(result, split, predicted, ydf_leaves(model))


def fit_tuned_sklearn(split):
    """Categories ordered by class rate, and `ccp_alpha` chosen on a fifth of the rows."""
    train, test = rate_coded_frames(split)

    def fit(rows, bits):
        alpha = bits / len(train[rows])
        model = DecisionTreeClassifier(criterion="entropy", ccp_alpha=alpha, random_state=0)
        return model.fit(train[rows], split.labels[rows])

    def tune():
        first, last = slice(len(train) * 4 // 5), slice(len(train) * 4 // 5, None)
        best = max(
            [0, 4, 8, 16, 32], key=lambda b: fit(first, b).score(train[last], split.labels[last])
        )
        return fit(slice(None), best)

    result, model = timed_once("scikit-learn, tuned", tune)
    return described(result, split, model.predict(test), model.get_n_leaves())


def accuracy():
    """Test accuracy and leaves on the standard split."""
    rivals = {"C5.0": programs.fit_c50, "J48": programs.fit_j48, "YDF": fit_ydf}
    rivals["scikit-learn, tuned"] = fit_tuned_sklearn
    for name in tables.LARGE:
        split = tables.real(name)
        models = {"Default tree": ej.EntropyTreeClassifier(), "C4.5": ej.C45Classifier()}
        ours = {title: quality.measured(model, split) for title, model in models.items()}
        row = {"Table": name} | {title: _cell(q.accuracy, q.leaves) for title, q in ours.items()}
        row |= {title: _peer_cell(fit, split) for title, fit in rivals.items()}
        row["AUC, default / C4.5"] = " / ".join(f"{q.auc:.3f}" for q in ours.values())
        row["Log loss, default / C4.5"] = " / ".join(f"{q.log_loss:.2f}" for q in ours.values())
        yield row


def streamed_accuracy():
    """The default tree in memory, and with limits that hold a share of the rows: three splits."""
    for name in tables.LARGE:
        splits, row = [tables.real(name, seed) for seed in _SEEDS], {"Table": name}
        needed = Budget(10**12, splits[0].train.num_columns).bytes_for(len(splits[0].train))
        for title, limit in {
            "In memory": None,
            "Half": needed // 2,
            "A tenth": needed // 10,
        }.items():
            model = ej.EntropyTreeClassifier(memory_limit=limit)
            own = quality.mean_of(quality.measured(model, split) for split in splits)
            row[title] = (
                f"{100 * own.accuracy:.2f} / {own.auc:.3f} / {own.log_loss:.3f} / {own.leaves:,.0f}"
            )
        yield row


def _discretized(split):
    model = ej.MDLPDiscretizer(encode="interval").fit(split.train, split.labels)

    def as_categories(X):
        binned = model.transform_table(X)
        return pa.table(
            [column.cast(pa.string()) for column in binned.columns], binned.column_names
        )

    return tables.Split(
        as_categories(split.train), split.labels, as_categories(split.test), split.test_labels
    )


def dougherty():
    """Dougherty, Kohavi and Sahami (1995): ten-fold accuracy on the tables that have numbers."""
    methods = {
        "Bayes, Gaussian": bayes.accuracy,
        "Bayes, ten equal bins": lambda split: bayes.accuracy(split, bayes.equal_width),
        "Bayes, MDLP": lambda split: bayes.accuracy(_discretized(split)),
        "C4.5": lambda split: _fitted(ej.C45Classifier(), split)[0],
        "C4.5, MDLP": lambda split: _fitted(ej.C45Classifier(), _discretized(split))[0],
    }

    def row(title, scores):
        return {"Table": title} | {
            m: f"{100 * s:.1f}" for m, s in zip(methods, scores, strict=True)
        }

    results = []
    for name, folds in tables.uci_folds():
        if pa.float64() in folds[0].train.schema.types:
            results.append([fmean(map(method, folds)) for method in methods.values()])
            yield row(name, results[-1])
    yield row("**Mean**", np.mean(results, axis=0))


STUDIES = {
    study.__name__: study
    for study in (
        accuracy,
        quality.ranking,
        quality.against_c50,
        quality.against_c50_packaged,
        quality.uci,
        readable.small_trees,
        readable.rule_sets,
        readable.rule_sets_packaged,
        readable.million_rows,
        exhaustive.optimality,
        real_tables.real_scoring,
        threads.threads,
        attribution.shap_values,
        scorecards.scorecards,
        scorecards.scorecard_optimality,
        scorecards.scorecard_time,
        ensembles.forests,
        ensembles.forests_synthetic,
        ensembles.boosting,
        ensembles.ensemble_growth,
        streamed_accuracy,
        dougherty,
    )
}
