"""Products with a random matrix that have the same bits on every machine.

A BLAS sums in an order that depends on the CPU and the block. Here every output is one chain of
fused multiply-adds in column order, so dense and sparse rows agree too. An entry of the matrix
depends only on the key and its place.
"""

from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import inline, kernel
from mpiclust.kernels.hashing import GOLDEN, mix, uniform_at

PANEL_BITS = max(2 * simd.REGISTER_BITS, 512)
"""Six rows times a panel of outputs fill most of the registers."""
_CACHED_BYTES = 2**17
_AHEAD = 32


@inline
def _cauchy(key: Any) -> float:
    """The slope of a point in a disc: unlike `tan`, it is rounded alike everywhere."""
    tries = 0
    while True:
        x, y = uniform_at(key, tries), 2 * uniform_at(key, tries + 1) - 1
        if x * x + y * y < 1:
            return y / x
        tries += 2


@inline
def _draw(key: int, quantiles: Array, panel: int, column: int, out: Array, at: int) -> None:
    """From 65,536 `quantiles`, or without any from the Cauchy law, whose tails they would miss."""
    lanes, column_key = (
        simd.lanes_in(out, PANEL_BITS),
        mix(np.uint64(key) + np.uint64(column) * GOLDEN),
    )
    for j in range(0, lanes, 4):
        bits = mix(column_key + np.uint64(panel * lanes + j) * GOLDEN)
        for part in range(4):
            if len(quantiles):
                entry = quantiles[bits >> np.uint64(16 * part) & np.uint64(0xFFFF)]
            else:
                entry = _cauchy(mix(bits + np.uint64(part)))
            out[np.uint64(at + j + part)] = entry


@kernel
def draw_panels(key: int, quantiles: Array, panels: Array) -> None:
    """`panels[p, f]` holds what column f of the input adds to the p-th panel of outputs."""
    flat, (n_panels, d, lanes) = panels.reshape(-1), panels.shape
    for panel in range(n_panels):
        for column in range(d):
            _draw(key, quantiles, panel, column, flat, (panel * d + column) * lanes)


@inline
def _add(rows: Array, at: int, entries: Any, sums: Any) -> Any:
    value = simd.splat(simd.item(rows, at), simd.lanes_in(rows, PANEL_BITS))
    return simd.always_fma(value, entries, sums)


@inline
def _six_rows(rows: Array, first: int, panels: Array, panel: int, out: Array) -> None:
    lanes, d, last = simd.lanes_in(rows, PANEL_BITS), rows.shape[1], len(rows) - 1
    r0, r1, r2 = first, min(first + 1, last), min(first + 2, last)
    r3, r4, r5 = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    s0 = s1 = s2 = s3 = s4 = s5 = simd.splat(rows.dtype.type(0), lanes)
    for f in range(d):
        entries = simd.load(panels, (panel * d + f) * lanes, lanes)
        s0, s1 = _add(rows, r0 * d + f, entries, s0), _add(rows, r1 * d + f, entries, s1)
        s2, s3 = _add(rows, r2 * d + f, entries, s2), _add(rows, r3 * d + f, entries, s3)
        s4, s5 = _add(rows, r4 * d + f, entries, s4), _add(rows, r5 * d + f, entries, s5)
    at, width = panel * lanes, out.shape[1]
    simd.store(out, r0 * width + at, s0)
    simd.store(out, r1 * width + at, s1)
    simd.store(out, r2 * width + at, s2)
    simd.store(out, r3 * width + at, s3)
    simd.store(out, r4 * width + at, s4)
    simd.store(out, r5 * width + at, s5)


@kernel
def project_dense(rows: Array, panels: Array, out: Array) -> None:
    stretch = 6 * min(max(_CACHED_BYTES // (6 * rows.strides[0]), 4), 16)
    for start in range(0, len(rows), stretch):
        for panel in range(len(panels)):
            for first in range(start, min(start + stretch, len(rows)), 6):
                _six_rows(rows, first, panels, panel, out)


@kernel
def project_sparse(
    values: Array,
    columns: Array,
    ends: Array,
    panels: Array,
    key: int,
    quantiles: Array,
    out: Array,
) -> None:
    """Columns beyond those of `panels` are drawn as needed, so rows may be of any width."""
    lanes, kept = simd.lanes_in(out, PANEL_BITS), panels.shape[1]
    drawn = np.empty(lanes, out.dtype)
    for panel in range(len(panels)):  # outermost, since one panel of all columns stays in cache
        start = 0
        for row in range(len(ends)):
            sums = simd.splat(out.dtype.type(0), lanes)
            simd.prefetch(out, (row + 4) * out.shape[1] + panel * lanes)
            for i in range(start, ends[row]):
                column, later = simd.item(columns, i), min(i + _AHEAD, len(columns) - 1)
                simd.prefetch(panels, (panel * kept + min(simd.item(columns, later), kept)) * lanes)
                if column < kept:
                    entries = simd.load(panels, (panel * kept + column) * lanes, lanes)
                else:
                    _draw(key, quantiles, panel, column, drawn, 0)
                    entries = simd.load(drawn, 0, lanes)
                sums = _add(values, i, entries, sums)
            simd.store(out, row * out.shape[1] + panel * lanes, sums)
            start = ends[row]
