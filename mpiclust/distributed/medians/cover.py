"""CoverWithBalls: every row gets a proxy within a factor of its own scale.

The paper takes uncovered rows in any order. Taking the worst covered first lets the same routine
stop at a size, with about the least factor that the size allows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.evaluation import evaluate_nearest
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.tallies import grain_of, tally
from mpiclust.kernels.hashing import uniforms
from mpiclust.kernels.medians.balls import pick_uncovered

_FIRST_BATCH, _LARGEST_BATCH, _WORST = 128, 2048, 512
_TINY = 1e-150
"""The scale of a row that lies on a guide when all do: only its twins cover it."""


class Cover(NamedTuple):
    coreset: Coreset
    movement: float
    """The weighted sum of the distances to the proxies, to the power."""
    factor: float
    """No row is farther from its proxy than this multiple of its scale."""


def cover_with_balls(
    rows: Rows,
    guides: Array,
    least_scale: float,
    factor: float,
    most: int,
    power: int,
    rng: np.random.Generator,
) -> Cover:
    """Of one partition. A row's scale is its distance to the `guides`, `least_scale` at least."""
    metric, alone = rows.metric, Comm()
    scales, nearest = Nearest(rows).add(guides).surrogates, Nearest(rows)

    def prepare(block: Block) -> None:
        nearest.surrogates[block.span] = np.inf
        scales[block.span] = np.maximum(
            metric.to_distance(scales[block.span]), least_scale or _TINY
        )

    def strains(block: Block) -> Array:
        return metric.to_distance(nearest.surrogates[block.span]) / scales[block.span]

    def drawn(count: int) -> Array:
        """The worst rows crowd together, so others are drawn by how badly they are covered."""
        key = int(rng.integers(2**63))

        def priorities(block: Block) -> Array:
            own = np.minimum(strains(block), 1e100)
            return (own > factor) * own / -np.log(uniforms(key, block.first_id, len(block)))

        return farthest_rows(rows, priorities, count, alone, by_weight=False).ids

    rows.map(prepare, is_pass=False)
    parts: list[Coreset] = []
    while True:
        worst = farthest_rows(rows, strains, _WORST, alone, by_weight=False)
        count = min(
            int(np.clip(nearest.n_centers, _FIRST_BATCH, _LARGEST_BATCH)), most - nearest.n_centers
        )
        if worst.surrogates[0] <= factor or not count:
            break
        contenders = rows.take(np.union1d(worst.ids, drawn(4 * count)))
        at = contenders.ids - rows.offset
        known = contenders.points, np.array(nearest.surrogates[at]), np.array(scales[at])
        picks = pick_uncovered(metric.compiled, *known, factor, count)
        parts.append(contenders[picks])
        nearest.add(parts[-1].points)
        nearest.surrogates[at[picks]] = 0  # even if a matrix says otherwise

    coreset = replace(Coreset.union(parts), weights=_weights(nearest))
    movement = evaluate_nearest(nearest, power, 0, alone).objective
    return Cover(coreset[coreset.weights > 0], movement, float(worst.surrogates[0]))


def _weights(nearest: Nearest) -> Array:
    grain = grain_of(nearest.rows.total_weight)

    def add(block: Block, grains: Array) -> None:
        own = np.ceil((1 if block.weights is None else block.weights) / grain)
        np.add.at(grains, nearest.labels[block.span], own)

    return grain * tally(nearest.rows, add, (nearest.n_centers,), Comm())
