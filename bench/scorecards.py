"""Scorecard bins beside optbinning's: their quality, their entropy and their time."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import entropyjit as ej
from bench import tables
from bench.learners import ready_frames
from bench.timing import OURS, THREADS, timed
from entropyjit.learn.trend_partition import best_edges
from entropyjit.model.information import entropy_of

_OTHERS = ["Fertility", "CPS1988", "HealthInsurance", "mlc_churn", "nassCDS"]


def _auc(train, test, split):
    model = LogisticRegression(max_iter=1000).fit(train, split.labels)
    return roc_auc_score(split.test_labels, model.predict_proba(test)[:, 1])


def woe_bins(model):
    return sum(own != "null" for own in ej.bin_table(model)["interval"].to_pylist())


def ours(split):
    model = ej.WoEDiscretizer().fit(split.train, split.labels)
    return _auc(model.transform(split.train), model.transform(split.test), split), woe_bins(model)


def _theirs(split):
    train, test = (
        f.astype(dict.fromkeys(f.select_dtypes("category"), object)) for f in ready_frames(split)
    )
    text = list(train.select_dtypes([object, bool]))
    process = tables.module("optbinning").BinningProcess(list(train), categorical_variables=text)
    process.fit(train, split.labels)
    # By default it gives nulls no evidence, which would lower its AUC.
    encoded = (process.transform(own, metric_missing="empirical") for own in (train, test))
    return _auc(*encoded, split), int(process.summary()["n_bins"].sum())


def scorecards():
    """Test AUC and bins, without those of nulls."""

    def row(name, results):
        means = (np.mean(own, axis=0) for own in zip(*results, strict=True))
        cells = (f"{auc:.4f} / {bins:,.0f}" for auc, bins in means)
        return {"Table": name} | dict(zip((OURS, "optbinning"), cells, strict=True))

    found = {
        name: (ours(split := tables.real(name)), _theirs(split)) for name in tables.RANKED + _OTHERS
    }
    yield from (row(name, [found[name]]) for name in tables.RANKED)
    yield row("**Mean**", [found[name] for name in tables.RANKED])
    yield row("**Mean of five other tables**", [found[name] for name in _OTHERS])


def _bits(values, labels, cuts):
    weights = np.bincount(
        2 * np.searchsorted(cuts, values, "right") + labels, None, 2 * len(cuts) + 2
    )
    weights = weights.reshape(-1, 2).astype(float)
    return weights, weights.sum(axis=1) @ entropy_of(weights)


def scorecard_optimality():
    """Both choose among the same cuts, with the same trend and least size, and no bin penalty."""
    solver, differences = tables.module("optbinning").OptimalBinning, []
    for split in map(tables.real, ("credit_data", "lending_club", "wa_churn")):
        for _, column in ready_frames(split)[0].select_dtypes("number").items():
            values, labels = column.dropna().to_numpy(float), split.labels[column.notna()]
            cuts = np.unique(np.quantile(values, np.arange(1, 20) / 20, method="higher"))
            cuts = cuts[cuts > values.min()]
            atoms, _ = _bits(values, labels, cuts)
            if not len(cuts) or not atoms.all():  # optbinning drops the cuts of pure stretches.
                continue
            for trend, name in (
                ("rising", "ascending"),
                ("falling", "descending"),
                ("peak", "peak"),
            ):
                theirs = solver(user_splits=cuts, monotonic_trend=name, min_bin_size=0.05)
                own = cuts[best_edges(atoms, trend, 20, 0.05 * len(values), 0) - 1]
                found = (theirs.fit(values, labels).splits, own)
                differences.append(np.subtract(*(_bits(values, labels, c)[1] for c in found)))
    signs = np.sign(np.round(differences, 6))
    counts = {"Ours has less entropy": 1, "The same": 0, "More": -1}
    yield {"Case": f"{len(signs)} columns and trends"} | {
        k: str(sum(signs == v)) for k, v in counts.items()
    }


def scorecard_time():
    X, labels = tables.synthetic_rows(1_000_000)
    names = [f"x{i}" for i in range(X.shape[1])]
    makers = {
        f"{OURS}, WoE": ej.WoEDiscretizer,
        f"{OURS}, MDLP": ej.MDLPDiscretizer,
        "optbinning": lambda: tables.module("optbinning").BinningProcess(names, n_jobs=THREADS),
    }
    for tool, make in makers.items():
        result, _ = timed(tool, lambda make=make: make().fit(X, labels))
        yield {"Tool": tool, "Seconds": f"{result.seconds:.2f}"}
