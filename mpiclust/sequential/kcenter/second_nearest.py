"""The radius at which a center serves two witnesses: its surrogate from the second nearest."""

import numpy as np

from mpiclust.arrays import Array, Matrix, dense
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.metrics.base import Metric

_TABLE_SIZE = 2**17


def second_nearest(centers: Array, metric: Metric, witnesses: Array) -> Array:
    step = _TABLE_SIZE // len(witnesses) + 8
    pieces = np.split(centers, range(step, len(centers), step))
    return np.concatenate([_second_least(metric.pairwise(witnesses, some)) for some in pieces])


def least_second_nearest(centers: Matrix, metric: Metric, witnesses: Array) -> float:
    least, step = np.inf, _TABLE_SIZE // max(len(witnesses), centers.shape[1] // 8) + 64
    for at in range(0, centers.shape[0], step):
        some = dense(centers[at : at + step])
        if metric.tile_degree is not None:  # estimates leave few to be measured
            estimates = metric.estimates(some)
            rough = _second_least(estimates.to(witnesses))[: len(some)]
            limit = min(rough.min(), least) * (1 + 3 * estimates.tolerance)
            # An estimate overflows where the witnesses dwarf these centers.
            some = some[(rough <= limit) | np.isinf(rough)]
        least = second_nearest(some, metric, witnesses).min(initial=least)
    return least


@kernel
def _second_least(table: Array) -> Array:
    """Of each column."""
    width = table.shape[1]
    found = np.empty(width + 8)
    for j in range(0, width, 8):
        first = second = simd.splat(np.inf, 8)
        for i in range(len(table)):
            values = simd.load_first(table, i * width + j, width - j, 8)
            second = simd.minimum(second, simd.maximum(first, values))
            first = simd.minimum(first, values)
        simd.store(found, j, second)
    return found[:width]
