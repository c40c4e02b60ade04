"""Local search among the candidates whose links are in memory."""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.components import least_connected
from mpiclust.kernels.medians import swaps
from mpiclust.sequential.medians.instance import Instance, Standing

_LEAST_GAIN = 1e-9
"""As a share of the cost."""
_NO_HEAT = np.empty(0)


class Plan(NamedTuple):
    """A solution as a table sees it. Centers count among the table's candidates."""

    centers: Array
    servers: Array
    costs: Array
    cost: float


class Table:
    """The candidates are a standing's centers, and then as many of a queue as fit."""

    def __init__(self, instance: Instance, standing: Standing, queue: Array) -> None:
        self.instance, self.standing = instance, standing
        others = np.flatnonzero(np.isin(queue, standing.centers, invert=True))
        self.positions = np.concatenate([standing.centers, queue[others]])
        self.links = instance.links(standing, self.positions)
        self.everyone = np.arange(len(self.links.starts) - 1)
        self.incumbent = self.everyone[: len(standing.centers)]
        left_out = others[len(self.everyone) - len(self.incumbent) :]
        self.n_from_queue = int(left_out[0]) if len(left_out) else len(queue)

    def descend(
        self,
        start: Array,
        candidates: Array,
        most_moves: int | None = None,
        heats: Array = _NO_HEAT,
        key: int = 0,
    ) -> Plan:
        price, least_gain = float(self.instance.goal.price), _LEAST_GAIN * self.standing.cost
        most_moves = most_moves or 100 * len(candidates)  # in case rounding makes a cycle
        found = swaps.descend(
            self.links, start, candidates, price, least_gain, most_moves, heats, key
        )
        return Plan(*found, float(found[2].sum()) + price * len(found[0]))

    def crossed(self, a: Plan, b: Plan, candidates: Array) -> Plan:
        """The better plan, or a still better one made of both."""
        a, b = (a, b) if a.cost <= b.cost else (b, a)
        child = self.descend(self._best_of_each_region(a, b), candidates)
        return child if child.cost < a.cost else a

    def _best_of_each_region(self, a: Plan, b: Plan) -> Array:
        """The centers of `a`, but those of `b` in each region where they are better.

        A region is a connected set of centers that only one plan has, joined by their points.
        """
        nobody = len(self.everyone)
        surplus = np.zeros(nobody + 1, np.int64)
        surplus[b.centers] += 1
        surplus[a.centers] -= 1
        leaves, joins = surplus[a.servers] != 0, surplus[b.servers] != 0
        both = leaves & joins
        regions = least_connected(nobody + 1, np.column_stack([a.servers[both], b.servers[both]]))
        owners = regions[np.where(leaves, a.servers, b.servers)]
        extra = np.bincount(regions, surplus, nobody + 1)
        gains = np.bincount(owners, (a.costs - b.costs) * (leaves | joins), nobody + 1)
        if price := self.instance.goal.price:
            taken = gains > price * extra
        else:
            taken = (gains > 0) & (extra == 0)
            more, fewer = (np.flatnonzero(extra == sign) for sign in (1, -1))
            ranked = (side[np.argsort(-gains[side], kind="stable")] for side in (more, fewer))
            for up, down in zip(*ranked, strict=False):
                taken[[up, down]] = gains[up] + gains[down] > 0
        kept, adopted = a.centers[~taken[regions[a.centers]]], b.centers[taken[regions[b.centers]]]
        return np.union1d(kept, adopted) if len(kept) + len(adopted) else a.centers

    def confirmed(self, plan: Plan) -> Standing:
        """The plan's standing if it truly costs less, and else the table's own."""
        if np.array_equal(plan.centers, self.incumbent):
            return self.standing
        found = self.instance.standing(self.positions[plan.centers])
        return found if found.cost < self.standing.cost else self.standing
