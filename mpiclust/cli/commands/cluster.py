"""The clustering commands."""

from dataclasses import asdict

from mpiclust.cli.pipes import is_pipe
from mpiclust.cli.summary import print_summary
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.opening import open_inputs
from mpiclust.data.outputs.exports import check_outputs, export
from mpiclust.data.outputs.result_file import write_result
from mpiclust.errors import InputError
from mpiclust.params.common import Params
from mpiclust.params.files import InputParams, OutputParams
from mpiclust.params.stream import EmitParams
from mpiclust.problems.catalog import problem_named
from mpiclust.problems.course.summary import costs_so_far
from mpiclust.result import Result


def run(
    params: Params, reading: InputParams, writing: OutputParams, emitting: EmitParams, comm: Comm
) -> None:
    if getattr(params, "radius", None) is not None and getattr(params, "n_clusters", None):
        raise InputError("give -k or --radius, not both")
    if comm.is_root:
        check_outputs(writing, reading.inputs)
    problem = problem_named(params.problem_name)
    if emitting.emit_every is not None or any(map(is_pipe, reading.inputs)):
        from mpiclust.cli.streaming import streamed

        with streamed(problem, params, reading, writing, emitting.emit_every, comm) as result:
            return deliver(result, reading, writing, comm)
    with comm.clock.phase("read"):
        source = open_inputs(reading.inputs, reading)
    result = problem.fit(source, params, comm)
    deliver(result, reading, writing, comm)


def deliver(result: Result, reading: InputParams, writing: OutputParams, comm: Comm) -> None:
    """Writes the result, if asked, and prints its summary."""
    summary = result.summary
    summary["parameters"] |= asdict(reading)
    export(result, writing, comm)
    if writing.output:
        write_result(
            writing.output,
            result,
            comm,
            writing.distances,
            lambda: summary.update(costs_so_far(comm)),
        )
    if comm.is_root:
        print_summary(summary, writing.json)
