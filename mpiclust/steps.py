"""oneDAL's two steps of distributed k-means, for people who write their own loop."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from mpiclust.arrays import Array, dense, float_type_for
from mpiclust.comm.collectives import Comm
from mpiclust.data.checking import first_fault
from mpiclust.data.inputs.in_memory import ArraySource, as_matrix
from mpiclust.data.loading import load_rows
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.errors import InputError
from mpiclust.kernels.sums import total_of
from mpiclust.metrics.mixed import euclidean_with
from mpiclust.params.common import RunParams
from mpiclust.params.options import check_number
from mpiclust.sequential.kmeans.local_step import LocalStep, surrogates_of
from mpiclust.sequential.kmeans.master_step import new_centers
from mpiclust.sequential.kmeans.tally import Tally

__all__ = ["PartialResult", "step1_local", "step2_master"]

_NO_CANDIDATE = -1.0


@dataclass(frozen=True)
class PartialResult:
    """What step 1 found in some rows. `a + b` merges two, so they can be reduced in a tree."""

    tally: Tally
    partial_objective: float
    """The sum of squared distances to the centroids that step 1 was given."""
    candidate_distances: Array
    """The k largest squared distances, largest first, padded with -1."""
    candidate_centroids: Array
    """Their rows. Of rows at one distance, the earlier comes first."""
    assignments: Array | None = None

    @property
    def n_observations(self) -> Array:
        return self.tally.counts

    @property
    def partial_sums(self) -> Array:
        return self.tally.sums(self.candidate_centroids.shape[1])

    def __add__(self, later: PartialResult) -> PartialResult:
        shapes = self.candidate_centroids.shape, later.candidate_centroids.shape
        if shapes[0] != shapes[1]:
            raise InputError(f"partial results for centroids of shapes {shapes} do not merge")
        distances = np.concatenate([self.candidate_distances, later.candidate_distances])
        rows = np.concatenate([self.candidate_centroids, later.candidate_centroids])
        kept = np.argsort(-distances, kind="stable")[: len(self.candidate_distances)]
        objective = self.partial_objective + later.partial_objective
        return PartialResult(self.tally + later.tally, objective, distances[kept], rows[kept])


def step1_local(
    data: Any,
    centroids: Any,
    assign: bool = False,
    gamma: float = 1.0,
    binary_columns: Any = None,
    n_threads: int | None = None,
) -> PartialResult:
    """Labels a block of rows, dense or CSR and possibly empty, and sums it by cluster."""
    source = ArraySource(data, name="data")
    centers = np.array(dense(as_matrix(centroids, "centroids")), np.float64)
    k, d = centers.shape
    if not k or d != source.n_columns:
        raise InputError(f"centroids have shape {(k, d)}, but data has {source.n_columns} columns")
    check_number("gamma", gamma)
    metric = euclidean_with(gamma, binary_columns, d)
    if fault := first_fault(centers, None, metric):
        raise InputError(f"centroids: row {fault.row} {fault.reason}")
    if source.n_rows:
        rows = load_rows(source, metric, RunParams(n_threads=n_threads), Comm())
    else:
        rows = Rows(source.read(0, 0), None, metric, 0, 0, 0)

    centers = metric.embed(centers)
    local = LocalStep(rows, centers, Comm(), repeated=False)
    tally = local.run(centers)
    tally = replace(tally, sum_levels=metric.restore(tally.sum_levels[..., :d]))
    squares = surrogates_of(rows, centers, local.labels)
    farthest = farthest_rows(rows, squares, k - 1, Comm())
    distances = np.full(k, _NO_CANDIDATE)
    candidates = np.zeros((k, d), float_type_for(source.dtype))
    distances[: len(farthest.ids)] = farthest.surrogates
    candidates[: len(farthest.ids)] = rows.stored_at(farthest.ids)
    labels = local.labels if assign else None
    return PartialResult(tally, total_of(squares)[0], distances, candidates, labels)


def step2_master(partials: Iterable[PartialResult]) -> tuple[Array, float]:
    """New float64 centroids, and the old ones' cost less that of rows that became centroids."""
    partials = list(partials)
    if not partials:
        raise InputError("step 2 needs at least one partial result")
    whole = reduce(PartialResult.__add__, partials)
    moved = whole.candidate_distances[: (whole.n_observations == 0).sum()]
    if (moved == _NO_CANDIDATE).any():
        k, n = len(whole.n_observations), whole.n_observations.sum()
        raise InputError(f"{n} rows cannot fill the empty ones of {k} clusters")
    centroids, _ = new_centers(whole.tally, whole.candidate_centroids)
    return centroids, whole.partial_objective - float(moved.sum())
