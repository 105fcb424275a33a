"""Every estimator and interface on real tables. One thing varies at a time.

Nothing is loaded or fitted before a measurement needs it, so that a few cells run quickly.
"""

import functools
import pickle
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import entropyjit as ej
from bench import programs, scorers
from bench.encoding import is_text, read
from bench.grid_models import ESTIMATORS, OnnxTree, Ours
from bench.grid_tables import FILES, IN_MEMORY, TABLES, load
from bench.processes import run_command, run_python
from bench.tables import TARGET
from bench.timing import BRIEF, OURS, timed

_DEFAULT, _LARGEST = "default tree", "kddcup99"
_LEFT_OUT = {
    # These would take minutes, and WoE bins need two classes.
    _LARGEST: {"rule set", "forest", "boosting", "WoE"},
    "wvs": {"forest"},
    "gss_wages": {"WoE"},
}
_INTERFACES = {"MplsStops": [*IN_MEMORY, *FILES], _LARGEST: ["Arrow", "pandas str", *FILES]}
_FEW_ROWS, _N_SLICES = 100, 50

_timed = partial(timed, repeats=BRIEF)


def _kept(method):
    """Keep a method's results for as long as its object lives."""

    @functools.wraps(method)
    def keeping(self, *arguments):
        key = (method, *arguments)
        if key not in self.kept:
            self.kept[key] = method(self, *arguments)
        return self.kept[key]

    return keeping


def _only_time(tool, call):
    return _timed(tool, call)[0]


class _Table:
    """The measurements on one table. Models learn four fifths of its rows, and predict them all.

    A `form` is an interface, and whether the text columns are left out, as they are for MDLP.
    """

    def __init__(self, name, most_rows, folder):
        self.name, self._most_rows, self._folder, self.kept = name, most_rows, Path(folder), {}

    @property
    def _split(self):
        return load(self.name, self._most_rows)

    @_kept
    def _rows(self, form):
        """Return the training rows, and all rows with those first."""
        (interface, only_numbers), split = form, self._split
        whole = pa.concat_tables([split.train, split.test]).combine_chunks()
        if only_numbers:
            whole = whole.select([field.name for field in whole.schema if not is_text(field.type)])
        if interface in IN_MEMORY:
            whole = IN_MEMORY[interface](whole)
            return whole[: len(split.train)], whole
        paths = [self._folder / f"{part}.{interface.lower()}" for part in ("train", "whole")]
        FILES[interface](split.train.append_column(TARGET, pa.array(split.labels)), paths[0])
        FILES[interface](whole, paths[1])
        return paths

    def _fit_call(self, model, form):
        return partial(model.fit, self._rows(form)[0], self._split.labels, None)

    def _fitted(self, make, form, *arguments):
        """The model that a cell has fitted already is used again."""
        if (key := (make, form, *arguments)) not in self.kept:
            self._fit_call(model := make(*arguments), form)()
            self.kept[key] = model
        return self.kept[key]

    def _accuracy(self, predicted):
        return float(np.mean(predicted[len(self._split.labels) :] == self._split.test_labels))

    def _described(self, result, model, predicted):
        has_classes = predicted is not None and np.ndim(predicted) == 1 and not model.note
        accuracy = self._accuracy(predicted) if has_classes else None
        return replace(result, accuracy=accuracy, leaves=int(model.size()), note=model.note)

    @_kept
    def _fit(self, make, form, is_discretizer):
        model = make()
        result = _only_time(model.name, self._fit_call(model, form))
        self.kept[make, form] = model
        predicted = None if is_discretizer else model.predict(self._rows(form)[1])
        return self._described(result, model, predicted)

    @_kept
    def _c50(self, kind):
        return programs.c50_calls(self._split, kind)

    def fitting(self, estimator, form):
        is_largest, makers = self.name == _LARGEST, [_ours(estimator), *estimator.fitters]
        for make in makers + [*estimator.slow_fitters] * (not is_largest):
            yield partial(self._fit, make, form, estimator.is_discretizer)
        if estimator.c50 and not is_largest and form[0] == "Arrow":
            yield lambda: self._c50(estimator.c50)[0]

    def _predictor(self, make, estimator, form):
        if not estimator.is_tree or make is _ours(estimator):
            return self._fitted(make, form)
        return self._fitted(make, form, max(self._fitted(_ours(estimator), form).size(), 2))

    def _predictors(self, estimator, form):
        """Return a function for each model, ours first."""
        makers = [_ours(estimator), *(estimator.predictors or estimator.fitters)]
        return [partial(self._predictor, make, estimator, form) for make in makers]

    def predicting(self, estimator, form):
        def measure(fitted):
            model = fitted()
            result, predicted = _timed(model.name, partial(model.predict, self._rows(form)[1]))
            return self._described(result, model, predicted)

        yield from (partial(measure, fitted) for fitted in self._predictors(estimator, form))
        if estimator.c50 and not estimator.is_tree:
            yield lambda: self._c50(estimator.c50)[1]

    def predicting_few(self, form):
        """Slices take turns, since the processor would learn the branches of one."""

        def measure(fitted):
            model, whole = fitted(), self._rows(form)[1]
            starts = range(0, len(whole), _FEW_ROWS)[:_N_SLICES]
            calls = (partial(model.predict, whole[start : start + _FEW_ROWS]) for start in starts)
            return self._described(_timed(model.name, *calls)[0], model, model.predict(whole))

        return [partial(measure, own) for own in self._predictors(ESTIMATORS[_DEFAULT], form)]

    def _default_tree(self, form):
        return self._fitted(_ours(ESTIMATORS[_DEFAULT]), form)

    def _scored(self, tool, model, call):
        """Time a call that takes the path of the file to write."""
        output = self._folder / "scored.parquet"
        result = _only_time(tool, partial(call, output))
        predicted = pq.read_table(output)["prediction"].to_numpy().astype(int)
        return self._described(result, model, predicted)

    @_kept
    def _score_file(self, form):
        ours, path = self._default_tree(form), self._rows(form)[1]
        return self._scored(OURS, ours, partial(ej.predict_file, ours.model, path))

    def file_scoring(self, form):
        def with_pyarrow(fitted):
            model, path = fitted(), self._rows(form)[1]

            def call(output):
                pq.write_table(pa.table({"prediction": model.predict(path)}), output)

            return self._scored(f"pyarrow and {model.name}", model, call)

        def with_duckdb():
            ours = self._default_tree(form)
            return self._scored(
                "DuckDB", ours, scorers.duckdb_file_scorer(ours.model, self._rows(form)[1])
            )

        peers = (partial(with_pyarrow, f) for f in self._predictors(ESTIMATORS[_DEFAULT], form)[1:])
        return [partial(self._score_file, form), *peers, with_duckdb]

    def only_reading(self, form):
        return [
            partial(self._score_file, form),
            lambda: _only_time("pyarrow, only reading", partial(read, self._rows(form)[1])),
        ]

    def train_command(self, form):
        """Accuracy and size are those of the same fits in this process."""
        estimator, saved = ESTIMATORS[_DEFAULT], self._folder / "model"

        def measure(tool, make, run):
            result, model = (
                _only_time(tool, partial(run, self._rows(form)[0])),
                self._fitted(make, form),
            )
            return self._described(result, model, model.predict(self._rows(form)[1]))

        def ours(path):
            run_command("train", path, "--target", TARGET, "-o", saved)

        def theirs(path):
            _run_script("lightgbm_train", path, saved)

        return [
            partial(measure, OURS, _ours(estimator), ours),
            partial(measure, "a script with LightGBM", estimator.fitters[0], theirs),
        ]

    def predict_command(self, form):
        saved = self._folder / "model"

        def ours():
            tree = self._default_tree(form)
            tree.model.save(saved)
            command = partial(run_command, "predict", saved, self._rows(form)[1], "-o")
            return self._scored(OURS, tree, command)

        def by_script(tool, script, model, content):
            saved.write_bytes(content)
            call = partial(_run_script, script, self._rows(form)[1], saved)
            return self._scored(f"a script with {tool}", model, call)

        def with_onnx():
            tree = self._predictor(OnnxTree, ESTIMATORS[_DEFAULT], form)
            return by_script(
                tree.name, "onnx_predict", tree, pickle.dumps((tree.encoder, tree.graph))
            )

        def with_duckdb():
            tree = self._default_tree(form)
            return by_script("DuckDB", "duckdb_predict", tree, ej.export_sql(tree.model).encode())

        return [ours, with_onnx, with_duckdb]


_run_script = partial(run_python, "-m", "bench.scripts")


@functools.cache
def _ours(estimator):
    return lambda: Ours(estimator.make())


def _estimator_cells(table):
    for name, estimator in ESTIMATORS.items():
        if name not in _LEFT_OUT.get(table.name, ()):
            form = ("Arrow", name == "MDLP")
            use = "Transform" if estimator.is_discretizer else "Predict"
            yield f"Fit {name}", "Arrow", table.fitting(estimator, form)
            yield f"{use} {name}", "Arrow", table.predicting(estimator, form)


def _interface_cells(table):
    estimator = ESTIMATORS[_DEFAULT]
    for interface in _INTERFACES.get(table.name, ()):
        form = (interface, False)
        if interface != "Arrow":
            yield f"Fit {_DEFAULT}", interface, table.fitting(estimator, form)
            yield f"Predict {_DEFAULT}", interface, table.predicting(estimator, form)
        if interface in IN_MEMORY and table.name != _LARGEST:
            yield f"Predict {_FEW_ROWS} rows", interface, table.predicting_few(form)
        if interface in FILES:
            yield "Score a file", interface, table.file_scoring(form)
        if interface == "Parquet":
            yield "Score a file against only reading", interface, table.only_reading(form)
        if interface == "Parquet" or (interface == "CSV" and table.name != _LARGEST):
            yield "Command `train`", interface, table.train_command(form)
            yield "Command `predict`", interface, table.predict_command(form)


def grid(options):
    for name in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            table = _Table(name, options.rows, folder)
            for work, interface, measurements in [
                *_estimator_cells(table),
                *_interface_cells(table),
            ]:
                yield f"{work}, {name}, {interface}", measurements
            table.kept.clear()
