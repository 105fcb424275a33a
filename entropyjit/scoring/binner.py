"""Put columns into their bins."""

import numpy as np
import pyarrow as pa

from entropyjit.data import encoding
from entropyjit.data.cutting import Cutter
from entropyjit.data.feature import Kind
from entropyjit.data.spelling import interval_labels
from entropyjit.data.table import Table
from entropyjit.data.values import Column
from entropyjit.kernels.arrays import Floats
from entropyjit.model.bins import BinsModel, checked_encoding

_BATCH_CELLS = 1 << 20
_LEAST_BATCH_ROWS = 1 << 10


class Binner:
    def __init__(self, model: BinsModel, encode: str) -> None:
        self._model, self.features, self.ordinal = (
            model,
            model.binned,
            checked_encoding(encode) == "ordinal",
        )
        self._cutters = [Cutter(feature, feature.cuts, feature.walls) for feature in self.features]
        self._labels = [pa.array(interval_labels(f)) for f in self.features if not self.ordinal]
        intervals = pa.dictionary(pa.int32(), pa.string(), ordered=True)
        self.arrow_type = pa.int32() if self.ordinal else intervals
        self.batch_rows = max(_BATCH_CELLS // max(8, len(model.features)), _LEAST_BATCH_ROWS)

    def locate(self, table: Table) -> list[int]:
        """The table's column for each of `features`."""
        features = self._model.features
        binned = [index for index, feature in enumerate(features) if feature.kind is Kind.BINNED]
        return encoding.locate(features, binned, self._model.named, table)

    def to_floats(self, index: int, column: Column, out: Floats) -> None:
        """Ordinal codes, with NaN for missing."""
        cutter = self._cutters[index]
        numbers = np.append(np.arange(cutter.null_count), np.nan)
        numbers.take(cutter.counts(column), out=out, mode="clip")

    def to_arrow(self, index: int, column: Column) -> pa.Array:
        counts = self._cutters[index].counts(column).astype(np.int32)
        missing = counts == self._cutters[index].null_count
        codes = pa.array(counts, mask=missing if missing.any() else None)
        if self.ordinal:
            return codes
        return pa.DictionaryArray.from_arrays(codes, self._labels[index], ordered=True, safe=False)
