"""The headline fits and predictions with AVX-512 and without it, each in a process of its own.

Only Numba and NumPy are restricted. The peers choose their own instructions.
"""

import functools
import re
from functools import partial

import numba
from numba.core.codegen import get_host_cpu_features
from numpy._core._multiarray_umath import __cpu_dispatch__
from numpy.lib.introspect import opt_func_info

from bench import scorers, tables, workloads
from bench.learners import LightGBM, Ours, measure_fit
from bench.processes import in_new_process, model_named
from bench.timing import THREADS

# NumPy 2.0 has a target for each extension. NumPy 2.4 calls the first five together X86_V4.
_NUMPY_TARGET = re.compile(r"AVX512|X86_V4")
_LLVM_FEATURE = re.compile(r"\+(?=avx512|avx10|evex512)")
# Only AVX-512 has 512-bit registers, mask registers and more than sixteen vector registers.
_REGISTER = re.compile(r"%zmm|%k[0-7]|%[xy]mm(1[6-9]|[23]\d)")


def _without_avx512():
    """Return the environment. Kernels are cached by their features, so the builds do not mix."""
    return {
        "NUMBA_CPU_FEATURES": _LLVM_FEATURE.sub("-", get_host_cpu_features()),
        "NPY_DISABLE_CPU_FEATURES": " ".join(filter(_NUMPY_TARGET.match, __cpu_dispatch__)),
    }


def _uses_avx512():
    """Say whether Numba's machine code uses it in this process, and whether NumPy's loops do."""

    @numba.njit("void(float64[::1], float64[::1])")
    def probe(source, target):
        for i in range(len(source)):
            if source[i] > 0:
                target[i] = source[i]

    loops = (loop for function in opt_func_info().values() for loop in function.values())
    return (
        bool(_REGISTER.search(probe.inspect_asm(probe.signatures[0]))),
        any(_NUMPY_TARGET.match(loop["current"]) for loop in loops),
    )


def _fits(algorithm, n_rows):
    learners = Ours(model_named(algorithm)), LightGBM(THREADS, workloads.DEPTH)
    return [partial(measure_fit, own, tables.synthetic(n_rows)) for own in learners]


def _predictions(n_rows):
    scoring = workloads.Scoring(*tables.synthetic_rows(n_rows))
    return scoring.predicting(*tables.synthetic_rows(n_rows, seed=1), [scorers.onnx_scorer], [])


def _measured(work, n_rows, has_avx512):
    if (found := _uses_avx512()) != (has_avx512, has_avx512):
        raise RuntimeError(f"AVX-512 in Numba and NumPy is {found}, but should be {has_avx512}.")
    return [measure() for measure in work(n_rows)]


def vectors(options):
    features = get_host_cpu_features().split(",")
    builds = {"AVX2" if "+avx2" in features else "no AVX2": (False, {})}
    if "+avx512f" in features:
        builds = {"AVX-512": (True, {}), "AVX2": (False, _without_avx512())}
    works = {
        "Depth 10": partial(_fits, workloads.DEPTH),
        "Default tree": partial(_fits, "default"),
        "Predict": _predictions,
    }
    for title, work in works.items():
        for build, (has_avx512, environment) in builds.items():
            arguments = (_measured, work, options.rows, has_avx512)
            both = functools.cache(partial(in_new_process, *arguments, environment=environment))
            yield f"{title}, {build}", [lambda i=i, both=both: both()[i] for i in range(2)]
