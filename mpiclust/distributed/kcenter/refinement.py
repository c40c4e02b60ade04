"""Cover search on a summary, with passes that feed back the rows that are still too far."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array
from mpiclust.distributed.kcenter.feedback import survey
from mpiclust.distributed.kcenter.summary import Summary
from mpiclust.distributed.kcenter.task import Task
from mpiclust.sequential.kcenter.cover_search import Budget, CoverSearch
from mpiclust.sequential.kcenter.gonzalez import farthest_first
from mpiclust.sequential.objective import surrogates_to, trimmed_maximum

_WORK = 4e8
"""Of all searches together. Twice that where there are no passes to pay for."""
_PATIENCE = 3
"""A search gives up after about this many times k squared steps without success."""
_MOST_PAIRS = 3 * 2**20
"""A summary with more close pairs takes no further rows."""
_LOG_COSTS, _ROUNDS = (7.5, 8.5, 9.5, 11.5), (40, 16, 8, 3)
"""Fewer rounds as a pass takes more multiplications."""


class Centers(NamedTuple):
    ids: Array
    radius: float
    """A surrogate, measured on all rows."""


def improve(task: Task, summary: Summary, best: Centers, goal: float) -> tuple[Centers, int]:
    """The best k centers found, which may be `best`, and the rounds that it took.

    The search begins at `best`, whose rows are in the summary, and ends at `goal`.
    """
    stage = task.comm.stage("cover-search", task.rng)
    search, n_rounds = CoverSearch(task.metric, best.radius), _round_count(task, summary)
    current, done, idle = best.ids, 0, 0
    if stage.saved:
        summary.add(task.fetch(stage.saved["summary"]))
        best = Centers(stage.saved["best"], stage.saved["radius"])
        current, done, idle = (stage.saved[name] for name in ("current", "done", "idle"))

    with progress.task("cover search", n_rounds - done) as advance:
        while done < n_rounds and best.radius > goal and idle < n_rounds // 3 + 3:
            budget = _budget(task, summary, done, n_rounds)
            start = Centers(current, best.radius)
            found, reached, is_full = _search_round(task, summary, search, start, goal, budget)
            current, radius = summary.coreset.ids[found], reached
            done += 1
            if not summary.is_everything:
                radius, lacking = survey(task, summary.coreset, found, reached)
                if done < n_rounds and not is_full:
                    summary.add(lacking)
            best, idle = (Centers(current, radius), 0) if radius < best.radius else (best, idle + 1)
            state = {"best": best.ids, "radius": best.radius, "current": current, "done": done}
            stage.offer(summary=summary.coreset.ids, idle=idle, **state)
            advance(1)
    return best, done


def _search_round(
    task: Task, summary: Summary, search: CoverSearch, start: Centers, goal: float, budget: Budget
) -> tuple[Array, float, bool]:
    """The positions of the best centers, their radius on the summary, and whether that is full."""
    comm, coreset, threads = task.comm, summary.coreset, task.rows.threads
    seeds = task.rng.integers(2**62, size=_search_count(task)).tolist()
    if comm.rank < len(seeds):
        with comm.clock.phase("master"):
            search.prepare(coreset.points, start.radius, threads)
            first = _filled(task, summary, summary.positions(start.ids))
            run = partial(search.run, coreset, first, task.z, goal, task.ceilings(coreset.points))
    answers = comm.share_out(lambda number: run(budget, seeds[number]), len(seeds), threads)

    def judge() -> tuple[Array, float, bool]:
        found = _filled(task, summary, min(answers, key=lambda answer: answer[0])[1])
        values = _surrogates(task, coreset.points, found)
        is_full = search.n_pairs > _MOST_PAIRS or len(coreset) > 2 * task.most_points
        return found, trimmed_maximum(values, coreset.weights, task.z), is_full

    return comm.on_root(judge)


def _search_count(task: Task) -> int:
    """Of a round. Ranks and threads share them, but many centers gain more from one long search."""
    return min(max(800 // task.k, 1), 8)


def _budget(task: Task, summary: Summary, done: int, n_rounds: int) -> Budget:
    """Of one search. The first round finds the layout, and later ones mostly repair it."""
    share = 1 / n_rounds if summary.is_everything else 0.75 / n_rounds + 0.25 * (done == 0)
    usual = min(2000 * len(summary.coreset) ** 2, _WORK * (2 if summary.is_everything else 1))
    work = task.effort * usual * share / _search_count(task)
    return Budget(
        work, task.effort * (_PATIENCE * task.k**2 + 32 + min(task.usual_outlier_rows, 256))
    )


def _round_count(task: Task, summary: Summary) -> int:
    if summary.is_everything:
        return max(round(task.effort), 1)
    rows = task.rows
    one_pass = (rows.n_total + 2**16) * (100 + rows.n_columns * (task.k / 4 + 8))
    usual = np.interp(math.log10(one_pass), _LOG_COSTS, _ROUNDS)
    return max(round(usual * task.effort), 1)


def _filled(task: Task, summary: Summary, centers: Array) -> Array:
    """Up to k positions, by adding the farthest."""
    points = summary.coreset.points
    if len(centers) >= task.k:
        return centers[: task.k]
    values = _surrogates(task, points, centers)
    return np.append(centers, farthest_first(points, task.metric, task.k - len(centers), values)[0])


def _surrogates(task: Task, points: Array, centers: Array) -> Array:
    """To the centers at these positions, and to the fixed ones."""
    return np.minimum(surrogates_to(points, task.metric, points[centers]), task.ceilings(points))
