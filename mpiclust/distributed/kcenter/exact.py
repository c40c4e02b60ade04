"""The optimal radius, by row generation and set cover.

To test a radius, HiGHS covers a few rows, the clients, with any rows as centers. If that fails,
the radius is a lower bound. If not, rows that the cover misses become clients too.
"""

import time
from functools import partial, reduce

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array, dense
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.kcenter.auto import solve
from mpiclust.distributed.kcenter.refinement import Centers
from mpiclust.distributed.kcenter.task import Task
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Solution
from mpiclust.sequential.kcenter.gonzalez import farthest_first
from mpiclust.sequential.kcenter.set_cover import Outcome, Sets, cover, maximal
from mpiclust.sequential.objective import surrogates_to

_CLOSE = 1.01
"""Within this ratio of the bound, the best radius is tested itself."""


def exact(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    deadline = time.monotonic() + params.time_limit
    task, metric = Task.of(rows, params, comm), rows.metric
    found = solve(task)
    best, low, rounds = found.centers, metric.to_surrogate(found.lower_bound), 0
    clients = task.fetch(task.measure(task.fetch(best.ids).points)[1].ids)

    def seconds_left() -> float:
        return deadline - time.monotonic()

    def cover_clients(sets: Sets, limit: float) -> tuple[Outcome, Array]:
        needy = task.ceilings(clients.points) >= limit
        return cover(sets, clients.weights * needy, task.k, task.z, seconds_left())

    while low < best.radius and comm.on_root(seconds_left) > 0:
        lower, upper = metric.to_distance([low, best.radius])
        limit = metric.to_surrogate(0.3 * lower + 0.7 * upper)
        limit = best.radius if upper <= _CLOSE * lower or limit <= low else limit
        sets, next_value = _sets_below(task, clients.points, limit)
        outcome, ids = comm.on_root(partial(cover_clients, sets, limit))
        rounds += 1
        if outcome is Outcome.IMPOSSIBLE:
            low = next_value
        elif outcome is Outcome.COVERED:
            radius, missed = _missed(task, ids, clients, limit)
            best = Centers(ids, radius) if radius < best.radius and len(ids) else best
            clients = Coreset.union([clients, missed])

    is_optimal = bool(low >= best.radius)
    if comm.is_root and not is_optimal:
        progress.log.warning("the time limit of %g s came before a proof", params.time_limit)
    bound = max(metric.to_distance(low), found.lower_bound)
    found = found._replace(centers=best, lower_bound=bound, rounds=rounds)
    return found.solution(task, coreset_size=len(clients), facts={"optimal": is_optimal})


def _sets_below(task: Task, clients: Array, limit: float) -> tuple[Sets, float]:
    """Which clients each row covers below `limit`, and the least surrogate that is not below."""
    step = 2**18 // max(len(clients), task.rows.n_columns) + 1

    def of_block(block: Block) -> tuple[Sets, float]:
        parts, next_value = [], np.inf
        for at in range(0, len(block), step):
            table = task.metric.pairwise(clients, dense(block.points[at : at + step]))
            inside = table < limit
            if block.weights is not None:
                inside &= block.weights[at : at + step] > 0
            next_value = min(next_value, table.min(initial=np.inf, where=table >= limit))
            parts.append(Sets.of(inside.T, block.first_id + at + np.arange(table.shape[1])))
        return maximal(parts), next_value

    ceilings = task.ceilings(clients)
    nothing = Sets.of(np.empty((0, len(clients)), bool), np.empty(0, np.int64))
    start = nothing, ceilings.min(initial=np.inf, where=ceilings >= limit)

    def merge(a: tuple[Sets, float], b: tuple[Sets, float]) -> tuple[Sets, float]:
        return maximal([a[0], b[0]]), min(a[1], b[1])

    return task.comm.allreduce(reduce(merge, task.rows.map(of_block), start), merge)


def _missed(task: Task, ids: Array, clients: Coreset, limit: float) -> tuple[float, Coreset]:
    """The radius of these centers, and rows at `limit` or beyond that are far from each other."""
    centers = task.fetch(ids if len(ids) or len(task.fixed.ids) else clients.ids[:1]).points
    radius, far = task.measure(centers, 2048)
    fresh = task.fetch(far.ids[(far.surrogates >= limit) & ~np.isin(far.ids, clients.ids)])
    if not len(fresh):
        return radius, fresh
    gaps = surrogates_to(fresh.points, task.metric, np.concatenate([centers, fresh.points[:1]]))
    spread, apart = farthest_first(fresh.points, task.metric, task.k, gaps)
    outliers = np.arange(min(far.count_within(task.z) + 1, len(fresh)))
    return radius, fresh[np.union1d(outliers, spread[apart >= limit / 4])]
