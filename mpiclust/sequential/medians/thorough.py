"""The best that can be had quickly when every point is a candidate.

Local search alone ends about 1% above the optimum in the plane. Starts from the relaxation and
short annealing runs, each crossed with the best plan so far, close most of that gap.
"""

import math

import numpy as np

from mpiclust import interrupts, progress
from mpiclust.arrays import Array
from mpiclust.sequential.medians.instance import Instance, Standing
from mpiclust.sequential.medians.local_search import local_optimum, try_candidates
from mpiclust.sequential.medians.relaxation import Relaxation
from mpiclust.sequential.medians.seeding import seed
from mpiclust.sequential.medians.table import Plan, Table
from mpiclust.threads import thread_map

_ROUNDS, _UNSETTLED_ROUNDS = 18, 6
_CLOSE_ENOUGH, _CLOSE_IF_CONVINCED = 1e-4, 2e-3
_FEWEST_REPEATS = 3
_ANNEALINGS = 6
_LINK_VISITS, _MOST_SWEEPS = 6e6, 200
"""Of one annealing run."""
_MANY_CENTERS = 40
"""Fewer have fewer ways to go wrong, and get shorter runs."""
_HOT, _COLD = 0.025, 0.003
"""Heats, as shares of the mean cost of a cluster."""


def solve(instance: Instance, rng: np.random.Generator) -> tuple[Standing, float | None]:
    """A local optimum, and a lower bound if one table holds all candidates."""
    standing = _rough(instance, rng)
    if not standing.cost:
        return standing, 0.0
    found, bound = _best_in(Table(instance, standing, rng.permutation(len(instance))), rng)
    if bound is None or found.cost > bound * (1 + _CLOSE_ENOUGH):
        found = local_optimum(instance, found, rng)
    return found, bound


def _best_in(table: Table, rng: np.random.Generator) -> tuple[Standing, float | None]:
    plan, relaxation = table.descend(table.incumbent, table.everyone), Relaxation(table)

    # Annealing does not improve a plan that many further starts lead back to.
    repeats, convincing = 0, max(_FEWEST_REPEATS, len(plan.centers) // 3)

    def is_settled() -> bool:
        gap = _CLOSE_ENOUGH if repeats < convincing else _CLOSE_IF_CONVINCED
        return plan.cost - table.standing.outliers_pay <= relaxation.lower_bound * (1 + gap)

    with progress.task("relaxation", _ROUNDS) as advance:
        for number in range(_ROUNDS):
            if is_settled():
                break
            relaxation.ascend(plan.cost)
            if number >= _UNSETTLED_ROUNDS:
                rival = table.descend(relaxation.favourites(), relaxation.shortlist)
                if math.isclose(rival.cost, plan.cost):
                    repeats += 1
                else:
                    crossed = table.crossed(plan, rival, relaxation.shortlist)
                    plan, repeats = crossed, repeats if crossed is plan else 0
            interrupts.allow()
            advance(1)
    if repeats < convincing and not is_settled():
        visits = _LINK_VISITS * min(len(plan.centers) / _MANY_CENTERS, 1)
        plan = annealed(table, plan, relaxation.shortlist, _ANNEALINGS, visits, rng)
    found = table.confirmed(table.descend(plan.centers, table.everyone))
    return found, relaxation.lower_bound if table.n_from_queue == len(table.instance) else None


def solve_briefly(instance: Instance, rng: np.random.Generator) -> Standing:
    """For a sample, whose own noise would drown anything finer."""
    standing = _rough(instance, rng)
    if not standing.cost:
        return standing
    table = Table(instance, standing, rng.permutation(len(instance)))
    plan = table.descend(table.incumbent, table.everyone)
    plan = annealed(table, plan, table.everyone, 2, _LINK_VISITS / 2, rng)
    return local_optimum(instance, table.confirmed(plan), rng)


def annealed(
    table: Table, plan: Plan, candidates: Array, runs: int, visits: float, rng: np.random.Generator
) -> Plan:
    candidates = np.union1d(candidates, plan.centers)
    sweep = (np.diff(table.links.starts)[candidates] + 20).sum()
    sweeps = int(np.clip(visits / sweep, 4, _MOST_SWEEPS))
    heats = np.geomspace(_HOT, _COLD, sweeps) * (plan.cost / len(plan.centers))
    start = plan.centers
    draws = [(rng.permutation(candidates), int(rng.integers(2**63))) for _ in range(runs)]

    def run(draw: tuple[Array, int]) -> Plan:
        return table.descend(start, draw[0], heats=heats, key=draw[1])

    for rival in thread_map(run, draws, table.instance.threads):
        plan = table.crossed(plan, rival, candidates)
    return plan


def _rough(instance: Instance, rng: np.random.Generator) -> Standing:
    """Evenly spread centers keep the full table small, and give outliers their proper price."""
    standing = instance.standing(seed(instance, rng))
    for _ in range(4 if instance.goal.z else 1):
        if standing.cost:
            some = rng.permutation(len(instance))[: 6 * len(standing.centers) + 100]
            standing = try_candidates(instance, standing, some)[0]
    return standing
