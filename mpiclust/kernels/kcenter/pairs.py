"""For each point, the list of the points near it: nearest first, and then by position."""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.distance import surrogate


class Lists(NamedTuple):
    starts: Array
    ends: Array
    """Cutting a list down only moves its end, so searches can share all else."""
    members: Array
    values: Array
    """float32 surrogates, scaled."""


@inline
def span_below(lists: Lists, point: int, target: float) -> tuple[int, int]:
    """Cuts a list down to the values below `target`, and says where it lies."""
    start, end = lists.starts[point], lists.ends[point]
    while end > start and simd.item(lists.values, end - 1) >= target:
        end -= 1
    lists.ends[point] = end
    return start, end


@kernel
def close_pairs(
    metric: Any,
    points: Array,
    first: int,
    estimates: Array,
    rough_limit: float,
    scale: float,
    target: float,
) -> tuple[Array, Array]:
    """The pairs (later, earlier) whose value is below `target`, and those values.

    Row i of `estimates` is that of point `first` + i. Those above `rough_limit` are not measured.
    """
    near = np.empty(first + len(estimates), np.int32)
    pairs = np.empty((len(estimates) * len(near), 2), np.int32)
    values, count = np.empty(len(pairs), np.float32), 0
    for row in range(len(estimates)):
        later, n_near = first + row, 0
        for earlier in range(later + 1):
            near[np.uint64(n_near)] = earlier
            n_near += estimates[row, earlier] <= rough_limit
        for at in range(n_near):
            value = np.float32(surrogate(metric, points, later, points, near[at]) * scale)
            pairs[count, 0], pairs[count, 1], values[count] = later, near[at], value
            count += bool(value < target)
    return pairs[:count], values[:count]


@kernel
def count_members(old: Lists, target: float, pairs: Array, sizes: Array) -> None:
    for point in range(len(old.starts)):
        start, end = span_below(old, point, target)
        sizes[point] = end - start
    for pair in range(len(pairs)):
        sizes[pairs[pair, 0]] += 1
        sizes[pairs[pair, 1]] += pairs[pair, 0] != pairs[pair, 1]


@inline
def _take_over(old: Lists, unread: Array, new: Lists, point: int, up_to: float) -> None:
    if point < len(unread):
        at, end = np.uint64(unread[point]), np.uint64(new.ends[point])
        while at < np.uint64(old.ends[point]) and old.values[at] <= up_to:
            new.members[end], new.values[end] = old.members[at], old.values[at]
            at, end = at + np.uint64(1), end + np.uint64(1)
        unread[point], new.ends[point] = at, end


@kernel
def merge(old: Lists, unread: Array, pairs: Array, values: Array, new: Lists) -> None:
    """Fills the empty `new` lists with the `old` ones, from `unread` on, and with sorted pairs."""
    for pair in range(len(values)):
        point, other = pairs[pair, 0], pairs[pair, 1]
        for _ in range(1 if point == other else 2):
            _take_over(old, unread, new, point, values[pair])
            end = new.ends[point]
            new.members[end], new.values[end], new.ends[point] = other, values[pair], end + 1
            point, other = other, point
    for point in range(len(unread)):
        _take_over(old, unread, new, point, np.inf)
