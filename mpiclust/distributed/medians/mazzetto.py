"""The coresets of Mazzetto, Pietracaprina and Pucci (2019), for k-median and k-means.

Round 1 covers each partition, finely near a solution of its own and coarsely far from it. Round 2
covers it again, guided by the union of round 1, so that the coreset also holds good centers.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import require_memory
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.evaluation import evaluate
from mpiclust.distributed.common.fetching import every_row
from mpiclust.distributed.common.partitions import union_of_coresets
from mpiclust.distributed.medians.auto import sample_of
from mpiclust.distributed.medians.cover import Cover, cover_with_balls
from mpiclust.errors import InputError
from mpiclust.sequential.medians.instance import Goal
from mpiclust.sequential.medians.local_search import MOST_POINTS, local_search

DEFAULT_CORESET_FACTOR = 32.0
_FACTOR_PER_EPSILON = {1: 1 / (2 * 5), 2: math.sqrt(2) / (2 * math.sqrt(81))}
"""By the power of the objective; 5 and 81 are the ratios of the local search that gives guides."""
_GUIDE_SAMPLE, _GUIDE_SAMPLE_A_CENTER = 1000, 10


def ball_coreset(rows: Rows, goal: Goal, params: Any, comm: Comm) -> tuple[Coreset, dict[str, Any]]:
    """The coreset, complete on the root only, and what was measured of it. Resolves `params`."""
    assert goal.k is not None
    power, n_guides = goal.power, goal.k + math.ceil(goal.z * rows.n_total / rows.total_weight)
    most = _partition_budget(rows, n_guides, params, comm)
    factor = _FACTOR_PER_EPSILON[power] * (params.epsilon or 0)

    def cover(part: Rows, guides: Array, mean_cost: float, rng: np.random.Generator) -> Cover:
        found = cover_with_balls(part, guides, mean_cost ** (1 / power), factor, most, power, rng)
        if params.coreset_factor is None and found.factor > factor:
            raise InputError(
                f"epsilon={params.epsilon:g} needs more than {MOST_POINTS:,} points, which is the "
                "limit; raise it, or cap the size with --coreset-factor"
            )
        return found

    def first_round(part: Rows) -> tuple[Cover, float]:
        rng = np.random.default_rng([params.random_state, 1])
        guides = _guides(part, n_guides, power, rng)
        cost = evaluate(part, guides, power, 0, Comm()).objective
        return cover(part, guides, cost / part.total_weight, rng), cost

    union, measures = _round(rows, params.partitions, first_round, "first", comm)
    guides = comm.broadcast(union.points)
    mean_cost = math.fsum(measures[:, 2]) / rows.total_weight

    def second_round(part: Rows) -> tuple[Cover, float]:
        return cover(part, guides, mean_cost, np.random.default_rng([params.random_state, 2])), 0.0

    union, measures = _round(rows, params.partitions, second_round, "second", comm)
    reached = float(measures[:, 1].max()) / _FACTOR_PER_EPSILON[power]
    return union, {"movement": math.fsum(measures[:, 0]), "epsilon_reached": reached}


def _partition_budget(rows: Rows, n_guides: int, params: Any, comm: Comm) -> int:
    """The most points of one partition's coreset."""
    count = params.partitions = params.partitions or comm.first_size
    if params.epsilon is None:
        params.coreset_factor = params.coreset_factor or DEFAULT_CORESET_FACTOR
    if params.coreset_factor is None:
        return max(MOST_POINTS // count, 1) if rows.n_total > MOST_POINTS else rows.n_total
    most = math.ceil(min(params.coreset_factor * n_guides, rows.n_total))
    size, per_point = min(most * count, rows.n_total), 24 * rows.n_columns + 200
    if size > MOST_POINTS:
        raise InputError(
            f"a coreset of {size:,} points is beyond the limit of {MOST_POINTS:,}; lower "
            "--partitions, --coreset-factor or z"
        )
    if size < params.n_clusters:
        raise InputError(
            f"coreset factor {params.coreset_factor:g} gives {size} points, fewer than k"
        )
    require_memory(
        size * per_point,
        f"a coreset of {size:,} points",
        lambda room: f"use --coreset-factor {room // per_point / (count * n_guides):.2g}",
        rows.memory,
    )
    return most


def _guides(part: Rows, count: int, power: int, rng: np.random.Generator) -> Array:
    """A constant-factor solution of one partition, found on a sample if that is large."""
    size = max(_GUIDE_SAMPLE, _GUIDE_SAMPLE_A_CENTER * count)
    if len(part) <= 2 * size:
        sample = every_row(part, Comm())
    else:
        sample = sample_of(part, Goal(count, power=power), size, rng, Comm())
    return sample.points[local_search(sample, part.metric, count, power, rng, part.threads)]


def _round(
    rows: Rows, count: int, work: Callable[[Rows], tuple[Cover, float]], name: str, comm: Comm
) -> tuple[Coreset, Array]:
    """The union of the covers, and a row of movement, factor and cost for each partition."""
    measures: list[Any] = []

    def coreset_of(part: Rows, alone: Comm) -> Coreset:
        stage = alone.stage(f"{name} cover")
        if not (state := stage.saved):
            (coreset, *measured), cost = work(part)
            state = {"ids": coreset.ids, "weights": coreset.weights, "measured": [*measured, cost]}
            stage.offer(**state)
        measures.append(state["measured"])
        return replace(part.take(state["ids"]), weights=state["weights"])

    union = union_of_coresets(rows, count, None, coreset_of, comm)
    return union, np.array(comm.sum(measures))
