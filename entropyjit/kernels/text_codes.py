"""Number the distinct values of an Arrow column of text, in place and without branching on it.

Three words, from the start, middle and end, hold a value of up to 24 bytes. So most values are
hashed and compared without a loop, which is where Arrow's own hashing loses its time.
"""

from typing import Any, NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Ints, Record, Records, record_type
from entropyjit.kernels.runtime.intrinsics import load_integer, select, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine

# A row is described by this many bytes: an offset of 4 or 8, or a view.
_SHORT_OFFSET, _LONG_OFFSET, _VIEW = 4, 8, 16
KEY = record_type(length=np.int64, first=np.int64, middle=np.int64, last=np.int64)

_BYTE, _I32, _I64 = np.uint8(0), np.int32(0), np.int64(0)
_WORD, _KEY_BYTES, _MOST_INLINE_BYTES = 8, 24, 12
# A larger dictionary would outgrow the cache.
_MOST_VALUES, _MOST_BYTES, _N_SLOTS, _HASH_SHIFT = 1 << 14, 1 << 20, 1 << 16, 48
# These keep the bytes of a word that belong to a value, by its length plus one.
_MASKS = np.array([0, *((1 << 8 * length) - 1 for length in range(_WORD)), -1])
_MIX, _OTHER_MIX = -0x61C8864680B583EB, 0x2545F4914F6CDD1D


class TextChunk(NamedTuple):
    width: int
    rows: int  # the address of the first row's offset or view
    buffers: Ints  # the addresses of the text; of a chunk with offsets, then that of its end
    validity: Ints  # a bitmap, or empty if no row is null
    first_bit: int


class Dictionary(NamedTuple):
    table: Ints  # a hash table of codes plus one
    keys: Records  # by code plus one; the first matches no value
    offsets: Ints
    text: Ints
    n_values: Ints  # one number


class _Key(NamedTuple):
    length: int
    first: int
    middle: int
    last: int


def new_dictionary() -> Dictionary:
    keys, offsets = np.empty(_MOST_VALUES + 1, KEY), np.empty(_MOST_VALUES + 1, np.int64)
    keys[0], offsets[0] = -2, 0
    table, text = np.zeros(_N_SLOTS, np.uint16), np.empty(_MOST_BYTES, np.uint8)
    return Dictionary(table, keys, offsets, text, np.zeros(1, np.int64))


@inline
def _locate(chunk: TextChunk, width: int, text: int, row: int) -> tuple[int, int]:
    """Return a value's address and length, the latter -1 for null."""
    place, is_valid = chunk.rows + row * width, True
    if len(chunk.validity):
        bit = chunk.first_bit + row
        is_valid = chunk.validity[unsigned(bit >> 3)] >> (bit & 7) & 1 != 0
    if width == _VIEW:
        length = select(is_valid, load_integer(place, 0, _I32), -1)
        is_inline = length <= _MOST_INLINE_BYTES
        buffer = chunk.buffers[unsigned(select(is_inline, _I64, load_integer(place, 8, _I32)))]
        return select(is_inline, place + 4, buffer + load_integer(place, 12, _I32)), length
    start, stop = load_integer(place, 0, _I32), load_integer(place, 4, _I32)
    if width == _LONG_OFFSET:
        start, stop = load_integer(place, 0, _I64), load_integer(place, 8, _I64)
    return text + start, select(is_valid, stop - start, -1)


@inline
def _key(address: int, length: int, last_word: int) -> _Key:
    """Read a value's three words. Near the end of the text, no byte past the value is touched."""
    if address > last_word and length < _WORD:
        word, place = 0, length
        while place > 0:
            word, place = word << 8 | load_integer(address, place - 1, _BYTE), place - 1
        return _Key(length, word, word, word)
    mask, last = _MASKS[unsigned(min(length, _WORD) + 1)], max(length - _WORD, 0)
    return _Key(
        length,
        load_integer(address, 0, _I64) & mask,
        load_integer(address, last >> 1, _I64) & mask,
        load_integer(address, last, _I64) & mask,
    )


@inline
def _hash(key: _Key) -> int:
    return (key.first + key.length + (key.last >> 7)) * _MIX + key.middle * _OTHER_MIX


@inline
def _differs(key: _Key, other: Record) -> bool:
    ends = key.first ^ other.first | key.last ^ other.last
    return key.length ^ other.length | key.middle ^ other.middle | ends != 0


@routine
def _find_or_add(address: int, key: _Key, found: Dictionary) -> int:
    """Return any value's code, or -1 if it is new and the dictionary is full."""
    text, length, mixed = np.int64(found.text.ctypes.data), key.length, _hash(key)
    inner_stop = length - _WORD if length > _KEY_BYTES else 0
    for place in range(_WORD, inner_stop, _WORD):
        mixed = (mixed ^ mixed >> 32) * _MIX + load_integer(address, place, _I64)
    slot = (mixed * _MIX if length > _KEY_BYTES else mixed) >> _HASH_SHIFT & _N_SLOTS - 1
    while found.table[slot]:
        code = np.int64(found.table[slot])
        difference = int(_differs(key, found.keys[code]))
        other = text + found.offsets[code - 1]
        for place in range(_WORD, 0 if difference else inner_stop, _WORD):
            difference |= load_integer(address, place, _I64) ^ load_integer(other, place, _I64)
        if difference == 0:
            return int(code) - 1
        slot = slot + 1 & _N_SLOTS - 1
    code = found.n_values[0]
    if code + 1 == len(found.keys) or found.offsets[code] + length > len(found.text):
        return -1
    for place in range(length):
        found.text[found.offsets[code] + place] = load_integer(address, place, _BYTE)
    found.table[slot] = found.n_values[0] = code + 1
    found.offsets[code + 1], own = found.offsets[code] + max(length, 0), found.keys[code + 1]
    own.length, own.first, own.middle, own.last = key
    return code


@inline
def _number(chunk: TextChunk, width: int, found: Dictionary, codes: Ints) -> bool:
    text, last_word = chunk.buffers[0], chunk.buffers[len(chunk.buffers) - 1] - _WORD
    for row in range(len(codes)):
        address, length = _locate(chunk, width, text, row)
        key = _key(address, length, address if width == _VIEW else last_word)
        code = np.int64(found.table[unsigned(_hash(key) >> _HASH_SHIFT & _N_SLOTS - 1)])
        codes[row] = code - 1
        if _differs(key, found.keys[unsigned(code)]) | (length > _KEY_BYTES):
            codes[row] = _find_or_add(address, key, found)
            if codes[row] < 0:
                return False
    return True


@kernel
def number_texts(chunk_fields: Any, dictionary_fields: Any, codes: Ints) -> bool:
    """Give each row its value's place in the dictionary, or return False if that is too small.

    Null is a value, of length -1. A constant width gives each layout a loop of its own.
    """
    chunk, found = TextChunk(*chunk_fields), Dictionary(*dictionary_fields)
    if chunk.width == _VIEW:
        return _number(chunk, _VIEW, found, codes)
    if chunk.width == _LONG_OFFSET:
        return _number(chunk, _LONG_OFFSET, found, codes)
    return _number(chunk, _SHORT_OFFSET, found, codes)
