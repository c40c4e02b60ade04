"""Lloyd's and Hartigan's methods on a coreset, where one thread's plain sums are repeatable.

Arrays are as in `rough_search`, so the sum of the column of ones is a cluster's weight.
"""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.kmeans.momentum import push_ahead
from mpiclust.kernels.kmeans.rough_search import Layout, rough_square, search
from mpiclust.kernels.listing import list_differences


class Clusters(NamedTuple):
    labels: Array
    sums: Array
    counts: Array
    """Of the points that have weight."""
    means: Array
    """An empty cluster keeps the last mean that it had."""
    d: int


@inline
def _move(points: Array, i: int, weight: float, clusters: Clusters) -> None:
    """Adds a point to its cluster, or with a negative weight takes it away."""
    width, label = points.shape[1], simd.item(clusters.labels, i)
    factor = simd.splat(weight, 4)
    for f in range(0, width, 4):
        values = simd.convert(simd.load(points, i * width + f, 4), np.float64)
        total = simd.load(clusters.sums, label * width + f, 4)
        simd.store(clusters.sums, label * width + f, total + values * factor)
    clusters.counts[np.uint32(label)] += np.int64(weight > 0) - np.int64(weight < 0)


@inline
def _transfer(points: Array, i: int, weight: float, label: int, clusters: Clusters) -> None:
    _move(points, i, -weight, clusters)
    clusters.labels[np.uint32(i)] = label
    _move(points, i, weight, clusters)


@inline
def _divide(clusters: Clusters, first: int, stop: int) -> None:
    for j in range(first, stop):
        weight = clusters.sums[j, clusters.d]
        if clusters.counts[j] > 0 and weight > 0:
            for f in range(clusters.d):
                clusters.means[j, f] = clusters.sums[j, f] * (1 / weight)


@kernel
def add_up(points: Array, weights: Array, clusters: Clusters) -> None:
    """Fills the zeros of `clusters` from its labels."""
    for i in range(len(points)):
        _move(points, i, weights[i], clusters)
    _divide(clusters, 0, len(clusters.means))


@kernel
def settle(
    points: Array,
    weights: Array,
    layout: Layout,
    clusters: Clusters,
    iterations: int,
    by_product: bool,
    out: Array,
) -> None:
    """Updates `clusters`. `out` gets each point's score in the last search."""
    members, labels, means = layout.members, clusters.labels, clusters.means
    centers, earlier = np.empty_like(means), np.empty_like(means)
    scores, changed = np.empty(len(members), means.dtype), np.empty(len(members) + 8, np.int32)
    before, after, count = np.empty_like(members), np.empty_like(members), 0
    for at in range(len(members)):
        before[at] = simd.item(labels, members[at])
    for iteration in range(iterations):
        is_ahead = count > 0 and 1 < iteration < iterations - 1
        push_ahead(means, earlier, centers, is_ahead)
        search(layout, centers, by_product, after, scores)
        count = list_differences(before, after, changed)
        for place in range(count):
            i = int(simd.item(members, changed[place]))
            _transfer(
                points, i, simd.item(weights, i), int(simd.item(after, changed[place])), clusters
            )
        _divide(clusters, 0, len(means))
        if count == 0 and not is_ahead:
            break
        before, after = after, before
    for at in range(len(members)):
        out[np.uint32(members[at])] = scores[at]


@kernel
def polish(points: Array, weights: Array, clusters: Clusters, sweeps: int) -> None:
    """Hartigan's method: moves a point wherever that lowers the cost, once both means follow."""
    means, sums, d = clusters.means, clusters.sums, clusters.d
    quiet = 0
    for turn in range(sweeps * len(points)):
        i = turn % len(points)
        own = best = int(clusters.labels[i])
        weight, quiet = weights[i], quiet + 1
        if quiet > len(points):
            break
        if weight == 0 or clusters.counts[own] == 1 or sums[own, d] <= weight:
            continue
        least = rough_square(points, i, means, own) * sums[own, d] / (sums[own, d] - weight)
        for j in range(len(means)):
            square, size = rough_square(points, i, means, j), sums[j, d]
            if square * size < least * (size + weight) and j != own:
                best, least = j, square * size / (size + weight)
        if best != own:
            _transfer(points, i, weight, best, clusters)
            _divide(clusters, own, own + 1)
            _divide(clusters, best, best + 1)
            quiet = 0
