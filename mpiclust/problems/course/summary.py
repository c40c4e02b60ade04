"""The result of a run, and its summary in plain values that JSON can hold."""

from dataclasses import fields, replace
from os import PathLike, fspath
from typing import Any

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import peak_memory
from mpiclust.data.inputs.missing import mark_dropped
from mpiclust.data.rows import Rows
from mpiclust.data.source import Source
from mpiclust.distributed.common import scaling
from mpiclust.result import Assignment, Result, Solution


def result_of(
    source: Source, rows: Rows, solution: Solution, assignment: Assignment, params: Any, comm: Comm
) -> Result:
    solution = replace(solution, arrays=solution.arrays | scaling.arrays_of(rows))
    dropped = mark_dropped(rows, assignment, comm) if source.drops_rows else 0
    of_input = {"dropped": dropped, "columns": source.column_names, "recipe": source.recipe}
    summary = summary_of(rows, solution, assignment, params, comm)
    return Result(solution, assignment, summary | of_input)


def summary_of(
    rows: Rows, solution: Solution, assignment: Assignment | None, params: Any, comm: Comm
) -> dict[str, Any]:
    settings = {field.name: _plain(getattr(params, field.name)) for field in fields(params)}
    return {
        "problem": params.problem_name,
        "objective": assignment and assignment.objective,
        "lower_bound": solution.lower_bound,
        "unit": rows.metric.unit,
        "n": rows.n_total,
        "d": rows.n_columns - rows.metric.id_columns,
        "k": len(solution.centers),
        "outliers": assignment and len(assignment.outlier_rows),
        "outlier_distance": assignment and assignment.outlier_distance,
        "ranks": comm.size,
        "threads": rows.threads,
        "iterations": solution.iterations,
        "passes": comm.allreduce(rows.passes, max),
        "coreset_size": solution.coreset_size,
        **solution.facts,
        **costs_so_far(comm),
        "parameters": settings,
    }


def costs_so_far(comm: Comm) -> dict[str, Any]:
    """Bytes sent by all ranks, the memory of the largest, and the root's seconds."""
    sent, peaks = zip(*comm.allgather((comm.bytes_sent, peak_memory())), strict=True)
    seconds = comm.broadcast(comm.clock.seconds())
    return {"bytes_sent": sum(sent), "peak_memory": max(peaks), "seconds": seconds}


def _plain(value: Any) -> Any:
    """A setting as JSON can hold it."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, list | tuple | range | np.ndarray) and np.ndim(value) == 1:
        return np.asarray(value).tolist()
    return f"<{type(value).__name__}>"
