"""Choose the edges of a column's bins among its candidate cuts, exactly, under constraints."""

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.scorecard import Constraints, fill_partitions

# Each trend has a first direction, and says whether it may turn once.
TRENDS = {
    "rising": (1, False),
    "falling": (-1, False),
    "peak": (1, True),
    "valley": (-1, True),
    "none": (0, False),
}
# Under "auto", a turn must gain as much as this many more bins.
_TURN_PENALTY = 1.0
_TIE = 1e-9


def _solved(
    totals: Floats, constraints: Constraints, may_turn: bool, n_layers: int
) -> tuple[float, list[int]]:
    stop = len(totals) - 1
    shape = n_layers, 1 + may_turn, stop + 1, stop
    costs, sources = np.empty(shape), np.empty(shape, np.int16)
    fill_partitions(totals, constraints, np.empty(shape[2:]), costs, sources)
    last = costs[:, :, stop]
    layer, turn, start = map(int, np.unravel_index(last.argmin(), last.shape))
    cost, edges = float(last.min()), []
    while start > 0:
        edges.append(start)
        earlier, turn = divmod(int(sources[layer, turn, stop, start]), 2)
        layer, stop, start = max(layer - 1, 0), start, earlier
    return cost, edges[::-1]


def best_edges(
    prebins: Floats, trend: str, max_bins: int, least_weight: float, bin_penalty: float
) -> Ints:
    """Return the prebins at which later bins start. A prebin has the weights of others and events.

    The partition has the least entropy in bits, times weight, plus `bin_penalty` for each bin.
    """
    totals, lowest, best = np.vstack([[0, 0], prebins.cumsum(axis=0)]), np.inf, list[int]()
    if len(prebins) < 2 or max_bins < 2:
        return np.array(best, np.int64)
    for name in ("rising", "falling", "peak", "valley") if trend == "auto" else (trend,):
        direction, may_turn = TRENDS[name]
        constraints = Constraints(direction, float(least_weight), float(bin_penalty))
        cost, edges = _solved(totals, constraints, may_turn, 1)
        if len(edges) >= max_bins:
            cost, edges = _solved(totals, constraints, may_turn, max_bins)
        cost += _TURN_PENALTY * bin_penalty * may_turn
        if cost < lowest - _TIE * totals[-1].sum():
            lowest, best = cost, edges
    return np.array(best, np.int64)
