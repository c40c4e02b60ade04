"""Opening an HDF5 file to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from mpiclust.errors import InputError, read_errors


@contextmanager
def open_hdf5(path: str | Path) -> Iterator[h5py.File]:
    with read_errors(path):
        Path(path).stat()
    try:
        with _opened(path) as file:
            yield file
    # h5py raises these for damage to the structure and to the data alike.
    except (OSError, RuntimeError, KeyError) as error:
        raise InputError(f"{path} cannot be read as HDF5: {error}") from error


def _opened(path: str | Path) -> h5py.File:
    try:
        # Locks fail on NFS and Lustre, even to read.
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
    # The caller holds the file too, and one process cannot do so under two settings.
    return h5py.File(path, "r")
