"""Splitting and merging the clusters of a coreset. Arrays are as in `rough_search`."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.kmeans.rough_search import Layout, rough_square
from mpiclust.kernels.kmeans.settling import Clusters

_MARGIN = 2
"""In costs of a point. With many columns, halving gains about one that its plane does not show."""


@inline
def _share_of_the_way(points: Array, i: int, means: Array, j: int, towards: int) -> float:
    """How far point i lies from mean j in the direction of another point, which lies at 1."""
    width = points.shape[1]
    along = whole = simd.splat(points.dtype.type(0), 8)
    for f in range(0, width, 8):
        mean = simd.load_first(means, j * width + f, width - f, 8)
        way = simd.load_first(points, towards * width + f, width - f, 8) - mean
        along = along + way * (simd.load_first(points, i * width + f, width - f, 8) - mean)
        whole = whole + way * way
    return simd.lane_sum(along) / (simd.lane_sum(whole) or 1)


@inline
def _joint(a: float, b: float) -> float:
    """Merging clusters of these weights adds this many times their squared distance (Ward)."""
    return min(a, b) * (max(a, b) / (a + b)) if a + b > 0 else 0.0


@kernel
def try_splits(
    points: Array, weights: Array, costs: Array, clusters: Clusters, draws: Array, beyond: Array
) -> Array:
    """Cuts each cluster with a plane. Marks the points `beyond` it, and returns the gains.

    The plane faces a point drawn by cost, with the uniform `draws`. It goes through the mean, or
    halfway to that point if that gains clearly more, as it does for a distant few.
    """
    labels, means, k = clusters.labels, clusters.means, len(draws)
    towards, shares, gains = np.empty(k, np.int64), np.empty(len(points)), np.empty(k)
    sums = np.zeros((k, 6))  # cost, twice; and for each plane, the weight beyond and its shares
    for i in range(len(points)):
        sums[np.uint32(labels[i]), 0] += costs[i]
    for i in range(len(points)):
        j = simd.item(labels, i)
        towards[j] = i if sums[j, 1] <= draws[j] * sums[j, 0] else towards[j]
        sums[j, 1] += costs[i]
    for i in range(len(points)):
        j = simd.item(labels, i)
        shares[i] = share = _share_of_the_way(points, i, means, j, towards[j])
        for plane in range(2):
            weight = weights[i] * (share > plane / 2)
            sums[j, 2 + plane] += weight
            sums[j, 4 + plane] += weight * share
    for j in range(k):
        gains[j] = draws[j] = margin = 0.0
        for plane in range(2 if clusters.counts[j] > 1 else 0):
            far, moment = sums[j, 2 + plane], sums[j, 4 + plane]
            joint = _joint(far, clusters.sums[j, clusters.d] - far)
            gain = rough_square(points, towards[j], means, j) * moment * (moment / joint)
            if joint > 0 and gain > gains[j] + margin:
                gains[j], draws[j] = gain, plane / 2
                margin = _MARGIN * sums[j, 0] / clusters.counts[j]
    for i in range(len(points)):
        beyond[i] = shares[i] > draws[np.uint32(labels[i])]
    return gains


@inline
def _cheapest_merge(
    layout: Layout, means: Array, sizes: Array, into: Array, a: int
) -> tuple[int, float]:
    """The partner whose merger adds least cost, and that cost."""
    group, partner, least = min(a, len(layout.lengths) - 1), a, np.inf
    for at in range(layout.lengths[group] + 1):  # with a zero, so that partners never run out
        b = int(layout.candidates[group, at])
        while simd.item(into, b) != b:
            b = simd.item(into, b)
        cost = _joint(sizes[a], sizes[b]) * rough_square(means, a, means, b)
        if cost < least and b != a:
            partner, least = b, cost
    return partner, least


@kernel
def merge(layout: Layout, means: Array, sizes: Array, count: int, into: Array) -> None:
    """Makes the `count` cheapest merges in turn. `into` counts up, and then gives new numbers."""
    k, costs = len(means), np.empty(len(means))
    for a in range(k):
        costs[a] = _cheapest_merge(layout, means, sizes, into, a)[1]
    while count:
        a = 0
        for other in range(k):
            a = other if costs[other] < costs[a] else a
        b, cost = _cheapest_merge(layout, means, sizes, into, a)
        if cost <= costs[a]:  # or else earlier merges have made it dearer
            share = sizes[a] / (sizes[a] + sizes[b]) if sizes[a] else 0.0
            for f in range(means.shape[1]):
                means[b, f] += (means[a, f] - means[b, f]) * share
            sizes[b] += sizes[a]
            into[a], cost, count = b, np.inf, count - 1
        costs[a] = cost
    numbers = np.empty(k, np.int64)
    for a in range(k):
        numbers[a], count = count, count + (into[a] == a)
        while into[into[a]] != into[a]:
            into[a] = into[into[a]]
    for a in range(k):
        into[a] = numbers[into[a]]
