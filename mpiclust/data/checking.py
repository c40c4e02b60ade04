"""Refusing values that cannot be clustered."""

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.kernels.magnitudes import magnitudes
from mpiclust.metrics.base import Fault, Metric

LARGEST_VALUE = 1e100
"""Above this, a weighted sum of squares could overflow float64."""
_MISSING = "is NaN or empty; --missing drop leaves out such rows of a file"


def first_fault(rows: Matrix, weights: Array | None, metric: Metric) -> Fault | None:
    """The earliest fault in a block."""
    fault = _unusable_value(rows)
    faults = [fault, metric.find_fault(rows[: fault.row] if fault else rows)]
    if weights is not None and not (usable := (weights >= 0) & (weights <= LARGEST_VALUE)).all():
        row = int(usable.argmin())
        reason = f"has weight {weights[row]:g}, but a weight lies from 0 to {LARGEST_VALUE:g}"
        faults.append(Fault(row, None, reason))
    return min(filter(None, faults), key=lambda fault: fault.row, default=None)


def _unusable_value(rows: Matrix) -> Fault | None:
    values = rows.data if is_sparse(rows) else rows.reshape(-1)
    if values.dtype.kind != "f" or not values.size:
        return None
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32 if values.itemsize < 4 else np.float64)
    if magnitudes(np.ascontiguousarray(values))[0] <= LARGEST_VALUE:
        return None
    at = int((np.abs(values.astype(np.float64)) <= LARGEST_VALUE).argmin())
    if is_sparse(rows):
        row, column = int(np.searchsorted(rows.indptr, at, "right")) - 1, int(rows.indices[at])
    else:
        row, column = divmod(at, rows.shape[1])
    if np.isfinite(values[at]):
        return Fault(row, column, f"is {values[at]:g}, beyond the limit of {LARGEST_VALUE:g}")
    return Fault(row, column, _MISSING if np.isnan(values[at]) else "is infinite")
