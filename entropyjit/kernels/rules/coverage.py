"""Count the rows that rules cover, and widen a rule by dropping its conditions.

The rows are in the order of a tree's leaves, so a rule's rows lie in few words. A second set of
bits marks the words in which a condition passes any row, and no other words are read.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.entropy import total_of
from entropyjit.kernels.rules.matching import WORD_ROWS, all_rows, lowest_bit
from entropyjit.kernels.runtime.intrinsics import popcount, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine

# Widening ends when a rule covers this many times its rows, or keeps this share of its lead over
# the class's rate in the table.
_MOST_GROWTH, _LEAST_LEAD = 8.0, 0.5


# These rows of `WideningSpace.words` describe the words that matter to one rule.
INDEX, NEAR, COVERED, COUNTED, HITS, PASSING = range(6)


class Rules(NamedTuple):
    """Rule i has the conditions `conditions[starts[i] : starts[i + 1]]`, which index `bits`."""

    starts: Ints
    conditions: Ints
    bits: Ints  # by condition and word: the rows that pass
    occupied: Ints  # by condition: a bit for each of those words that is not zero
    labels: Ints  # by row
    weights: Floats  # by row


@routine
def list_covered(rules: Rules, rule: int, rows: Ints) -> int:
    """List the rows that pass all of a rule's conditions, and return their number."""
    own, count = rules.conditions[rules.starts[rule] : rules.starts[rule + 1]], 0
    for group in range(rules.occupied.shape[1]):
        possible = -1
        for condition in own:
            possible &= rules.occupied[unsigned(condition), group]
        while possible:
            index, word = group * WORD_ROWS + lowest_bit(possible), -1
            possible &= possible - 1
            for condition in own:
                word &= rules.bits[unsigned(condition), unsigned(index)]
            while word:
                rows[unsigned(count)] = index * WORD_ROWS + lowest_bit(word)
                word &= word - 1
                count += 1
    return count


@kernel
def count_covered(rules: Rules, span: tuple[int, int], rows: Ints, class_weights: Floats) -> None:
    for rule in range(span[0], span[1]):
        for row in rows[: list_covered(rules, rule, rows)]:
            class_weights[rule, unsigned(rules.labels[row])] += rules.weights[row]


class WideningSpace(NamedTuple):
    """Weights are rounded to a few binary digits, so that counting bits sums them."""

    digits: Ints  # by digit and word: the rows whose weight has that digit
    digit_weights: Floats
    class_bits: Ints  # by class and word
    words: Ints  # a row for each of the names below, and then for each condition of a rule
    sums: Floats


@inline
def _list_near(rules: Rules, own: Ints, words: Ints) -> int:
    """List the words that have rows which fail at most one condition, and return their number.

    Those rows are `NEAR`, and the ones among them that fail none are `COVERED`.
    """
    count, n_words = 0, rules.bits.shape[1]
    for group in range(rules.occupied.shape[1]):
        whole = possible = all_rows(n_words - group * WORD_ROWS)
        for condition in own:
            passing = rules.occupied[unsigned(condition), group]
            whole, possible = whole & passing, possible & passing | whole
        while possible:
            index, covered, near = group * WORD_ROWS + lowest_bit(possible), -1, -1
            possible &= possible - 1
            item = unsigned(count)
            for place in range(len(own)):
                passing = rules.bits[unsigned(own[place]), unsigned(index)]
                covered, near = covered & passing, near & passing | covered
                words[PASSING + place, item] = passing
            words[INDEX, item], words[NEAR, item], words[COVERED, item] = index, near, covered
            count += near != 0
    return count


@inline
def _count_near(rules: Rules, own: Ints, label: int, space: WideningSpace) -> None:
    """Sum the weight and the hits of the rule without each of its conditions, and then with all."""
    n_near, of_class = _list_near(rules, own, space.words), space.class_bits[label]
    words, covered, counted, hits = (
        space.words,
        space.words[COVERED],
        space.words[COUNTED],
        space.words[HITS],
    )
    space.sums[:] = 0.0
    for digit in range(len(space.digits)):
        for item in range(n_near):
            index = unsigned(words[INDEX, item])
            counted[item], hits[item] = (
                space.digits[digit, index] & words[NEAR, item],
                of_class[index],
            )
        for place in range(len(own) + 1):
            passing, n_rows, n_hits = words[PASSING + min(place, len(own) - 1)], 0, 0
            is_dropped = -1 if place < len(own) else 0
            for item in range(n_near):
                word = counted[item] & (covered[item] | ~passing[item] & is_dropped)
                n_rows += popcount(word)
                n_hits += popcount(word & hits[item])
            space.sums[place, 0] += n_rows * space.digit_weights[digit]
            space.sums[place, 1] += n_hits * space.digit_weights[digit]


@kernel
def widen(
    rules: Rules,
    span: tuple[int, int],
    classes: Ints,
    priors: Floats,
    space: WideningSpace,
    covered: Floats,
) -> None:
    """Drop each rule's conditions one by one, always the one whose loss hurts its class least.

    The conditions are reordered so that the last is dropped first. Each that ends a rule which
    cannot be widened for free gets that rule's weight in `covered`. `priors` smooth a confidence.
    """
    prior_weight, sums = total_of(priors), space.sums
    for rule in range(span[0], span[1]):
        start, label = rules.starts[rule], classes[rule]
        own, prior = rules.conditions[start : rules.starts[rule + 1]], priors[label]
        least_confidence, most_weight = 0.0, np.inf
        for length in range(len(own), 0, -1):
            _count_near(rules, own[:length], label, space)
            weight, hits = sums[length, 0] + prior_weight, sums[length, 1] + prior
            weakest, widened = 0, -1.0
            for place in range(length):
                confidence = (sums[place, 1] + prior) / (sums[place, 0] + prior_weight)
                if confidence > widened:
                    weakest, widened = place, confidence
            if widened < hits / weight or length == 1:
                covered[start + length - 1] = weight
                lead = _LEAST_LEAD * (hits / weight - prior / prior_weight)
                least_confidence = max(least_confidence, prior / prior_weight + lead)
                most_weight = min(most_weight, _MOST_GROWTH * weight)
                if widened < least_confidence or sums[weakest, 0] > most_weight:
                    break
            own[weakest], own[length - 1] = own[length - 1], own[weakest]
