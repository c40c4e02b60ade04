"""Euclidean distances from CSR rows, by |x|^2 - 2xc + |c|^2.

float32 picks the centers that may be nearest, and float64 measures those. Where that cancels too
much, or cannot call a tie, the one row is spread out and measured with `squared_distance`, so
that labels equal those of the same rows stored dense.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.euclidean import squared_distance
from mpiclust.kernels.listing import append_set_bits

_MANY, _FEW = 64, 16
_WIDEST_TIE_CHECK = 1024
"""Wider rows, such as texts, tie with many centers; those ties are left to the formula."""
_WORST_PRECISION = 1e-10


class Csr(NamedTuple):
    values: Array
    columns: Array
    starts: Array


class SparseFrame(NamedTuple):
    centers: Array
    norms: Array
    scale: float
    """A power of two that keeps squares within float32."""
    by_column: Array
    """d x (k padded) float32: -2 times the scaled centers, so that an entry reads one stretch."""
    scaled_norms: Array


def csr_of(matrix: Any) -> Csr:
    """With one set of index types, whichever scipy chose."""
    columns, starts = np.require(matrix.indices, np.int32, "W"), matrix.indptr.astype(np.int64)
    return Csr(np.require(matrix.data, requirements=["C", "W"]), columns, starts)


def sparse_frame_of(centers: Array) -> SparseFrame:
    centers = np.require(centers, np.float64, ["C", "W"])
    k, d = centers.shape
    norms, padded = np.einsum("ij,ij->i", centers, centers), -(-k // _FEW) * _FEW
    scale = 2.0 ** min(20 - math.frexp(norms.max())[1] // 2, 500)
    by_column, scaled_norms = aligned_empty((d, padded), np.float32), np.empty(padded, np.float32)
    by_column[:, k:], scaled_norms[:k], scaled_norms[k:] = 0, norms * scale * scale, np.inf
    _lay_out(centers, -2 * scale, by_column)
    return SparseFrame(centers, norms, scale, by_column, scaled_norms)


@kernel
def _lay_out(centers: Array, factor: float, by_column: Array) -> None:
    for first in range(0, centers.shape[1], 64):
        for j in range(len(centers)):
            for f in range(first, min(first + 64, centers.shape[1])):
                by_column[f, j] = factor * centers[j, f]


@inline
def _norm(csr: Csr, row: int) -> float:
    norm = 0.0
    for at in range(csr.starts[row], csr.starts[row + 1]):
        norm += np.float64(simd.item(csr.values, at)) ** 2
    return norm


def _stretch_scorer(lanes: int) -> Any:
    @inline
    def score(frame: SparseFrame, csr: Csr, row: int, j: int, scores: Array) -> None:
        total = simd.load(frame.scaled_norms, j, lanes)
        for at in range(csr.starts[row], csr.starts[row + 1]):
            value = simd.splat(np.float32(simd.item(csr.values, at) * frame.scale), lanes)
            stretch = simd.load(
                frame.by_column, simd.item(csr.columns, at) * len(scores) + j, lanes
            )
            total = simd.fma(value, stretch, total)
        simd.store(scores, j, total)

    return score


_score_many, _score_few = _stretch_scorer(_MANY), _stretch_scorer(_FEW)


@inline
def _list_contenders(
    frame: SparseFrame, csr: Csr, row: int, norm: float, scores: Array, listed: Array
) -> tuple[int, float, float]:
    """Their number, and bounds on squared distances: above the nearest, and below any other."""
    k, scaled = len(frame.norms), norm * frame.scale**2
    if scaled > 2.0**100:
        for j in range(k):
            listed[j] = j
        return k, np.inf, np.inf
    whole = len(scores) & -_MANY
    for j in range(0, whole, _MANY):
        _score_many(frame, csr, row, j, scores)
    for j in range(whole, len(scores), _FEW):
        _score_few(frame, csr, row, j, scores)
    least = others = infinite = simd.splat(np.float32(np.inf), 8)
    for j in range(0, k, 8):
        least = simd.minimum(least, simd.load(scores, j, 8))
    share = (csr.starts[row + 1] - csr.starts[row] + 8) * 2.0**-21
    best = simd.lane_min(least)
    error = share * (2 * scaled + abs(best + scaled)) + 2.0**-100
    limit, count = simd.splat(np.float32(best + 3 * error if share < 0.1 else np.inf), 8), 0
    for j in range(0, k, 8):
        values = simd.load(scores, j, 8)
        count = append_set_bits(simd.less_bits(values, limit), j, listed, count)
        others = simd.minimum(others, simd.where_less(values, limit, infinite, values))
    below = (simd.lane_min(others) + scaled) * max(1 - share, 0.5) - error
    return count, (best + scaled + error) / frame.scale**2, below / frame.scale**2


@inline
def _by_formula(frame: SparseFrame, csr: Csr, row: int, norm: float, j: int) -> tuple[float, float]:
    """A squared distance, and a bound on its rounding error."""
    dot, first = 0.0, j * frame.centers.shape[1]
    for at in range(csr.starts[row], csr.starts[row + 1]):
        dot += simd.item(csr.values, at) * simd.item(
            frame.centers, first + simd.item(csr.columns, at)
        )
    error = (csr.starts[row + 1] - csr.starts[row] + 64) * 2.0**-52 * (norm + frame.norms[j])
    return norm + frame.norms[j] - 2 * dot, error


@inline
def _when_spread(frame: SparseFrame, csr: Csr, row: int, j: int, zeros: Array) -> float:
    for at in range(csr.starts[row], csr.starts[row + 1]):
        zeros[0, csr.columns[at]] = csr.values[at]
    value = squared_distance(zeros, 0, frame.centers, j)
    for at in range(csr.starts[row], csr.starts[row + 1]):
        zeros[0, csr.columns[at]] = 0
    return value


@inline
def _measure(frame: SparseFrame, csr: Csr, row: int, norm: float, j: int, zeros: Array) -> float:
    value, error = _by_formula(frame, csr, row, norm, j)
    return _when_spread(frame, csr, row, j, zeros) if error > value * _WORST_PRECISION else value


@kernel
def search_rows(
    frame: SparseFrame, csr: Csr, rows: Array, measure: bool
) -> tuple[Array, Array, Array]:
    """For the listed rows: labels, squared distances, and at most the gap to a second center.

    Unless told to `measure`, it may give only an upper bound on a distance.
    """
    d = frame.centers.shape[1]
    labels, values, gaps = np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows))
    scores = np.empty(len(frame.scaled_norms), np.float32)
    listed, zeros = np.empty(len(scores) + 8, np.int32), np.zeros((1, d))
    for i, row in enumerate(rows):
        norm, best, label = _norm(csr, row), np.inf, 0
        count, above, second = _list_contenders(frame, csr, row, norm, scores, listed)
        if count == 1 and not measure:
            count, best, label = 0, above, listed[0]
        for j in listed[:count]:
            value = _measure(frame, csr, row, norm, j, zeros)
            if abs(value - best) < 4 * _WORST_PRECISION * value and d <= _WIDEST_TIE_CHECK:
                best = _when_spread(frame, csr, row, label, zeros)
                value = _when_spread(frame, csr, row, j, zeros)
            second = min(second, max(best, value))
            if value < best:
                best, label = value, j
        labels[i], values[i] = label, best
        gaps[i] = math.sqrt(max(second, 0.0)) * (1 - 1e-9) - math.sqrt(best)
    return labels, values, gaps


@kernel
def fill_pairwise(frame: SparseFrame, csr: Csr, out: Array) -> None:
    zeros = np.zeros((1, frame.centers.shape[1]))
    for row in range(len(out)):
        norm = _norm(csr, row)
        for j in range(len(frame.centers)):
            out[row, j] = _measure(frame, csr, row, norm, j, zeros)
