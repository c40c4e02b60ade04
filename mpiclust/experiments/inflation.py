"""Sources made from other sources. Each row depends on its id alone, so any rank can make it."""

import threading

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.computed import ComputedSource
from mpiclust.data.source import Source
from mpiclust.errors import InputError
from mpiclust.kernels.noise import add_noise, normal_table

PIECE_MEMORY = 2**28
_OUTLIER_RADII = 100


def from_file(source: Source) -> ComputedSource:
    if source.is_sparse or source.has_weights or source.drops_rows:
        raise InputError(
            f"{source.name}: only dense rows without weights or gaps can be resized, shuffled or "
            "given outliers; mpiclust convert --missing drop removes gaps"
        )
    lock = threading.Lock()

    def fill(rows: Array, start: int) -> None:
        with lock:
            rows[:] = source.read(start, start + len(rows))

    dtype = np.result_type(source.dtype, np.float32)
    return ComputedSource(source.name, fill, (source.n_rows, source.n_columns), dtype)


def from_array(name: str, held: Array) -> ComputedSource:
    def fill(rows: Array, start: int) -> None:
        rows[:] = held[start : start + len(rows)]

    return ComputedSource(name, fill, (len(held), held.shape[1]), held.dtype)


def bounding_box(source: Source, comm: Comm) -> Array:
    """The least and the largest value of each column. Ranks share the pass."""
    if not source.n_rows:
        raise InputError(f"{source.name} has no rows")
    own = range(*(source.n_rows * rank // comm.size for rank in (comm.rank, comm.rank + 1)))
    corners = []
    for start, stop in source.pieces(own, PIECE_MEMORY):
        rows = source.read(start, stop)
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            raise InputError(f"{source.locate(start + row, column)} is {rows[row, column]}")
        corners += [rows.min(axis=0), rows.max(axis=0)]
    every = np.array(comm.sum(corners), np.float64)
    return np.array([every.min(axis=0), every.max(axis=0)])


def repeated(source: ComputedSource, n_rows: int, shift: int = 0) -> ComputedSource:
    """Begins at row `shift`, and goes on from row 0 whenever the source ends."""

    def fill(rows: Array, start: int) -> None:
        done = 0
        while done < len(rows):
            at = (start + done + shift) % source.n_rows
            stretch = rows[done : done + source.n_rows - at]
            source.fill(stretch, at)
            done += len(stretch)

    return ComputedSource(source.name, fill, (n_rows, source.n_columns), source.dtype)


def inflated(source: ComputedSource, n_rows: int, scales: Array) -> ComputedSource:
    """The source's rows, then copies of them in turn with noise of these standard deviations."""
    copies, scales = repeated(source, n_rows), scales.astype(np.float32)
    # Inflating twice must not add the same noise twice.
    key = int(np.random.default_rng(source.n_rows).integers(2**63))
    table = normal_table()

    def fill(rows: Array, start: int) -> None:
        copies.fill(rows, start)
        if (originals := max(source.n_rows - start, 0)) < len(rows):
            add_noise(rows[originals:], start + originals, scales, key, table)

    return ComputedSource(source.name, fill, (n_rows, source.n_columns), source.dtype)


def far_points(box: Array, count: int) -> Array:
    """In random directions from the middle of the box, whose half diagonal is the radius."""
    directions = np.random.default_rng(0).standard_normal((count, box.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radius = np.linalg.norm(box[1] - box[0]) / 2 or 1.0
    return box.mean(axis=0) + _OUTLIER_RADII * radius * directions


def outlier_ids(n_rows: int, count: int, placement: str, rng: np.random.Generator) -> Array:
    """Among `n_rows` others. `first` is the adversary's choice: all land in partition 0."""
    if placement == "first":
        return np.arange(count)
    return np.sort(rng.choice(n_rows + count, count, replace=False))


def injected(source: ComputedSource, points: Array, ids: Array) -> ComputedSource:
    """With `points` put between its rows, so that they get these ascending ids."""

    def fill(rows: Array, start: int) -> None:
        first, last = ids.searchsorted((start, start + len(rows))).tolist()
        done = 0
        for before, end in enumerate([*(ids[first:last] - start).tolist(), len(rows)], first):
            source.fill(rows[done:end], start + done - before)
            if end < len(rows):
                rows[end] = points[before]
            done = end + 1

    shape = source.n_rows + len(ids), source.n_columns
    return ComputedSource(source.name, fill, shape, source.dtype)
