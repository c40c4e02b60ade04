"""Lloyd's algorithm as oneDAL distributes it: step 1 on each rank, a reduce, step 2 on the root.

With outliers it is k-means-- (Chawla and Gionis 2013): each iteration leaves out the farthest.
"""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array, float_type_for
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.evaluation import evaluate_nearest
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.fetching import fetch
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.kernels.kmeans.momentum import push_ahead
from mpiclust.kernels.kmeans.stopping import has_converged
from mpiclust.params.kmeans import KMeansParams
from mpiclust.result import Assignment, Solution
from mpiclust.sequential.kmeans.local_step import LocalStep, squares_to, surrogates_of
from mpiclust.sequential.kmeans.master_step import new_centers
from mpiclust.sequential.kmeans.tally import Tally

_MOST_WORK_OF_A_LEAP = 2**22


class _State(NamedTuple):
    """Embedded, in float64."""

    centers: Array
    """Where rows are labelled next; ahead of `means` only with momentum."""
    means: Array
    iterations: int = 0
    converged: bool = False


def run_lloyd(
    rows: Rows, start: Array, params: KMeansParams, comm: Comm, momentum: bool = False
) -> tuple[Solution, Assignment]:
    """From embedded centers."""
    stage = comm.stage("lloyd")
    start = np.array(start, np.float64, order="C")
    state = _State(**stage.saved) if stage.saved else _State(start, start)
    local = LocalStep(rows, state.centers, comm)
    is_plain = not momentum and not params.n_outliers and rows.metric.restore(start) is start
    may_leap = is_plain and comm.size == 1 and not comm.journal and _are_few(rows, len(start))
    with progress.task(
        "Lloyd, to its iteration limit", params.max_iter - state.iterations
    ) as advance:
        while state.iterations < params.max_iter and not state.converged:
            if may_leap:
                centers, count, converged = local.leap(
                    state.centers, params.max_iter - state.iterations, float(params.tol)
                )
                state = _State(centers, centers, state.iterations + count, converged)
                if converged or state.iterations == params.max_iter:
                    break
            tally, candidates = _tally_all_ranks(
                local, state.centers, float(params.n_outliers), comm
            )
            step = partial(_next_state, rows, state, tally, candidates, params.tol, momentum)
            state = comm.on_root(step)
            stage.offer(**state._asdict())
            advance(1)

    with comm.clock.phase("assign"):
        # The objective is that of the centers as they are returned: rounded to the input's type.
        centers = rows.metric.restore(state.means).astype(float_type_for(rows.stored.dtype))
        embedded = rows.metric.embed(centers)
        labels = local.finish(embedded)
        nearest = Nearest(rows, (labels, surrogates_of(rows, embedded, labels)), embedded)
        assignment = evaluate_nearest(nearest, 2, float(params.n_outliers), comm)
    return Solution(centers, iterations=state.iterations), assignment


def _are_few(rows: Rows, k: int) -> bool:
    is_held = isinstance(rows.stored, np.ndarray) and rows.first_read is None
    return is_held and len(rows) * (k + 8) * (rows.n_columns + 8) <= _MOST_WORK_OF_A_LEAP


def _tally_all_ranks(local: LocalStep, centers: Array, z: float, comm: Comm) -> tuple[Tally, Array]:
    """The tally, complete on the root, and a candidate for each empty cluster."""
    rows, tally = local.rows, local.run(centers)
    surrogates, n_outliers = partial(squares_to, centers, local.labels, rows.metric), 0
    if z:
        farthest = farthest_rows(rows, surrogates(), z, comm)
        n_outliers = farthest.count_within(z)
        left_out = np.clip(
            z - (np.cumsum(farthest.weights) - farthest.weights), 0, farthest.weights
        )
        own = np.flatnonzero(rows.owns(farthest.ids) & (left_out > 0))
        tally = tally + -local.tally_of(farthest.ids[own], left_out[own], own < n_outliers)
    tally = comm.reduce(tally, operator.add)
    n_empty = comm.broadcast(len(centers) - int(np.count_nonzero(tally.counts)))
    if not n_empty:
        return tally, centers[:0]
    farthest = farthest_rows(rows, surrogates(), n_outliers + n_empty - 1, comm, by_weight=False)
    # Rows repeat only where there are fewer of them than empty clusters.
    return tally, fetch(rows, np.resize(farthest.ids[n_outliers:], n_empty), comm).points


def _next_state(
    rows: Rows, state: _State, tally: Tally, candidates: Array, tol: float, momentum: bool
) -> _State:
    means, weights = new_centers(tally, candidates)
    means = rows.metric.embed(rows.metric.restore(means))
    converged = has_converged(means, weights, state.centers, 0.0 if len(candidates) else float(tol))
    centers = means
    if momentum and state.iterations and not len(candidates):
        push_ahead(means, state.means.copy(), centers := state.centers.copy(), True)
    return _State(centers, means, state.iterations + 1, converged)
