"""One thread's scratch arrays for the search, and its memory of which shortcuts pay."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.alignment import aligned_empty
from mpiclust.kernels.compiler import inline
from mpiclust.kernels.search.frame import Frame
from mpiclust.kernels.simd import TILE

BATCH = 1024
"""Rows that are searched together, so that the few doubtful ones fill a tile."""
INTEGERS, PRODUCTS, DIFFERENCES = range(3)
"""The inexact tiers, from fastest to most precise."""
BOXES = 3


class Found(NamedTuple):
    """What a search found for each row of a batch. Distances are in the frame's scale."""

    rows: Array
    labels: Array
    low: Array
    high: Array
    """The distance to the nearest center lies between `low` and `high`."""
    others: Array
    """No other center is nearer than this."""


class Workspace(NamedTuple):
    found: Found
    retried: Found
    doubtful: Array
    tile: Array
    norms: Array
    candidates: Array
    gaps: Array
    unrounded: Array
    """Empty, to say that rows were not rounded beforehand."""
    rests: Array
    """For each tier, and for BOXES: how many more chances it will pass up."""


def workspace_for(frame: Frame) -> Workspace:
    return workspace_of(*frame.centers.shape)


def workspace_of(k: int, d: int) -> Workspace:
    return _workspace(-(-d // 8) * 8, (k // TILE + 1) * TILE, threading.get_ident())


@lru_cache(maxsize=256)
def _workspace(width: int, padded: int, thread: int) -> Workspace:
    def floats(size: int) -> Array:
        return aligned_empty((size,), np.float32)

    def integers(size: int) -> Array:
        return floats(size).view(np.int32)

    def found() -> Found:
        return Found(integers(BATCH), integers(BATCH), floats(BATCH), floats(BATCH), floats(BATCH))

    rests = integers(4)
    rests[:] = 0
    return Workspace(
        found(),
        found(),
        doubtful=integers(BATCH + 8),
        tile=floats(width * TILE),
        norms=floats(TILE),
        candidates=integers(padded + 4),
        gaps=floats(padded + 2 * width),
        unrounded=np.empty((0, 0), np.int32),
        rests=rests,
    )


@inline
def is_rested(work: Workspace, shortcut: int) -> bool:
    work.rests[shortcut] = max(work.rests[shortcut] - 1, 0)
    return work.rests[shortcut] == 0


@inline
def rest(work: Workspace, shortcut: int) -> None:
    """For a shortcut that did not pay. It is tried again now and then, since data changes."""
    work.rests[shortcut] = 24
