"""Centers that exist already. They come first in a solution."""

import re
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.centers import given_centers
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import fetch_stored
from mpiclust.errors import InputError
from mpiclust.result import Solution

NO_ROW = -1


class Fixed(NamedTuple):
    stored: Array
    points: Array
    ids: Array
    """`NO_ROW` for a center that was given as a point."""


def load_fixed(rows: Rows, given: Any, comm: Comm) -> Fixed:
    """From row ids (a list, or text such as `3,17`), points (a 2-D array or a file), or None."""
    if isinstance(given, str) and re.fullmatch(r"[-\d,\s]*", given):
        given = [int(word) for word in re.findall(r"-?\d+", given)]
    if isinstance(given, str | PathLike) or np.ndim(given) > 1:
        stored = comm.on_root(lambda: _checked_points(given, rows))
        ids = np.full(len(stored), NO_ROW)
    else:
        ids = _checked_ids([] if given is None else given, rows.n_total)
        stored = fetch_stored(rows, ids, comm)
    return Fixed(stored, rows.metric.embed(stored), ids)


def solution_with(fixed: Fixed, ids: Array, rows: Rows, comm: Comm, **known: Any) -> Solution:
    centers = np.concatenate([fixed.stored, fetch_stored(rows, ids, comm)])
    return Solution(centers, np.concatenate([fixed.ids, ids]), **known)


def _checked_ids(given: Any, n_rows: int) -> Array:
    ids = np.ravel(given)
    if len(ids) and ids.dtype.kind not in "iu":
        raise InputError(f"fixed must be whole row ids or a 2-D table of points, not {given!r}")
    if (outside := (ids < 0) | (ids >= n_rows)).any():
        raise InputError(f"fixed row {ids[outside][0]} is not among the rows, 0 to {n_rows - 1}")
    return ids.astype(np.int64)


def _checked_points(given: Any, rows: Rows) -> Array:
    if rows.metric.id_columns:
        raise InputError("a precomputed matrix has no coordinates; give fixed centers as row ids")
    points = given_centers(given, "fixed", rows)
    with np.errstate(all="ignore"):
        like_rows = points.astype(rows.stored.dtype)
    return like_rows if (like_rows == points).all() else points
