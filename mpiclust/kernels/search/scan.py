"""Each row's two nearest candidates, for a tile of rows, with bounds on the rounding error.

Four centers at a time are broadcast against the tile, so that all sums stay in registers.
"""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.listing import four_at
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.search.grid import RADIUS
from mpiclust.kernels.search.workspace import Found, Workspace
from mpiclust.kernels.simd import TILE

ROUNDING = 2.0**-24
UNDERFLOW = 2.0**-100
LARGEST_BOUND = 2.0**63


@inline
def wide(value: float) -> Any:
    return simd.splat(np.float32(value), TILE)


@inline
def _wide_item(values: Array, at: int) -> Any:
    return simd.splat(simd.item(values, at), TILE)


@inline
def _two_least(value: Any, best: Any, second: Any) -> tuple[Any, Any]:
    return simd.minimum(best, value), simd.minimum(second, simd.maximum(best, value))


@inline
def _keep_two(value: Any, center: int, best: Any, second: Any, label: Any) -> tuple[Any, Any, Any]:
    # Positive floats order as their bits do, and integer comparisons leave the FMA units free.
    bits = simd.reinterpret(value, np.int32)
    label = simd.where_less(bits, best, simd.splat(center, TILE), label)
    best, second = _two_least(bits, best, second)
    return best, second, label


@inline
def _store_bounds(
    found: Found, start: int, nearest: Any, runner_up: Any, relative: float, blur: Any, slop: Any
) -> None:
    """From two squared distances that are off by a share `relative` and by `blur`.

    Their roots are off by `slop` more. Given NaN, `maximum` returns its second argument, so an
    overflow leaves 0 in the lower bounds and NaN in `high`, which no comparison trusts.
    """
    zero, shrink = wide(0.0), wide(1 - relative)
    nearest, runner_up = (
        simd.maximum(zero, nearest),
        simd.minimum(runner_up, wide(LARGEST_BOUND**2)),
    )
    low = simd.sqrt(simd.maximum(nearest * shrink - blur, zero)) - slop
    high = simd.sqrt((nearest + blur) * wide(1 / max(1 - relative, ROUNDING))) + slop
    others = simd.sqrt(simd.maximum(runner_up * shrink - blur, zero)) - slop
    simd.store(found.low, start, simd.maximum(low, zero))
    simd.store(found.high, start, high)
    simd.store(found.others, start, simd.maximum(others, zero))


@inline
def scan_grid(
    frame: Frame, work: Workspace, count: int, excluded: float, found: Found, start: int
) -> None:
    """By 16-bit integers, which x86 multiplies twice as fast as float32."""
    grid, pairs, width = frame.on_grid, frame.on_grid.pairs, frame.on_grid.pairs.shape[1]
    mask = simd.splat(np.int32(grid.label_mask), TILE)
    best = second = simd.splat(np.int32(2**31 - 1), TILE)
    for j in range(0, count, 4):
        a, b, c, e = four_at(work.candidates, j)
        x = simd.reinterpret(simd.load(work.tile, 0, TILE), np.int32)
        p = simd.pair_products(x, _wide_item(pairs, a * width))
        q = simd.pair_products(x, _wide_item(pairs, b * width))
        r = simd.pair_products(x, _wide_item(pairs, c * width))
        s = simd.pair_products(x, _wide_item(pairs, e * width))
        for f in range(1, width):
            x = simd.reinterpret(simd.load(work.tile, f * TILE, TILE), np.int32)
            p = p + simd.pair_products(x, _wide_item(pairs, a * width + f))
            q = q + simd.pair_products(x, _wide_item(pairs, b * width + f))
            r = r + simd.pair_products(x, _wide_item(pairs, c * width + f))
            s = s + simd.pair_products(x, _wide_item(pairs, e * width + f))
        best, second = _two_least((p | mask) + _wide_item(grid.offsets, a), best, second)
        best, second = _two_least((q | mask) + _wide_item(grid.offsets, b), best, second)
        best, second = _two_least((r | mask) + _wide_item(grid.offsets, c), best, second)
        best, second = _two_least((s | mask) + _wide_item(grid.offsets, e), best, second)

    simd.store(found.labels, start, best & mask)
    step = frame.scale / frame.grid.factor
    norm, two, unit = simd.load(work.norms, 0, TILE), wide(2.0), wide(step * step)
    nearest = simd.fma(simd.convert(best, np.float32), two, norm) * unit
    runner_up = simd.fma(simd.convert(second, np.float32), two, norm) * unit
    runner_up = simd.minimum(runner_up, wide(excluded))
    slop = simd.where_less(norm, wide(RADIUS**2), wide(grid.error * step), wide(np.inf))
    blur = wide((4 * grid.label_mask + 1024 + 8 * width) * step * step)
    _store_bounds(found, start, nearest, runner_up, (width + 16) * 2 * ROUNDING, blur, slop)


@inline
def _four_distances(
    frame: Frame, tile: Array, four: Any, half_norm: Any, by_product: bool
) -> tuple[Any, Any, Any, Any]:
    """From a tile to four centers: squared distances, or half of them `by_product`."""
    shifted, d = frame.shifted, frame.shifted.shape[1]
    a, b, c, e = four[0] * d, four[1] * d, four[2] * d, four[3] * d
    if by_product:
        p = half_norm + _wide_item(frame.half_norms, four[0])
        q = half_norm + _wide_item(frame.half_norms, four[1])
        r = half_norm + _wide_item(frame.half_norms, four[2])
        s = half_norm + _wide_item(frame.half_norms, four[3])
        for f in range(d):
            x = wide(-0.0) - simd.load(tile, f * TILE, TILE)
            p = simd.fma(x, _wide_item(shifted, a + f), p)
            q = simd.fma(x, _wide_item(shifted, b + f), q)
            r = simd.fma(x, _wide_item(shifted, c + f), r)
            s = simd.fma(x, _wide_item(shifted, e + f), s)
        return p, q, r, s
    p = q = r = s = wide(0.0)
    for f in range(d):
        x = simd.load(tile, f * TILE, TILE)
        gap = x - _wide_item(shifted, a + f)
        p = simd.fma(gap, gap, p)
        gap = x - _wide_item(shifted, b + f)
        q = simd.fma(gap, gap, q)
        gap = x - _wide_item(shifted, c + f)
        r = simd.fma(gap, gap, r)
        gap = x - _wide_item(shifted, e + f)
        s = simd.fma(gap, gap, s)
    return p, q, r, s


@inline
def _line(work: Workspace, number: int) -> Any:
    return simd.load(work.tile, number * TILE, TILE)


@inline
def scan_floats(
    frame: Frame,
    work: Workspace,
    count: int,
    excluded: float,
    found: Found,
    start: int,
    by_product: bool,
    is_measured: bool,
) -> None:
    """Among the first `count` candidates. Squared distances to others are at least `excluded`.

    A tile that `is_measured` already holds the distances: see `by_row`.
    """
    norm = simd.load(work.norms, 0, TILE)
    best = second = simd.reinterpret(wide(np.inf), np.int32)
    label = simd.splat(np.int32(0), TILE)
    for j in range(0, count, 4):
        four = four_at(work.candidates, j)
        if is_measured:
            p, q, r, s = _line(work, j), _line(work, j + 1), _line(work, j + 2), _line(work, j + 3)
        else:
            p, q, r, s = _four_distances(frame, work.tile, four, norm * wide(0.5), by_product)
        best, second, label = _keep_two(p, four[0], best, second, label)
        best, second, label = _keep_two(q, four[1], best, second, label)
        best, second, label = _keep_two(r, four[2], best, second, label)
        best, second, label = _keep_two(s, four[3], best, second, label)

    simd.store(found.labels, start, label)
    unit = wide(2.0 if by_product else 1.0)
    nearest = simd.reinterpret(best, np.float32) * unit
    runner_up = simd.minimum(simd.reinterpret(second, np.float32) * unit, wide(excluded))
    # A center is no farther from the origin than the row's norm plus their distance. That
    # bounds the error of the sums, and of the shift, by what is known of the row alone.
    error = (frame.shifted.shape[1] + 16) * ROUNDING
    blur = simd.fma(norm, wide(8 * error if by_product else 0.0), wide(UNDERFLOW))
    slop = simd.sqrt(norm) * wide(4 * ROUNDING)
    _store_bounds(found, start, nearest, runner_up, 4 * error if by_product else error, blur, slop)
