"""k-means on the coreset of Mazzetto, Pietracaprina and Pucci."""

from dataclasses import replace

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.kmeans.lloyd import run_lloyd
from mpiclust.distributed.medians.mazzetto import ball_coreset
from mpiclust.errors import InputError
from mpiclust.params.kmeans import KMeansParams
from mpiclust.result import Assignment, Solution
from mpiclust.sequential.kmeans.breathing import solve_kmeans
from mpiclust.sequential.kmeans.distinct import Distinct
from mpiclust.sequential.medians.instance import Goal


def coreset(rows: Rows, params: KMeansParams, comm: Comm) -> tuple[Solution, Assignment]:
    """With `refine`, Lloyd goes on from there on all rows."""
    params.refuse_settings("n_init", *(() if params.refine else ("max_iter", "tol")))
    if not isinstance(params.init, str) or params.init != "auto":
        raise InputError("init does not apply to method coreset")
    k, z = params.n_clusters, float(params.n_outliers)
    union, facts = ball_coreset(rows, Goal(k, power=2, z=z), params, comm)

    def master_step() -> tuple[Array, int]:
        rng = np.random.default_rng(params.random_state)
        return solve_kmeans(Distinct.of(union), k, rng, z), len(union)

    centers, size = comm.on_root(master_step)
    lloyd = params if params.refine else replace(params, max_iter=0)
    solution, assignment = run_lloyd(rows, centers, lloyd, comm)
    return replace(solution, coreset_size=size, facts=solution.facts | facts), assignment
