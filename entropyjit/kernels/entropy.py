"""Compute information, which is entropy in bits times weight: `xlogx(sum(v)) - sum(xlogx(v))`."""

import math

from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.runtime.intrinsics import bits_of, float_of, multiply_add
from entropyjit.kernels.runtime.jit import inline, kernel

WEIGHT_TOLERANCE = 1e-6
GAIN_TOLERANCE = 1e-10
LOG2_E = 1 / math.log(2)

_MANTISSA_BITS = 52
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# log2(m) = 2 * atanh(s) / ln(2) for s = (m - 1) / (m + 1). Ten terms reach float64's precision.
_ATANH_SERIES = tuple(2 * LOG2_E / power for power in range(19, 0, -2))


@inline
def log2(x: float) -> float:
    """Return the base-2 logarithm of a positive, normal number. Unlike libm's, it vectorises."""
    bits = bits_of(x)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = float_of(bits - (exponent << _MANTISSA_BITS))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = _ATANH_SERIES[0]
    for term in range(1, len(_ATANH_SERIES)):
        series = multiply_add(series, square, _ATANH_SERIES[term])
    return multiply_add(series, s, exponent)


@inline
def xlogx(x: float) -> float:
    """Return `x * log2(x)`, or 0 below the weight tolerance, which absorbs rounding residue."""
    product = x * log2(x)
    return product if x >= WEIGHT_TOLERANCE else 0.0


@kernel
def apply_xlogx(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = xlogx(values[i])


@inline
def total_of(weights: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    return total


@inline
def errors_of(class_weights: Floats) -> float:
    """Return the total weight of all classes but the heaviest."""
    heaviest = 0.0
    for label in range(len(class_weights)):
        heaviest = max(heaviest, class_weights[label])
    return total_of(class_weights) - heaviest


@inline
def information(class_weights: Floats) -> float:
    terms = 0.0
    for label in range(len(class_weights)):
        terms += xlogx(class_weights[label])
    return xlogx(total_of(class_weights)) - terms


@inline
def reaches(weight: float, least: float) -> bool:
    """Return whether `weight >= least`, within the weight tolerance."""
    return least - weight < WEIGHT_TOLERANCE
