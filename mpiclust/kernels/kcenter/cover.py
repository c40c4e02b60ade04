"""Local search for k balls that cover weighted points, with ever smaller radii.

Each step takes an uncovered point, swaps in the best center that covers it, and raises the penalty
of what stays uncovered. A point light enough to be an outlier has its penalty capped at a price
for each unit of weight; the price rises while such points alone exceed the outliers' budget.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.hashing import uniform_at
from mpiclust.kernels.kcenter.pairs import Lists, span_below

_UNIT = 2**20
"""What one step adds to a penalty. Penalties are integers, whose sums are quick and exact."""
_MOST_TRIED = 24
_STEP_OVERHEAD = 16


class State(NamedTuple):
    centers: Array
    counts: Array
    """How many centers cover each point."""
    owner_sums: Array
    """The sum of their indices, which names the center if there is one."""
    slots: Array
    """That one center, or k for an uncovered point, or k + 1."""
    penalties: Array
    losses: Array
    """The penalties of each slot."""
    regained: Array
    uncovered: Array
    places: Array
    """Of the points in `uncovered`."""
    moved_at: Array
    nearest: Array


def state_for(centers: Array, size: int) -> State:
    def each_point(dtype: type) -> Array:
        return np.zeros(size, dtype)

    counts, owner_sums, slots, uncovered, places = (each_point(np.int32) for _ in range(5))
    losses, regained = np.zeros((2, len(centers) + 2), np.int64)
    return State(
        *(centers.astype(np.int64), counts, owner_sums, slots, each_point(np.int64)),
        *(losses, regained, uncovered, places, each_point(np.int64) - 9, each_point(np.float32)),
    )


@inline
def _count_center(
    lists: Lists, state: State, center: int, change: int, target: float, n_uncovered: int
) -> int:
    """Adds a center's ball to the counts, or takes it out. Returns the number uncovered."""
    k = len(state.centers)
    start, end = span_below(lists, state.centers[center], target)
    for at in range(start, end):
        point = np.uint64(simd.item(lists.members, at))
        count = state.counts[point] + change
        state.counts[point] = count
        state.owner_sums[point] += change * center
        slot = k if count == 0 else state.owner_sums[point] if count == 1 else k + 1
        state.losses[state.slots[point]] -= state.penalties[point]
        state.losses[slot] += state.penalties[point]
        if state.slots[point] == k:
            n_uncovered -= 1
            last = state.uncovered[n_uncovered]
            state.uncovered[state.places[point]], state.places[last] = last, state.places[point]
        elif slot == k:
            state.uncovered[n_uncovered], state.places[point] = point, n_uncovered
            n_uncovered += 1
        state.slots[point] = slot
    return n_uncovered


@inline
def _uncover_all(state: State, ceilings: Array, target: float) -> int:
    k, n_uncovered = len(state.centers), 0
    for slot in range(k + 2):
        state.losses[slot] = 0
    for point in range(len(ceilings)):
        needy = ceilings[point] >= target
        state.counts[point], state.owner_sums[point] = 0 if needy else 2, 0
        state.slots[point] = k if needy else k + 1
        state.uncovered[n_uncovered], state.places[point] = point, n_uncovered
        n_uncovered += needy
    return n_uncovered


@inline
def _largest_covered(lists: Lists, state: State, ceilings: Array, target: float) -> float:
    for point in range(len(ceilings)):
        state.nearest[point] = ceilings[point]
    for center in range(len(state.centers)):
        start, end = span_below(lists, state.centers[center], target)
        for at in range(start, end):
            member = np.uint64(simd.item(lists.members, at))
            state.nearest[member] = min(state.nearest[member], simd.item(lists.values, at))
    largest = 0.0
    for point in range(len(ceilings)):
        largest = max(largest, state.nearest[point] if state.nearest[point] < target else 0.0)
    return largest


@inline
def _is_free(state: State, point: int, step: int) -> bool:
    """A point that has just come or gone may not go back at once."""
    return state.moved_at[point] < step - 1


@inline
def _best_swap(
    lists: Lists, state: State, needy: int, target: float, step: int, key: int
) -> tuple[int, int, int]:
    """The point to bring in so as to cover `needy`, the center to drop, and the work done."""
    k, centers, regained = len(state.centers), state.centers, state.regained
    cheapest, least = -1, 2**62
    for center in range(k):
        if state.losses[center] < least and _is_free(state, centers[center], step):
            cheapest, least = center, state.losses[center]
    if cheapest < 0:
        return -1, -1, _STEP_OVERHEAD

    first, last = span_below(lists, needy, target)
    tried = min(last - first, _MOST_TRIED)
    best_in, best_out, best_gain, best_age, work = -1, -1, -(2**62), 0, k // 2
    for trial in range(tried):
        offset = (trial + uniform_at(key, step * _MOST_TRIED + trial)) * (last - first) / tried
        point: Any = np.int64(lists.members[min(first + int(offset), last - 1)])
        if not _is_free(state, point, step):
            continue
        start, end = span_below(lists, point, target)
        for at in range(start, end):
            member = simd.item(lists.members, at)
            slot = np.uint64(simd.item(state.slots, member))
            regained[slot] += simd.item(state.penalties, member)
        gain, out, loss = regained[k], cheapest, least
        regained[k] = regained[k + 1] = 0
        for i in range(min(k, end - start)):
            center = i if k <= end - start else state.slots[simd.item(lists.members, start + i)]
            if regained[center]:
                left = state.losses[center] - regained[center]
                if left < loss and _is_free(state, centers[center], step):
                    out, loss = center, left
                regained[center] = 0
        age = step - state.moved_at[point]
        if gain - loss > best_gain or (gain - loss == best_gain and age > best_age):
            best_in, best_out, best_gain, best_age = point, out, gain - loss, age
        work += end - start + 3 * min(k, end - start) + _STEP_OVERHEAD
    return best_in, best_out, work + _STEP_OVERHEAD


@inline
def _penalty_cap(weight: float, z: float, price: float) -> int:
    return 2**61 if weight > z else int(price * (weight / z) * _UNIT) + 1


@kernel
def shrink_cover(
    lists: Lists,
    state: State,
    weights: Array,
    ceilings: Array,
    z: float,
    target: float,
    goal: float,
    work_left: int,
    patience: int,
    key: int,
    best: Array,
) -> float:
    """Seeks centers that beat `target`, then their own value, until `goal` or the work is used up.

    It gives up `patience` steps after its last success, which goes into `best` and whose value is
    returned: infinity if there was none. A point whose ceiling is below the target is covered.
    """
    k, reached, price = len(state.centers), np.inf, 1.0
    for point in range(len(weights)):
        state.penalties[point] = min(_UNIT, _penalty_cap(weights[point], z, price))
    # A recount costs about k / 50 steps, so many centers take longer strides.
    stride = 1 - min(k * 2e-6, 0.02)
    step, last_step, n_uncovered, recount = 0, patience, 0, True
    while True:
        if recount:
            n_uncovered = _uncover_all(state, ceilings, target)
            for center in range(k):
                n_uncovered = _count_center(lists, state, center, 1, target, n_uncovered)
            work_left -= 8 * len(weights)

        missing, priced, total = 0.0, 0.0, 0
        for i in range(n_uncovered):
            point = state.uncovered[i]
            cap = _penalty_cap(weights[point], z, price)
            state.penalties[point] = min(state.penalties[point] + _UNIT, cap)
            missing += weights[point]
            priced += weights[point] if state.penalties[point] == cap else 0.0
            total += state.penalties[point]
        price += priced > z
        recount = missing <= z
        if recount:
            reached = _largest_covered(lists, state, ceilings, target)
            for center in range(k):
                best[center] = state.centers[center]
            if reached <= goal:
                return reached
            target, last_step = np.float64(np.float32(reached * stride)), step + patience
            continue
        if work_left <= 0 or step > last_step:
            return reached

        step += 1
        ticket, i = int(uniform_at(key, -step) * total), 0
        while i < n_uncovered - 1 and ticket >= state.penalties[state.uncovered[i]]:
            ticket -= state.penalties[state.uncovered[i]]
            i += 1
        point, center, work = _best_swap(lists, state, state.uncovered[i], target, step, key)
        work_left -= work + 4 * n_uncovered
        if point >= 0:
            state.moved_at[state.centers[center]] = step + (uniform_at(key + 1, step) < 0.5)
            state.moved_at[point] = step - (uniform_at(key + 2, step) < 0.5)
            for change in (-1, 1):
                n_uncovered = _count_center(lists, state, center, change, target, n_uncovered)
                state.centers[center] = point
