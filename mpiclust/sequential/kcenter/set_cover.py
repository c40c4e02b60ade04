"""Covering weighted clients with k sets, exactly, by HiGHS."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import kernel


class Outcome(Enum):
    COVERED, IMPOSSIBLE, OUT_OF_TIME = range(3)


class Sets(NamedTuple):
    bits: Array
    """A row of uint64 for each set."""
    ids: Array

    @staticmethod
    def of(members: Array, ids: Array) -> Sets:
        """From a boolean table of sets by clients."""
        padded = np.zeros((len(members), -(-members.shape[1] // 64) * 64), bool)
        padded[:, : members.shape[1]] = members
        return Sets(np.packbits(padded, axis=1).view(np.uint64), ids)


def maximal(parts: list[Sets]) -> Sets:
    """Without the sets that lie within another. Of equal sets, the lowest id stays."""
    bits, ids = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    order = np.lexsort((ids, -np.bitwise_count(bits).sum(axis=1, dtype=np.int64)))
    kept = order[_undominated(bits[order])]
    return Sets(bits[kept], ids[kept])


def cover(sets: Sets, weights: Array, k: int, z: float, seconds: float) -> tuple[Outcome, Array]:
    """The ids of at most k sets that leave out clients of weight at most z."""
    from scipy import sparse
    from scipy.optimize import LinearConstraint, milp

    needy = np.flatnonzero(weights)
    if not len(needy):
        return Outcome.COVERED, sets.ids[:0]
    members = np.unpackbits(sets.bits.view(np.uint8), axis=1)[:, needy].T
    light = np.flatnonzero(weights[needy] <= z)
    if not len(sets.ids) + len(light):
        return Outcome.IMPOSSIBLE, sets.ids
    left_out = sparse.eye_array(len(needy), format="csc")[:, light]
    is_set = np.append(np.ones(len(sets.ids)), np.zeros(len(light)))
    share = np.append(np.zeros(len(sets.ids)), weights[needy][light] / (z or 1))
    constraints = [
        LinearConstraint(sparse.hstack([sparse.csc_array(members), left_out]), lb=1),
        LinearConstraint(np.array([is_set, share]), ub=[k, 1]),
    ]
    # Any cover will do, but counting the sets guides the solver.
    options = {"time_limit": max(seconds, 1e-3), "mip_rel_gap": 1.0}
    answer = milp(is_set, integrality=1, bounds=(0, 1), constraints=constraints, options=options)
    if answer.x is not None:
        return Outcome.COVERED, sets.ids[answer.x[: len(sets.ids)] > 0.5]
    return Outcome.IMPOSSIBLE if answer.status == 2 else Outcome.OUT_OF_TIME, sets.ids[:0]


@kernel
def _undominated(bits: Array) -> Array:
    """Of sets that come largest first."""
    kept, count, width = np.empty(len(bits), np.int64), 0, bits.shape[1]
    for i in range(len(bits)):
        is_inside, unchecked = False, count
        while unchecked and not is_inside:
            unchecked -= 1
            word = 0
            while word < width and not bits[i, word] & ~bits[kept[unchecked], word]:
                word += 1
            is_inside = word == width
        if not is_inside:
            kept[count] = i
            count += 1
    return kept[:count]
