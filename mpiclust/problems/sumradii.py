"""Sum of radii: at most k balls that cover all rows."""

import math
from typing import Any, ClassVar

from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.radii import label_by_balls
from mpiclust.errors import InputError
from mpiclust.params.sumradii import SumOfRadiiParams
from mpiclust.problems.base import Problem
from mpiclust.result import Assignment, Solution


class SumOfRadiiProblem(Problem):
    params_type = SumOfRadiiParams
    power = math.inf
    labels_by_nearest = False
    methods: ClassVar = {"auto": "mpiclust.distributed.radii:auto"}

    def resolve(self, params: SumOfRadiiParams, rows: Rows, comm: Comm) -> None:
        if params.project is not None:
            raise InputError("a projection changes which rows a ball holds, so sumradii takes none")
        super().resolve(params, rows, comm)

    def assign(self, rows: Rows, solution: Solution, params: Any, comm: Comm) -> Assignment:
        centers = rows.metric.embed(solution.centers)
        return label_by_balls(rows, centers, solution.arrays["radii"], comm)[0]
