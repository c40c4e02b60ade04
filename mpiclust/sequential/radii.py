"""The smallest sum of radii of a few hundred points, by the primal-dual method.

With a price for each ball, the method (Charikar and Panigrahy 2004) gives a lower bound, and a
cover within 3 times the optimum if it uses exactly k balls. Farthest-first, within 2k times,
stands in where no price gives k. Local search then improves the best few covers.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mpiclust import interrupts, progress
from mpiclust.arrays import Array
from mpiclust.kernels.radii import best_split, raise_duals

MOST_POINTS = 1024
"""Of the primal-dual method, whose time is cubic."""
_PRICES, _COVERS_IMPROVED, _SINGLES_A_BALL = 14, 2, 8
_HOPELESS = 3
"""A cover that costs this many times as much as another is not worth improving."""
_MOST_EFFORT = 1e9
"""Distances that the improvement of one cover may look at."""


class Balls(NamedTuple):
    centers: Array
    radii: Array

    @property
    def cost(self) -> float:
        return float(self.radii.sum())


def cheapest(covers: Iterable[Balls]) -> Balls:
    return min(covers, key=lambda cover: cover.cost)


def solve(distances: Array, k: int) -> tuple[Balls, float]:
    """At most k balls, and a lower bound for centers among these points.

    `distances[p, c]` is from point p to the center c.
    """
    covers, bound = _primal_dual(distances, k) if len(distances) <= MOST_POINTS else ([], 0.0)
    covers = sorted({cover.cost: cover for cover in covers}.values(), key=lambda cover: cover.cost)
    others = _around_far_points(distances, k), _one_large(distances, k), _one_large(distances, 1)
    covers = [*covers[:_COVERS_IMPROVED], *others]
    limit = _HOPELESS * cheapest(covers).cost
    return cheapest(improved(distances, c, k) for c in covers if c.cost <= limit), bound


def _primal_dual(distances: Array, k: int) -> tuple[list[Balls], float]:
    """Bisects the price of a ball. Returns the covers of at most k balls, and the best bound."""
    order = np.ascontiguousarray(np.argsort(distances.T, axis=1, kind="stable"))
    ranks, radii = np.empty_like(order), np.take_along_axis(distances.T, order, 1)
    np.put_along_axis(ranks, order, np.arange(len(order)), 1)
    covers, bound, high = [], 0.0, 2 * float(radii.max())
    low = max(float(radii[radii > 0].min(initial=high)), high * 1e-9) / 8
    with progress.task("primal-dual", _PRICES) as advance:
        for _ in range(_PRICES if high else 0):
            price, tight = low * math.sqrt(high / low), np.full(len(order), -1)
            duals = raise_duals(order, ranks, np.add(radii, price, order="C"), tight)
            bound = max(bound, duals * (1 - 1e-9) - price * k)
            cover = _disjoint(order, radii, tight)
            if len(cover.centers) <= k:
                covers.append(fitted(distances, cover))
            low, high = (low, price) if len(cover.centers) <= k else (price, high)
            interrupts.allow()
            advance(1)
    return covers, bound


def _disjoint(order: Array, radii: Array, tight: Array) -> Balls:
    """Tight balls that share no point, largest first. Tripled, they cover all the others."""
    centers = np.flatnonzero(tight >= 0)
    is_taken, kept = np.zeros(len(order), bool), []
    for center in centers[np.argsort(-radii[centers, tight[centers]], kind="stable")]:
        inside = order[center, : tight[center] + 1]
        if not is_taken[inside].any():
            is_taken[inside] = True
            kept.append(center)
    return Balls(np.array(kept), 3 * radii[kept, tight[kept]])


def _around_far_points(distances: Array, k: int) -> Balls:
    centers, gaps = [0], distances[:, 0]
    while len(centers) < k and gaps.max() > 0:
        centers.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, distances[:, centers[-1]])
    return fitted(distances, Balls(np.array(centers), np.zeros(len(centers))))


def _one_large(distances: Array, k: int) -> Balls:
    """One ball, and k - 1 of radius 0 for what it leaves out: often the best in many dimensions."""
    k = min(k, len(distances))
    reach = np.partition(distances, -k, axis=0)[-k]
    center = int(reach.argmin())
    singles = np.flatnonzero(distances[:, center] > reach[center])
    radii = np.append(reach[center], np.zeros(len(singles)))
    return fitted(distances, Balls(np.append(center, singles), radii))


def fitted(distances: Array, balls: Balls) -> Balls:
    """Balls just large enough, once each point has joined the nearest one that holds it."""
    to_centers = distances[:, balls.centers]
    excess = np.maximum(to_centers - balls.radii, 0)
    labels = np.where(excess == excess.min(axis=1)[:, None], to_centers, np.inf).argmin(axis=1)
    radii = np.full(len(balls.centers), -1.0)
    np.maximum.at(radii, labels, to_centers[np.arange(len(labels)), labels])
    return Balls(balls.centers[radii >= 0], radii[radii >= 0])


def improved(distances: Array, balls: Balls, k: int) -> Balls:
    """Takes two balls at a time, resizes one and places the other anew, while that gains."""
    spare = k - len(balls.centers)
    centers = np.append(balls.centers, np.zeros(spare, np.int64))
    radii = np.append(balls.radii, np.full(spare, -1.0))  # a ball that holds nothing
    holds = distances.T[centers] <= radii[:, None]
    holders, is_changed = holds.sum(axis=0), np.ones(k, bool)
    effort = 0
    while is_changed.any() and effort < _MOST_EFFORT:
        pairs, is_changed = _pairs(distances, centers, radii, is_changed), np.zeros(k, bool)
        for a, b in pairs:
            pair = [a] if a == b else [a, b]
            exposed = np.flatnonzero(holders == holds[pair].sum(axis=0))
            if (effort := effort + (len(exposed) + 100) * len(distances)) > _MOST_EFFORT:
                break
            exposed = exposed[np.argsort(-distances[exposed, centers[a]], kind="stable")]
            kept, center, radius = best_split(distances, exposed, centers[a], a != b)
            if max(kept, 0) + max(radius, 0) < np.maximum(radii[pair], 0).sum() * (1 - 1e-12):
                holders -= holds[pair].sum(axis=0)
                radii[a], centers[b], radii[b], is_changed[pair] = kept, center, radius, True
                holds[pair] = distances.T[centers[pair]] <= radii[pair, None]
                holders += holds[pair].sum(axis=0)
        interrupts.allow()
    return fitted(distances, Balls(centers[radii >= 0], radii[radii >= 0]))


def _pairs(distances: Array, centers: Array, radii: Array, is_changed: Array) -> list[list[int]]:
    """Those that may gain, smallest first: a ball with itself, one nearby or a spare one."""
    sizes, is_used = np.maximum(radii, 0), radii >= 0
    together = sizes[:, None] + sizes
    apart = distances[np.ix_(centers, centers)]
    worth = (apart <= 3 * together) & is_used[:, None] & is_used
    # Any ball of radius 0 serves as well as another, but the nearest are cheapest to take in.
    singles, large = np.flatnonzero(radii == 0), np.flatnonzero(sizes)[:, None]
    far = singles[np.argsort(apart[large, singles], axis=1, kind="stable")[:, _SINGLES_A_BALL:]]
    worth[large, far] = worth[far, large] = False
    worth &= (together > 0) & (is_changed[:, None] | is_changed)
    spares = np.flatnonzero(~is_used)
    if len(spares):
        splittable = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        worth[splittable, np.resize(spares, len(splittable))] = True
    pairs = np.argwhere(worth)
    return pairs[np.argsort(together[worth], kind="stable")].tolist()
