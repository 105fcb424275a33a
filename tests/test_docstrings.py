"""Check that `help()` documents the public API in full, and that its examples run."""

import doctest
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot

import entropyjit as ej

matplotlib.use("agg")

PUBLIC = {
    name: item
    for name in ej.__all__
    if not (inspect.isclass(item := getattr(ej, name)) and issubclass(item, Exception))
}
# scikit-learn documents the methods that it defines, or generates as `set_fit_request`.
METHODS = {
    method.__qualname__: method
    for item in PUBLIC.values()
    if inspect.isclass(item)
    for name, method in inspect.getmembers(item, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("entropyjit.")
}
CALLABLES = PUBLIC | METHODS


def section(item, heading):
    found = re.search(rf"^{heading}:\n((?: {{4}}.*\n?)+)", inspect.getdoc(item), re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("name", PUBLIC)
def test_example_runs_on_its_own(name, in_scratch_folder):
    example = doctest.DocTestParser().get_doctest(section(PUBLIC[name], "Example"), {}, name, "", 0)
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    pyplot.close("all")
    assert attempted, f"{name} has no example"
    assert not failed, "".join(report)


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_documented(name):
    documented = re.findall(r"^ {4}(\w+): ", section(CALLABLES[name], "Args"), re.MULTILINE)
    assert set(documented) == set(inspect.signature(CALLABLES[name]).parameters) - {"self"}


@pytest.mark.parametrize(
    "name", [name for name in CALLABLES if inspect.isfunction(CALLABLES[name])]
)
def test_result_is_documented(name):
    function = CALLABLES[name]
    assert (
        inspect.signature(function).return_annotation is None
        or section(function, "Returns")
        or inspect.getdoc(function).startswith("Return ")
    )
