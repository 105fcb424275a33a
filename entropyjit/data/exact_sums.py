"""Sum weights exactly, so that totals do not depend on how the rows were divided into parts."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints

_DIGIT_BITS, _N_DIGITS = 18, 3


def exact_totals(codes: Ints, weights: Floats | None, length: int) -> NDArray[Any]:
    """Sum the weights by code, as `np.bincount` does, but into exact fractions.

    Each mantissa is cut into 18-bit digits, whose sums are exact in float64.
    """
    if weights is None or len(weights) == 0:
        return np.bincount(codes, minlength=length).astype(object)
    rest, exponents = np.frexp(weights)
    lowest, span = int(exponents.min()), int(np.ptp(exponents)) + 1
    pairs, totals = codes.astype(np.int64) * span + (exponents - lowest), np.zeros(length, object)
    for place in range(1, _N_DIGITS + 1):
        rest, digits = np.modf(rest * 2**_DIGIT_BITS)
        sums = np.bincount(pairs, digits)
        for pair in np.flatnonzero(sums).tolist():
            code, exponent = divmod(pair, span)
            totals[code] += int(sums[pair]) * Fraction(2) ** (
                lowest + exponent - place * _DIGIT_BITS
            )
    return totals
