"""Convert one column to plain arrays of floats, integers or category codes."""

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from entropyjit.data.feature import LARGEST_EXACT_INTEGER, Feature
from entropyjit.data.text_dictionary import text_dictionary
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import count_type, decoded, is_binary, is_text
from entropyjit.kernels.arrays import Floats, Ints

# A NumPy column always holds plain numbers, with NaN for missing.
Column: TypeAlias = pa.ChunkedArray | NDArray[Any]

MISSING_CODE = -1

_MOST_COUNTED = 1 << 16
_NUMPY_TYPES = {pa.from_numpy_dtype(kind): kind for kind in map(np.dtype, "bBhHiIqQefd")}
_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little")
# Adding minus zero changes no number, not even the sign of a zero.
_NAN_FOR_NULL = np.where(_BITS_OF_BYTES, -0.0, np.nan)
_HAS_DIGIT = re.compile(r"\d")


class StoredColumn(NamedTuple):
    """A column of numbers that is not held in memory."""

    type: pa.DataType
    read: Callable[[], Column]


def _from_categorical(values: Any) -> pa.Array:
    """Wrap a pandas categorical's codes. Arrow's own conversion visits them one by one."""
    codes, dictionary = np.ascontiguousarray(values.codes), pa.array(values.categories)
    is_valid = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
    indices = pa.Array.from_buffers(
        pa.from_numpy_dtype(codes.dtype), len(codes), [is_valid, pa.py_buffer(codes)]
    )
    if isinstance(dictionary, pa.ChunkedArray):
        dictionary = dictionary.combine_chunks()
    return pa.DictionaryArray.from_arrays(
        indices, dictionary, ordered=bool(values.ordered), safe=False
    )


def to_column(values: Any, name: str) -> Column:
    """Convert a one-dimensional array, series or list to a `Column`."""
    dtype, is_pandas = getattr(values, "dtype", None), hasattr(type(values), "iloc")
    if isinstance(dtype, np.dtype) and not np.ma.isMaskedArray(values):
        if dtype.kind in "fiu":
            values = values.values if is_pandas else values
            return np.asarray(values, np.float64 if dtype.itemsize > 8 else dtype.newbyteorder("="))
        if dtype.kind == "c":
            raise InputError(f"Complex data not supported: convert {name} to real numbers.")
    if str(dtype).startswith("Sparse"):
        return to_column(np.asarray(values), name)
    try:
        if str(dtype) == "Object":  # Polars would hand over the objects' addresses.
            values = values.to_list()
        if is_pandas and str(dtype) == "category":
            values = _from_categorical(values.array)
        if isinstance(values, pa.ChunkedArray):
            return values
        if not is_pandas and hasattr(values, "__arrow_c_stream__"):
            return pa.chunked_array(values)
        converted = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise InputError(
            f"The values of {name} are not of one type that Arrow can hold ({dtype}: {error}). "
            "Convert them to numbers, dates or text."
        ) from error
    return converted if isinstance(converted, pa.ChunkedArray) else pa.chunked_array([converted])


def uuid_text(values: pa.Array) -> pa.Array:
    """Spell values of 16 bytes as UUIDs."""
    digits = pa.array([value and value.hex() for value in values.to_pylist()], pa.large_string())
    return pc.replace_substring_regex(digits, "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")


def _without_extension(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        values = _without_extension(array.dictionary)
        return pa.DictionaryArray.from_arrays(array.indices, values, ordered=array.type.ordered)
    if array.type.extension_name == "pandas.interval":  # These are spelled as pandas writes them.
        opening = "[" if array.type.closed in ("left", "both") else "("
        closing = "]" if array.type.closed in ("right", "both") else ")"
        pairs = array.storage.to_pylist()
        ranges = [ends and f"{opening}{ends['left']}, {ends['right']}{closing}" for ends in pairs]
        return pa.array(ranges, pa.string())
    return uuid_text(array.storage) if array.type.extension_name == "arrow.uuid" else array.storage


def simplified(column: Column) -> Column:
    """Convert extension types and decimals to types that the rest of the package handles."""
    if isinstance(column, np.ndarray):
        return column
    arrow_type = value_type(column)
    if isinstance(arrow_type, pa.BaseExtensionType) and column.num_chunks:
        return pa.chunked_array(map(_without_extension, column.chunks))
    if pa.types.is_decimal(arrow_type) and arrow_type == column.type:
        with contextlib.suppress(pa.ArrowInvalid):
            if arrow_type.scale == 0:  # Databases write their 64-bit keys like this.
                return column.cast(pa.int64())
        return (
            column.cast(pa.decimal128(18, arrow_type.scale))
            if arrow_type.bit_width < 128
            else column
        )
    return column


def to_arrow(column: Column) -> pa.ChunkedArray:
    return pa.chunked_array([column]) if isinstance(column, np.ndarray) else column


def marked_values(markers: Iterable[str], kind: pa.DataType) -> pa.Array:
    """Return the null markers that are values of a type other than text, such as -999."""
    values = [pa.array([], kind)]
    for marker in filter(_HAS_DIGIT.search, markers):
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values.append(pa.array([marker.replace(",", ".").removesuffix(".0")]).cast(kind))
    return pa.concat_arrays(values)


def has_marked_values(feature: Feature) -> bool:
    """Return whether some number, such as -999, meant "missing" in the feature's training file."""
    return any(map(_HAS_DIGIT.search, feature.notation.null_markers or ()))


def without_markers(column: Column, markers: tuple[str, ...]) -> Column:
    if not any(map(_HAS_DIGIT.search, markers)):
        return column
    if not (marked := marked_values(markers, value_type(column))):
        return column
    values = decoded(to_arrow(column))
    return pc.if_else(pc.is_in(values, value_set=marked), None, values)


def value_type(column: Column) -> pa.DataType:
    if isinstance(column, np.ndarray):
        return pa.from_numpy_dtype(column.dtype)
    kind = column.type
    return kind.value_type if isinstance(kind, pa.DictionaryType) else kind


def _as_counts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = decoded(column)
    if not pa.types.is_temporal(column.type):
        return column
    return column.cast(count_type(column.type))


def _raw_numbers(chunk: pa.Array) -> NDArray[Any]:
    """View the values of a chunk of integers or floats. Those of its nulls are arbitrary."""
    kind, data = _NUMPY_TYPES[chunk.type], chunk.buffers()[1]
    return np.frombuffer(data, kind, len(chunk), chunk.offset * kind.itemsize)


def _by_validity(chunk: pa.Array, table: NDArray[Any]) -> NDArray[Any]:
    """Look each byte of a chunk's validity bitmap up in a table of eight items per byte."""
    first, skipped = divmod(chunk.offset, 8)
    bitmap = np.frombuffer(chunk.buffers()[0], np.uint8, (skipped + len(chunk) + 7) // 8, first)
    return table.take(bitmap, axis=0).ravel()[skipped : skipped + len(chunk)]


def _chunk_floats(chunk: pa.Array) -> Floats:
    if not chunk.null_count:
        return np.asarray(_raw_numbers(chunk), np.float64)
    # Arrow's conversion branches on each row, which takes up to ten times as long.
    floats = _by_validity(chunk, _NAN_FOR_NULL)
    with np.errstate(invalid="ignore"):
        return np.add(floats, _raw_numbers(chunk), out=floats)


def _joined(parts: list[NDArray[Any]], kind: type) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, kind), *parts])


def to_floats(column: Column) -> Floats:
    """Return a column as float64 with NaN for null, without a copy where possible, even strided."""
    if isinstance(column, np.ndarray):
        return np.asarray(column, np.float64)
    column = _as_counts(column)
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast can round one value differently at different scales.
        column = column.cast(pa.string())
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        column = column.cast(pa.float64(), safe=False)
    return _joined([_chunk_floats(chunk) for chunk in column.chunks if len(chunk)], np.float64)


def to_integers(column: Column) -> tuple[Ints, NDArray[np.bool_] | None]:
    """Return an integer or temporal column as 64-bit integers, and its null mask or None."""
    missing = None
    if not isinstance(column, np.ndarray):
        column = _as_counts(column)
        if column.null_count:
            missing, column = column.is_null().to_numpy(), column.fill_null(0)
        column = column.to_numpy()
    return np.asarray(column, np.uint64 if column.dtype == np.uint64 else np.int64), missing


def fits_float(column: Column) -> bool:
    """Return whether float64 holds every value of the column exactly."""
    arrow_type = value_type(column)
    if pa.types.is_integer(arrow_type) and arrow_type.bit_width == 64:
        return not is_wide(to_integers(column)[0])
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    return any(test(arrow_type) for test in tests)


def is_wide(integers: Ints) -> bool:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0))) > LARGEST_EXACT_INTEGER


def comparable(values: pa.Array) -> pa.Array:
    """Normalize values, such as -0.0 and NaN, in a type that Arrow can sort and look up."""
    if is_text(values.type):
        return values.cast(pa.large_string())
    if is_binary(values.type):
        return values.cast(pa.large_binary())
    if pa.types.is_null(values.type):
        return values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        floats = to_floats(pa.chunked_array([values]))
        return pa.array(np.where(floats == 0, 0.0, floats), from_pandas=True)
    return values


def _shifted(indices: pa.Array, by: int, null_index: int) -> Ints:
    shifted = _raw_numbers(indices).astype(np.intp)
    if by:
        shifted += by
    if indices.null_count:
        shifted -= null_index
        shifted *= _by_validity(indices, _BITS_OF_BYTES)
        shifted += null_index
    return shifted


def dictionary_of(column: Column) -> tuple[pa.Array, Ints]:
    """Dictionary-encode a column, and return the dictionary and each row's index into it.

    The dictionary may hold nulls, repeats and unused values. Null rows may index just past its end.
    """
    column = to_arrow(column)
    if column.type == pa.float16():  # Older Arrow cannot hash these.
        column = column.cast(pa.float64())
    if not pa.types.is_dictionary(column.type):
        if encoded := text_dictionary(column):
            return encoded
        column = pc.dictionary_encode(column)
    dictionaries: list[pa.Array] = []
    parts, offset = [], 0
    for chunk in column.chunks:
        if dictionaries and not chunk.dictionary.equals(dictionaries[-1]):
            offset += len(dictionaries[-1])
            dictionaries.append(chunk.dictionary)
        elif not dictionaries:
            dictionaries.append(chunk.dictionary)
        parts.append((chunk.indices, offset))
    if len(dictionaries) != 1:
        dictionaries = [pa.concat_arrays(dictionaries or [pa.array([], column.type.value_type)])]
    indices = [_shifted(part, start, len(dictionaries[0])) for part, start in parts if len(part)]
    return dictionaries[0], _joined(indices, np.intp)


def positions_in(values: pa.Array, categories: pa.Array) -> Ints:
    """Return each value's category index or `MISSING_CODE`, with a last entry for null rows."""
    found = pc.index_in(values, value_set=categories).fill_null(MISSING_CODE)
    return np.append(found.to_numpy(), np.int32(MISSING_CODE))


def _counted_codes(column: Column) -> tuple[pa.Array, Ints] | None:
    """Encode small non-negative integers, as labels often are, without hashing, or return None."""
    if not isinstance(column, np.ndarray):
        if not pa.types.is_signed_integer(column.type) or column.null_count:
            return None
        column = column.to_numpy()
    if (
        column.dtype.kind != "i"
        or len(column) == 0
        or not 0 <= np.bitwise_or.reduce(column) < _MOST_COUNTED
    ):
        return None
    present = np.bincount(column) > 0
    values = present.nonzero()[0].astype(column.dtype)
    if len(values) == len(present):
        return pa.array(values), column.astype(np.int32)
    return pa.array(values), (present.cumsum(dtype=np.int32) - 1).take(column)


def to_codes(column: Column, keep_order: bool = False) -> tuple[pa.Array, Ints]:
    """Return the sorted distinct values, and each row's index among them or `MISSING_CODE`.

    With `keep_order`, the values are the column's whole dictionary, in its own order.
    """
    if counted := _counted_codes(column):
        return counted
    dictionary, indices = dictionary_of(column)
    categories = dictionary = comparable(dictionary)
    if not keep_order:
        used = np.zeros(len(dictionary) + 1, np.bool_)
        used[indices if pa.types.is_dictionary(to_arrow(column).type) else slice(None)] = True
        categories = dictionary.filter(used[:-1]).sort()
    categories = pc.unique(categories.drop_null())
    return categories, positions_in(dictionary, categories).take(indices)


def keep_rows(column: Column, kept: NDArray[np.bool_]) -> Column:
    if isinstance(column, np.ndarray):
        return column[kept]
    if pa.types.is_dictionary(column.type):
        return column.filter(kept)
    # Arrow cannot filter view types.
    is_view = column.type in (pa.string_view(), pa.binary_view())
    chunks = pa.chunked_array(map(comparable, column.chunks)) if is_view else column
    return chunks.filter(kept)
