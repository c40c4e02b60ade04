"""A start for local search: points drawn in proportion to their cost, as in k-means++."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.sequential.medians.instance import Instance


def draw_distinct(mass: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` positions without replacement, in the order drawn."""
    holders = np.flatnonzero(mass > 0)
    arrivals = rng.exponential(size=len(holders)) / (mass[holders] / mass.max(initial=0))
    first = np.argpartition(arrivals, count)[:count] if count < len(holders) else slice(None)
    return holders[first][np.argsort(arrivals[first])]


def seed(instance: Instance, rng: np.random.Generator, start: Array | None = None) -> Array:
    """Adds to `start` until there are k centers or no cost. With a price, adds while they pay."""
    goal, metric, points = instance.goal, instance.metric, instance.points
    surrogates, labels = instance.to_fixed.copy(), np.zeros(len(points), np.int32)
    centers, most = np.empty(0, np.int64), len(points) if goal.k is None else goal.k
    if start is not None and len(start):
        if goal.price or len(start) == most:
            return start
        centers = start
        metric.search(points[start])(points, labels, surrogates)
    totals: list[tuple[int, float]] = []
    while len(centers) < most:
        costs = instance.costs_of(surrogates, instance.weights)
        if goal.price and len(centers):
            totals.append((len(centers), float(costs.sum())))
            if _no_longer_pays(totals, goal.price):
                break
        costs[centers] = 0
        mass = instance.weights if costs.max() == np.inf else costs
        # Batches grow with the count, so that the search for the nearest is vectorised.
        batch = draw_distinct(mass, min(len(centers) // 4 + 1, most - len(centers)), rng)
        if not len(batch):
            break
        batch = batch[metric.are_first(points[batch])]
        metric.search(points[batch])(points, labels, surrogates)
        centers = np.concatenate([centers, batch])
    return centers


def _no_longer_pays(totals: list[tuple[int, float]], price: float) -> bool:
    """Takes the count of centers and their cost of service after each batch."""
    (earlier_count, earlier_cost), (count, cost) = totals[max(len(totals) - 4, 0)], totals[-1]
    # In the plane, the best solutions spend about half as much on centers as on service.
    if cost < 2 * price * count:
        return True
    return count > 8 and earlier_cost - cost < price * (count - earlier_count) / 2
