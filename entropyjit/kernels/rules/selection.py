"""Work out what a candidate rule would save at its best place in an ordered list of rules.

A row's *owner* is the first rule of the list that covers it, and its *margin* is how much more it
would lose under the next. A rule's *value* is the sum of its rows' margins. Rules are numbered as
candidates, and the default rule comes after those.
"""

from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.refine.leaf_splits import fill_row_losses
from entropyjit.kernels.rules.coverage import Rules, list_covered
from entropyjit.kernels.runtime.intrinsics import unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine

# A rule that saves less than this share of what it did before others were added must wait.
_LEAST_KEPT_GAIN = 0.6
# Neighbouring rows add to separate sums, since each addition would wait for the last.
N_LANES = 4


class RuleList(NamedTuple):
    listed: Ints  # the rules in order, then the default rule, then room for more
    length: Ints  # one number, which counts the default rule
    owners: Ints  # by row
    margins: Floats  # by row
    row_losses: Floats  # by rule and class
    values: Floats  # by rule
    penalties: Floats  # by rule


class SelectionSpace(NamedTuple):
    rows: Ints
    sums: Floats  # by owner, the lanes of its savings and of its taken margins; zero between uses


@kernel
def fill_all_row_losses(class_weights: Floats, loss: Loss, row_losses: Floats) -> None:
    for rule in range(len(class_weights)):
        fill_row_losses(class_weights[rule], loss, row_losses[rule])


@kernel
def find_owners(rules: Rules, listed: Ints, space: SelectionSpace, owners: Ints) -> None:
    """Write the places in `listed` of each row's first and second rule to the rows of `owners`."""
    owners[:] = len(listed)
    for place in range(len(listed) - 1, -1, -1):
        for row in space.rows[: list_covered(rules, listed[place], space.rows)]:
            owners[1, row], owners[0, row] = owners[0, row], place


@inline
def _saving(rules: Rules, state: RuleList, rule: int, row: int) -> float:
    label, owner = unsigned(rules.labels[row]), unsigned(state.owners[row])
    return rules.weights[row] * (state.row_losses[owner, label] - state.row_losses[rule, label])


@routine
def _best_place(
    rules: Rules, state: RuleList, rule: int, space: SelectionSpace
) -> tuple[float, int, int]:
    """Return what a rule gains at its best place, that place, and the number of its rows."""
    count = list_covered(rules, rule, space.rows)
    sums, own_losses = space.sums, state.row_losses[rule]
    for item in range(count):
        row, lane = space.rows[item], unsigned(item % N_LANES)
        label, owner = unsigned(rules.labels[row]), state.owners[row]
        saving = rules.weights[row] * (state.row_losses[owner, label] - own_losses[label])
        cell = unsigned(2 * N_LANES) * owner + lane
        sums[cell] += saving
        sums[cell + unsigned(N_LANES)] += state.margins[row]
    gain = highest = 0.0
    best = state.length[0] - 1
    for place in range(state.length[0] - 1, -1, -1):
        owner = unsigned(state.listed[place])
        own, taken = sums[2 * N_LANES * state.listed[place] :], 0.0
        for lane in range(N_LANES):
            gain, taken = gain + own[lane], taken + own[N_LANES + lane]
            own[lane] = own[N_LANES + lane] = 0.0
        if taken > 0:  # What is left of the owner may not be worth its penalty.
            surplus = max(state.values[owner] - state.penalties[owner], 0.0)
            gain += min(max(taken - surplus, 0.0), state.penalties[owner])
        if gain > highest:
            highest, best = gain, place
    return highest, best, count


@kernel
def fill_gains(
    rules: Rules, state: RuleList, candidates: Ints, space: SelectionSpace, gains: Floats
) -> None:
    for rule in candidates:
        gains[rule] = _best_place(rules, state, rule, space)[0]


@kernel
def add_rules(
    rules: Rules, state: RuleList, candidates: Ints, space: SelectionSpace, gains: Floats
) -> None:
    """Insert each candidate in turn that is still worth its penalty, while the list has room."""
    for rule in candidates:
        if state.length[0] == len(state.listed):
            return
        earlier = gains[rule]
        gains[rule], best, count = _best_place(rules, state, rule, space)
        if gains[rule] <= max(state.penalties[rule], _LEAST_KEPT_GAIN * earlier):
            continue
        # For now, `sums` marks the rules that come later.
        for place in range(state.length[0], best, -1):
            state.listed[place] = state.listed[place - 1]
            space.sums[state.listed[place]] = 1.0
        state.listed[best], state.values[rule] = rule, 0.0
        state.length[0] += 1
        for row in space.rows[:count]:
            if space.sums[state.owners[row]]:
                state.values[state.owners[row]] -= state.margins[row]
                state.margins[row] = _saving(rules, state, rule, row)
                state.owners[row] = rule
                state.values[rule] += state.margins[row]
        for place in range(best + 1, state.length[0]):
            space.sums[state.listed[place]] = 0.0
