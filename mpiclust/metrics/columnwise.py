"""Manhattan and Chebyshev distance."""

from functools import cache

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.metrics import manhattan_search, tiles
from mpiclust.kernels.metrics.columnwise import LargestGap, SumOfGaps
from mpiclust.kernels.metrics.manhattan_search import Grid, grid_of
from mpiclust.metrics.base import Improve, Metric, in_dense_pieces

_GRID_COLUMNS, _GRID_CENTERS = range(12, 2**18), 16
_MARGINS_BETWEEN_CENTERS = 25
"""On a coarser grid, too many centers tie and have to be measured exactly."""


class _Columnwise(Metric):
    tile_degree = 1

    def search(self, centers: Array, first_label: int = 0) -> Improve:
        @cache
        def prepared(dtype: np.dtype[np.floating]) -> tuple[Array, Grid | None]:
            own = np.ascontiguousarray(centers, dtype)
            return own, self._grid(own)

        def improve(points: Array, labels: Array, surrogates: Array) -> None:
            points = points.astype(np.result_type(points, centers), copy=False)
            own, grid = prepared(points.dtype)
            tile, found = tiles.empty_tiles(points, 1), (first_label, labels, surrogates)
            if grid is None:
                tiles.improve(self.compiled, points, own, tile, self._slack(points), *found)
            else:
                manhattan_search.improve(self.compiled, points, own, grid, tile, *found)

        return in_dense_pieces(improve)

    def _slack(self, points: Array) -> float:
        return 3 * tiles.tolerance(points)

    def _grid(self, centers: Array) -> Grid | None:
        return None


class Manhattan(_Columnwise):
    name = "manhattan"
    compiled = SumOfGaps()

    def _grid(self, centers: Array) -> Grid | None:
        """None where it would cost more than it saves, as when one center lies far out."""
        k, d = centers.shape
        if k < _GRID_CENTERS or d not in _GRID_COLUMNS:
            return None
        if not 1e-30 < np.ptp(centers.astype(np.float64), axis=0).max() < 1e30:
            return None
        grid, some = grid_of(centers), centers[:: k // 8]
        spacing = np.median(np.partition(self.pairwise(some, centers), 1, axis=1)[:, 1])
        return grid if spacing * grid.per_step > _MARGINS_BETWEEN_CENTERS * grid.margin else None


class Chebyshev(_Columnwise):
    name = "chebyshev"
    compiled = LargestGap()

    def _slack(self, points: Array) -> float:
        """Rounding keeps the order of single differences, so only ties need a second look."""
        return float(np.finfo(points.dtype).tiny)
