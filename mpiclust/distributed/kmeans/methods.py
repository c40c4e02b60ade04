"""`lloyd`, the published algorithm, and `auto`, which starts it from a solved coreset."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.kmeans import seeding
from mpiclust.distributed.kmeans.lloyd import run_lloyd
from mpiclust.distributed.kmeans.sample import (
    outlier_weight_in_sample,
    sample_coreset,
)
from mpiclust.params.kmeans import KMeansParams
from mpiclust.result import Answer, Solution
from mpiclust.sequential.kmeans.breathing import solve_kmeans
from mpiclust.sequential.kmeans.distinct import Distinct

Start = Callable[[np.random.Generator], tuple[Array, int | None]]
"""Gives embedded centers, and the size of the coreset that they came from."""

_WIDEST_FOR_A_CORESET = 8192
"""Wider rows are as a rule sparse, and a coreset is dense."""
_MOST_CORESET_VALUES = 2**26


def lloyd(rows: Rows, params: KMeansParams, comm: Comm) -> Answer:
    def start(rng: np.random.Generator) -> tuple[Array, None]:
        if not isinstance(params.init, str):
            return rows.metric.embed(params.init), None
        seed = seeding.BY_NAME.get(params.init, seeding.plus_plus)
        return seed(rows, params.n_clusters, rng, comm), None

    return _best_of_starts(rows, start, params, comm, momentum=False)


def auto(rows: Rows, params: KMeansParams, comm: Comm, least_gain: float = 0) -> Answer:
    if not isinstance(params.init, str) or params.init != "auto":
        return lloyd(rows, params, comm)
    k, n, d = params.n_clusters, rows.n_total, rows.n_columns

    def start(rng: np.random.Generator) -> tuple[Array, int | None]:
        if d > _WIDEST_FOR_A_CORESET:
            return seeding.plus_plus(rows, k, rng, comm), None
        size = max(min(n // 32, 300 * k, _MOST_CORESET_VALUES // d), 40 * k, 2000)
        sample = sample_coreset(rows, size, k, rng, comm, float(params.n_outliers))
        own_rng = np.random.default_rng(rng.integers(2**63))

        def solve() -> tuple[Array, int]:
            coreset = Distinct.of(sample)
            m = len(coreset.weights)
            # A breath is some ten passes over the coreset. Large jobs get a few passes' worth.
            breaths = max(n // (2 * m), min(k - 1, 3))
            z = outlier_weight_in_sample(rows, size, float(params.n_outliers))
            z = min(z, 0.99 * coreset.weights.sum())
            return solve_kmeans(coreset, k, own_rng, z, breaths, least_gain), m

        return comm.on_root(solve)

    return _best_of_starts(rows, start, params, comm, momentum=True)


def _best_of_starts(
    rows: Rows, start: Start, params: KMeansParams, comm: Comm, momentum: bool
) -> Answer:
    best: tuple[float, Solution] | None = None
    for attempt in range(params.n_init):
        stage = comm.stage("start")
        centers, size = (
            (stage.saved["centers"], stage.saved["size"])
            if stage.saved
            else start(np.random.default_rng([params.random_state, attempt]))
        )
        stage.offer(centers=centers, size=size)
        solution, assignment = run_lloyd(rows, centers, params, comm, momentum)
        solution = replace(solution, coreset_size=size)
        if assignment.objective == 0 and not assignment.sizes.all():
            return replace(solution, centers=solution.centers[assignment.sizes > 0])
        if params.n_init == 1:
            return solution, assignment
        if best is None or assignment.objective < best[0]:
            best = assignment.objective, solution
        del assignment  # its columns would double the memory of the next attempt
    assert best is not None
    return best[1]
