"""Many of Lloyd's iterations in one call, for rows so few that Python's cost would dominate."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.kmeans import levels
from mpiclust.kernels.kmeans.stopping import has_converged
from mpiclust.kernels.search.frame import frame_on
from mpiclust.kernels.search.grid import grid_around
from mpiclust.kernels.search.nearest import search_batch
from mpiclust.kernels.search.workspace import BATCH, Workspace


@kernel
def iterate(
    points: Array,
    weights: Array,
    sample: Array,
    work: Workspace,
    sums: levels.Sums,
    centers: Array,
    most: int,
    tol: float,
) -> tuple[Array, int, bool]:
    """The centers, the iterations made, and whether they converged. `sums` start as zeros.

    It stops short of an iteration that leaves a cluster empty.
    """
    before, after = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    for i in range(len(points)):
        before[i] = levels.NO_CLUSTER
    for iteration in range(most):
        frame = frame_on(grid_around(centers, sample), centers)
        for start in range(0, len(points), BATCH):
            count = min(BATCH, len(points) - start)
            for i in range(count):
                work.found.rows[i] = start + i
            search_batch(frame, points, work.unrounded, work, count)
            for i in range(count):
                after[np.uint64(start + i)] = work.found.labels[i]
        levels.move_rows(points, weights, levels.changed_rows(before, after), before, after, sums)
        for count in sums.counts:
            if count == 0:
                return centers, iteration, False
        means, sizes = levels.means_of(sums.counts, sums.weights, sums.points, points.shape[1])
        if has_converged(means, sizes, centers, tol):
            return means, iteration + 1, True
        centers, before, after = means, after, before
    return centers, most, False
