"""Weighted points with a goal, and what given centers cost on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.medians.links import Links, keep_three_least, within_reach
from mpiclust.metrics.base import Estimates, Metric
from mpiclust.sequential.medians.patches import Patches
from mpiclust.sequential.objective import trimmed_weights
from mpiclust.threads import thread_map

_MOST_LINKS = 8_000_000
_PAIRS_A_BLOCK = 2**17
_BLOCKS_AT_ONCE = 32
_FEWEST_PATCH_POINTS, _FEWEST_PATCH_CENTERS = 8192, 64
_MOST_OVERLAP = 0.6
"""Patches that leave a larger share of the pairs to be measured do not pay."""
_MOST_REMEMBERED = 3000
"""Up to this many wide points, no pair is measured twice."""


@dataclass(frozen=True)
class Goal:
    """The least sum of distances to the `power`, with `k` new centers or a `price` for each."""

    k: int | None = None
    price: float = 0.0
    power: int = 1
    z: float = 0.0
    """The farthest weight, which is left out."""
    fixed: Array | None = None
    """The points of centers that exist already."""

    def with_fixed(self, centers: Array) -> Array:
        return centers if self.fixed is None else np.concatenate([self.fixed, centers])


class Standing(NamedTuple):
    """Centers, and how each point fares with them."""

    centers: Array
    """Positions among the points."""
    cost: float
    labels: Array
    """Positions in `centers`; -1 for outliers and for the points of fixed centers."""
    costs: Array
    """Weight included. An outlier pays as much as the farthest point that is none."""
    outliers_pay: float
    """The part of `costs` that `cost` leaves out."""
    second_costs: Array
    reach: Array
    """The surrogate beyond which a center is of no use to the point in the next few moves."""


class Instance:
    """All costs come from the metric's `estimates`, so that they agree with each other."""

    def __init__(self, coreset: Coreset, metric: Metric, goal: Goal, threads: int = 1) -> None:
        self.coreset, self.metric, self.goal, self.threads = coreset, metric, goal, threads
        self.points, self.weights = coreset.points, coreset.weights
        self.to_fixed = np.full(len(coreset), np.inf)
        if goal.fixed is not None and len(goal.fixed):
            self.to_fixed = metric.nearest(self.points, goal.fixed)[1]
        self.pair_effort = 1 + (0 if metric.id_columns else self.points.shape[1] / 20)
        """The time to measure a pair, where that of a narrow one is 1."""
        self.is_wide = self.pair_effort > 2
        self._known: Array | None = None
        if self.is_wide and len(self) <= _MOST_REMEMBERED:
            self._known = np.empty((len(self), len(self)))
            self._known[:, 0] = np.nan  # not measured yet
        # Wide points stream from memory once a block, so their blocks hold more centers.
        self._block = (
            max(_PAIRS_A_BLOCK // len(coreset), min(self.points.shape[1] // 8, 32), 4) & -4
        )

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def estimates(self) -> Estimates:
        return self.metric.estimates(self.points)

    def costs_of(self, surrogates: Array, weights: Array) -> Array:
        distances = self.metric.to_distance(surrogates)
        if self.goal.power != 1:
            distances **= self.goal.power
        distances *= weights
        return distances

    def standing(self, centers: Array) -> Standing:
        least, labels = self._three_least(centers)
        counted = self.weights
        if self.goal.z:
            counted = trimmed_weights(least[0], self.weights, self.goal.z)
            counted[counted < 1e-12 * self.goal.z] = 0  # what rounding leaves of an outlier
            labels[counted == 0] = -1
            np.minimum(least, least[0, counted > 0].max(initial=0), out=least)
        each = self.costs_of(least[0], np.ones(len(self)))
        cost = float((each * counted).sum()) + self.goal.price * len(centers)
        outliers_pay = self.goal.z * float(each.max())
        costs = each * self.weights, outliers_pay, self.costs_of(least[1], self.weights)
        return Standing(centers, cost, labels, *costs, least[2])

    def links(self, standing: Standing, candidates: Array) -> Links:
        """Of the first candidates, as many as fit in a bounded table."""

        k, reach = len(standing.centers), standing.reach
        patches = self._patches_for(len(candidates)) if k >= _FEWEST_PATCH_CENTERS else None

        def priced(counts: Array, points: Array, values: Array) -> tuple[Array, Array, Array]:
            return counts, points, self.costs_of(values, self.weights.take(points))

        def link(block: Array) -> tuple[Array, Array, Array]:
            return priced(*within_reach(self._estimate(block), reach))

        parts: list[tuple[Array, Array, Array]] = []
        done = size = 0
        while done < len(candidates) and (size < _MOST_LINKS or done <= k):
            if patches is None:
                new = thread_map(link, self._blocks(candidates[done:]), self.threads)
            else:  # which have a price for each call, so they get all that seem to fit
                count = 2 * k + min((_MOST_LINKS - size) * done // (size + 1), 16 * done)
                block = candidates[done : done + max(count, k)]
                new = [priced(*patches.within_reach(self.points[block], reach))]
            parts += new
            done += sum(len(counts) for counts, _, _ in new)
            size += sum(len(points) for _, points, _ in new)
        counts, points, costs = map(np.concatenate, zip(*parts, strict=True))
        # No gainful move makes one point pay more than all pay now. That keeps the sums precise.
        most = 2 * (standing.costs.sum() + self.goal.price * len(standing.centers))
        fallback = np.minimum(self.costs_of(standing.reach, self.weights), most)
        return Links(np.concatenate([[0], np.cumsum(counts)]), points, costs, fallback)

    def _three_least(self, centers: Array) -> tuple[Array, Array]:
        """Each point's three least surrogates, and its label."""
        least, labels = np.tile(self.to_fixed, (3, 1)), np.full(len(self), -1)
        if patches := self._patches_for(len(centers)):
            patches.keep_three_least(self.points[centers], least, labels)
            return least, labels
        for first in range(0, len(centers), self._block * _BLOCKS_AT_ONCE):
            blocks = self._blocks(centers[first:])
            for number, values in enumerate(thread_map(self._estimate, blocks, self.threads)):
                keep_three_least(values, first + number * self._block, least, labels)
        return least, labels

    def _patches_for(self, n_centers: int) -> Patches | None:
        is_worth_it = len(self) >= _FEWEST_PATCH_POINTS and n_centers >= 8 * _FEWEST_PATCH_CENTERS
        return self._patches if is_worth_it else None

    @cached_property
    def _patches(self) -> Patches | None:
        if self.is_wide or not self.metric.obeys_triangle:
            return None
        patches = Patches(self.points, self.metric, self.threads)
        return patches if patches.overlap() <= _MOST_OVERLAP else None

    def _blocks(self, centers: Array) -> list[Array]:
        stop = min(len(centers), self._block * _BLOCKS_AT_ONCE)
        return [centers[at : at + self._block] for at in range(0, stop, self._block)]

    def _estimate(self, centers: Array) -> Array:
        if self._known is None:
            return self.estimates.to(self.points[centers])
        if len(new := centers[np.isnan(self._known[centers, 0])]):
            self._known[new] = self.estimates.to(self.points[new])[:, : len(self)]
        return self._known[centers]
