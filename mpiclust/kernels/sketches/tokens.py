"""Finding words in UTF-8, and hashing words, other tokens and shingles."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.hashing import GOLDEN, mix

# Functions of CPython's stable interface, with pointers as integers.
_take_gil = types.ExternalFunction("PyGILState_Ensure", types.intc())
_release_gil = types.ExternalFunction("PyGILState_Release", types.void(types.intc))
_list_item = types.ExternalFunction("PyList_GetItem", types.intp(types.intp, types.intp))
_utf8_of = types.ExternalFunction("PyUnicode_AsUTF8AndSize", types.intp(types.intp, types.intp))
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


@intrinsic
def _eight_bytes_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(types.uint64).as_pointer()
        return builder.load(builder.inttoptr(values[0], pointer), align=1)

    return types.uint64(types.intp), generate


@inline
def _fold(address: int, length: int) -> np.uint64:
    """Bytes as one number, which `shingles` mixes. Reads on to the next multiple of 8 bytes."""
    value = np.uint64(length) * GOLDEN
    while length > 8:
        value = mix(value + _eight_bytes_at(address))
        address, length = address + 8, length - 8
    if length == 0:
        return value
    return value + (_eight_bytes_at(address) << np.uint64(64 - 8 * length))


@kernel
def fold_spans(data: Array, spans: Array) -> Array:
    """A number for each (start, stop) of the bytes, which must go on for 7 more."""
    out, first = np.empty(len(spans), np.uint64), np.intp(data.ctypes.data)
    for i in range(len(spans)):
        out[i] = _fold(first + spans[i, 0], spans[i, 1] - spans[i, 0])
    return out


@kernel
def fold_strings(list_of_lists: int, ends: Array, out: Array) -> bool:
    """`fold_spans` of Python strings where they lie, which spares joining them.

    Takes the `id` of the outer list. Returns False on meeting anything but encodable strings.
    """
    length = np.zeros(1, np.intp)
    gil, done = _take_gil(), 0
    for row in range(len(ends)):
        tokens, start = _list_item(list_of_lists, row), done
        while done < ends[row]:
            token = _list_item(tokens, done - start)
            text = _utf8_of(token, np.intp(length.ctypes.data)) if token else 0
            if not text:
                _clear_error()
                _release_gil(gil)
                return False
            out[done] = _fold(text, length[0])  # aligned, so the last read stays in its page
            done += 1
    _release_gil(gil)
    return True


@inline
def _bytes_within(block: Any, first: int, count: int) -> int:
    return simd.less_bits(block - simd.splat(np.uint8(first), 64), simd.splat(np.uint8(count), 64))


@inline
def _wide_space_length(data: Array, at: int) -> int:
    """The bytes of the white space beyond ASCII that starts here, or 0."""
    if data[at] == 0xC2:
        return 2 if data[at + 1] == 0x85 or data[at + 1] == 0xA0 else 0
    code = (data[at] & 15) << 12 | (data[at + 1] & 63) << 6 | data[at + 2] & 63
    others = (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    found = 0x2000 <= code <= 0x200A
    for other in others:
        found |= code == other
    return 3 if found else 0


@kernel
def find_words(data: Array, edges: Array) -> int:
    """Counts the words that `str.split` finds, and lists their starts and stops in turn.

    `data` ends in 64 spaces or more.
    """
    count, last_was_space, carried = 0, 1, 0
    for start in range(0, len(data) - 63, 64):
        block = simd.load(data, start, 64)
        spaces = _bytes_within(block, 9, 5) | _bytes_within(block, 28, 5) | carried
        leads, carried = _bytes_within(block, 0xC2, 1) | _bytes_within(block, 0xE1, 3), 0
        while leads:
            bit = simd.lowest_bit(leads)
            ones = (1 << _wide_space_length(data, start + bit)) - 1
            spaces |= ones << bit
            carried |= ones >> 1 >> (63 - bit)
            leads &= leads - 1
        changes = spaces ^ (spaces << 1 | last_was_space)
        last_was_space = spaces >> 63 & 1
        while changes:
            edges[np.uint64(count)] = start + simd.lowest_bit(changes)
            count += 1
            changes &= changes - 1
    return count // 2


@kernel
def shingles(tokens: Array, ends: Array, length: int, key: int) -> tuple[Array, Array]:
    """A seeded 32-bit hash of each run of `length` folded tokens, and where each row's end.

    A row with fewer tokens, but some, is one run. `tokens` is overwritten.
    """
    hashes = np.empty(len(tokens), np.uint32)
    for i in range(len(tokens)):
        tokens[i] = mix(tokens[i] ^ np.uint64(key))
        hashes[i] = tokens[i] >> np.uint64(32)
    if length == 1:
        return hashes, ends
    oldest_factor = np.uint64(1)
    for _ in range(length):
        oldest_factor *= GOLDEN
    new_ends, start, count = np.empty_like(ends), 0, 0
    for row in range(len(ends)):
        rolling = np.uint64(0)
        for i in range(start, ends[row]):
            rolling = rolling * GOLDEN + simd.item(tokens, i)
            if i - start >= length:
                rolling -= oldest_factor * simd.item(tokens, i - length)
            if i - start + 1 >= length or i + 1 == ends[row]:
                hashes[np.uint64(count)] = mix(rolling) >> np.uint64(32)
                count += 1
        new_ends[row], start = count, ends[row]
    return hashes[:count], new_ends
