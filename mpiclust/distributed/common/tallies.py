"""Sums over all rows that do not depend on how the rows are shared among blocks and ranks."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.kernels.sums import Total, add_totals


def grand_total(of_blocks: Iterable[Total], comm: Comm) -> float:
    return add_totals(comm.allgather(add_totals(of_blocks)))[0]


def floored_weights(block: Block, total_weight: float) -> Array | None:
    """Rounded down to multiples of a power of two, so that any sum of them is exact."""
    unit = 2.0 ** max(math.frexp(total_weight)[1] - 52, -1074)
    return None if block.weights is None else np.floor(block.weights / unit) * unit


def grain_of(total: float) -> float:
    """A power of two, of which float64 counts exactly up to a few times `total`."""
    return 2.0 ** max(math.frexp(total)[1] - 50, -1000)


def tally(
    rows: Rows, add: Callable[[Block, Array], None], shape: tuple[int, ...], comm: Comm
) -> Array:
    """One pass: the sum of what `add` adds to an array of zeros. Its terms must add exactly."""
    by_thread: dict[int, Array] = defaultdict(lambda: np.zeros(shape))
    rows.map(lambda block: add(block, by_thread[threading.get_ident()]))
    return comm.sum(sum(by_thread.values(), np.zeros(shape)))
