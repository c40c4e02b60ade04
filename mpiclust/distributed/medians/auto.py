"""The default: a sample of a sample is solved, and its centers improved on ever more rows."""

import math
from dataclasses import replace

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import every_row, fetch
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.sampling import draw_by_weight
from mpiclust.distributed.common.sensitivity import sample_by_cost
from mpiclust.errors import InputError
from mpiclust.metrics.base import Metric
from mpiclust.sequential.medians import pools, thorough
from mpiclust.sequential.medians.instance import Goal, Instance
from mpiclust.sequential.medians.seeding import seed

MOST_FOR_A_PRICE = 600_000
_SAMPLE, _SAMPLE_A_CENTER, _SAMPLE_VALUES = 2**15, 30, 2**26
_MATRIX_VALUES = 2**29
"""A precomputed matrix is as wide as it is long, and was in memory when it was made."""
_SMALL, _THOROUGH_EFFORT = 2000, 5e7
_ROUGH_SAMPLE, _ROUGH_CENTERS = 1024, 32


def sample_for(
    rows: Rows, goal: Goal, rng: np.random.Generator, comm: Comm
) -> tuple[Coreset, bool]:
    """What the master step works on, complete on the root only, and whether that is all rows."""
    most_values = _MATRIX_VALUES if rows.metric.id_columns else _SAMPLE_VALUES
    size = max(min(_SAMPLE, most_values // rows.n_columns), _SMALL)
    if rows.n_total > size:
        by_goal = _SAMPLE_A_CENTER * goal.k if goal.k else _size_for_price(rows, goal, rng, comm)
        size = max(size, by_goal)
    if rows.n_total <= size:
        return every_row(rows, comm), True
    return sample_of(rows, goal, size, rng, comm), False


def solve(
    coreset: Coreset, metric: Metric, goal: Goal, rng: np.random.Generator, threads: int
) -> tuple[Array, float | None]:
    """Positions in the coreset, and a lower bound on it if it is small."""
    instance, n = Instance(coreset, metric, goal, threads), len(coreset)
    if goal.k is not None and goal.k >= n:
        return seed(instance, rng), 0.0
    size = max(_SMALL, math.sqrt(_THOROUGH_EFFORT / instance.pair_effort))
    a_center = 10 if instance.is_wide else 20
    if n > size and goal.k:
        size = max(_SMALL, a_center * goal.k)
    elif n > size:
        seeds = instance.standing(seed(instance, rng))
        size = max(_SMALL, a_center * seeds.cost / (3 * goal.price))
        # With many columns, few centers pay, but every point of a smaller sample would.
        if 1.5 * a_center * len(seeds.centers) < n <= 1.5 * size:
            return pools.improve(instance, seeds, rng).centers, None
    if n <= 1.5 * size:
        standing, bound = thorough.solve(instance, rng)
        return standing.centers, bound

    rows = Rows.of(coreset, metric, threads)
    inner = sample_of(rows, goal, int(size), rng, Comm())
    if not instance.is_wide:  # the weight nearest to each point is then cheap, and far less noisy
        labels = Nearest(rows).add(inner.points).labels
        inner = replace(inner, weights=np.bincount(labels, coreset.weights, len(inner)))
        inner = inner[inner.weights > 0]
    smaller = Instance(inner, metric, scaled(goal, rows, inner), threads)
    start = seed(instance, rng, inner.ids[thorough.solve_briefly(smaller, rng).centers])
    return pools.improve(instance, instance.standing(start), rng).centers, None


def sample_of(rows: Rows, goal: Goal, size: int, rng: np.random.Generator, comm: Comm) -> Coreset:
    rough = _seeds(
        rows, Goal(min(goal.k or _ROUGH_CENTERS, _ROUGH_CENTERS)), _ROUGH_SAMPLE, rng, comm
    )

    def cost_of(surrogates: Array) -> Array:
        distances = rows.metric.to_distance(surrogates)
        return distances if goal.power == 1 else distances**goal.power

    return sample_by_cost(rows, goal.with_fixed(rough), cost_of, size, goal.z, rng, comm)


def _seeds(rows: Rows, goal: Goal, size: int, rng: np.random.Generator, comm: Comm) -> Array:
    """The points of a quick solution on a uniform sample."""
    drawn = fetch(rows, draw_by_weight(rows, size, rng, comm), comm)
    uniform = replace(drawn, weights=np.full(size, rows.total_weight / size))
    return drawn.points[seed(Instance(uniform, rows.metric, goal), rng)]


def _size_for_price(rows: Rows, goal: Goal, rng: np.random.Generator, comm: Comm) -> int:
    """A sample whose points are too light to be worth opening for their own sake."""
    size = _ROUGH_SAMPLE
    while True:
        count = len(_seeds(rows, goal, size, rng, comm))
        needed = min(_SAMPLE_A_CENTER * count, rows.n_total)
        if needed > MOST_FOR_A_PRICE:
            raise InputError(
                f"a cost of {goal.price:g} is so low that it takes a sample of more than "
                f"{MOST_FOR_A_PRICE:,} rows, the limit; raise it, or use --method meyerson"
            )
        if 4 * count <= size or needed == rows.n_total:
            return needed
        size *= 4


def scaled(goal: Goal, rows: Rows, sample: Coreset) -> Goal:
    """Where a sample holds only some outliers, it allows for three standard deviations more."""
    z = goal.z
    if 2 * z / rows.total_weight * rows.n_total > len(sample):
        z *= 1 + 3 / math.sqrt(len(sample) / 2)
    return replace(goal, z=min(z, 0.999 * float(sample.weights.sum())))
