"""k-center: the smallest largest distance."""

import math
from typing import Any, ClassVar

from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.errors import InputError
from mpiclust.params.kcenter import KCenterParams
from mpiclust.problems.base import Method, Problem
from mpiclust.progress import log
from mpiclust.result import Assignment, Solution

_HOME = "mpiclust.distributed.kcenter"
_CORESET_SETTINGS = ("partitions", "coreset_factor", "epsilon", "refine")
_SETTINGS_OF = {
    "auto": ("radius", "fixed", "effort", "refine"),
    "exact": ("fixed", "effort", "time_limit"),
    "gonzalez": ("radius", "fixed", "start", "refine"),
    "coreset": _CORESET_SETTINGS,
    "coreset-randomized": _CORESET_SETTINGS,
    "malkomes": ("partitions", "refine"),
    "ene": ("epsilon", "refine"),
    "charikar": ("refine",),
    "hochbaum-shmoys": ("refine",),
}
_OWN_SETTINGS = ("radius", "fixed", "start", "time_limit", "effort")
_BLIND_TO_OUTLIERS = ("gonzalez", "hochbaum-shmoys", "ene")


class KCenterProblem(Problem):
    params_type = KCenterParams
    power = math.inf
    methods: ClassVar = {
        "auto": f"{_HOME}.auto:auto",
        "coreset": f"{_HOME}.coresets:coreset",
        "coreset-randomized": f"{_HOME}.coresets:coreset_randomized",
        "gonzalez": f"{_HOME}.gonzalez:gonzalez",
        "hochbaum-shmoys": f"{_HOME}.central:hochbaum_shmoys",
        "charikar": f"{_HOME}.central:charikar",
        "malkomes": f"{_HOME}.coresets:malkomes",
        "ene": f"{_HOME}.ene:ene",
        "exact": f"{_HOME}.exact:exact",
    }

    def resolve(self, params: KCenterParams, rows: Rows, comm: Comm) -> None:
        if params.is_streaming:
            params.refuse_settings(*_OWN_SETTINGS)
        else:
            _resolve_method(params, comm)
        if params.start is not None and params.start >= rows.n_total:
            raise InputError(f"the start row, {params.start}, is beyond the {rows.n_total} rows")
        super().resolve(params, rows, comm)
        if comm.is_root and params.n_outliers and params.method in _BLIND_TO_OUTLIERS:
            log.warning("%s picks centers without regard to outliers; auto does not", params.method)

    def method_for(self, params: Any) -> Method:
        method = super().method_for(params)
        if not params.refine or params.is_streaming or params.method == "auto":
            return method

        def then_refined(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
            from mpiclust.distributed.kcenter.auto import refined

            answer = method(rows, params, comm)
            solution = answer if isinstance(answer, Solution) else answer[0]
            del answer
            return refined(rows, solution, params, comm)

        return then_refined

    def remark(self, solution: Solution, assignment: Assignment, params: Any, comm: Comm) -> None:
        if params.radius is None:
            super().remark(solution, assignment, params, comm)


def _resolve_method(params: KCenterParams, comm: Comm) -> None:
    used = {*_SETTINGS_OF[params.method], "effort" if params.refine else ""}
    params.refuse_settings(*{*_OWN_SETTINGS, *_CORESET_SETTINGS} - used)
    if "partitions" in used:
        params.partitions = params.partitions or comm.first_size
    if "coreset_factor" in used and params.epsilon is None:
        params.coreset_factor = params.coreset_factor or 8.0
    if params.method == "ene":
        params.epsilon = params.epsilon or 0.1
