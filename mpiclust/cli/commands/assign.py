"""The `assign` command."""

from mpiclust.cli.commands.cluster import deliver
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.opening import open_inputs
from mpiclust.data.outputs.exports import check_outputs
from mpiclust.data.outputs.result_file import read_result
from mpiclust.errors import InputError
from mpiclust.params.common import OutlierParams
from mpiclust.params.files import InputParams, OutputParams
from mpiclust.params.tools import AssignParams
from mpiclust.problems.catalog import problem_named, stored_params
from mpiclust.problems.course.new_rows import NewRows


def run(asked: AssignParams, reading: InputParams, writing: OutputParams, comm: Comm) -> None:
    if comm.is_root:
        check_outputs(writing, [asked.result, *reading.inputs])
    with comm.clock.phase("read"):
        fitted = comm.broadcast(read_result(asked.result, per_row=False) if comm.is_root else None)
        source = open_inputs(reading.inputs, reading)
    params = stored_params(fitted)
    params.n_threads, params.memory = asked.n_threads, asked.memory
    if isinstance(params, OutlierParams):
        params.n_outliers = asked.n_outliers or 0
    elif asked.n_outliers:
        raise InputError(f"a {params.problem_name} result has no outliers, so -z does not apply")
    limit = fitted.summary.get("outlier_distance") if asked.n_outliers is None else None
    problem = problem_named(params.problem_name)
    result = NewRows(problem, fitted, source, params, comm).result(limit)
    result.summary["assigned_with"] = asked.result
    deliver(result, reading, writing, comm)
