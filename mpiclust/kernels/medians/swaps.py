"""Eager local search in the form of FasterPAM (Schubert and Rousseeuw 2021), on links.

One scan of a candidate's links prices its swap with every center at once.
"""

import math
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.hashing import uniform_at
from mpiclust.kernels.medians.links import Links

_SLOTS = 4
"""Centers remembered for each point. Forgetting a fifth can hide a move, but never fake one."""


class _Service(NamedTuple):
    costs: Array
    """For each point, the costs of its nearest centers in rising order, and then its fallback."""
    servers: Array
    """Whose those costs are. One candidate past the last stands for the fallback."""
    loss: Array
    """For each center, what closing it would add."""


@inline
def _book(service: _Service, point: int, sign: float) -> None:
    costs = service.costs
    service.loss[service.servers[point, 0]] += sign * (costs[point, 1] - costs[point, 0])


@kernel
def _open(links: Links, service: _Service, center: int) -> None:
    costs, servers = service.costs, service.servers
    for link in range(links.starts[center], links.starts[center + 1]):
        point, cost = simd.item(links.points, link), simd.item(links.costs, link)
        slot = _SLOTS - 1
        if cost < costs[point, slot]:
            _book(service, point, -1.0)
            while slot and cost < costs[point, slot - 1]:
                costs[point, slot] = costs[point, slot - 1]
                servers[point, slot] = servers[point, slot - 1]
                slot -= 1
            costs[point, slot], servers[point, slot] = cost, center
            _book(service, point, 1.0)


@kernel
def _close(links: Links, service: _Service, center: int) -> None:
    costs, servers = service.costs, service.servers
    for link in range(links.starts[center], links.starts[center + 1]):
        point = simd.item(links.points, link)
        for slot in range(_SLOTS):
            if servers[point, slot] == center:
                _book(service, point, -1.0)
                for later in range(slot + 1, _SLOTS):
                    costs[point, later - 1] = costs[point, later]
                    servers[point, later - 1] = servers[point, later]
                costs[point, _SLOTS - 1] = links.fallback[point]
                servers[point, _SLOTS - 1] = len(service.loss) - 1
                _book(service, point, 1.0)
                break
    service.loss[center] = 0


@inline
def _price(
    links: Links, service: _Service, candidate: int, rebates: Array, touched: Array
) -> tuple[float, np.uint64]:
    """What opening the candidate saves. Adds how much less each center then loses by closing."""
    saving, n_touched = 0.0, np.uint64(0)
    for link in range(links.starts[candidate], links.starts[candidate + 1]):
        at, cost = np.int64(simd.item(links.points, link)) * _SLOTS, simd.item(links.costs, link)
        first, second = simd.item(service.costs, at), simd.item(service.costs, at + 1)
        server = simd.item(service.servers, at)
        saving += first - min(cost, first)
        rebate = rebates[server]
        # No branches, which would be guessed wrong half the time.
        touched[n_touched] = server
        n_touched += np.uint64(rebate < 0)
        rebates[server] = max(rebate, 0.0) + (second - min(max(cost, first), second))
    return saving, n_touched


@inline
def _cheapest_to_close(service: _Service, centers: Array, count: int) -> int:
    best = centers[0]
    for at in range(count):
        if service.loss[centers[at]] < service.loss[best]:
            best = centers[at]
    return best


@inline
def _forget(centers: Array, count: int, center: int) -> int:
    for at in range(count):
        if centers[at] == center:
            centers[at] = centers[count - 1]
    return count - 1


@kernel
def descend(
    links: Links,
    start: Array,
    candidates: Array,
    price: float,
    least_gain: float,
    most_moves: int,
    heats: Array,
    key: int,
) -> tuple[Array, Array, Array]:
    """Swaps until no candidate gains. With a `price` for each center, it opens and closes too.

    It first anneals for one sweep at each of `heats`, taking losing moves by the Metropolis rule.
    Returns the centers, of which one at least stays open, and each point's server and cost.
    """
    n, nobody = len(links.fallback), len(links.starts) - 1
    service = _Service(
        np.empty((n, _SLOTS)), np.empty((n, _SLOTS), np.uint32), np.zeros(nobody + 1)
    )
    for point in range(n):
        for slot in range(_SLOTS):
            service.costs[point, slot], service.servers[point, slot] = links.fallback[point], nobody
    centers, count, is_open = np.empty(nobody, np.int64), len(start), np.zeros(nobody, np.bool_)
    for at in range(count):
        centers[at], is_open[start[at]] = start[at], True
        _open(links, service, centers[at])

    rebates, touched = np.zeros(nobody + 1), np.empty(nobody + 2, np.uint32)
    for at in range(len(rebates)):
        rebates[at] = -1
    cheapest = _cheapest_to_close(service, centers, count)
    turn = idle = sweep = 0
    while idle < len(candidates) and most_moves:
        entering, leaving = candidates[turn], cheapest
        heat = heats[sweep] if sweep < len(heats) else 0.0
        turn, idle = turn + 1, 0 if heat else idle + 1
        if turn == len(candidates):
            turn, sweep = 0, sweep + 1
        if count > 1 and price - service.loss[cheapest] > least_gain:
            entering = nobody
        elif is_open[entering]:
            continue
        else:
            saving, n_touched = _price(links, service, entering, rebates, touched)
            loss = service.loss[cheapest]
            for at in range(n_touched):
                center = touched[at]
                if center != nobody and service.loss[center] - rebates[center] < loss:
                    leaving, loss = center, service.loss[center] - rebates[center]
                rebates[center] = -1
            if 0 < price < loss:
                leaving, loss = nobody, price
            if saving - loss <= least_gain:
                if not heat or loss - saving >= 8 * heat:
                    continue
                if loss - saving >= -heat * math.log(uniform_at(key, sweep * nobody + turn)):
                    continue

        if leaving != nobody:
            _close(links, service, leaving)
            count, is_open[leaving] = _forget(centers, count, leaving), False
        if entering != nobody:
            _open(links, service, entering)
            centers[count], is_open[entering], count = entering, True, count + 1
        cheapest = _cheapest_to_close(service, centers, count)
        idle, most_moves = 0, most_moves - (heat == 0)

    return centers[:count], service.servers[:, 0], service.costs[:, 0]
