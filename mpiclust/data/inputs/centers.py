"""Centers that the user gives, as a table or the name of a file."""

from os import PathLike, fspath
from typing import Any

from mpiclust.arrays import Array, dense
from mpiclust.data.checking import first_fault
from mpiclust.data.inputs.in_memory import as_matrix
from mpiclust.data.rows import Rows
from mpiclust.errors import InputError


def given_centers(given: Any, name: str, rows: Rows) -> Array:
    """Dense, in the input's units, and checked as `rows` were. `name` is the setting's."""
    if isinstance(given, str | PathLike):
        from mpiclust.data.inputs.opening import read_all

        given = read_all(fspath(given))
    centers = dense(as_matrix(given, name))
    if centers.shape[1] != rows.n_columns:
        raise InputError(
            f"{name} has shape {centers.shape}, but rows have {rows.n_columns} columns"
        )
    if len(centers) and (fault := first_fault(centers, None, rows.metric)):
        raise InputError(f"{name}: row {fault.row} {fault.reason}")
    return centers
