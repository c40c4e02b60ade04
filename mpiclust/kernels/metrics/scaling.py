"""Column sums for standardizing, and the shift and scale itself."""

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.sums import two_sum


@inline
def _add(sums: Array, errors: Array, at: int, term: float) -> None:
    """With its rounding error, so that the total does not depend on the order of the terms."""
    sums[at], errors[at] = two_sum(sums[at], errors[at], term)


@kernel
def add_moments(rows: Array, weights: Array, pivot: Array, sums: Array, errors: Array) -> None:
    """Row p of `sums` gains the weighted p-th powers of the offsets from `pivot`, for p = 1, 2."""
    first, first_errors, second, second_errors = sums[1], errors[1], sums[2], errors[2]
    for i in range(rows.shape[0]):
        weight = weights[i] if len(weights) else 1.0
        for j in range(rows.shape[1]):
            offset = rows[i, j] - pivot[j]
            _add(first, first_errors, j, weight * offset)
            _add(second, second_errors, j, weight * offset * offset)


@kernel
def add_sparse_moments(
    values: Array,
    columns: Array,
    pointers: Array,
    weights: Array,
    pivot: Array,
    sums: Array,
    errors: Array,
) -> None:
    """Of the stored values alone, and for p = 0 too."""
    for i in range(len(pointers) - 1):
        for at in range(pointers[i], pointers[i + 1]):
            term, j = weights[i] if len(weights) else 1.0, columns[at]
            for power in range(3):
                _add(sums[power], errors[power], j, term)
                term *= values[at] - pivot[j]


@kernel
def shift_and_scale(values: Array, shifts: Array, factors: Array, out: Array) -> None:
    """Of flat rows. `shifts` and `factors` repeat for several rows, which fills the vectors."""
    for start in range(0, len(values), len(shifts)):
        given, scaled = values[start : start + len(shifts)], out[start : start + len(shifts)]
        for j in range(len(given)):
            scaled[j] = (given[j] - shifts[j]) * factors[j]
