"""The weighted sample that `auto` solves."""

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import every_row, fetch
from mpiclust.distributed.common.sampling import draw_by_weight
from mpiclust.distributed.common.sensitivity import sample_by_cost
from mpiclust.distributed.kmeans.seeding import plus_plus

_ROUGH_CENTERS = 32
"""Enough to tell distant rows from the bulk, and few enough for a cheap pass."""
_ROUGH_SAMPLE = 1024


def sample_coreset(
    rows: Rows, size: int, k: int, rng: np.random.Generator, comm: Comm, z: float = 0
) -> Coreset:
    """About `size` points, or all rows if they are hardly more. Complete on the root only."""
    if rows.n_total <= 2 * size:
        if comm.size > 1 or not isinstance(rows.stored, np.ndarray):
            return every_row(rows, comm)
        rows.passes += 1  # the same, but without a copy
        weights = np.ones(len(rows)) if rows.weights is None else np.asarray(rows.weights[:])
        return Coreset(rows.metric.embed(rows.stored), weights, np.arange(len(rows)))
    drawn = fetch(rows, draw_by_weight(rows, _ROUGH_SAMPLE, rng, comm), comm)
    uniform = Rows.of(Coreset(drawn.points, np.ones(len(drawn)), drawn.ids), rows.metric)
    rough = plus_plus(uniform, min(k, _ROUGH_CENTERS), rng, Comm())
    # A distant row that became a rough center would pass for a typical one.
    members = np.bincount(rows.metric.nearest(drawn.points, rough)[0], minlength=len(rough))
    return sample_by_cost(rows, rough[members > 2], lambda squares: squares, size, z, rng, comm)


def outlier_weight_in_sample(rows: Rows, size: int, z: float) -> float:
    """With room for sampling error, since an outlier too many would take a center."""
    if rows.n_total <= 2 * size or z / rows.total_weight * rows.n_total < size:
        return z
    return min(z * (1 + 4 / size**0.5), (z + rows.total_weight) / 2)
