"""The `inflate` command. Ranks make pieces in turn, and rank 0 writes them."""

from dataclasses import asdict
from typing import Any

from mpiclust import progress
from mpiclust.comm.collectives import Comm
from mpiclust.data.outputs.atomic import check_output
from mpiclust.data.outputs.hdf5_file import new_file
from mpiclust.errors import InputError
from mpiclust.experiments.datasets import Dataset
from mpiclust.experiments.plan import Data
from mpiclust.params.experiments import InflateParams
from mpiclust.params.files import InputParams

_ROUND_BYTES = 2**25
"""Of all ranks together, since the root holds a round."""


def run(params: InflateParams, reading: InputParams, comm: Comm) -> None:
    params.check()
    if comm.is_root:
        check_output(params.output, reading.inputs)
    settings = asdict(reading)
    data = Data(
        name="input",
        inputs=tuple(settings.pop("inputs")),
        reading=settings,
        inflate=params.factor,
        noise=params.noise,
        inject=params.inject,
        placement="first" if params.placement == "first" else "random",
    )
    if data.inflate == 1 and not data.inject:
        raise InputError("give --factor, --inject or both")
    source = Dataset(data, comm).source(seed=0)
    n_rows, shape = source.n_rows, (source.n_rows, source.n_columns)
    step = int(_ROUND_BYTES / comm.size / source.bytes_per_row) + 1
    with new_file(params.output, comm) as file, progress.task("inflating", n_rows) as advance:
        points: Any = file is not None and file.create_dataset("points", shape, source.dtype)
        for first in range(0, n_rows, step * comm.size):
            start = min(first + step * comm.rank, n_rows)
            piece = source.read(start, min(start + step, n_rows))
            for rank, rows in enumerate(comm.stream_to_root([piece])):
                at = first + step * rank
                points[at : at + len(rows)] = rows
                advance(len(rows))
    if comm.is_root:
        print(f"{params.output}: {n_rows:,} rows x {source.n_columns:,} columns of {source.dtype}")
