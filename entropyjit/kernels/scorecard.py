"""Find the partition of least entropy among those that keep a trend, by dynamic programming.

A column is a row of *atoms*, the stretches between its candidate cuts. A state is a last bin, from
one edge to another, since the trend compares each bin's event rate with that of the bin before.
"""

import math
from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.entropy import reaches, xlogx
from entropyjit.kernels.runtime.jit import inline, kernel

# Rates that differ by less than this are equal.
_LEAST_STEP = 1e-12


class Constraints(NamedTuple):
    direction: int  # 1 if the event rate rises at first, -1 if it falls, and 0 if it is free
    least_weight: float
    bin_penalty: float  # in bits


@inline
def _best_before(
    costs: Floats, rates: Floats, rate: float, direction: int, best: float
) -> tuple[float, int]:
    """Return the cheapest earlier bin that this rate may follow, and its start, if under `best`."""
    found = -1
    for start in range(len(costs)):
        if costs[start] < best and (
            direction == 0 or (rate - rates[start]) * direction > _LEAST_STEP
        ):
            best, found = costs[start], start
    return best, found


@kernel
def fill_partitions(
    totals: Floats, constraints: Constraints, rates: Floats, costs: Floats, sources: Ints
) -> None:
    """Find the least cost of the atoms up to each last bin.

    `totals` are running class weights by edge. The last two axes of the other arrays are a bin's
    stop and start. Before those, `costs` has the number of earlier bins, or one layer for any
    number, and whether the trend has turned, if it may. `sources` gets the earlier bin's start,
    times two, plus whether it had turned.
    """
    n_layers, n_turns = costs.shape[:2]
    for stop in range(1, len(totals)):
        for start in range(stop):
            others, events = totals[stop, 0] - totals[start, 0], totals[stop, 1] - totals[start, 1]
            rate = rates[stop, start] = events / (others + events)
            costs[:, :, stop, start] = math.inf
            if not reaches(others + events, constraints.least_weight):
                continue
            own = xlogx(others + events) - xlogx(others) - xlogx(events) + constraints.bin_penalty
            if start == 0:
                costs[0, 0, stop, 0] = own
                continue
            for layer in range(int(n_layers > 1), n_layers):
                for turn in range(n_turns):
                    best, direction = math.inf, constraints.direction * (1 - 2 * turn)
                    for earlier in range(turn + 1):
                        before = costs[max(layer - 1, 0), earlier, start, :start]
                        best, found = _best_before(before, rates[start], rate, direction, best)
                        if found >= 0:
                            sources[layer, turn, stop, start] = 2 * found + earlier
                    costs[layer, turn, stop, start] = best + own
