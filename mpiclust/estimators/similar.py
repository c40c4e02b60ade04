"""`mpiclust.dedup` and `mpiclust.neighbors`: the two commands, for data in memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mpiclust.comm.launcher import wrap
from mpiclust.comm.resources import threads_for
from mpiclust.data.recipe import check_comparable
from mpiclust.distributed.duplicates import Duplicates, group_duplicates, sketcher_for
from mpiclust.distributed.neighbors import Neighbors, search_neighbors
from mpiclust.errors import InputError
from mpiclust.params.sketches import DedupParams, NeighborParams
from mpiclust.sketches.storing import sketcher_of


def dedup(
    documents: Iterable[Any],
    threshold: float = DedupParams.threshold,
    *,
    shingle: int = 1,
    unit: str = "word",
    comm: Any = None,
    **settings: Any,
) -> Duplicates:
    """Groups texts or collections of tokens. With `comm`, each rank brings its own.

    `settings` are `size`, `recall`, `random_state` and `n_threads`.
    """
    params, world = DedupParams(threshold=threshold, **settings), wrap(comm)
    with world.failing_together():
        params.check()
        params.n_threads = threads_for(params.n_threads, world)
        sketcher = sketcher_for(params, shingle=shingle, unit=unit)
        return group_duplicates(sketcher.transform(documents), sketcher, params, world)


def neighbors(
    sketches: Any,
    queries: Any = None,
    k: int = NeighborParams.k,
    *,
    comm: Any = None,
    **settings: Any,
) -> Neighbors:
    """Searches what `MinHash` or `SimHash` made. With `comm`, each rank brings its part of both.

    `settings` are `threshold`, `recall` and `n_threads`.
    """
    params, world = NeighborParams(k=k, **settings), wrap(comm)
    with world.failing_together():
        params.check()
        params.n_threads = threads_for(params.n_threads, world)
        if getattr(sketches, "recipe", None) is None:
            raise InputError("pass sketches as transform or mpiclust.sketches.load returned them")
        check_comparable(sketches.recipe, world.broadcast(sketches.recipe))
        sketcher = sketcher_of(sketches.recipe)
        if queries is not None:
            queries = np.atleast_2d(queries)
        return search_neighbors(sketches, queries, sketcher, params, world)
