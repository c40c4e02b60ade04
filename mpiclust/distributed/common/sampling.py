"""Random rows, drawn alike on any number of ranks and threads."""

from collections.abc import Callable

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows


def draw(
    rows: Rows, mass_of: Callable[[Block], Array], count: int, rng: np.random.Generator, comm: Comm
) -> Array:
    """Global ids of `count` independent draws in proportion to mass; none if all mass is 0.

    Masses are rounded up to integers, whose running sums do not depend on the order of adding.
    """
    heaviest = max(rows.map(lambda block: mass_of(block).max(), is_pass=False), default=0.0)
    heaviest = comm.allreduce(float(heaviest), max)
    if heaviest == 0:
        return np.empty(0, np.int64)
    most_tickets = min(2**62 // rows.n_total, 2**52)

    def tickets_of(block: Block) -> Array:
        return np.ceil(mass_of(block) / heaviest * most_tickets).astype(np.int64)

    held = rows.map(lambda block: int(tickets_of(block).sum()), is_pass=False)
    by_rank = comm.allgather(sum(held))
    drawn = _below(sum(by_rank), count, rng)
    order = np.argsort(drawn)
    winners = drawn[order] - sum(by_rank[: comm.rank])
    ends = np.cumsum([0, *held])
    number_at = {span.start: number for number, span in enumerate(rows.spans())}

    def find_winners(block: Block) -> Array:
        number = number_at[block.span.start]
        first, last = np.searchsorted(winners, ends[number : number + 2])
        if first == last:
            return np.empty(0, np.int64)
        running = np.cumsum(tickets_of(block))
        return block.first_id + np.searchsorted(
            running, winners[first:last] - ends[number], "right"
        )

    ids = np.empty(count, np.int64)
    ids[order] = np.concatenate(comm.sum(rows.map(find_winners, is_pass=False)))
    return ids


def draw_by_weight(rows: Rows, count: int, rng: np.random.Generator, comm: Comm) -> Array:
    """Uniform draws, or in proportion to weight where rows have weights."""
    if rows.weights is None:
        return _below(rows.n_total, count, rng)
    weights = rows.weights
    return draw(rows, lambda block: weights[block.span], count, rng, comm)


def _below(limit: int, count: int, rng: np.random.Generator) -> Array:
    """Unlike `rng.integers`, this hardly moves when the limit does, as by a rounding error."""
    return np.minimum((rng.random(count) * limit).astype(np.int64), limit - 1)
