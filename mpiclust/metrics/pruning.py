"""Searching new centers for rows that know their nearest old one, by the triangle inequality."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse, rows_at
from mpiclust.kernels.metrics import nearby, tiles
from mpiclust.metrics.base import Improve, Metric

_HALF = 0.49
"""A little less, against rounding."""
_MOST_LISTED, _WIDEST_LISTED = 6 * nearby.LANES, 12
"""New centers in an old one's list of neighbours, and the columns up to which lists pay."""
_ROWS_A_CENTER, _ROWS_A_LIST = 8, 200
"""Preparing costs as much for each old center as a search does for this many rows, or less."""
_FEWEST_ROWS, _FEWEST_FOR_LISTS = 2**12, 2**17
_FIRST_STAGE, _FEWEST_IN_STAGES, _WIDEST_IN_STAGES = 128, 400, 8


def search_after(metric: Metric, centers: Array, n_old: int, n_rows: int) -> Improve:
    """Searches the centers after the first `n_old`, for points that those have labelled."""
    ends = pairwise([n_old, *_stage_starts(metric, centers, n_old, n_rows), len(centers)])
    stages = [_stage(metric, centers[:start], centers[start:stop], n_rows) for start, stop in ends]

    def improve(points: Matrix, labels: Array, surrogates: Array) -> None:
        for stage in stages:
            stage(points, labels, surrogates)

    return improve


def comes_in_stages(new: Array) -> bool:
    """Many narrow centers come in stages that double, each of which guides the next."""
    return len(new) >= _FEWEST_IN_STAGES and new.shape[1] <= _WIDEST_IN_STAGES


def _stage_starts(metric: Metric, centers: Array, n_old: int, n_rows: int) -> Iterator[int]:
    if comes_in_stages(centers[n_old:]):
        start = max(2 * n_old, _FIRST_STAGE)
        while _lists_pay(metric, start, centers[start:], n_rows):
            yield start
            start *= 2


def _lists_pay(metric: Metric, n_old: int, new: Array, n_rows: int) -> bool:
    is_narrow = metric.tile_degree is not None and new.shape[1] <= _WIDEST_LISTED
    return is_narrow and len(new) > 0 and n_rows > max(_ROWS_A_LIST * n_old, _FEWEST_FOR_LISTS)


def _stage(metric: Metric, old: Array, new: Array, n_rows: int) -> Improve:
    search = metric.search(new, len(old))
    pays = len(old) and len(new) and n_rows > max(_ROWS_A_CENTER * len(old), _FEWEST_ROWS)
    if not (pays and metric.obeys_triangle):
        return search
    if _lists_pay(metric, len(old), new, n_rows):
        return _nearby_first(metric, old, new, search)
    safe = _halved(metric, metric.nearest(old, new)[1])

    def improve(points: Matrix, labels: Array, surrogates: Array) -> None:
        exposed = nearby.places_beyond(labels, surrogates, safe)
        _improve_at(exposed, search, points, labels, surrogates)

    return improve


def _nearby_first(metric: Metric, old: Array, new: Array, search: Improve) -> Improve:
    lists = [_neighbors(metric, some, new) for some in np.array_split(old, len(old) // 64 + 1)]
    neighbors = nearby.Neighbors(*map(np.concatenate, zip(*lists, strict=True)))
    known = new, neighbors, 3 * tiles.tolerance(new), len(old)

    def improve(points: Matrix, labels: Array, surrogates: Array) -> None:
        if is_sparse(points) or points.itemsize > new.itemsize:
            return search(points, labels, surrogates)
        left = nearby.improve(metric.compiled, points, *known, labels, surrogates)
        _improve_at(left, search, points, labels, surrogates)

    return improve


def _neighbors(metric: Metric, old: Array, new: Array) -> nearby.Neighbors:
    table = metric.pairwise(old, new)
    n_listed = min(-(-len(new) // nearby.LANES) * nearby.LANES, _MOST_LISTED)
    # The last center fills the last group.
    order = np.argsort(table).take(np.arange(n_listed + 1), axis=1, mode="clip")
    safe = _halved(metric, np.take_along_axis(table, order[:, :: nearby.LANES], axis=1))
    if n_listed >= len(new):
        safe[:, -1] = np.inf
    members = order[:, :-1].reshape(len(old), -1, nearby.LANES).astype(np.int32)
    return nearby.Neighbors(safe, members, new.take(members, axis=0).swapaxes(2, 3).copy())


def _halved(metric: Metric, surrogates: Array) -> Array:
    return metric.to_surrogate(_HALF * metric.to_distance(surrogates))


def _improve_at(
    places: Array, improve: Improve, points: Matrix, labels: Array, surrogates: Array
) -> None:
    if len(places) > 0.7 * len(labels):  # copying them out would cost more than the others do
        improve(points, labels, surrogates)
    elif len(places):
        found = labels.take(places), surrogates.take(places)
        improve(rows_at(points, places), *found)
        labels[places], surrogates[places] = found
