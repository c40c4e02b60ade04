"""The two-round methods: a farthest-first coreset of each partition, solved on the root.

`coreset` and `coreset-randomized` are by Ceccarello, Pietracaprina and Pucci (2019), with ratio
2 + epsilon, or 3 + epsilon with outliers. `malkomes` (2015) has ratio 4, or 13 with outliers.
"""

import math
from collections.abc import Callable

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.partitions import union_of_coresets
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.distributed.kcenter.master import certified, check_master_step, farthest_first_on
from mpiclust.distributed.kcenter.task import Task
from mpiclust.distributed.kcenter.weighing import as_coreset
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Solution
from mpiclust.sequential.kcenter.charikar import BallSizes, charikar

_PRECISION = 0.02
"""Of the search for a radius, where no epsilon sets it."""


def coreset(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    return _two_rounds(Task.of(rows, params, comm), params, is_random=False)


def coreset_randomized(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    return _two_rounds(Task.of(rows, params, comm), params, is_random=True)


def malkomes(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    task = Task.of(rows, params, comm)
    size = task.k + task.most_outlier_rows
    _check_union(task, params, size)
    union = _union(task, params, None, lambda traversal: traversal.extend(size))
    return _solve(task, union, size, BallSizes(5, 11, padded=False), _PRECISION)


def _two_rounds(task: Task, params: KCenterParams, is_random: bool) -> Solution:
    n, metric, count = task.rows.n_total, task.metric, params.partitions or 1
    most = n
    if params.coreset_factor is not None:
        share = min(6 / count, 1) if is_random else 1
        most = max(math.ceil(params.coreset_factor * (task.k + share * task.usual_outlier_rows)), 1)
    rng = task.rng if is_random else None
    if params.epsilon is None:
        _check_union(task, params, most)
        union = _union(task, params, rng, lambda traversal: traversal.extend(most))
        return _solve(task, union, most, BallSizes(), _PRECISION)

    z = task.most_outlier_rows
    least = task.k + (min(math.ceil(6 * (z / count + math.log2(n))), z) if is_random else z)
    precision = params.epsilon / 6 if task.z else params.epsilon

    def by_precision(traversal: Traversal) -> Traversal:
        radius = traversal.extend(min(least, most)).radius()
        return traversal.extend(most, metric.to_surrogate(precision / 2 * radius))

    _check_union(task, params, min(least, most))
    union = _union(task, params, rng, by_precision)
    task.comm.on_root(lambda: _check_union(task, params, math.ceil(len(union) / count)))
    # The paper's balls hold for certain only if no cap or chance can leave a coreset too coarse.
    is_certain = most == n and least == task.k + z
    papers = BallSizes(1 + 2 * precision, 3 + 4 * precision, padded=False)
    balls = papers if is_certain else BallSizes()
    return _solve(task, union, min(least, most), balls, precision / (3 + 4 * precision))


def _union(
    task: Task,
    params: KCenterParams,
    rng: np.random.Generator | None,
    grow: Callable[[Traversal], Traversal],
) -> Coreset:
    def coreset_of(part: Rows, alone: Comm) -> Coreset:
        with progress.shown_with(progress.silent):
            traversal = grow(Traversal(part, alone))
        advance(1)
        return as_coreset(traversal.nearest(), part.take(traversal.ids), alone)

    count = params.partitions or 1
    with progress.task("coresets", math.ceil(count / task.comm.size)) as advance:
        return union_of_coresets(task.rows, count, rng, coreset_of, task.comm)


def _solve(task: Task, union: Coreset, picks: int, balls: BallSizes, precision: float) -> Solution:
    """Each partition that is not covered exactly has at least this many `picks`."""

    def master_step() -> tuple[Array, float]:
        local_bound = union.radius / 2 if picks >= task.k + task.most_outlier_rows else 0.0
        if task.z:
            threads = task.rows.threads
            centers, bound = charikar(union, task.metric, task.k, task.z, balls, precision, threads)
            ids = union.ids[centers]
        else:
            ids, bound = farthest_first_on(task, union)
        return ids, max(bound, local_bound)

    return certified(task, union, master_step)


def _check_union(task: Task, params: KCenterParams, each: int) -> None:
    count = params.partitions or 1

    def mend(most: int) -> str:
        ways = [f"--partitions {most // each}"] if most >= each else []
        if params.coreset_factor is not None:
            factor = math.floor(100 * params.coreset_factor * (most // count - 1) / each) / 100
            ways += [f"--coreset-factor {factor:g}"] if factor >= 1 else []
        return "use " + " or ".join([*ways, "--method auto, which gathers no union"])

    check_master_step(task, min(count * each, task.rows.n_total), bool(task.z), mend)
