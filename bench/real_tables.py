"""Scoring by the default tree, on real tables with text and nulls."""

import numpy as np

import entropyjit as ej
from bench import tables
from bench.learners import ready_frames
from bench.timing import OURS, timed

_NAMES = ["adult", "connect-4", "sleep", "flights", "weather-aus", "Fertility", "diamonds"]


def _seconds(call):
    return timed(OURS, call)[0].seconds


def _scoring_row(name):
    split = tables.real(name)
    model, frame = ej.EntropyTreeClassifier().fit(split.train, split.labels), ready_frames(split)[0]
    # With two classes, LightGBM has one tree too.
    light = tables.module("lightgbm").LGBMClassifier(
        n_estimators=1, num_leaves=model.get_n_leaves(), verbose=-1
    )
    booster = light.fit(frame, split.labels == split.labels[0]).booster_
    record, bare = split.test[:1].to_pylist()[0], np.zeros((1, frame.shape[1]))

    def from_arrow():
        return booster.predict(split.train.to_pandas(strings_to_categorical=True))

    pairs = {
        "Arrow text, ms": (1e3, lambda: model.predict(split.train), from_arrow),
        "pandas categories, ms": (
            1e3,
            lambda: model.predict(frame),
            lambda: booster.predict(frame),
        ),
        "One record, µs": (1e6, lambda: model.predict(record), lambda: booster.predict(bare)),
    }
    return {"Table": name, "Rows": f"{len(frame):,}"} | {
        title: " / ".join(f"{unit * _seconds(call):.1f}" for call in calls)
        for title, (unit, *calls) in pairs.items()
    }


def real_scoring():
    return map(_scoring_row, _NAMES)
