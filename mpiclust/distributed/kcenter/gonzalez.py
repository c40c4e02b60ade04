"""Farthest-first (Gonzalez 1985) as a method: at most twice the optimal radius."""

import math
from dataclasses import replace

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.evaluation import evaluate_nearest
from mpiclust.distributed.kcenter.bounds import greedy_bound, packing_bound
from mpiclust.distributed.kcenter.task import Task
from mpiclust.distributed.kcenter.witnesses import MOST_WITNESSES
from mpiclust.errors import InputError
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Assignment, Solution


def gonzalez(rows: Rows, params: KCenterParams, comm: Comm) -> tuple[Solution, Assignment]:
    task = Task.of(rows, params, comm)
    if params.start is not None and not task.fetch(np.array([params.start])).weights[0]:
        raise InputError(f"the start row, {params.start}, has weight 0")
    traversal = task.traversal(params.start).extend(task.k, task.floor_for(params.radius or 0))
    last, radius = traversal.farthest()
    ids, gaps = traversal.ids, np.append(traversal.gaps, radius)
    if params.start is not None:  # it need not be far from the fixed centers
        gaps[0] = task.ceilings(task.fetch(ids[:1]).points)[0]
    witnesses = np.append(ids, last), np.minimum.accumulate(gaps)
    task.k = len(ids)
    bound = greedy_bound(task, *witnesses)
    solution = task.solution(ids, bound, arrays={"pick_radii": rows.metric.to_distance(gaps[1:])})
    with comm.clock.phase("assign"):
        assignment = evaluate_nearest(traversal.nearest(), math.inf, task.z, comm)
    if task.z:
        far = task.fetch(np.union1d(witnesses[0], assignment.outlier_rows[:MOST_WITNESSES]))
        solution = replace(solution, lower_bound=packing_bound(task, far, bound))
    return solution, assignment
