"""Skipping rows by one number each (after Hamerly 2010).

A row's *slack* is at most the distance to its second center less that to its own. Moving centers
use it up, and while any is left the label cannot have changed.

A cluster may also have a *horizon*, and then its rows' slack is at most the horizon less twice
their distance. A center beyond the horizon cannot reach them until it has come that far.
"""

import math
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.euclidean import squared_distance
from mpiclust.kernels.listing import append_set_bits
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.nearest import bound_above, search_batch
from mpiclust.kernels.search.scan import LARGEST_BOUND, ROUNDING
from mpiclust.kernels.search.workspace import BATCH, Workspace

_HORIZON_FACTOR = 2.0


class Plan(NamedTuple):
    """What one move of the centers means for each cluster's rows."""

    rescale: float
    """From the last frame to this one."""
    losses: Array
    horizons: Array
    places: Array
    """An order of the centers to search rows in, or empty."""


@kernel
def moves_of(centers: Array, before: Array, scale: float) -> Array:
    """Each center's move, rounded up."""
    moves = np.empty(len(centers), np.float32)
    for j in range(len(centers)):
        move = bound_above(squared_distance(centers, j, before, j), scale * (1 + 4 * ROUNDING))
        moves[j] = min(move, 2.0**100)
    return moves


@kernel
def losses_of(moves: Array) -> Array:
    """A row loses its own center's move, and the largest move of another."""
    losses, first, second = np.empty(len(moves), np.float32), np.float32(0), np.float32(0)
    for move in moves:
        first, second = max(first, move), max(second, min(first, move))
    for j in range(len(moves)):
        losses[j] = moves[j] + (second if moves[j] == first else first)
    return losses


@kernel
def losses_within_horizons(centers: Array, scale: float, moves: Array, horizons: Array) -> Array:
    """What each cluster's rows lose of their slack when `centers` make `moves`."""
    losses = np.empty(len(centers), np.float32)
    for a in range(len(centers)):
        threat = np.float64(moves[a])
        for b in range(len(centers)):
            if moves[b] > threat:
                apart = math.sqrt(squared_distance(centers, a, centers, b)) * scale * (1 - 1e-6)
                threat = max(threat, moves[b] - max(apart - horizons[a], 0.0))
        losses[a] = (moves[a] + threat) * (1 + 4 * ROUNDING)
    return losses


@kernel
def widen_horizons(centers: Array, scale: float, horizons: Array) -> None:
    """To a multiple of the distance to the third nearest center. Widening keeps slacks true."""
    for a in range(len(centers)):
        first = second = third = np.inf
        for b in range(len(centers)):
            value = squared_distance(centers, a, centers, b)
            if value < third and b != a:
                first, second, third = (
                    min(first, value),
                    min(second, max(first, value)),
                    max(second, value),
                )
        horizons[a] = max(horizons[a], math.sqrt(third) * scale * _HORIZON_FACTOR)


@kernel
def stale_rows(labels: Array, slack: Array, rescale: float, losses: Array) -> Array:
    """Takes each cluster's loss from the slack of its rows, and lists those that have none left."""
    stale, count = np.empty(len(labels) + 8, np.int32), 0
    factor = simd.splat(np.float32(rescale * (1 - 4 * ROUNDING)), 8)
    cap, zero = simd.splat(np.float32(LARGEST_BOUND), 8), simd.splat(np.float32(0), 8)
    whole = len(labels) & -8
    for i in range(0, whole, 8):
        loss = simd.gather(losses, simd.load(labels, i, 8))
        left = simd.minimum(cap, simd.load(slack, i, 8) * factor) - loss
        simd.store(slack, i, left)
        count = append_set_bits(simd.less_bits(zero, left) ^ 255, i, stale, count)
    return stale[: append_set_bits((1 << (len(labels) & 7)) - 1, whole, stale, count)]


@kernel
def _grouped_by_place(rows: Array, labels: Array, places: Array) -> Array:
    """The rows in the order of their centers' `places`, so that a batch has a small box."""
    ends = np.zeros(len(places) + 1, np.int32)
    keys = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        keys[i] = simd.item(places, simd.item(labels, rows[i]))
        ends[np.uint32(keys[i] + 1)] += 1
    for place in range(len(places)):
        ends[place + 1] += ends[place]
    grouped = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        key = np.uint32(keys[i])
        grouped[np.uint32(ends[key])] = rows[i]
        ends[key] += 1
    return grouped


@kernel
def relabel(
    frame: Frame,
    plan: Plan,
    work: Workspace,
    points: Array,
    rounded: Array,
    labels: Array,
    slack: Array,
    before: Array,
) -> Array:
    """Lists the rows whose label changed, and keeps their old labels in `before`."""
    found, n_changed = work.found, 0
    rows = stale_rows(labels, slack, plan.rescale, plan.losses)
    if len(plan.places):
        rows = _grouped_by_place(rows, labels, plan.places)
    for start in range(0, len(rows), BATCH):
        count = min(BATCH, len(rows) - start)
        for i in range(count):
            found.rows[i] = simd.item(rows, start + i)
        search_batch(frame, points, rounded, work, count)
        for i in range(count):
            row = np.uint64(found.rows[i])
            old, label, high = labels[row], found.labels[i], found.high[i]
            before[row], labels[row], rows[np.uint64(n_changed)] = old, label, row
            n_changed += label != old
            slack[row] = min(found.others[i], simd.item(plan.horizons, label) - high) - high
    return rows[:n_changed]
