"""Laying out TILE rows column by column, so that each row has a vector lane."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.grid import Grid, rounded_piece
from mpiclust.kernels.search.workspace import Workspace
from mpiclust.kernels.simd import TILE


@inline
def shifted_piece(frame: Frame, points: Array, row: int, first: int) -> Any:
    """Eight columns of a row, from `first` on, in the frame. Zeros past the last column."""
    d = points.shape[1]
    values = simd.load_first(points, row * d + first, d - first, 8)
    scale = simd.splat(points.dtype.type(frame.scale), 8)
    moved = (values - simd.load(frame.origin, first, 8)) * scale
    return simd.convert(moved, np.float32)


@inline
def _stored_piece(grid: Grid, rounded: Array, row: int, first: int) -> Any:
    width = rounded.shape[1]
    return simd.load_first(rounded, row * width + first, width - first, 8)


@inline
def _plus_square(total: Any, column: Any) -> Any:
    return simd.fma(column, column, total)


@inline
def _plus_pair_squares(total: Any, column: Any) -> Any:
    return total + simd.convert(simd.pair_products(column, column), np.float32)


def _tile_filler(piece: Any, plus_square: Any) -> Any:
    @inline
    def fill(
        space: Any, points: Array, width: int, rows: Array, start: int, work: Workspace
    ) -> None:
        """Lays out the rows listed from `start` on, and puts their squared lengths in `norms`."""
        for lane in range(0, TILE, 8):
            norm, i = simd.splat(np.float32(0), 8), start + lane
            for first in range(0, width, 8):
                columns = simd.transpose(
                    (
                        piece(space, points, simd.item(rows, i), first),
                        piece(space, points, simd.item(rows, i + 1), first),
                        piece(space, points, simd.item(rows, i + 2), first),
                        piece(space, points, simd.item(rows, i + 3), first),
                        piece(space, points, simd.item(rows, i + 4), first),
                        piece(space, points, simd.item(rows, i + 5), first),
                        piece(space, points, simd.item(rows, i + 6), first),
                        piece(space, points, simd.item(rows, i + 7), first),
                    )
                )
                part = simd.splat(np.float32(0), 8)
                for f in range(8):
                    simd.store(work.tile, (first + f) * TILE + lane, columns[f])
                    part = plus_square(part, columns[f])
                norm = norm + part
            simd.store(work.norms, lane, norm)

    return fill


fill_shifted = _tile_filler(shifted_piece, _plus_square)
fill_rounding = _tile_filler(rounded_piece, _plus_pair_squares)
fill_rounded = _tile_filler(_stored_piece, _plus_pair_squares)
