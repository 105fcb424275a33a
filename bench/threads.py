"""What a fit gains from threads, and the share of its work that cannot be spread over them."""

import time
from functools import partial

import entropyjit as ej
from bench import grid_tables, tables
from bench.learners import gain_tree
from bench.timing import BRIEF, OURS, timed

_DEVELOPED = ["connect-4", "sleep", "flights", "weather-aus", "Fertility", "diamonds"]
_OTHERS = ["MplsStops", "gss_wages", "wvs", "kddcup99"]
_MODELS = {
    "Depth 10": partial(gain_tree, max_depth=10),
    "C4.5": ej.C45Classifier,
    "ID3": ej.ID3Classifier,
    "Rule set": ej.RuleSetClassifier,
    "Forest of 20": partial(ej.EntropyForestClassifier, 20),
    "Boosting": ej.BoostedTreesClassifier,
    "MDLP": ej.MDLPDiscretizer,
    "WoE": ej.WoEDiscretizer,
}


def _share_done_alone(call):
    """A thread that waits, for work or for the GIL, takes no processor time."""
    started, used = time.perf_counter(), time.process_time()
    while time.perf_counter() - started < BRIEF.most:
        call()
    elapsed, used = time.perf_counter() - started, time.process_time() - used
    return min(max(2 * elapsed / used - 1, 0), 1)


def _row(title, make, split):
    """The estimate is Amdahl's, from the serial share that the second thread's gain implies."""
    fits = {n: partial(make(n_jobs=n).fit, split.train, split.labels) for n in (1, 2, 16, 64)}
    took = {n: timed(OURS, fit, repeats=BRIEF)[0].fastest for n, fit in fits.items()}
    alone = _share_done_alone(fits[2])
    serial = min(max(2 * took[2] / took[1] - 1, alone), 1)
    gains = (f"{1 / (serial + (1 - serial) / n):.1f}x" for n in (16, 64))
    return {
        "Fit": title,
        "Seconds on 1, 2, 16 and 64 threads": " / ".join(f"{own:.2f}" for own in took.values()),
        "Gain from 2": f"{took[1] / took[2]:.2f}x",
        "Done alone": f"{alone:.0%}",
        "Estimate for 16 and 64 cores": " / ".join(gains),
    }


def threads():
    for name in _DEVELOPED + _OTHERS:
        split = (grid_tables.load if name in _OTHERS else tables.real)(name)
        yield _row(f"Default tree, {name}", ej.EntropyTreeClassifier, split)
    split = tables.real("weather-aus")
    for name, make in _MODELS.items():
        yield _row(f"{name}, weather-aus", make, split)
