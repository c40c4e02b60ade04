"""Lower bounds on the radius of any k centers among the rows.

Each rests on witnesses that cannot all be served: k + 1 balls that are each too heavy to be
outliers, or single rows of which more than weight z remains when any k are taken away. Below the
radius at which one center can serve two witnesses, k centers are too few.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block
from mpiclust.distributed.common.tallies import floored_weights, tally
from mpiclust.distributed.kcenter.summary import Summary
from mpiclust.distributed.kcenter.task import Task
from mpiclust.distributed.kcenter.witnesses import (
    SAFE,
    HeavyBalls,
    Witnesses,
    far_apart,
    heavy_balls,
    separation_of,
    unshared,
)
from mpiclust.sequential.kcenter.coverage_bound import coverage_bound
from mpiclust.sequential.kcenter.second_nearest import least_second_nearest, second_nearest

_BINS = 256
"""A pass narrows a ball's radius in steps of this fraction."""
_GOOD_GAP = 1.25
"""A radius within this ratio of its bound is not worth the costly coverage bound."""


def greedy_bound(task: Task, ids: Array, gaps: Array) -> float:
    """From farthest-first picks: the first j of them are at least gaps[j - 1] apart."""
    picks = task.fetch(ids)
    count = _enough(picks.weights, task.k, task.z)
    if count is None or not gaps[count - 1]:
        return 0.0
    if task.metric.obeys_triangle:
        return task.metric.to_distance(gaps[count - 1]) / 2
    return _checked_on_rows(task, picks.points[:count])


def packing_bound(task: Task, summary: Coreset, known: float) -> float:
    """At least `known`, and nearly for free. Only the root's `summary` is used."""
    balls, apart = task.comm.on_root(lambda: (heavy_balls(task, summary), far_apart(task, summary)))
    return _by_rows(task, apart, known if balls is None else max(known, _by_balls(task, balls)))


def tight_bound(task: Task, summary: Summary, known: float, best: float) -> float:
    """Like `packing_bound`, but it may take two passes. `best` is the surrogate of a solution."""
    searches: list[Callable[..., Any]] = [partial(unshared, best=best), heavy_balls, far_apart]
    lone, balls, apart = task.comm.share_out(
        lambda number: searches[number](task, summary.coreset), len(searches), task.rows.threads
    )
    if balls is not None:
        narrowed = balls._replace(slacks=_measured_slacks(task, *balls))
        known = max(known, _by_balls(task, narrowed))
    known = _by_rows(task, lone, _by_rows(task, apart, known))
    radius = task.metric.to_distance(best)
    if task.z and task.metric.obeys_triangle and radius > _GOOD_GAP * known:
        known = _by_coverage(task, summary, known, radius)
    return float(known)


def _by_balls(task: Task, balls: HeavyBalls) -> float:
    return float(separation_of(task, *balls).min() * SAFE)


def _by_rows(task: Task, witnesses: Witnesses | None, known: float) -> float:
    if witnesses is None or witnesses.bound <= known:
        return known
    rows = task.fetch(witnesses.ids)
    if _enough(rows.weights, task.k, task.z) is None:
        return known
    if witnesses.is_proven and task.metric.obeys_triangle:
        return float(witnesses.bound)
    if witnesses.bound > 1.01 * known:
        return max(known, _checked_on_rows(task, rows.points, witnesses.bound))
    return known


def _by_coverage(task: Task, summary: Summary, known: float, radius: float) -> float:
    coreset, radii, metric = summary.coreset, summary.cell_radii(), task.metric
    ceilings = metric.to_distance(task.ceilings(coreset.points))
    return task.comm.on_root(
        lambda: coverage_bound(coreset, radii, metric, task.k, task.z, (known, radius), ceilings)
    )


def _enough(weights: Array, k: int, z: float) -> int | None:
    """A number of first rows that leave more than z when their k heaviest are taken away."""

    def suffices(count: int) -> bool:
        return count > k and np.sort(weights[:count])[: count - k].sum() * SAFE > z

    counts = range(len(weights) + 1)
    count = bisect_left(counts, True, key=suffices)
    return count if count in counts else None


def _measured_slacks(task: Task, points: Array, slacks: Array) -> Array:
    """One pass, which narrows each radius to nearly the least that holds more weight than z."""
    metric, rows = task.metric, task.rows
    limits = np.maximum(metric.to_surrogate(slacks), np.finfo(float).tiny)
    improve = metric.search(points)

    def count(block: Block, held: Array) -> None:
        labels, values = np.zeros(len(block), np.int32), np.full(len(block), limits.max())
        improve(block.points, labels, values)
        near = np.flatnonzero(values < limits[labels])
        labels = labels[near]
        bins = np.minimum(np.sqrt(values[near] / limits[labels]) * _BINS, _BINS - 1).astype(int)
        weights = floored_weights(block, rows.total_weight)
        np.add.at(held, labels * _BINS + bins, 1.0 if weights is None else weights[near])

    held = tally(rows, count, (len(points) * _BINS,), task.comm)
    too_light = held.reshape(-1, _BINS).cumsum(axis=1) <= task.z
    narrowed = metric.to_distance(limits * ((too_light.sum(axis=1) + 1) / _BINS) ** 2)
    return np.minimum(narrowed, slacks)


def _checked_on_rows(task: Task, witnesses: Array, most: float = np.inf) -> float:
    """The least radius at which some row, or a fixed center, does too much. One pass.

    It proves no more than `most`.
    """
    metric = task.metric
    most = min(most, metric.to_distance(task.ceilings(witnesses).min()))
    if metric.obeys_triangle:  # then no row is near both a lone witness and another
        gaps = metric.to_distance(second_nearest(witnesses, metric, witnesses))
        witnesses = witnesses[gaps * SAFE < 2 * most]
    if len(witnesses) < 2:
        return most
    found = task.rows.map(lambda block: least_second_nearest(block.points, metric, witnesses))
    return min(metric.to_distance(task.comm.allreduce(min(found, default=np.inf), min)), most)
