"""A metric on shifted and scaled columns. Rows and centers stay in the input's units."""

import copy
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, float_type_for, is_sparse
from mpiclust.kernels.metrics.scaling import shift_and_scale
from mpiclust.metrics.base import Metric

LARGEST_EXACT = 2**53
"""Up to here, a float64 holds every integer."""
_RUN_VALUES = 256
_LOW_BITS = 2**11 - 1
"""What a 64-bit integer has beyond the 53 bits of a float64."""


def rescaled(metric: Metric, shifts: Array, scales: Array) -> Metric:
    """Sparse rows are only scaled, so their `shifts` must be zeros."""
    repeats = _RUN_VALUES // len(shifts) + 1
    factors = 1 / scales
    run_shifts, run_factors = np.tile(shifts, repeats), np.tile(factors, repeats)

    def embed(rows: Matrix) -> Matrix:
        dtype = float_type_for(rows.dtype)
        if is_sparse(rows):
            values = (rows.data * factors[rows.indices]).astype(dtype)
            return metric.embed(type(rows)((values, rows.indices, rows.indptr), shape=rows.shape))
        if is_long_integer(rows.dtype):
            return metric.embed(exact_offsets(rows, shifts) * factors)
        out = np.empty(rows.shape, dtype)
        shift_and_scale(np.asarray(rows, dtype).ravel(), run_shifts, run_factors, out.ravel())
        return metric.embed(out)

    twin: Any = copy.copy(metric)
    twin.embed = embed
    twin.restore = lambda points: metric.restore(points) * scales + shifts
    return twin


def is_long_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def exceeds_float64(integers: Matrix) -> bool:
    values = integers.data if is_sparse(integers) else integers
    return max(-int(values.min(initial=0)), int(values.max(initial=0))) > LARGEST_EXACT


def exact_offsets(integers: Array, origin: Array) -> Array:
    """`integers - origin` as float64, without rounding the integers first."""
    low = integers & _LOW_BITS
    return ((integers - low) - origin) + low
