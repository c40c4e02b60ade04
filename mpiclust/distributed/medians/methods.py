"""The methods of k-median and of facility location, which differ only in their `Goal`."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import require_memory
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import every_row
from mpiclust.distributed.common.fixed import Fixed, load_fixed, solution_with
from mpiclust.distributed.medians.auto import sample_for, scaled, solve
from mpiclust.distributed.medians.improvement import improve
from mpiclust.errors import InputError
from mpiclust.params.facility import FacilityParams
from mpiclust.result import Answer
from mpiclust.sequential.medians.instance import Goal, Instance
from mpiclust.sequential.medians.local_search import MOST_POINTS, local_optimum
from mpiclust.sequential.medians.seeding import seed


def auto(rows: Rows, params: Any, comm: Comm) -> Answer:
    goal, fixed = _goal(rows, params, comm)
    sampling, solving, improving = np.random.default_rng(params.random_state).spawn(3)
    sample, is_whole = sample_for(rows, goal, sampling, comm)

    def master_step() -> dict[str, Any]:
        own_goal = goal if is_whole else scaled(goal, rows, sample)
        centers, bound = solve(sample, rows.metric, own_goal, solving, rows.threads)
        return {"ids": sample.ids[centers], "bound": bound, "size": len(sample)}

    stage = comm.stage("sample")
    found = stage.saved or comm.on_root(master_step)
    stage.offer(**found)
    if is_whole:
        return solution_with(fixed, found["ids"], rows, comm, lower_bound=found["bound"])
    return _improved(
        rows, found["ids"], sample, goal, fixed, improving, comm, coreset_size=found["size"]
    )


def local_search(rows: Rows, params: Any, comm: Comm) -> Answer:
    if rows.n_total > MOST_POINTS:
        raise InputError(
            f"local-search compares all pairs and takes up to {MOST_POINTS:,} rows, not "
            f"{rows.n_total:,}; use --method auto"
        )
    needed = rows.n_total * (3 * rows.n_columns * rows.stored.dtype.itemsize + 200)
    require_memory(needed, "local-search", lambda room: "use --method auto", rows.memory)
    goal, fixed = _goal(rows, params, comm)
    return _searched(rows, every_row(rows, comm), goal, fixed, params, comm)


def coreset(rows: Rows, params: Any, comm: Comm) -> Answer:
    from mpiclust.distributed.medians.mazzetto import ball_coreset

    goal, fixed = _goal(rows, params, comm)
    union, facts = ball_coreset(rows, goal, params, comm)
    size = comm.broadcast(len(union))
    return _searched(rows, union, goal, fixed, params, comm, coreset_size=size, facts=facts)


def goal_of(params: Any, fixed: Array | None = None) -> Goal:
    if isinstance(params, FacilityParams):
        return Goal(price=float(params.cost))
    return Goal(int(params.n_clusters), z=params.n_outliers, fixed=fixed)


def _goal(rows: Rows, params: Any, comm: Comm) -> tuple[Goal, Fixed]:
    fixed = load_fixed(rows, getattr(params, "fixed", None), comm)
    return goal_of(params, fixed.points if len(fixed.ids) else None), fixed


def _searched(
    rows: Rows, points: Coreset, goal: Goal, fixed: Fixed, params: Any, comm: Comm, **known: Any
) -> Answer:
    """The published local search, and our improvement if it is asked for."""
    solving, sampling, improving = np.random.default_rng(params.random_state).spawn(3)

    def master_step() -> Array:
        instance = Instance(points, rows.metric, goal, rows.threads)
        start = instance.standing(seed(instance, solving))
        return points.ids[local_optimum(instance, start, solving, comm.alone("master")).centers]

    ids = comm.on_root(master_step)
    if not getattr(params, "refine", False):
        return solution_with(fixed, ids, rows, comm, **known)
    sample = sample_for(rows, goal, sampling, comm)[0]
    return _improved(rows, ids, sample, goal, fixed, improving, comm, **known)


def _improved(
    rows: Rows,
    ids: Array,
    sample: Coreset,
    goal: Goal,
    fixed: Fixed,
    rng: np.random.Generator,
    comm: Comm,
    **known: Any,
) -> Answer:
    ids, service, rounds = improve(rows, ids, sample, goal, rng, comm)
    solution = solution_with(fixed, ids, rows, comm, iterations=rounds, **known)
    return solution, replace(service, objective=service.objective + goal.price * len(ids))
