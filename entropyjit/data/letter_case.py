"""Match and detect text values that differ only in letter case or spacing."""

import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.io.arrow_types import is_text


def _folded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_lower(pc.replace_substring(pc.utf8_trim_whitespace(text), "\xa0", " "))


def match_case(text: pa.ChunkedArray, categories: pa.Array) -> pa.ChunkedArray:
    """Respell values that differ from exactly one category in letter case or spacing."""
    text = text.cast(categories.type)
    known = pc.is_in(text, value_set=categories)
    if pc.sum(known, min_count=0).as_py() == len(text) - text.null_count:
        return text
    folded = _folded(categories)
    counts = pc.value_counts(folded)
    sole = pc.is_in(folded, value_set=counts.field(0).filter(pc.equal(counts.field(1), 1)))
    matches = pc.index_in(_folded(text), value_set=folded.filter(sole))
    return pc.if_else(known, text, pc.coalesce(categories.filter(sole).take(matches), text))


def case_twins(categories: pa.Array) -> list[str]:
    """Return the first group of text values that differ only in letter case or spacing."""
    if not is_text(categories.type):
        return []
    folded = _folded(categories)
    counts = pc.value_counts(folded)
    shared = counts.field(0).filter(pc.greater(counts.field(1), 1))
    return list(categories.filter(pc.equal(folded, shared[0])).to_pylist()) if len(shared) else []
