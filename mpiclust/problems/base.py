"""The course of a fit, which the command line and the estimators share."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pkgutil import resolve_name
from typing import Any, ClassVar

from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.matrix import with_row_ids
from mpiclust.data.loading import load_rows
from mpiclust.data.rows import Rows
from mpiclust.data.source import Source
from mpiclust.distributed.common import scaling
from mpiclust.distributed.common.evaluation import evaluate
from mpiclust.errors import InputError
from mpiclust.metrics.base import Metric
from mpiclust.metrics.catalog import metric_named
from mpiclust.params.common import CenterParams, OutlierParams, Params
from mpiclust.params.options import check_choice
from mpiclust.problems.course.sketch_input import metric_for
from mpiclust.problems.course.summary import result_of
from mpiclust.problems.course.tiny import is_tiny, on_distinct_rows
from mpiclust.progress import log
from mpiclust.result import Answer, Assignment, Result, Solution

ESTIMATOR_NAMES = {
    "kcenter": "KCenter",
    "kmedian": "KMedian",
    "kmeans": "KMeans",
    "sumradii": "SumOfRadii",
    "facility": "FacilityLocation",
}

Method = Callable[[Rows, Any, Comm], Answer]
_ONE_PASS = "mpiclust.problems.one_pass.methods:run"


class Problem:
    params_type: ClassVar[type[Params]]
    power: ClassVar[float]
    """The objective sums distances to this power; infinity takes the largest."""
    centers_are_rows: ClassVar[bool] = True
    labels_by_nearest: ClassVar[bool] = True
    methods: ClassVar[Mapping[str, str]]
    """Name to `module:function`, so that a run imports only its own `Method`."""

    def fit(self, source: Source, params: Any, comm: Comm) -> Result:
        """Fills in what `params` left open, so pass a copy."""
        self.check(params)
        params.metric = params.metric or source.default_metric
        with _checkpointing(params, comm) as resume:
            rows = self.rows(source, params, comm)
            self.resolve(params, rows, comm)
            resume(rows)
            method = self._wrapped(self.method_for(params), rows, params)
            solution, assignment = self.solve(method, rows, params, comm)
        self.remark(solution, assignment, params, comm)
        return result_of(source, rows, solution, assignment, params, comm)

    def check(self, params: Any) -> None:
        params.check()
        one_pass = getattr(params, "streaming_methods", [])
        check_choice("method", params.method, dict.fromkeys([*self.methods, *one_pass]))

    def method_for(self, params: Any) -> Method:
        return resolve_name(_ONE_PASS if _is_streaming(params) else self.methods[params.method])

    def _wrapped(self, method: Method, rows: Rows, params: Any) -> Method:
        if params.project is not None:
            from mpiclust.problems.course.projecting import in_projection

            return partial(in_projection, partial(self.solve, method))
        is_batch_auto = params.method == "auto" and not _is_streaming(params)
        if is_batch_auto and self.centers_are_rows and is_tiny(rows, params):
            return partial(on_distinct_rows, partial(self.solve, method))
        return method

    def solve(
        self, method: Method, rows: Rows, params: Any, comm: Comm
    ) -> tuple[Solution, Assignment]:
        answer = method(rows, params, comm)
        if not isinstance(answer, Solution):
            return answer
        with comm.clock.phase("assign"):
            return answer, self.assign(rows, answer, params, comm)

    def rows(self, source: Source, params: Any, comm: Comm, fitted: Result | None = None) -> Rows:
        """This rank's rows, to fit or to compare with what was `fitted`."""
        params.metric = metric_for(source, params.metric, fitted)
        if fitted is not None and fitted.summary.get("columns"):
            source = source.matched_to(fitted.summary["columns"])
        if fitted is not None:
            self.check_width(source, fitted.summary["d"])
        metric = self.metric(params, source)
        if metric.id_columns:
            source = with_row_ids(source, comm, must_be_square=fitted is None)
        rows = load_rows(source, metric, params, comm, fitted is None and _is_streaming(params))
        scaling.rescale(rows, source, params.standardize, fitted, comm)
        return rows

    def check_width(self, source: Source, expected: int) -> None:
        if source.n_columns != expected:
            raise InputError(
                f"{source.name} has {source.n_columns} features, but {self.estimator_name} is "
                f"expecting {expected} features as input"
            )

    @property
    def estimator_name(self) -> str:
        return ESTIMATOR_NAMES[self.params_type.problem_name]

    def metric(self, params: Any, source: Source) -> Metric:
        return metric_named(params.metric)

    def resolve(self, params: Any, rows: Rows, comm: Comm) -> None:
        """Checks settings against the data, and replaces open ones by their values."""
        params.n_threads, params.memory = rows.threads, rows.memory
        if isinstance(params, CenterParams):
            params.check_k(rows.n_total)
        resolve_outliers(params, rows)

    def assign(self, rows: Rows, solution: Solution, params: Any, comm: Comm) -> Assignment:
        centers = rows.metric.embed(solution.centers)
        return evaluate(rows, centers, self.power, getattr(params, "n_outliers", 0), comm)

    def remark(self, solution: Solution, assignment: Assignment, params: Any, comm: Comm) -> None:
        found, asked = len(solution.centers), getattr(params, "n_clusters", None) or 0
        if comm.is_root and found < asked and assignment.objective == 0:
            log.warning("%d centers already reach cost 0, so k=%d is not needed", found, asked)


def _is_streaming(params: Params) -> bool:
    return getattr(params, "is_streaming", False)


def resolve_outliers(params: Params, rows: Rows) -> None:
    if isinstance(params, OutlierParams):
        is_weighted = rows.weights is not None and not rows.weights_mark_drops
        params.n_outliers = params.outlier_weight(rows.total_weight, is_weighted)


def _checkpointing(params: Params, comm: Comm) -> AbstractContextManager[Callable[[Rows], None]]:
    if params.checkpoint is None:
        return nullcontext(lambda rows: None)
    from mpiclust.data.outputs.checkpoint import checkpointing  # which brings h5py

    return checkpointing(params, comm)
