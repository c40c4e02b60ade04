"""Arrays with cache lines to themselves: no load straddles two, and no threads share one."""

import math
from typing import Any

import numpy as np

from mpiclust.arrays import Array


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    size = math.prod(shape)
    spare = np.empty(size + 32, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + size].reshape(shape)
