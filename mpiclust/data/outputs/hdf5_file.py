"""What the HDF5 files of results and sketches share: their version, and rows from all ranks."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.outputs.atomic import new_hdf5
from mpiclust.errors import InputError
from mpiclust.version import __version__

FORMAT_VERSION = 1
_PIECE_ROWS = 2**19


@contextmanager
def new_file(path: str | Path, comm: Comm) -> Iterator[h5py.File | None]:
    """An HDF5 file on the root, and None elsewhere. It gets its name only when it is whole."""
    with comm.clock.phase("write"):
        if not comm.is_root:
            yield None
            return
        with new_hdf5(path) as file:
            file.attrs["format_version"] = FORMAT_VERSION
            file.attrs["mpiclust_version"] = __version__
            yield file


def write_rows(file: h5py.File | None, name: str, values: Array, comm: Comm) -> None:
    """One dataset of every rank's `values`, in rank order. The root holds a piece at a time."""
    count, shape = values.shape[0], (comm.sum(values.shape[0]), *values.shape[1:])
    dataset: Any = file is not None and file.create_dataset(name, shape, values.dtype)
    step = max(_PIECE_ROWS // int(np.prod(shape[1:])), 1)
    written = 0
    for piece in comm.stream_to_root(values[at : at + step] for at in range(0, count, step)):
        dataset[written : written + len(piece)] = piece
        written += len(piece)


def refuse_newer(path: str | PathLike[str], version: int, known: int = FORMAT_VERSION) -> None:
    if version > known:
        raise InputError(f"{path} has format version {version}; upgrade mpiclust to read it")
