"""`--refine` after a streaming method: the batch improvement step, in further passes."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import fetch_stored
from mpiclust.distributed.kcenter import auto as kcenter
from mpiclust.distributed.kmeans.lloyd import run_lloyd
from mpiclust.distributed.medians.auto import sample_for
from mpiclust.distributed.medians.improvement import improve
from mpiclust.distributed.medians.methods import goal_of
from mpiclust.result import Solution


def refined(rows: Rows, solution: Solution, params: Any, comm: Comm) -> Solution:
    solution = replace(solution, facts={})  # which were of the centers as they are now
    if params.problem_name == "kcenter":
        bounded = replace(solution, lower_bound=solution.lower_bound or 0.0)
        return kcenter.refined(rows, bounded, params, comm)
    if params.problem_name == "kmeans":
        found, _ = run_lloyd(rows, rows.metric.embed(solution.centers), params, comm, momentum=True)
        return replace(solution, centers=found.centers, iterations=found.iterations)

    assert solution.center_rows is not None
    goal, rng = goal_of(params), np.random.default_rng(params.random_state)
    sample, _ = sample_for(rows, goal, rng, comm)
    ids, _, rounds = improve(rows, solution.center_rows, sample, goal, rng, comm)
    centers = fetch_stored(rows, ids, comm)
    return replace(solution, centers=centers, center_rows=ids, iterations=rounds)
