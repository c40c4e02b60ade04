"""Solving a tiny input on the root, as its sorted distinct rows.

The answer then depends neither on the order of the rows, nor on whether a row is repeated or has
a weight. scikit-learn's checks expect that, and so does anyone who tries an example by hand.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import fetch, fetch_stored
from mpiclust.result import Assignment, Solution

_MOST_ROWS, _MOST_COLUMNS = 64, 4096


def is_tiny(rows: Rows, params: Any) -> bool:
    names_rows = rows.metric.id_columns or getattr(params, "fixed", None) is not None
    return rows.n_total <= _MOST_ROWS and rows.n_columns <= _MOST_COLUMNS and not names_rows


def on_distinct_rows(
    solve: Callable[[Rows, Any, Comm], tuple[Solution, Assignment]],
    rows: Rows,
    params: Any,
    comm: Comm,
) -> Solution:
    weights = fetch(rows, np.arange(rows.n_total), comm).weights
    ids = np.flatnonzero(weights)
    stored, firsts, places = np.unique(
        fetch_stored(rows, ids, comm), axis=0, return_index=True, return_inverse=True
    )
    weights = np.bincount(places.ravel(), weights[ids])
    distinct = Rows(stored, weights, rows.metric, 0, len(stored), rows.total_weight)
    if getattr(params, "n_clusters", None):
        params = replace(params, n_clusters=min(params.n_clusters, len(stored)))
    solution = comm.on_root(lambda: solve(distinct, params, Comm())[0])
    return replace(solution, center_rows=ids[firsts][solution.center_rows])
