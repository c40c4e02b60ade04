"""A problem whose rows arrive block by block: from a file, a pipe or `partial_fit`."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array, Matrix
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.params.common import CoresetParams, OutlierParams, Params
from mpiclust.params.stream import StreamParams
from mpiclust.problems.base import Problem
from mpiclust.result import Solution
from mpiclust.streaming.catalog import summary_for
from mpiclust.streaming.members import Members
from mpiclust.streaming.summary import Goal, Summary

_watcher: ContextVar[tuple[int, Callable[[Stream], None]] | None] = ContextVar(
    "watcher", default=None
)


@contextmanager
def watching(every: int, report: Callable[[Stream], None]) -> Iterator[None]:
    """Calls `report` whenever a stream has taken another `every` rows."""
    token = _watcher.set((every, report))
    try:
        yield
    finally:
        _watcher.reset(token)


class Stream:
    def __init__(self, problem: Problem, params: Any, rows: Rows, rank: int = 0) -> None:
        """`params` are resolved, but z may be a share. `rows` give the metric and the width."""
        self.problem, self.params = problem, params
        k = getattr(params, "n_clusters", 0)
        shape = rows.metric, rows.n_columns, k, problem.power
        self.goal = Goal(*shape, self._solve, params.random_state, rank, rows.threads)
        self.summary = summary_for(self.goal, params)
        self.witness: Summary | None = None
        """A second summary of the same rows, kept for its upper bound."""

    def update(self, rows: Matrix, weights: Array | None) -> None:
        """Takes checked rows."""
        if (watcher := _watcher.get()) is None:
            return self._update(rows, weights)
        (every, report), start = watcher, 0
        while start < rows.shape[0]:
            piece = slice(start, start + every - self.summary.n_rows % every)
            self._update(rows[piece], None if weights is None else weights[piece])
            if not self.summary.n_rows % every:
                report(self)
            start = piece.stop

    def centers(self, summary: Summary | None = None) -> Solution:
        """Of the stream's own summary, or of one that was merged from it."""
        summary = summary or self.summary
        z = self.outlier_weight(summary)
        solution = summary.centers(z)
        if self.witness is not None:
            bounds = solution.facts["upper_bound"], self.witness.upper_bound(solution.centers, z)
            solution.facts["upper_bound"] = min(bound for bound in bounds if bound is not None)
        return solution

    def outlier_weight(self, summary: Summary) -> float:
        """0 until there are more rows than z."""
        if not isinstance(self.params, OutlierParams):
            return 0
        z = self.params.n_outliers
        if isinstance(z, str):
            return self.params.outlier_weight(summary.total_weight, summary.is_weighted)
        return z if z < summary.total_weight else 0

    def _update(self, rows: Matrix, weights: Array | None) -> None:
        self.summary.update(rows, weights)
        if self.witness is not None:
            self.witness.update(rows, weights)

    def _solve(self, members: Members, z: float) -> Solution:
        """The batch `auto`, on the members as its rows."""
        params = self._batch_params(len(members), z)
        is_plain = (members.weights == 1).all() and z == int(z)
        weights, total = None if is_plain else members.weights, float(members.weights.sum())
        rows = Rows(members.stored, weights, self.goal.metric, 0, len(members), total)
        rows.threads, rows.memory = self.goal.threads, self.params.memory
        with progress.shown_with(progress.silent):
            self.problem.resolve(params, rows, Comm())
            method = self.problem.method_for(params)
            if self.goal.power == 2 and not is_plain and len(members) > 128 * self.goal.k:
                method = partial(_kmeans_on_a_sample, method)
            solution, assignment = self.problem.solve(method, rows, params, Comm())
        at = solution.center_rows
        facts = {"estimated_objective": assignment.objective}
        ids = None if at is None else members.ids[at]
        return Solution(np.array(solution.centers), ids, solution.lower_bound, facts=facts)

    def _batch_params(self, n_rows: int, z: float) -> Any:
        params = copy.copy(self.params)
        general = {field.name for field in fields(Params)}
        for field in (*fields(StreamParams), *fields(CoresetParams)):
            if field.name not in general:
                setattr(params, field.name, field.default)
        params.method, params.n_outliers = "auto", z
        if self.goal.k > n_rows:
            params.n_clusters, params.init = n_rows, "auto"
        return params


def _kmeans_on_a_sample(auto: Callable[..., Any], rows: Rows, params: Any, comm: Comm) -> Any:
    """Stops early, since further work would mostly fit the noise of the sample."""
    if params.max_iter == type(params).max_iter:
        params.max_iter = 10
    # With few columns, breaths are cheap and local optima differ most.
    return auto(rows, params, comm, least_gain=0 if rows.n_columns <= 3 else 0.01)
