"""Small weighted samples on which any centers cost about what they cost on all rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.fetching import union_on_root
from mpiclust.distributed.common.tallies import grand_total
from mpiclust.kernels.hashing import uniforms
from mpiclust.kernels.sums import Total, total_of
from mpiclust.metrics.base import nearest_by

_MOST_RESHARINGS = 8


def sample_by_cost(
    rows: Rows,
    rough: Array,
    cost_of: Callable[[Array], Array],
    size: int,
    z: float,
    rng: np.random.Generator,
    comm: Comm,
) -> Coreset:
    """About `size` points; `cost_of` takes surrogates. Complete on the root only.

    Half the places go by weight and half by cost under the `rough` centers, so that a few distant
    rows are not missed (sensitivity sampling; Bachem, Lucic and Krause 2018). The farthest weight
    `z` gets up to `size` more: an outlier that stood for many rows would attract a center.
    """
    search, costs = rows.metric.search(rough), rows.column(np.float64)

    def measure(block: Block) -> tuple[Total, float]:
        costs[block.span] = own = cost_of(nearest_by(search, block.points)[1])
        own = block.weighted(own)
        return total_of(own), own.max()

    def capped(block: Block) -> Array:
        return block.weighted(np.minimum(costs[block.span], edge))

    def total_up_to(most: float, block: Block) -> Total:
        return total_of(np.minimum(capped(block), most))

    measured, edge = rows.map(measure), np.inf
    totals = [total for total, _ in measured]
    if z:
        farthest = farthest_rows(rows, costs, z, comm)
        edge, outlier_chance = farthest.surrogates[-1], size / len(farthest.ids)
        totals = rows.map(lambda block: total_of(capped(block)), is_pass=False)
    total_cost = grand_total(totals, comm) or 1.0
    # A row needs only one place, however costly it is. The places that it frees go to the others.
    most = comm.allreduce(max((largest for _, largest in measured), default=0.0), max)
    for _ in range(_MOST_RESHARINGS):
        if most <= 1.25 * (enough := 2 * total_cost / size):
            break
        most, totals = enough, rows.map(partial(total_up_to, enough), is_pass=False)
        total_cost = grand_total(totals, comm) or total_cost

    def chances_of(block: Block) -> Array:
        chances = capped(block)
        chances *= size / 2 / total_cost
        chances += (1 if block.weights is None else block.weights) * (size / 2 / rows.total_weight)
        if z:
            chances[(costs[block.span] > edge) & (chances > 0)] += outlier_chance
        return chances

    return sample_by_chance(rows, chances_of, rng, comm)


def sample_by_chance(
    rows: Rows, chances_of: Callable[[Block], Array], rng: np.random.Generator, comm: Comm
) -> Coreset:
    """Each row with its own chance, and weighted up by it. Complete on the root only."""
    key = int(rng.integers(2**63))

    def sample(block: Block) -> Coreset:
        chances = chances_of(block)
        at = np.flatnonzero(uniforms(key, block.first_id, len(block)) < chances)
        taken = rows.take(block.first_id + at)
        return Coreset(taken.points, taken.weights / np.minimum(chances[at], 1), taken.ids)

    return union_on_root(rows, rows.map(sample, is_pass=False), comm)
