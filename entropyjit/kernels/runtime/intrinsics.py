"""Give kernels the machine operations that Numba lacks. All of them work on any processor.

Each emits LLVM code, which takes llvmlite and the helpers of Numba's internal `cgutils`. A full
tree of a million rows takes 0.8 s with these vector instructions, and 1.1 s built without any.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

LANES = 16
_SHUFFLE_BITS = 256

intrinsic: Any = _intrinsic

# Numba tests every signed index for wrapping around; hot loops index through this instead.
unsigned: Any = np.uint64


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """Count the set bits of an integer, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    """Reinterpret a float as an integer, for sort keys and the vectorised logarithm."""
    return types.int64(types.float64), _reinterpret


@intrinsic
def float_of(_: Any, bits: Any) -> Any:
    """Reinterpret an integer as a float, for the vectorised logarithm."""
    return types.float64(types.int64), _reinterpret


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute `a * b + c`, in one fused instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], shape), args)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose a value by a conditional move, which LLVM is told not to turn into a branch."""
    kind = types.unliteral(if_true)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return kind(types.boolean, kind, kind), generate


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    place = builder.gep(builder.inttoptr(args[0], cgutils.voidptr_t), [args[1]])
    value = builder.load(builder.bitcast(place, args[2].type.as_pointer()), align=1)
    return context.cast(builder, value, signature.args[2], signature.return_type)


@intrinsic
def load_float(_: Any, address: Any, offset: Any, like: Any) -> Any:
    """Load a float of the type of `like` from `address + offset`, as a float64.

    Raw addresses let one kernel read any number of separate columns in place.
    """
    return types.float64(types.int64, types.int64, like), _load


@intrinsic
def load_integer(_: Any, address: Any, offset: Any, like: Any) -> Any:
    """Load an integer of the type of `like` from `address + offset`, aligned or not."""
    return types.int64(types.int64, types.int64, like), _load


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to load a cache line, so that a later read need not wait. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, keep_close, is_data])

    return types.void(types.int64), generate


def _lanes_at(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """Return a vector pointer to `array[start : start + LANES]`, and the vector's type."""
    items = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for lane in (0, LANES - 1):
            index = builder.add(start, start.type(lane))
            cgutils.do_boundscheck(context, builder, index, items.nitems)
    vector = ir.VectorType(context.get_value_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(items.data, [start]), vector.as_pointer()), vector


@intrinsic
def matching_lanes(_: Any, array: Any, start: Any, mask: Any, pattern: Any) -> Any:
    """Test `item & mask == pattern` on `LANES` items from `start` at once; return a bit each."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, vector = _lanes_at(context, builder, array, args[0], args[1])

        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        masked = builder.and_(builder.load(address, align=1), repeated(args[2]))
        matches = builder.icmp_unsigned("==", masked, repeated(args[3]))
        return builder.zext(builder.bitcast(matches, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(array, types.int64, array.dtype, array.dtype), generate


def _permute(context: Any, builder: Any, words: Any, order: Any) -> Any:
    """Reorder a vector's 32-bit words, in one instruction if Numba's target has AVX2."""
    _, _, features = context.codegen().magic_tuple()
    if "+avx2" in features.split(","):
        shape = ir.FunctionType(words.type, [words.type] * 2)
        permute = cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.avx2.permd")
        return builder.call(permute, [words, order])
    result = words
    for lane in map(ir.IntType(32), range(words.type.count)):
        word = builder.extract_element(words, builder.extract_element(order, lane))
        result = builder.insert_element(result, word, lane)
    return result


def _compress(context: Any, builder: Any, items: Any, chosen: Any) -> Any:
    """Move the chosen lanes to the front, by one shuffle whose order comes from a table.

    LLVM's own `vector.compress` is slow without AVX-512, and in version 22 can misalign a store.
    """
    words = ir.VectorType(ir.IntType(32), _SHUFFLE_BITS // 32)
    per_lane = words.count // items.type.count
    orders = [
        words(sorted(range(words.count), key=lambda word: not mask >> word // per_lane & 1))
        for mask in range(1 << items.type.count)
    ]
    table = cgutils.global_constant(builder, "orders", ir.ArrayType(words, len(orders))(orders))
    order = builder.load(builder.gep(table, [chosen.type(0), chosen]))
    packed = _permute(context, builder, builder.bitcast(items, words), order)
    return builder.bitcast(packed, items.type)


@intrinsic
def pack_lanes(
    _: Any, source: Any, start: Any, chosen: Any, low_bits: Any, target: Any, place: Any
) -> Any:
    """Copy the `chosen` of `source[start : start + LANES]` side by side to `target[place:]`.

    Each item's lowest bit is replaced by its bit of `low_bits`. Up to `LANES` places are written.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, vector = _lanes_at(context, builder, source, args[0], args[1])
        low = builder.bitcast(
            builder.trunc(args[3], ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES)
        )
        cleared = builder.and_(builder.load(address, align=1), vector([-2] * LANES))
        items = builder.or_(cleared, builder.zext(low, vector))
        destination, _ = _lanes_at(context, builder, target, args[4], args[5])
        cursor = builder.bitcast(destination, vector.element.as_pointer())
        width, word = _SHUFFLE_BITS // vector.element.width, args[2].type
        for first in range(0, LANES, width):
            lanes = ir.VectorType(ir.IntType(32), width)(list(range(first, first + width)))
            bits = builder.and_(builder.lshr(args[2], word(first)), word((1 << width) - 1))
            packed = _compress(context, builder, builder.shuffle_vector(items, items, lanes), bits)
            builder.store(packed, builder.bitcast(cursor, packed.type.as_pointer()), align=1)
            cursor = builder.gep(cursor, [builder.ctpop(bits)])

    return types.void(source, types.int64, types.int64, types.int64, target, types.int64), generate
