"""`--standardize`, and the shift that keeps the last digits of very large integers."""

import math
import threading
from collections import defaultdict
from functools import reduce

import numpy as np

from mpiclust.arrays import Array, dense, float_type_for, is_sparse
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.data.source import Source
from mpiclust.distributed.common.fetching import fetch_stored
from mpiclust.errors import InputError
from mpiclust.kernels.metrics.scaling import add_moments, add_sparse_moments
from mpiclust.kernels.sums import two_sum
from mpiclust.metrics.rescaled import (
    LARGEST_EXACT,
    exact_offsets,
    exceeds_float64,
    is_long_integer,
    rescaled,
)
from mpiclust.result import Result

MEANS, SCALES = "column_means", "column_scales"
"""Their names in the result file."""
_UNMOVED_BY_SHIFTS = ("euclidean", "manhattan", "chebyshev")
_ROUNDING = 2.0**-50


def rescale(
    rows: Rows, source: Source, standardize: bool, fitted: Result | None, comm: Comm
) -> None:
    """Gives `rows` a metric in standard deviations, if asked: its own, or those `fitted`."""
    if standardize:
        _standardize(rows, source, fitted, comm)
    elif is_long_integer(rows.stored.dtype) and rows.metric.name in _UNMOVED_BY_SHIFTS:
        _keep_integers_exact(rows, source, comm)


def arrays_of(rows: Rows) -> dict[str, Array]:
    """What a result must hold, so that other rows can be rescaled in the same way."""
    return getattr(rows.metric, "moments", {})


def _standardize(rows: Rows, source: Source, fitted: Result | None, comm: Comm) -> None:
    name = rows.metric.name
    if source.recipe or name not in (*_UNMOVED_BY_SHIFTS, "angular", "function"):
        what = "sketches" if source.recipe else f"the {name} metric"
        raise InputError(f"--standardize does not apply to {what}")
    has_sparse = comm.allreduce(source.is_sparse, max)
    if has_sparse and name not in _UNMOVED_BY_SHIFTS:
        raise InputError(f"--standardize with the {name} metric would make sparse rows dense")
    if fitted and SCALES not in fitted.solution.arrays:
        raise InputError("this model was fitted without standardize; fit it again")
    found = fitted.solution.arrays if fitted else _moments(rows, has_sparse, comm)
    shifts = np.zeros(rows.n_columns) if has_sparse else found[MEANS]
    rows.metric = rescaled(rows.metric, shifts, found[SCALES])
    vars(rows.metric)["moments"] = {MEANS: found[MEANS], SCALES: found[SCALES]}


def _keep_integers_exact(rows: Rows, source: Source, comm: Comm) -> None:
    """Integers beyond 2^53 do not fit a float64, but their differences mostly do."""
    are_large = rows.map(lambda block: exceeds_float64(block.stored), is_pass=False)
    if not comm.allreduce(any(are_large), max):
        return
    origin = _heaviest_row(rows, comm)
    origin[(np.abs(origin) < LARGEST_EXACT / 2) | comm.allreduce(source.is_sparse, max)] = 0

    def check(block: Block) -> None:
        for at in range(0, len(block), step := 2**16 // rows.n_columns + 1):
            integers = dense(block.stored[at : at + step])
            far = np.abs(exact_offsets(integers, origin)) >= LARGEST_EXACT
            if block.weights is not None:
                far[block.weights[at : at + step] == 0] = False
            for row, column in np.argwhere(far)[:1]:
                raise InputError(
                    f"{source.name}: row {block.first_id + at + row}, column {column} is "
                    f"{integers[row, column]}, and its column spans more than 2^53, so distances "
                    "would be rounded; to accept that, pass --dtype float64 or an array of floats"
                )

    rows.map(check, is_pass=False)
    rows.metric = rescaled(rows.metric, origin, np.ones(rows.n_columns))


def _moments(rows: Rows, has_sparse: bool, comm: Comm) -> dict[str, Array]:
    """Weighted means and standard deviations in one pass. A constant column gets scale 1."""
    # Offsets from a row of the data, unlike raw values, do not cancel in the variance.
    pivot, no_shift = _heaviest_row(rows, comm), np.zeros(rows.n_columns)
    by_thread: dict[int, Array] = defaultdict(lambda: np.zeros((2, 3, rows.n_columns)))

    def add(block: Block) -> None:
        stored, (sums, errors) = block.stored, by_thread[threading.get_ident()]
        weights = block.kernel_weights
        if is_sparse(stored):
            parts = stored.data.astype(np.float64), stored.indices, stored.indptr
            add_sparse_moments(*parts, weights, pivot, sums, errors)
        elif is_long_integer(stored.dtype):
            add_moments(exact_offsets(stored, pivot), weights, no_shift, sums, errors)
        else:
            values = np.asarray(stored, float_type_for(stored.dtype))
            add_moments(values, weights, pivot, sums, errors)
        if has_sparse and not is_sparse(stored):  # another rank's rows are
            sums[0] += len(block) if block.weights is None else weights.sum()

    rows.map(add)
    own = reduce(_merged, by_thread.values(), np.zeros((2, 3, rows.n_columns)))
    stored_weight, first, second = comm.allreduce(own, _merged).sum(axis=0) / rows.total_weight
    if has_sparse:
        zeros = 1 - stored_weight
        first, second = first - zeros * pivot, second + zeros * pivot**2
    variances = second - first**2
    scales = np.sqrt(np.where(variances > _ROUNDING * second, variances, 1))
    return {MEANS: pivot + first, SCALES: scales}


def _merged(one: Array, other: Array) -> Array:
    """Of sums and their rounding errors."""
    return np.stack(two_sum.py_func(one[0], one[1] + other[1], other[0]))  # type: ignore[attr-defined]


def _heaviest_row(rows: Rows, comm: Comm) -> Array:
    """The first of them, as float64."""

    def best(block: Block) -> tuple[float, int]:
        at = 0 if block.weights is None else int(block.weights.argmax())
        return -1 if block.weights is None else -block.weights[at], block.first_id + at

    own = min(rows.map(best, is_pass=False), default=(math.inf, 0))
    row = comm.allreduce(own, min)[1]
    return fetch_stored(rows, np.array([row]), comm)[0].astype(np.float64)
