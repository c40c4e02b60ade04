"""Witnesses for a lower bound: points so far apart that no center can serve two of them."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.hashing import uniform_at

_STRIDE = 1.003
_WORK = 3e7


def separation(distances: Array, slacks: Array, ceilings: Array) -> Array:
    """For each pair, a radius below which one center cannot come within the slack of both.

    `ceilings` are the distances to fixed centers, and go on the diagonal.
    """
    table = (distances - slacks[:, None] - slacks) / 2
    np.fill_diagonal(table, ceilings - slacks)
    return table


@kernel
def lower_to_shared_centers(from_centers: Array, limit: float, table: Array) -> None:
    """Lowers table[a, b], for b < a, to the radius at which one of these centers serves both."""
    size = len(table)
    for a in range(size):
        for center in range(len(from_centers)):
            to_a = from_centers[center, a]
            if to_a >= limit:
                continue
            for b in range(0, a - 7, 8):
                to_b = simd.load(from_centers, center * size + b, 8)
                both = simd.maximum(simd.splat(to_a, 8), to_b)
                least = simd.minimum(both, simd.load(table, a * size + b, 8))
                simd.store(table, a * size + b, least)
            for b in range(a & -8, a):
                table[a, b] = min(table[a, b], max(to_a, from_centers[center, b]))


def spread_out(table: Array, count: int) -> Array:
    """`count` positions, among which the least entry of a `separation` table is large."""
    largest = table.max(initial=0, where=np.isfinite(table))
    if count >= len(table) or largest <= 0:
        return np.arange(min(count, len(table)))
    best = np.empty(count, np.int64)
    steps = int(min(_WORK / len(table), 100 * len(table)))
    _spread(np.clip(table / largest, -1, 2).astype(np.float32), steps, best)
    return best


@kernel
def _spread(table: Array, steps: int, best: Array) -> None:
    """Starts farthest first. Then moves a crowded point to where it overlaps the others least."""
    size, count = len(table), len(best)
    chosen, room = np.empty(count, np.int64), np.empty(size, np.float32)
    for i in range(size):
        room[i] = table[i, i]
    for place in range(count):
        pick = 0
        for i in range(size):
            pick = i if room[i] > room[pick] else pick
        chosen[place] = pick
        for i in range(size):
            room[i] = min(room[i], table[pick, i])
        room[pick] = -np.inf

    overlaps, busy_until = np.zeros(size, np.float32), np.zeros(size, np.int64)
    target, zero, step = np.float32(-2), np.float32(0), 0
    for place in range(count):
        busy_until[chosen[place]] = 2**62
    while step < steps:
        step += 1
        crowded, worst = 0, 0.0
        for place in range(count):
            pressure = overlaps[chosen[place]] * uniform_at(place, step)
            if pressure > worst:
                crowded, worst = place, pressure
        if worst < 1e-5:
            least = np.inf
            for a in range(count):
                for b in range(count):
                    least = min(least, table[chosen[a], chosen[b]])
            if least >= target:
                for place in range(count):
                    best[place] = chosen[place]
                target = np.float32(max(least * _STRIDE, 1e-3))
            for i in range(size):
                overlaps[i] = max(target - table[i, i], zero)
            for place in range(count):
                pick = chosen[place]
                own = overlaps[pick]
                for i in range(size):
                    overlaps[i] += max(target - table[pick, i], zero)
                overlaps[pick] = own
            step += count // 4
            continue

        old, new, own = chosen[crowded], -1, overlaps[chosen[crowded]]
        for i in range(size):
            overlaps[i] -= max(target - table[old, i], zero)
        overlaps[old], least = own, np.inf
        for i in range(size):
            if overlaps[i] < least and busy_until[i] < step:
                new, least = i, overlaps[i]
        new = old if new < 0 else new
        busy_until[old] = step + 1 + int(6 * uniform_at(-1, step))
        chosen[crowded], busy_until[new], own = new, 2**62, overlaps[new]
        for i in range(size):
            overlaps[i] += max(target - table[new, i], zero)
        overlaps[new] = own
