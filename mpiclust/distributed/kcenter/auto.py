"""The default: centers with a proven ratio, improved by cover search, and a lower bound."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.kcenter.bounds import greedy_bound, tight_bound
from mpiclust.distributed.kcenter.gonzalez import gonzalez
from mpiclust.distributed.kcenter.refinement import Centers, improve
from mpiclust.distributed.kcenter.summary import Summary
from mpiclust.distributed.kcenter.task import Task
from mpiclust.params.kcenter import KCenterParams
from mpiclust.progress import log
from mpiclust.result import Answer, Solution
from mpiclust.sequential.kcenter.charikar import BallSizes, charikar

_MOST_PROBES = 8


class Found(NamedTuple):
    centers: Centers
    lower_bound: float
    rounds: int = 0
    summary: Summary | None = None

    def solution(self, task: Task, **known: Any) -> Solution:
        bound = min(self.lower_bound, task.metric.to_distance(self.centers.radius))
        size = self.summary and len(self.summary.coreset)
        known = {"iterations": self.rounds, "coreset_size": size} | known
        return task.solution(self.centers.ids, bound, **known)


def auto(rows: Rows, params: KCenterParams, comm: Comm) -> Answer:
    task = Task.of(rows, params, comm)
    if params.radius is not None:
        return _fewest_centers(task, params.radius)
    if task.is_searchable:
        return solve(task).solution(task)
    if comm.is_root:
        log.info("k=%d is beyond the search, so these are the centers of gonzalez", task.k)
    return gonzalez(rows, params, comm)


def solve(task: Task) -> Found:
    if task.z and task.is_searchable:
        summary = Summary.around(task, np.empty(0, np.int64), None)
        ids, bound = _with_outliers(task, summary.coreset)
        return improved(task, summary, _measured(task, ids), bound)
    best, witnesses, gaps = _traversed(task, 0.0)
    bound = greedy_bound(task, witnesses, gaps)
    if not task.is_searchable or not best.radius:
        return Found(best, bound)
    return improved(task, Summary.around(task, witnesses, best.radius), best, bound)


def _traversed(task: Task, floor: float) -> tuple[Centers, Array, Array]:
    """The picks, and for `greedy_bound` their ids and gaps with those of the next one."""
    traversal = task.traversal().extend(task.k, floor)
    ids, gaps, (last, radius) = traversal.ids, traversal.gaps, traversal.farthest()
    centers = _measured(task, ids) if task.z else Centers(ids, radius)
    return centers, np.append(ids, last), np.append(gaps, radius)


def _measured(task: Task, ids: Array) -> Centers:
    return Centers(ids, task.measure(task.fetch(ids).points)[0])


def improved(task: Task, summary: Summary, best: Centers, bound: float) -> Found:
    if not best.radius:
        return Found(best, 0.0, 0, summary)
    best, rounds = improve(task, summary, best, task.metric.to_surrogate(bound))
    return Found(best, tight_bound(task, summary, bound, best.radius), rounds, summary)


def refined(rows: Rows, solution: Solution, params: KCenterParams, comm: Comm) -> Solution:
    """`--refine`: the same search, from the centers of a published method."""
    task = Task.of(rows, params, comm)
    assert solution.center_rows is not None and solution.lower_bound is not None
    ids = solution.center_rows[len(task.fixed.ids) :]
    task.k = params.n_clusters or len(ids)
    best = _measured(task, ids)
    if not task.is_searchable or not best.radius:
        return solution
    summary = Summary.around(task, ids, best.radius)
    return improved(task, summary, best, solution.lower_bound).solution(task)


def _with_outliers(task: Task, coreset: Coreset) -> tuple[Array, float]:
    def solve_coreset() -> tuple[Array, float]:
        ceilings = task.metric.to_distance(task.ceilings(coreset.points))
        found = charikar(coreset, task.metric, task.k, task.z, BallSizes(), 0.05, threads, ceilings)
        return coreset.ids[found.centers], found.lower_bound * task.metric.obeys_triangle

    threads = task.rows.threads
    return task.comm.on_root(solve_coreset)


def _fewest_centers(task: Task, radius: float) -> Solution:
    """Farthest-first reaches the radius. Then the count is bisected, with a search for each."""
    goal = task.floor_for(radius)
    best, witnesses, gaps = _traversed(task, goal)
    ids, summary, rounds = best.ids, None, 0
    if replace(task, k=len(ids)).is_searchable and goal:
        probe = replace(task, k=len(ids), effort=task.effort / 3)
        summary = Summary.around(probe, ids, goal)
        too_few = -1 if len(task.fixed.ids) else 0
        for _ in range(math.ceil(_MOST_PROBES * max(task.effort, 1))):
            if len(best.ids) - too_few <= 1:
                break
            probe.k = (too_few + len(best.ids)) // 2
            found = _measured(task, ids[: probe.k])
            if probe.k:
                found, more = improve(probe, summary, found, goal)
                rounds += more
            best, too_few = (found, too_few) if found.radius <= goal else (best, probe.k)

    task = replace(task, k=len(best.ids))
    bound = greedy_bound(task, witnesses, gaps)
    if summary is not None and task.k:
        bound = tight_bound(task, summary, bound, best.radius)
    return Found(best, bound, rounds, summary).solution(task)
