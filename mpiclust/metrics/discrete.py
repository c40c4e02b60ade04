"""Hamming and Jaccard distance, as scipy defines them. Rows of 0 and 1 are searched as bits."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.kernels import distance
from mpiclust.kernels.metrics import bit_search, bits, tiles
from mpiclust.kernels.metrics.bits import DifferingBits, UnsharedBits
from mpiclust.kernels.metrics.columnwise import ShareOfMismatches
from mpiclust.metrics.base import Estimates, Improve, Metric, exact_estimates, in_dense_pieces

_LARGEST_EXACT_FLOAT32 = 2**24


class Hamming(Metric):
    """The share of columns that differ. Integers stay integers, so that large ones stay apart."""

    name = "hamming"
    compiled = ShareOfMismatches()

    def embed(self, rows: Matrix) -> Matrix:
        if rows.dtype.kind == "f":
            return super().embed(rows)
        if is_sparse(rows):
            return rows.astype(np.uint8) if rows.dtype == bool else rows
        return np.ascontiguousarray(rows.view(np.uint8) if rows.dtype == bool else rows)

    def search(self, centers: Array, first_label: int = 0) -> Improve:
        by_scanning = super().search(centers, first_label)
        as_floats, as_words = _in_float32(centers), _packed(centers)
        by_bits = as_words is not None and _bit_search(as_words, centers.shape[1], first_label)

        def improve(points: Array, labels: Array, surrogates: Array) -> None:
            if by_bits and (words := _packed(points)) is not None:
                by_bits(words, labels, surrogates)
            elif as_floats is not None and (floats := _in_float32(points)) is not None:
                tile, found = tiles.empty_tiles(floats, 1), (first_label, labels, surrogates)
                tiles.improve(self.compiled, floats, as_floats, tile, 0.0, *found)
            else:
                by_scanning(points, labels, surrogates)

        return in_dense_pieces(improve)

    def estimates(self, points: Array) -> Estimates:
        words = _packed(points)
        if words is None:
            return super().estimates(points)
        return _on_bits(DifferingBits(points.shape[1]), words)


class Jaccard(Metric):
    """A row is the set of its non-zero columns."""

    name = "jaccard"
    compiled = UnsharedBits()

    def embed(self, rows: Matrix) -> Matrix:
        members = rows != 0
        return members.astype(np.uint8) if is_sparse(rows) else members.view(np.uint8)

    def search(self, centers: Array, first_label: int = 0) -> Improve:
        by_bits = _bit_search(_packed(centers), 0, first_label)
        return in_dense_pieces(lambda points, *found: by_bits(_packed(points), *found))

    def estimates(self, points: Array) -> Estimates:
        return _on_bits(self.compiled, _packed(points))


def _bit_search(centers: Array, n_bits: int, first_label: int) -> Improve:
    """Of packed rows: by Hamming distance among `n_bits`, or by Jaccard distance if that is 0."""
    if max(len(centers), 32 * centers.shape[1]) >= bit_search.LIMIT:
        compiled = DifferingBits(n_bits) if n_bits else UnsharedBits()
        return lambda words, *found: distance.improve_by_scanning(
            compiled, words.view(np.uint64), centers.view(np.uint64), first_label, *found
        )
    sizes = np.bitwise_count(centers.view(np.uint64)).sum(axis=1, dtype=np.int64)
    known = bit_search.tables_of(centers), sizes, n_bits
    return lambda words, *found: bit_search.improve(
        words, *known, tiles.empty_tiles(words, 4), first_label, *found
    )


def _on_bits(compiled: DifferingBits | UnsharedBits, words: Array) -> Estimates:
    return exact_estimates(compiled, words.view(np.uint64), lambda c: _packed(c).view(np.uint64))


def _packed(rows: Array) -> Any:
    """An even number of int32 words a row; None unless all values are 0 or 1."""
    if rows.dtype != np.uint8:
        is_one = rows == 1
        if not (is_one | (rows == 0)).all():
            return None
        rows = is_one.view(np.uint8)
    words = np.zeros((len(rows), -(-rows.shape[1] // 64) * 2), np.int32)
    return words if bits.pack(np.ascontiguousarray(rows), words) else None


def _in_float32(rows: Array) -> Array | None:
    """None if that would change a value."""
    if np.can_cast(rows.dtype, np.float32):
        return rows.astype(np.float32, copy=False)
    if max(float(rows.max(initial=0)), -float(rows.min(initial=0))) > _LARGEST_EXACT_FLOAT32:
        return None
    floats = rows.astype(np.float32)
    return floats if rows.dtype.kind != "f" or (floats == rows).all() else None
