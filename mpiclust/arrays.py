"""Names for the kinds of array that pass between modules."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Matrix = Any
"""A C-ordered 2-D array, or a scipy CSR matrix."""


def is_sparse(matrix: object) -> bool:
    # Importing scipy is slow, and nobody holds a sparse matrix without having done so.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(matrix)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if is_sparse(matrix) else matrix


def float_type_for(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The smaller of float32 and float64 that holds the values of `dtype`."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def rows_at(matrix: Matrix, places: Array) -> Matrix:
    """`matrix[places]`. For narrow rows, `take` is several times as fast as indexing."""
    return matrix[places] if is_sparse(matrix) else matrix.take(places, axis=0)


def row_range(matrix: Matrix, span: slice) -> Matrix:
    """`matrix[span]`, without the copy that scipy makes of sparse rows."""
    if not is_sparse(matrix):
        return matrix[span]
    starts = matrix.indptr[span.start : span.stop + 1]
    view, entries = (
        type(matrix)((len(starts) - 1, matrix.shape[1]), dtype=matrix.dtype),
        slice(starts[0], starts[-1]),
    )
    view.data, view.indices, view.indptr = (
        matrix.data[entries],
        matrix.indices[entries],
        starts - starts[0],
    )
    return view
