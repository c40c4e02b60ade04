"""The result file: one ordinary HDF5 file, written by rank 0."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.data.outputs.hdf5_file import new_file, refuse_newer, write_rows
from mpiclust.errors import InputError
from mpiclust.result import Assignment, Result, Solution

_PER_ROW = ("labels", "distances")


def write_result(
    path: str | Path,
    result: Result,
    comm: Comm,
    distances: bool = False,
    update_summary: Callable[[], None] = lambda: None,
) -> None:
    """`update_summary` runs on all ranks once the long part of the writing is done."""
    solution, assignment = result.solution, result.assignment
    small = {"centers": result.coordinates, "center_rows": solution.center_rows, **solution.arrays}
    with new_file(path, comm) as file:
        if assignment is not None:
            small |= {"sizes": assignment.sizes, "outlier_rows": assignment.outlier_rows}
            write_rows(file, "labels", assignment.labels, comm)
            if distances:
                write_rows(file, "distances", assignment.distances, comm)
        update_summary()
        if file is not None:
            for name, values in small.items():
                if values is not None:
                    file[name] = values
            file.attrs["objective"] = np.nan if assignment is None else assignment.objective
            file.attrs["summary"] = json.dumps(result.summary)


def read_result(path: str | PathLike[str], per_row: bool = True) -> Result:
    """Without `per_row`, labels and distances stay on disk and come back empty."""
    with open_hdf5(Path(path)) as file:
        if "summary" not in file.attrs or not {"centers", "center_rows"} & set(file):
            raise InputError(f"{path} is not a clustering result of mpiclust")
        refuse_newer(path, file.attrs["format_version"])
        summary = json.loads(file.attrs["summary"])
        stored = {
            name: file[name][() if per_row or name not in _PER_ROW else slice(0)] for name in file
        }
    assignment = None
    if "labels" in stored:
        parts = [stored.pop(name) for name in ("sizes", "outlier_rows", "labels")]
        distances = stored.pop("distances", np.empty(0))
        assignment = Assignment(summary["objective"], parts[0], parts[1], parts[2], distances)
    centers, center_rows = stored.pop("centers", None), stored.pop("center_rows", None)
    if centers is None:  # a center of a precomputed matrix is measured by its id alone
        centers = center_rows[:, None]
    known = summary["lower_bound"], summary["iterations"], summary["coreset_size"]
    return Result(Solution(centers, center_rows, *known, arrays=stored), assignment, summary)


def read_labels(path: str, start: int, stop: int) -> Array:
    with open_hdf5(path) as file:
        return file["labels"][start:stop]
