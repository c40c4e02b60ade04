"""k-center by iterative sampling (Ene, Im and Moseley 2011): ratio 10 with high probability.

Each round adds a sample, and retires the rows that are nearer to the samples than a pivot is.
"""

import math

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.kcenter.master import certified, check_master_step, farthest_first_on
from mpiclust.distributed.kcenter.task import Task
from mpiclust.kernels.hashing import uniforms
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Solution

_RETIRED = -1.0


def ene(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    task, epsilon = Task.of(rows, params, comm), params.epsilon
    assert epsilon is not None
    log_n = math.log(max(rows.n_total, 2))
    unit = rows.n_total ** min(epsilon, 1) * log_n
    few_enough = 4 / epsilon * task.k * unit
    expected = int(min(few_enough + 9 * task.k * unit, rows.n_total))
    check_master_step(task, expected, False, lambda _: "use a smaller k, or --method auto")
    surrogates = rows.column(np.float64, np.inf)

    def retire(pivot: float) -> int:
        def count(block: Block) -> int:
            values = surrogates[block.span]
            values[values <= pivot] = _RETIRED
            if block.weights is not None:
                values[block.weights == 0] = _RETIRED
            return int(np.count_nonzero(values > _RETIRED))

        return comm.sum(sum(rows.map(count, is_pass=False)))

    def drawn(chance: float) -> Array:
        """Of this rank's remaining rows."""
        key = int(task.rng.integers(2**62))

        def draw(block: Block) -> Array:
            lucky = uniforms(key, block.first_id, len(block)) < chance
            return block.first_id + np.flatnonzero(lucky & (surrogates[block.span] > _RETIRED))

        return np.concatenate([np.empty(0, np.int64), *rows.map(draw, is_pass=False)])

    def measure(sample: Array) -> None:
        # Equal points tie for every row near them, which the search settles at its slowest.
        improve = rows.metric.search(np.unique(sample, axis=0))

        def update(block: Block) -> None:
            values = surrogates[block.span]
            at = np.flatnonzero(values > _RETIRED)
            if len(at):
                nearer = values[at]
                improve(block.points[at], np.zeros(len(at), np.int32), nearer)
                values[at] = nearer

        rows.map(update)

    parts, remaining = [], retire(_RETIRED)
    while remaining > few_enough:
        parts.append(Coreset.union(comm.allgather(rows.take(drawn(9 * task.k * unit / remaining)))))
        if len(parts[-1]):
            measure(parts[-1].points)
            own = surrogates[drawn(4 * unit / remaining) - rows.offset]
            probes = np.sort(np.concatenate(comm.allgather(own)))[::-1]
            remaining = retire(probes[: math.ceil(8 * log_n)][-1] if len(probes) else 0.0)
    points = Coreset.union([*parts, *comm.gather(rows.take(drawn(1)))])
    return certified(task, points, lambda: farthest_first_on(task, points))
