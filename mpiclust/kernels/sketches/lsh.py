"""Banded hashing: sketches that agree in a band of positions share a bucket, and are compared.

An *entry* is a uint64 with the hash of a row's band above the row's number, so that one plain sort
groups the rows by bucket and orders each bucket by row.
"""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.hashing import GOLDEN, mix
from mpiclust.kernels.sketches.packed import count_differing, marks

ID_BITS = 40
"""A *match* is an int64 with a count of differing positions above a row id of this many bits."""
PLACE_BITS = 32
"""Of a row's number in the entries of a search."""
_PLACE = np.uint64(2**PLACE_BITS - 1)
_TILE, _LANES, _AHEAD, _STRIDE = 256, 8, 8, 16


@kernel
def band_entries(words: Array, places: Array, masks: Array, numbers: Array, bits: int) -> Array:
    """The band is the bits `masks` of the 32-bit words at `places`. Numbers take `bits` bits."""
    out, shift = np.empty(len(words), np.uint64), np.uint64(bits)
    for row in range(len(words)):
        key, start = np.uint64(0), row * words.shape[1]
        simd.prefetch(
            words, start + 4 * _AHEAD * words.shape[1] + (places[0] if len(places) else 0)
        )
        for j in range(len(places)):
            key = (key + np.uint64(simd.item(words, start + places[j]) & masks[j])) * GOLDEN
        out[row] = mix(key) >> shift << shift | np.uint64(numbers[row])
    return out


class Search(NamedTuple):
    """Queries against one rank's rows. Sketches are rows of uint64."""

    queries: Array
    own_ids: Array
    """The id that each query may not match, or -1."""
    rows: Array
    first_id: int
    low: np.uint64
    matches: Array
    """The best of each query so far, ascending."""


@inline
def _insert(matches: Array, query: int, match: int) -> None:
    last = place = matches.shape[1] - 1
    while place > _STRIDE and matches[query, place - _STRIDE] > match:
        place -= _STRIDE
    while place and matches[query, place - 1] > match:
        place -= 1
    if match >= matches[query, last] or (place and matches[query, place - 1] == match):
        return
    for behind in range(last - place):  # unsigned, so that it becomes a memmove
        matches[query, np.uint64(last - behind)] = matches[query, np.uint64(last - behind - 1)]
    matches[query, place] = match


@inline
def _prefetch_row(sketches: Array, entries: Array, at: int) -> None:
    row, width = np.int64(entries[min(at, len(entries) - 1)] & _PLACE), sketches.shape[1]
    for word in range(0, width, 8):
        simd.prefetch(sketches, row * width + word)


@inline
def _compare(search: Search, query: int, tile: Array, ids: Array, count: int) -> None:
    """With `count` rows whose words lie across the lanes of the tile."""
    width, k, low = search.rows.shape[1], search.matches.shape[1], simd.splat(search.low, _LANES)
    for first in range(0, count, _LANES):
        counts = simd.splat(np.uint64(0), _LANES)
        for word in range(width):
            mine = simd.splat(simd.item(search.queries, query * width + word), _LANES)
            difference = mine ^ simd.load(tile, first * width + word * _LANES, _LANES)
            if search.low:
                difference = marks(difference, low)
            counts = counts + simd.bit_count(difference)
        found = simd.reinterpret(counts, np.int64) << simd.splat(np.int64(ID_BITS), _LANES)
        found = found | simd.load(ids, first, _LANES)
        worst = simd.splat(simd.item(search.matches, query * k + k - 1), _LANES)
        better = simd.less_bits(found, worst)
        if better:
            better &= (1 << min(count - first, _LANES)) - 1
            simd.store(ids, _TILE, found)
            while better:
                lane = simd.lowest_bit(better)
                if ids[first + lane] != search.own_ids[query]:
                    _insert(search.matches, query, ids[_TILE + lane])
                better &= better - 1


@inline
def _end_of_bucket(entries: Array, start: int) -> int:
    stop = start + 1
    while stop < len(entries) and entries[stop] <= entries[start] | _PLACE:
        stop += 1
    return stop


@kernel
def search_buckets(search: Search, asking: Array, stored: Array) -> None:
    """Compares the queries and rows that share a key in these sorted entries."""
    width, last = search.rows.shape[1], search.matches.shape[1] - 1
    tile, ids = np.empty(_TILE * width, np.uint64), np.empty(_TILE + _LANES, np.int64)
    open_queries = np.empty(len(asking), np.int64)
    q = start = 0
    while q < len(asking):
        next_q, key = _end_of_bucket(asking, q), asking[q] & ~_PLACE
        while start < len(stored) and stored[start] < key:
            start += 1
        n_open = next_q - q
        for i in range(n_open):
            open_queries[i] = asking[q + i] & _PLACE
            _prefetch_row(search.queries, asking, q + i + _AHEAD)
            _prefetch_row(search.matches, asking, q + i + _AHEAD)
        while n_open and start < len(stored) and stored[start] <= key | _PLACE:
            count = 0
            while count < _TILE and start < len(stored) and stored[start] <= key | _PLACE:
                _prefetch_row(search.rows, stored, start + _AHEAD)
                row = np.int64(stored[start] & _PLACE)
                at = count // _LANES * _LANES * width + count % _LANES
                for word in range(width):
                    tile[np.uint64(at + word * _LANES)] = simd.item(search.rows, row * width + word)
                ids[count] = search.first_id + row
                count, start = count + 1, start + 1
            still_open = 0
            for i in range(n_open):
                _compare(search, open_queries[i], tile, ids, count)
                # A query with k exact copies is done, or many copies would make quadratic work.
                open_queries[still_open] = open_queries[i]
                still_open += search.matches[open_queries[i], last] > ids[count - 1]
            n_open = still_open
        q = next_q


@kernel
def rank_all(search: Search, queries: Array, rows: Array, first: int, most_differing: int) -> None:
    """A counting sort of all rows for each query from `first` on. Sketches are rows of bytes.

    Slower for each row than `search_buckets`, but no slower for many matches than for few.
    """
    counts, places = np.empty(len(rows), np.uint32), np.empty(most_differing + 2, np.int64)
    k, too_many = search.matches.shape[1], most_differing + 1
    for query in range(len(queries)):
        for count in range(len(places)):
            places[count] = 0
        own = search.own_ids[first + query] - search.first_id
        for row in range(len(rows)):
            differing = count_differing(queries, query, rows, row, search.low)
            counts[row] = too_many if row == own or differing > too_many else differing
            places[counts[row]] += 1
        before = 0
        for count in range(too_many):
            size = places[count]
            places[count] = before
            before += size
        places[too_many] = k
        for row in range(len(rows)):
            place = places[counts[row]]
            if place < k:
                places[counts[row]] += 1
                search.matches[first + query, place] = (
                    np.int64(counts[row]) << ID_BITS | search.first_id + row
                )
