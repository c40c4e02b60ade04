"""Euclidean distance, and the two metrics that are arcs over Euclidean chords."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, dense, is_sparse
from mpiclust.errors import InputError
from mpiclust.kernels.euclidean import SquaredChord
from mpiclust.kernels.metrics import sphere
from mpiclust.kernels.search import nearest, sparse
from mpiclust.kernels.search.frame import frame_of, sample_of
from mpiclust.kernels.search.workspace import workspace_for
from mpiclust.metrics.base import Fault, Improve, Label, Metric

MEAN_EARTH_RADIUS_KM = 6371.0088
WORTH_A_FRAME = 2**16
"""Rows times centers times columns. Below this, a plain loop is done sooner."""


class Euclidean(Metric):
    name = "euclidean"
    compiled = SquaredChord()
    tile_degree = 2

    def search(self, centers: Array, first_label: int = 0) -> Improve:
        centers = np.array(centers, np.float64, order="C")
        scan, filtered = super().search(centers, first_label), _filtered(centers, first_label)

        def improve(points: Matrix, labels: Array, surrogates: Array) -> None:
            pays = is_sparse(points) or (len(centers) > 2 and _is_worth_a_frame(points, centers))
            (filtered if pays else scan)(points, labels, surrogates)

        return improve

    def labeller(self, centers: Array) -> Label:
        measuring, filtered = super().labeller(centers), _filtered(centers, 0)

        def label(points: Matrix, labels: Array) -> None:
            if is_sparse(points) or not _is_worth_a_frame(points, centers):
                return measuring(points, labels)
            filtered(points, labels, np.empty(0))

        return label

    def pairwise(self, points: Matrix, others: Array) -> Array:
        if not is_sparse(points):
            return super().pairwise(points, others)
        out = np.empty((points.shape[0], len(others)))
        sparse.fill_pairwise(sparse.sparse_frame_of(others), sparse.csr_of(points), out)
        return out


def _is_worth_a_frame(points: Array, centers: Array) -> bool:
    return len(points) * len(centers) * (centers.shape[1] + 8) > WORTH_A_FRAME


def _filtered(centers: Array, first_label: int) -> Improve:
    """The search of `kernels.search`, with a frame for each type of row that it meets."""
    frames: dict[np.dtype[Any] | None, Any] = {}

    def improve(points: Matrix, labels: Array, surrogates: Array) -> None:
        if is_sparse(points):
            frame = frames[None] = frames.get(None) or sparse.sparse_frame_of(centers)
            rows = np.arange(len(labels), dtype=np.int32)
            found, values, _ = sparse.search_rows(frame, sparse.csr_of(points), rows, True)
            nearer = values < surrogates
            labels[nearer], surrogates[nearer] = found[nearer] + first_label, values[nearer]
        else:
            if points.dtype not in frames:
                frames[points.dtype] = frame_of(centers, sample_of(points))
            frame = frames[points.dtype]
            nearest.improve(frame, points, workspace_for(frame), first_label, labels, surrogates)

    return improve


class Angular(Euclidean):
    name = "angular"
    unit = "rad"
    compiled = SquaredChord(1.0)

    def find_fault(self, rows: Matrix) -> Fault | None:
        filled = np.asarray((rows != 0).sum(axis=1)).ravel() if is_sparse(rows) else rows.any(1)
        if filled.all():
            return None
        return Fault(int(filled.argmin()), None, "is all zeros, so it has no angle")

    def embed(self, rows: Matrix) -> Matrix:
        points = super().embed(rows)
        if not is_sparse(points):
            return sphere.unit_vectors(points)
        lengths = np.sqrt(np.asarray(points.astype(np.float64).power(2).sum(axis=1)).ravel())
        values = points.data * np.repeat(1 / lengths, np.diff(points.indptr))
        parts = values.astype(points.dtype), points.indices, points.indptr
        return type(points)(parts, shape=points.shape)

    def restore(self, points: Array) -> Array:
        units = sphere.unit_vectors(np.ascontiguousarray(points))
        # The mean of opposite directions has none, and then all serve equally well.
        units[~np.isfinite(units).all(axis=1)] = np.eye(1, units.shape[1])
        return units


class Haversine(Euclidean):
    name = "haversine"
    unit = "km"
    compiled = SquaredChord(MEAN_EARTH_RADIUS_KM)

    def check_columns(self, count: int) -> None:
        if count != 2:
            raise InputError(f"haversine needs 2 columns, latitude and longitude, not {count}")

    def find_fault(self, rows: Matrix) -> Fault | None:
        rows = super().embed(dense(rows))
        for column, (name, limit) in enumerate([("latitude", 90), ("longitude", 360)]):
            beyond = np.abs(rows[:, column]) > limit
            if beyond.any():
                row = int(beyond.argmax())
                reason = f"is {rows[row, column]:g}, but a {name} lies within ±{limit} degrees"
                return Fault(row, column, reason)
        return None

    def embed(self, rows: Matrix) -> Array:
        return sphere.globe_vectors(super().embed(dense(rows)))

    def restore(self, points: Array) -> Array:
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
