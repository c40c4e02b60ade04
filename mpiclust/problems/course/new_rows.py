"""Comparing other rows with the centers of a fit."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.missing import is_dropped, mark_dropped
from mpiclust.data.rows import Block
from mpiclust.data.source import Source
from mpiclust.distributed.common.evaluation import budget_beyond, evaluate_nearest
from mpiclust.distributed.common.nearest import Nearest, labels_of
from mpiclust.problems.base import Problem, resolve_outliers
from mpiclust.problems.course.summary import result_of
from mpiclust.result import Assignment, Result, Solution


class NewRows:
    """A source, read and scaled as the rows of `fitted` were. Pass a copy of the `params`."""

    def __init__(
        self, problem: Problem, fitted: Result, source: Source, params: Any, comm: Comm
    ) -> None:
        params.check()
        self._problem, self._fitted, self._source = problem, fitted, source
        self._params, self._comm = params, comm
        self._rows = problem.rows(source, params, comm, fitted)
        params.n_threads, params.memory = self._rows.threads, self._rows.memory

    def assignment(self, limit: float | None) -> Assignment:
        """Rows beyond `limit` are outliers, or else the farthest z."""
        assignment = self._assign(limit)
        if self._source.drops_rows:
            mark_dropped(self._rows, assignment, self._comm)
        return assignment

    def labels(self, limit: float | None) -> Array:
        """Those of `assignment`, which as a rule need neither sizes nor an objective."""
        leaves_out = limit is not None or bool(getattr(self._params, "n_outliers", 0))
        if leaves_out or self._source.drops_rows or not self._problem.labels_by_nearest:
            return self.assignment(limit).labels
        return labels_of(self._rows, self._rows.metric.embed(self._fitted.solution.centers))

    def result(self, limit: float | None) -> Result:
        """The same, with a summary."""
        old = self._fitted.solution
        found = Solution(old.centers, old.center_rows, arrays=old.arrays), self._assign(limit)
        result = result_of(self._source, self._rows, *found, self._params, self._comm)
        result.summary["columns"] = self._fitted.summary.get("columns")
        if limit is not None:
            result.summary["outlier_distance"] = limit
        return result

    def distances(self) -> Array:
        """From each of this rank's rows to each center."""
        metric = self._rows.metric
        centers = metric.embed(self._fitted.solution.centers)
        distances = np.empty((len(self._rows), len(centers)))

        def measure(block: Block) -> None:
            distances[block.span] = metric.to_distance(metric.pairwise(block.points, centers))
            if self._source.drops_rows and block.weights is not None:
                distances[block.span][is_dropped(block.weights)] = np.nan

        self._rows.map(measure)
        return distances

    def _assign(self, limit: float | None) -> Assignment:
        rows, solution, params, comm = self._rows, self._fitted.solution, self._params, self._comm
        with comm.clock.phase("assign"):
            if limit is None:
                resolve_outliers(params, rows)
                return self._problem.assign(rows, solution, params, comm)
            nearest = Nearest(rows).add(rows.metric.embed(solution.centers))
            params.n_outliers = budget_beyond(nearest, limit, comm)
            return evaluate_nearest(nearest, self._problem.power, params.n_outliers, comm)
