"""A stream whose length nobody knows and whose rows never come again: a pipe, or `partial_fit`."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.comm import resources
from mpiclust.comm.collectives import Comm
from mpiclust.data.checking import first_fault
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.data.inputs.missing import is_dropped
from mpiclust.data.loading import load_rows
from mpiclust.data.rows import Rows
from mpiclust.data.source import Source
from mpiclust.distributed.streaming import merged
from mpiclust.errors import InputError
from mpiclust.metrics.base import Fault
from mpiclust.metrics.rescaled import exceeds_float64, is_long_integer
from mpiclust.params.common import OutlierParams
from mpiclust.problems.base import Problem
from mpiclust.problems.course.sketch_input import metric_for
from mpiclust.problems.course.summary import summary_of
from mpiclust.problems.one_pass.stream import Stream
from mpiclust.result import Result
from mpiclust.streaming.members import Members
from mpiclust.streaming.summary import Summary

_ENDLESS = 2**62
"""Stands for the number of rows, so that any k and z pass until the stream ends."""


def check_open(params: Any) -> None:
    """Refuses, before any row is read, what an open stream cannot do."""
    params.stream = True
    params.check()
    if params.method == "stream-two-pass":
        raise InputError("stream-two-pass reads the rows twice, so it needs a whole file or array")
    for name in ("checkpoint", "standardize", "project", "refine"):
        if getattr(params, name, None):
            raise InputError(f"{name} needs rows that can be read again: a whole file or array")


class OpenStream(Stream):
    def __init__(self, problem: Problem, params: Any, like: Source, comm: Comm) -> None:
        """`like` shows the columns to come."""
        check_open(params)
        params.metric = metric_for(like, params.metric or like.default_metric, None)
        metric = problem.metric(params, like)
        metric.check_columns(like.n_columns)
        if metric.id_columns:
            raise InputError("a precomputed matrix cannot be streamed")
        if not like.n_columns:
            raise InputError(f"{like.name} has 0 feature(s) while a minimum of 1 is required.")
        weights = np.empty(0) if like.has_weights else None
        self._rows = Rows(np.empty((0, like.n_columns)), weights, metric, 0, _ENDLESS, _ENDLESS)
        self._rows.threads = resources.threads_for(params.n_threads, comm)
        self._rows.memory = resources.memory_for(params.memory, comm)
        z = getattr(params, "n_outliers", 0)
        problem.resolve(params, self._rows, comm)
        params.n_outliers = z  # a share stays one
        super().__init__(problem, params, self._rows, comm.rank)
        self.facts: dict[str, Any] = {
            "dropped": 0,
            "columns": like.column_names,
            "recipe": like.recipe,
        }
        self.is_inherited = False
        """Whether it began with the rows of an earlier model."""

    def take(self, source: Source, comm: Comm, is_shared: bool = False) -> None:
        """All rows, or this rank's slice if all ranks pass the source. If one is bad, none."""
        if self.facts["columns"]:
            source = source.matched_to(self.facts["columns"])
        self.problem.check_width(source, self.goal.n_columns)
        if is_shared:
            rows = load_rows(source, self.goal.metric, self.params, comm, streaming=True)
            rows.map(lambda block: self._check(source, block.first_id, block.stored, None, comm))
            for block in rows.blocks():
                self._take_checked(source, block.stored, block.weights)
        elif source.n_rows:
            stored, weights = source.read(0, source.n_rows), source.read_weights(0, source.n_rows)
            self._check(source, 0, stored, weights, comm)
            self._take_checked(source, stored, weights)

    def go_on_from(self, earlier: Result) -> None:
        """From its saved summary, or else with its centers standing for its rows."""
        self.is_inherited = True
        self.facts = {name: earlier.summary.get(name, now) for name, now in self.facts.items()}
        if any(name.startswith("stream.") for name in earlier.solution.arrays):
            return self.summary.restore(earlier.solution.arrays)
        centers, ids = earlier.solution.centers, earlier.solution.center_rows
        sizes = np.ones(len(centers)) if earlier.assignment is None else earlier.assignment.sizes
        ids = np.arange(len(centers)) if ids is None else ids
        members = Members(centers, ids, sizes.astype(float), np.zeros(len(centers)))
        self.summary.begin_with(members[np.flatnonzero(sizes)], earlier.summary["n"])

    def end(self) -> None:
        """No more rows will come, so k and z must fit those that did."""
        summary, params = self.summary, self.params
        if isinstance(params, OutlierParams) and summary.total_weight:
            params.check_k(summary.n_rows)
            is_weighted = self._rows.weights is not None
            params.n_outliers = params.outlier_weight(summary.total_weight, is_weighted)

    def result(self, comm: Comm) -> tuple[Result, Summary | None]:
        """Also the summary behind it, on the root."""
        if self.is_inherited and not comm.is_root:
            raise InputError(
                f"rank {comm.rank} goes on from an earlier model, whose rows would be counted "
                "twice; pass comm to the first partial_fit, or load the model on rank 0 only"
            )
        whole = merged([self.summary], comm)
        n_rows, weight = comm.broadcast(
            None if whole is None else (whole.n_rows, whole.total_weight)
        )
        if not weight:
            reason = "every weight is zero" if n_rows else "the stream has no rows"
            raise InputError(f"{reason}, so there is nothing to cluster")
        solution = comm.on_root(lambda: self.centers(whole))
        rows = replace(self._rows, n_total=n_rows)
        rows.passes = 1
        summary = summary_of(rows, solution, None, self.params, comm) | self.facts
        summary["dropped"] = comm.sum(summary["dropped"])
        return Result(solution, None, summary), whole

    def _check(
        self, source: Source, first: int, rows: Matrix, weights: Array | None, comm: Comm
    ) -> None:
        if fault := first_fault(rows, weights, self.goal.metric) or self._rounded_integer(rows):
            place = source.locate(first + fault.row, fault.column)
            rank = f"rank {comm.rank}, " if comm.size > 1 else ""
            raise InputError(f"{rank}{place} {fault.reason}")

    def _rounded_integer(self, rows: Matrix) -> Fault | None:
        """A whole fit shifts such columns first, which takes a pass."""
        if not is_long_integer(rows.dtype) or self.goal.metric.name in ("hamming", "jaccard"):
            return None
        if not exceeds_float64(rows):
            return None
        row, column = divmod(int(abs(rows.astype(np.float64)).argmax()), rows.shape[1])
        reason = "which a stream would round; subtract an offset, or pass floats"
        return Fault(row, column, f"is {rows[row, column]}, {reason}")

    def _take_checked(self, source: Source, rows: Matrix, weights: Array | None) -> None:
        if source.drops_rows and weights is not None:
            self.facts["dropped"] += int(is_dropped(weights).sum())
        self.update(rows, weights)

    def __getstate__(self) -> dict[str, Any]:
        """Metrics and compiled searches cannot be pickled or copied, and are built again."""
        like = ArraySource(self._rows.stored, self._rows.weights)
        plain = {"facts": dict(self.facts), "is_inherited": self.is_inherited}
        arguments = self.problem, copy.copy(self.params), like, Comm()
        return {"arguments": arguments, "saved": self.summary.save(), "plain": plain}

    def __setstate__(self, state: dict[str, Any]) -> None:
        OpenStream.__init__(self, *state["arguments"])
        self.summary.restore(state["saved"])
        vars(self).update(state["plain"])
