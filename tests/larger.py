"""A table that is larger than a memory limit."""

import numpy as np

import entropyjit as ej
from tests.trees import mixed_table

TABLE, HELD_OUT = mixed_table(40_000), mixed_table(40_000, seed=1)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(TABLE)) / 7
LIMIT = "1MB"  # about 4,000 of these rows


def streamed(**settings):
    return ej.EntropyTreeClassifier(memory_limit=LIMIT, **settings)
