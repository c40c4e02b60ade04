"""Gaussian noise that is a function of a key and a row id."""

from functools import cache

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.hashing import GOLDEN, mix

_PLACES = 2**12
_ROWS_AT_ONCE = 64


@cache
def normal_table() -> Array:
    """Near-normal values of variance 1/4. Noise is the sum of four stretches, chosen by one hash.

    Their spectrum is flat, so that neighbours, and so columns, are uncorrelated.
    """
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(_PLACES // 2 - 1))
    values = np.fft.irfft(np.pad(phases, 1))
    return np.resize(values / (2 * values.std()), _PLACES + 8).astype(np.float32)


@kernel
def add_noise(rows: Array, first_row: int, scales: Array, key: int, table: Array) -> None:
    """`scales` has the standard deviation of each column, as float32."""
    n_rows, width = rows.shape
    n_groups = (width + 7) // 8
    noise, values = np.empty(_ROWS_AT_ONCE * width + 8, np.float32), rows.reshape(-1)
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, n_rows - start)
        # Last columns first: what they spill past a row's end is overwritten later.
        for group in range(n_groups - 1, -1, -1):
            sizes = simd.load_first(scales, 8 * group, width - 8 * group, 8)
            for row in range(count):
                counter = np.uint64((first_row + start + row) * n_groups + group)
                bits = np.int64(mix(np.uint64(key) + counter * GOLDEN))
                total = simd.load(table, bits & (_PLACES - 1), 8)
                for part in range(1, 4):
                    total = total + simd.load(table, (bits >> 16 * part) & (_PLACES - 1), 8)
                simd.store(noise, row * width + 8 * group, total * sizes)
        for at in range(count * width):
            values[np.uint64(start * width + at)] += noise[at]
