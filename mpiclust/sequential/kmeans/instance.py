"""A coreset made ready for quick, inexact Lloyd iterations."""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.kmeans import rough_search, settling
from mpiclust.kernels.kmeans.rough_search import LANES, Layout
from mpiclust.kernels.kmeans.settling import Clusters
from mpiclust.kernels.search.frame import middle_of
from mpiclust.sequential.kmeans.distinct import Distinct
from mpiclust.sequential.objective import trimmed_weights

_LARGEST_EXPONENT = 40
_MOST_POLISHING_WORK, _SWEEPS = 2**24, 3
_RESOLVED_BY_PRODUCTS, _RESOLVED_BY_DIFFERENCES = 2.0**-8, 2.0**-32
"""The least costs that dwarf float32's errors, as shares of the points' squared lengths."""


class Clustering(NamedTuple):
    clusters: Clusters
    layout: Layout
    weights: Array
    """Of the points, less what is left out as outliers."""
    costs: Array
    """Of each point."""
    cost: float


class Instance:
    def __init__(self, coreset: Distinct, z: float, dtype: Any) -> None:
        """The farthest weight `z` is left out."""
        given, order, self.weights, low, high = coreset
        m, self.d, self.z = len(order), len(low), z
        # float32 spends its digits best near the points, and float64 stays exact unshifted.
        self._origin = np.zeros(self.d)
        if dtype == np.float32:
            self._origin += middle_of(given[order[:: m // 9 + 1]].astype(np.float64))
        exponent = math.frexp(np.maximum(high - self._origin, self._origin - low).max())[1]
        self._scale = 2.0 ** min(_LARGEST_EXPONENT - exponent, 1000)
        self.points, self._lengths = np.empty((m, self.d // 4 * 4 + 4), dtype), np.empty(m)
        rough_search.shift(given, order, self._origin, self._scale, self.points, self._lengths)
        self._magnitude = float((self._lengths * self.weights).sum())
        self._tiles, self._members = self._tiled(self.points)

    def whole(self) -> Clustering:
        """All points as one cluster."""
        return self._settle(np.zeros(len(self.points), np.int32), 1, self.weights, 1, False)

    def settle(self, start: Clustering, labels: Array, k: int, iterations: int) -> Clustering:
        """Lloyd's algorithm from the means of `labels`, which were made from those of `start`."""
        by_product = self.d > 3 and start.cost > _RESOLVED_BY_PRODUCTS * self._magnitude
        return self._settle(labels, k, start.weights, iterations, by_product)

    def polished(self, start: Clustering) -> Clustering | None:
        """By Hartigan's method, which pays for small sets with few points for each column."""
        m, k = len(self.points), len(start.clusters.means)
        if m > 2 * k * self.d or m * k * self.d > _MOST_POLISHING_WORK:
            return None
        settling.polish(self.points, start.weights, start.clusters, _SWEEPS)
        return self.settle(start, start.clusters.labels, k, 1)

    def resolves(self, clustering: Clustering) -> bool:
        """Whether float32 is fine enough for clusters as tight as these."""
        return clustering.cost > _RESOLVED_BY_DIFFERENCES * self._magnitude

    def squares_to(self, picks: Array) -> Array:
        """From each point to the nearest of the picked ones."""
        labels, squares = (
            np.empty_like(self._members),
            np.empty_like(self._members, self._tiles.dtype),
        )
        rough_search.search(self._with_all(len(picks)), self.points[picks], False, labels, squares)
        return squares[: len(self.points)]

    def without_outliers(self, squares: Array) -> Array:
        """The weights, less the farthest weight `z`."""
        return trimmed_weights(squares, self.weights, self.z) if self.z else self.weights

    def restore(self, centers: Array) -> Array:
        """In float64 and the coreset's units."""
        return centers[:, : self.d].astype(np.float64) / self._scale + self._origin

    def _settle(
        self, labels: Array, k: int, weights: Array, iterations: int, by_product: bool
    ) -> Clustering:
        interrupts.allow()
        shape = k, self.points.shape[1]
        means = np.zeros(shape, self.points.dtype)
        means[:, self.d] = 1
        clusters = Clusters(labels, np.zeros(shape), np.zeros(k, np.int64), means, self.d)
        settling.add_up(self.points, weights, clusters)
        layout, scores = self._layout_for(clusters), np.empty(len(labels))
        settling.settle(self.points, weights, layout, clusters, iterations, by_product, scores)
        squares = np.maximum(2 * scores + self._lengths, 0) if by_product else scores
        weights = self.without_outliers(squares)
        costs = weights * squares
        return Clustering(clusters, layout, weights, costs, float(costs.sum()))

    def _with_all(self, k: int) -> Layout:
        everyone = np.arange(k + 4, dtype=np.int32)
        everyone[k:] = 0
        starts = np.array([0, len(self._tiles)])
        return Layout(self._tiles, self._members, starts, everyone[None], np.array([k]))

    def _layout_for(self, clusters: Clusters) -> Layout:
        """With many centers, a cluster's points are compared only with the centers near it."""
        m, k, reach = len(self.points), len(clusters.means), min(16 + 2 * self.d, 48)
        if k < 1.5 * reach * (1 + LANES * k / (2 * m)):
            return self._with_all(k)
        starts = np.append(0, np.cumsum(-(-np.bincount(clusters.labels, minlength=k) // LANES)))
        members = np.empty(starts[-1] * LANES, np.int32)
        rough_search.group_by_label(clusters.labels, starts, members)
        candidates, lengths = np.zeros((k, reach + 4), np.int32), np.empty(k, np.int64)
        rough_search.list_neighbors(
            clusters.means, self._tiled(clusters.means)[0], candidates, lengths
        )
        return Layout(*self._tiled(self.points, members), starts, candidates, lengths)

    def _tiled(self, points: Array, members: Array | None = None) -> tuple[Array, Array]:
        if members is None:
            members = np.arange(-(-len(points) // LANES) * LANES, dtype=np.int32)
            members[len(points) :] = 0
        tiles = aligned_empty((len(members) // LANES, self.d, LANES), points.dtype)
        rough_search.lay_out(points, members, tiles)
        return tiles, members
