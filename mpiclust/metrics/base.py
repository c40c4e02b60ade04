"""What every metric offers. A new one needs only `name` and `compiled`; the rest is for speed."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix, dense, float_type_for, is_sparse
from mpiclust.kernels import distance
from mpiclust.kernels.metrics import tiles

Improve = Callable[[Matrix, Array, Array], None]
"""Takes points, int32 labels and float64 surrogates, and updates the last two in place for the
points that are strictly nearer to one of the centers. Threads may share it."""
Label = Callable[[Matrix, Array], None]
"""Likewise, without surrogates."""

_DENSE_VALUES = 2**20


class Estimates(NamedTuple):
    """Surrogates from fixed points to any centers, quickly and within a relative `tolerance`."""

    to: Callable[..., Array]
    """Row j is that of center j; it may be longer than the points. Threads may share it.

    A slice of whole tiles, as a second argument, limits it to those points.
    """
    tolerance: float


class Fault(NamedTuple):
    """A value that cannot be clustered, by its place in a block."""

    row: int
    column: int | None
    reason: str


class Metric:
    """Algorithms work on *points*, which are rows after `embed`, and compare *surrogates*."""

    name: str
    unit = ""
    compiled: Any
    """The form that kernels take: see `kernels.distance`."""
    obeys_triangle = True
    """False where the user supplies the distances, so that nothing is known of them."""
    id_columns = 0
    """Columns at the end of each row that are no part of the input: see `Precomputed`."""
    tile_degree: int | None = None
    """If `kernels.metrics.tiles` can measure it: the power of the rows' scale in a surrogate."""

    def check_columns(self, count: int) -> None:
        """Raises InputError if rows of this width make no sense."""

    def find_fault(self, rows: Matrix) -> Fault | None:
        """The first finite row that the metric cannot measure."""
        return None

    def embed(self, rows: Matrix) -> Matrix:
        dtype = float_type_for(rows.dtype)
        return rows.astype(dtype, copy=False) if is_sparse(rows) else np.asarray(rows, dtype, "C")

    def restore(self, points: Array) -> Array:
        """Rows, in the input's units, that embed to these points or as near as can be."""
        return points

    def of_points(self) -> Metric:
        """The same metric for data that is already embedded."""
        twin: Any = copy.copy(self)
        twin.embed = twin.restore = lambda points: points
        return twin

    def search(self, centers: Array, first_label: int = 0) -> Improve:
        """Prepares a nearest-center search. Ties go to the lowest center index."""
        return in_dense_pieces(
            lambda points, labels, surrogates: distance.improve_by_scanning(
                self.compiled, points, centers, first_label, labels, surrogates
            )
        )

    def labeller(self, centers: Array) -> Label:
        """A search that only fills in labels, and so need not measure a clear winner."""
        search = self.search(centers)
        return lambda points, labels: search(points, labels, np.full(len(labels), np.inf))

    def nearest(self, points: Matrix, centers: Array) -> tuple[Array, Array]:
        """Each point's label and surrogate, on one thread."""
        return nearest_by(self.search(centers), points)

    def are_first(self, points: Array) -> Array:
        """For each point, whether no earlier one coincides with it."""
        labels, surrogates = self.nearest(points, points)
        return (surrogates > 0) | (labels >= np.arange(len(points)))

    def pairwise(self, points: Matrix, others: Array) -> Array:
        """The surrogates of all pairs."""
        out = np.empty((points.shape[0], len(others)))
        distance.fill_pairwise(self.compiled, dense(points), others, out)
        return out

    def estimates(self, points: Array) -> Estimates:
        """For solvers that measure the same dense points again and again."""
        if self.tile_degree is None:
            return exact_estimates(self.compiled, points)

        # Scaled by a power of two, where squares would overflow or vanish in float32.
        exponent = math.frexp(max(points.max(), -points.min()))[1]
        shift = 0 if -10 <= exponent <= 40 else min(40 - exponent, 500)
        n_tiles, unit = -(-len(points) // tiles.TILE), 2.0 ** (-shift * self.tile_degree)
        laid_out = tiles.empty_tiles(points, n_tiles)
        tiles.lay_out_all(np.ldexp(points, shift) if shift else points, laid_out)

        def by_tiles(centers: Array, span: slice = slice(None)) -> Array:
            start, stop, _ = span.indices(n_tiles * tiles.TILE)
            own, out = (
                laid_out[start * points.shape[1] :],
                np.empty((len(centers) + 3, stop - start)),
            )
            scaled = np.ldexp(centers, shift) if shift else np.ascontiguousarray(centers)
            tiles.fill_estimates(self.compiled, own, scaled, unit, out)
            return out[: len(centers)]

        return Estimates(by_tiles, tiles.tolerance(points))

    def to_distance(self, surrogates: Any) -> Any:
        return self._convert(surrogates, to_distances=True)

    def to_surrogate(self, distances: Any) -> Any:
        return self._convert(distances, to_distances=False)

    def _convert(self, values: Any, to_distances: bool) -> Any:
        values = np.asarray(values, np.float64)
        out = np.empty(values.shape)
        distance.convert_all(self.compiled, values.ravel(), out.reshape(-1), to_distances)
        return out if out.ndim else float(out)


def nearest_by(search: Improve, points: Matrix) -> tuple[Array, Array]:
    """`Metric.nearest`, for a search that is prepared once and serves many blocks."""
    labels, surrogates = np.zeros(points.shape[0], np.int32), np.full(points.shape[0], np.inf)
    search(points, labels, surrogates)
    return labels, surrogates


def exact_estimates(
    compiled: Any, points: Array, prepare: Callable[[Array], Array] = np.asarray
) -> Estimates:
    """`prepare` gives centers the form of the points."""

    def exactly(centers: Array, span: slice = slice(None)) -> Array:
        out = np.empty((len(centers), len(points[span])))
        distance.fill_by_center(compiled, points[span], prepare(centers), out)
        return out

    return Estimates(exactly, 0.0)


def in_dense_pieces(improve: Improve) -> Improve:
    """Lets a search of dense rows take sparse ones, without holding them all dense at once."""

    def improve_any(points: Matrix, labels: Array, surrogates: Array) -> None:
        if not is_sparse(points):
            return improve(points, labels, surrogates)
        step = _DENSE_VALUES // points.shape[1] + 1
        for start in range(0, len(labels), step):
            piece = slice(start, start + step)
            improve(dense(points[piece]), labels[piece], surrogates[piece])

    return improve_any
