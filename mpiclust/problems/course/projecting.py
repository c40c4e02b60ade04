"""`--project D`: choose the centers in a random projection, then bring them back."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.arrays import Array, float_type_for
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.fetching import fetch_stored
from mpiclust.errors import InputError
from mpiclust.kernels.kmeans.levels import NO_CLUSTER
from mpiclust.metrics.euclidean import Euclidean
from mpiclust.progress import log, task
from mpiclust.result import Answer, Assignment, Solution
from mpiclust.sequential.kmeans.tally import Extents, RunningTally
from mpiclust.sketches.linear import RandomProjection


def in_projection(
    solve: Callable[[Rows, Any, Comm], tuple[Solution, Assignment]],
    rows: Rows,
    params: Any,
    comm: Comm,
) -> Answer:
    """Centers in the input's units. No bound comes with them: none survives the projection."""
    _check(rows, params)
    if params.project >= rows.n_columns:
        if comm.is_root:
            log.warning("the rows have only %d columns, so they are not projected", rows.n_columns)
        return solve(rows, params, comm)
    solution, assignment = solve(_projected(rows, params), params, comm)
    if solution.center_rows is None:
        centers = _means(rows, assignment.labels, len(solution.centers), comm)
    else:
        centers = fetch_stored(rows, solution.center_rows, comm)
    return Solution(centers, solution.center_rows, None, solution.iterations, solution.coreset_size)


def _check(rows: Rows, params: Any) -> None:
    if rows.metric.name not in ("euclidean", "angular"):
        raise InputError(
            f"a projection keeps Euclidean distances and angles, not {rows.metric.name}"
        )
    for name, value in vars(params).items():
        if (isinstance(value, np.ndarray) and value.ndim == 2) or (
            name == "radius" and value is not None
        ):
            raise InputError(f"{name} is in the input's units, so it cannot go with a projection")


def _projected(rows: Rows, params: Any) -> Rows:
    """In float64, which keeps the small differences of float32 rows far from the origin."""
    projection = RandomProjection(params.project, params.random_state % 2**63)
    points = rows.column(np.float64, width=params.project)
    with task("projecting", len(rows)) as advance:

        def project(block: Block) -> None:
            projected = np.empty((len(block), params.project))
            projection.matrix.apply(block.points, projected)
            points[block.span] = projected
            advance(len(block))

        rows.map(project)
    return replace(rows, stored=points, metric=Euclidean())


def _means(rows: Rows, labels: Array, k: int, comm: Comm) -> Array:
    """Of the clusters that have rows."""
    running = RunningTally(rows, k, Extents.joined(rows.map(Extents.of), comm))

    def add(block: Block) -> None:
        nowhere = np.full(len(block), NO_CLUSTER, np.int32)
        running.update(block.points, block.weights, nowhere, labels[block.span])

    rows.map(add)
    tally = comm.allreduce(running.total(), operator.add)
    means = tally.means_and_weights(rows.n_columns)[0][tally.counts > 0]
    return rows.metric.restore(means).astype(float_type_for(rows.stored.dtype))
