"""Reconcile the readers that keep a word such as NA as text with those that make it null.

NA may be Namibia, so a CSV file keeps it as a category, while pandas reads it as missing. Wherever
training met only one of the two, the other can stand for it, and both readings score alike.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.csv_typing import USUAL_MARKERS
from entropyjit.data.feature import Feature
from entropyjit.data.letter_case import folded
from entropyjit.io.arrow_types import is_text

# pandas reads these as missing. The first that a column holds is the one that nulls stand for.
_WORDS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "None")


def _held(words: tuple[str, ...], values: pa.Array) -> list[str]:
    found = values.filter(pc.is_in(values, value_set=pa.array(words, values.type))).to_pylist()
    return [word for word in words if word in found]


def with_null_words(feature: Feature, has_nulls: bool) -> Feature:
    """Add to a text feature's null markers the word that another reader would swap with null."""
    categories, markers = feature.categories, feature.notation.null_markers
    if categories is None or not is_text(categories.type):
        return feature
    if markers is not None and not has_nulls:
        markers = (*markers, *_held(_WORDS, categories)[:1])
    elif markers is None and has_nulls:
        words = (*USUAL_MARKERS, _WORDS[0])
        taken = _held(tuple(map(str.lower, words)), folded(categories))
        markers = tuple(word for word in words if word.lower() not in taken)
    return replace(feature, notation=replace(feature.notation, null_markers=markers))
