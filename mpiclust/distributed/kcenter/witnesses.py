"""Searching a summary for witnesses, from which `bounds` proves a radius. No message is sent."""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.distributed.kcenter.task import Task
from mpiclust.sequential.kcenter.gonzalez import farthest_first
from mpiclust.sequential.kcenter.packing import lower_to_shared_centers, separation, spread_out
from mpiclust.sequential.kcenter.second_nearest import least_second_nearest

MOST_WITNESSES = 8192
SAFE = 1 - 1e-12
"""Against rounding in sums of distances."""
_MOST_CHOICES = 1024
_USUAL_BALL, _CENTERS_AT_ONCE = 256, 48


class Witnesses(NamedTuple):
    """Single rows."""

    ids: Array
    bound: float
    is_proven: bool
    """By the triangle inequality. If not, the bound is the most that a pass could prove."""


class HeavyBalls(NamedTuple):
    """k + 1 points, and around each a radius that holds more weight than z."""

    points: Array
    slacks: Array


def separation_of(task: Task, points: Array, slacks: Array) -> Array:
    distances = task.metric.to_distance(task.metric.pairwise(points, points))
    return separation(distances, slacks, task.metric.to_distance(task.ceilings(points)))


def far_apart(task: Task, summary: Coreset) -> Witnesses | None:
    if (count := _count_needed(task)) > MOST_WITNESSES:
        return None
    choices, gaps = _choices(task, summary, count)
    if len(choices) < count:
        return None
    if not _leaves_a_choice(count):
        return Witnesses(choices.ids, task.metric.to_distance(gaps[-1]) / 2, True)
    return _spread(
        choices, separation_of(task, choices.points, np.zeros(len(choices))), count, True
    )


def unshared(task: Task, summary: Coreset, best: float) -> Witnesses | None:
    """Rows of which no summary point serves two, up to the surrogate `best`."""
    if (count := _count_needed(task)) > MOST_WITNESSES:
        return None
    metric, (choices, gaps) = task.metric, _choices(task, summary, count)
    if len(choices) < count:
        return None
    if not _leaves_a_choice(count):
        # So many make the pass slow. It pays in wide rows, where nothing lies between two of them.
        least = min(least_second_nearest(summary.points, metric, choices.points), best)
        bound, gap = metric.to_distance([least, gaps[-1]])
        return Witnesses(choices.ids, bound, False) if bound > 0.6 * gap else None
    table = np.full((len(choices), len(choices)), best)
    for at in range(0, len(summary), _CENTERS_AT_ONCE):
        to_centers = metric.pairwise(choices.points, summary.points[at : at + _CENTERS_AT_ONCE])
        lower_to_shared_centers(to_centers.T.copy(), best, table)
    table = np.minimum(table, table.T)
    np.fill_diagonal(table, np.minimum(task.ceilings(choices.points), best))
    return _spread(choices, metric.to_distance(table), count, False)


def heavy_balls(task: Task, summary: Coreset) -> HeavyBalls | None:
    metric, points = task.metric, summary.points
    if not (task.z and metric.obeys_triangle and 2 * task.k < _MOST_CHOICES):
        return None
    choices = points[farthest_first(points, metric, min(32 * task.k + 64, _MOST_CHOICES))[0]]
    slacks = np.array([_slack(task, summary, point) for point in choices])
    usable = np.isfinite(slacks)
    if usable.sum() <= task.k:
        return None
    choices, slacks = choices[usable], metric.to_distance(slacks[usable])
    spread = spread_out(separation_of(task, choices, slacks), task.k + 1)
    return HeavyBalls(choices[spread], slacks[spread] + summary.radius)


def _slack(task: Task, summary: Coreset, point: Array) -> float:
    """The least surrogate within which the summary holds more weight than z."""
    values = task.metric.pairwise(summary.points, point[None])[:, 0]
    near = min(_USUAL_BALL, len(values) - 1)
    order = np.flatnonzero(values <= np.partition(values, near)[near])
    if summary.weights[order].sum() * SAFE <= task.z:
        order = np.arange(len(values))
    order = order[np.argsort(values[order])]
    inside = np.searchsorted(np.cumsum(summary.weights[order]) * SAFE, task.z, "right")
    return values[order[inside]] if inside < len(order) else np.inf


def _count_needed(task: Task) -> int:
    return task.k + 1 + min(task.most_outlier_rows, int(4 * task.usual_outlier_rows))


def _leaves_a_choice(count: int) -> bool:
    return 1.5 * count < _MOST_CHOICES


def _choices(task: Task, summary: Coreset, count: int) -> tuple[Coreset, Array]:
    """Farthest-first picks among which to choose `count`, and their gaps."""
    wanted = min(10 * count + 256, _MOST_CHOICES) if _leaves_a_choice(count) else count
    picks, gaps = farthest_first(summary.points, task.metric, wanted, task.ceilings(summary.points))
    return summary[picks], gaps


def _spread(choices: Coreset, table: Array, count: int, is_proven: bool) -> Witnesses:
    chosen = spread_out(table, count)
    return Witnesses(choices.ids[chosen], table[np.ix_(chosen, chosen)].min(), is_proven)
