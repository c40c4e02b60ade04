"""`--missing drop`.

A row with a missing value keeps its place, so that ids and labels stay aligned with the input.
It gets weight -0.0: algorithms pass over it like any row of weight 0, and the sign tells it apart.
"""

from typing import TYPE_CHECKING

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.comm.collectives import Comm
from mpiclust.result import Assignment

if TYPE_CHECKING:  # which would load numba for `info` and `convert`
    from mpiclust.data.rows import Block, Rows

DROPPED = -2
"""The label of such a row."""
_FILLER = 1
"""A value that every metric accepts."""
_STEP_VALUES = 2**18


def drop_incomplete(rows: Matrix, weights: Array | None) -> Array:
    """Overwrites the rows that have a missing value or weight, and returns the new weights."""
    weights = np.ones(rows.shape[0]) if weights is None else weights + 0.0  # clears a user's -0.0
    incomplete = np.isnan(weights) | incomplete_rows(rows)
    if is_sparse(rows):
        rows.data[np.isnan(rows.data)] = _FILLER
    else:
        rows[incomplete] = _FILLER
    weights[incomplete] = -0.0
    return weights


def incomplete_rows(rows: Matrix) -> Array:
    incomplete = np.zeros(rows.shape[0], bool)
    if is_sparse(rows):
        gaps = np.flatnonzero(np.isnan(rows.data))
        incomplete[np.searchsorted(rows.indptr, gaps, "right") - 1] = True
    elif rows.dtype.kind == "f" and rows.size:
        for at in range(0, len(rows), step := _STEP_VALUES // rows.shape[1] + 1):
            incomplete[at + np.flatnonzero(np.isnan(rows[at : at + step])) // rows.shape[1]] = True
    return incomplete


def is_dropped(weights: Array) -> Array:
    """Of rows whose weights have been checked."""
    return np.signbit(weights)


def mark_dropped(rows: Rows, assignment: Assignment, comm: Comm) -> int:
    """Gives dropped rows their label and no distance, and counts those of all ranks."""

    def mark(block: Block) -> int:
        assert block.weights is not None
        dropped = np.flatnonzero(is_dropped(block.weights))
        assignment.labels[block.span][dropped] = DROPPED
        assignment.distances[block.span][dropped] = np.nan
        return len(dropped)

    return comm.sum(sum(rows.map(mark, is_pass=False)))
