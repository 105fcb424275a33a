"""Define `Feature`, which is what a model records about one of its input columns."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from entropyjit.io.arrow_types import count_type, is_text, time_scale

# Up to here, integers and the midpoints between them are all exact in float64.
LARGEST_EXACT_INTEGER = 2**52


class Kind(enum.StrEnum):
    NUMBER = "number"  # also dates, times and durations, as counts of their unit
    CATEGORY = "category"
    ORDERED = "ordered"  # categories that are tested by their position
    BINNED = "binned"  # numbers whose bins are the categories
    PASSED = "passed"  # not read: a discretizer hands it on as it is


@dataclass(frozen=True)
class Notation:
    """How the fields of a text file are spelled. None leaves a point open."""

    null_markers: tuple[str, ...] | None = None
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    type: pa.DataType
    categories: pa.Array | None = None
    wide: bool = False  # holds integers that float64 cannot, so its thresholds are integers
    cuts: tuple[int | float, ...] = ()  # the edges between its bins
    walls: bool = False  # whether a cut belongs to the bin above it, not the one below
    pooled: bool = False  # one more category, after those listed, stands for every other value
    notation: Notation = Notation()  # of the text that it was trained on
    n_dropped: int = 0  # categories that the model does not list, since no test uses the column

    @property
    def multiway(self) -> bool:
        return self.kind in (Kind.CATEGORY, Kind.BINNED)

    @property
    def n_categories(self) -> int | None:
        if self.kind is Kind.BINNED:
            return len(self.cuts) + 1
        return None if self.categories is None else len(self.categories) + self.pooled

    @property
    def pool(self) -> int:
        """The code of the category that holds the pooled values. It is valid only if `pooled`."""
        return (self.n_categories or 0) - 1

    @cached_property
    def null_code(self) -> int | None:
        """The code of the category that nulls count as, which is one that is also a null marker."""
        markers, categories = self.notation.null_markers, self.categories
        if not markers or categories is None or not is_text(categories.type):
            return None
        codes = pc.indices_nonzero(pc.is_in(categories, pa.array(markers, categories.type)))
        return int(codes[0].as_py()) if len(codes) else None

    @property
    def plain_notation(self) -> Notation:
        """Its notation without the null marker that is a category, and so is read as text."""
        if self.null_code is None or self.categories is None:
            return self.notation
        word = self.categories[self.null_code].as_py()
        markers = tuple(own for own in self.notation.null_markers or () if own != word)
        return replace(self.notation, null_markers=markers)

    def with_categories(self, categories: pa.Array) -> "Feature":
        """Keep only some categories. If the one that nulls count as goes, so does its marker."""
        fewer = replace(self, categories=categories)
        return replace(fewer, notation=self.plain_notation) if fewer.null_code is None else fewer

    @property
    def cut_type(self) -> pa.DataType:
        if not self.wide:
            return pa.float64()
        return pa.uint64() if self.type == pa.uint64() else pa.int64()

    def exact_cut(self, threshold: float, exact_threshold: int) -> int | float:
        """Choose whichever of a node's two thresholds is exact for this column."""
        if not self.wide or threshold == math.inf:
            return float(threshold)
        return int(exact_threshold) % 2**64 if self.type == pa.uint64() else int(exact_threshold)

    def as_times(self, counts: Sequence[int | float]) -> pa.Array:
        """Convert counts of a temporal column's unit to values of its type, rounding down."""
        return pa.array([math.floor(count) for count in counts], count_type(self.type)).view(
            self.type
        )

    def typed_cuts(self) -> NDArray[Any]:
        cuts = (
            self.as_times(self.cuts)
            if time_scale(self.type)
            else pa.array(self.cuts, self.cut_type)
        )
        return np.array(cuts)
