"""k-means: the smallest sum of squared distances."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.centers import given_centers
from mpiclust.data.rows import Rows
from mpiclust.data.source import Source
from mpiclust.errors import InputError
from mpiclust.metrics.base import Metric
from mpiclust.metrics.euclidean import Euclidean
from mpiclust.metrics.mixed import euclidean_with
from mpiclust.params.kmeans import SEEDINGS, KMeansParams
from mpiclust.problems.base import Problem


class KMeansProblem(Problem):
    params_type = KMeansParams
    power = 2
    centers_are_rows = False
    methods: ClassVar = {
        "auto": "mpiclust.distributed.kmeans.methods:auto",
        "lloyd": "mpiclust.distributed.kmeans.methods:lloyd",
        "coreset": "mpiclust.distributed.kmeans.coreset:coreset",
    }

    def metric(self, params: KMeansParams, source: Source) -> Metric:
        metric = super().metric(params, source)
        if not isinstance(metric, Euclidean):
            raise InputError(f"{metric.name} distance has no means; use kmedian for it")
        if metric.name == "euclidean":
            return euclidean_with(params.gamma, params.binary_columns, source.n_columns)
        if params.binary_columns is not None or params.gamma != 1:
            raise InputError(f"gamma and binary columns need euclidean distance, not {metric.name}")
        return metric

    def resolve(self, params: KMeansParams, rows: Rows, comm: Comm) -> None:
        if not isinstance(params.init, str) or params.init not in ("auto", *SEEDINGS):
            params.init = comm.on_root(lambda: _first_centers(params.init, rows))
            params.n_clusters, params.n_init = params.n_clusters or len(params.init), 1
            if len(params.init) != params.n_clusters:
                raise InputError(f"init has {len(params.init)} centers, but k={params.n_clusters}")
        if params.method != "coreset":
            params.refuse_settings("partitions", "coreset_factor", "epsilon", "refine")
        super().resolve(params, rows, comm)


def _first_centers(init: Any, rows: Rows) -> Array:
    if isinstance(init, str | PathLike) and not Path(init).exists():
        raise InputError(f"init {fspath(init)!r} is no file, nor one of {', '.join(SEEDINGS)}")
    centers = given_centers(init, "init", rows)
    if not len(centers):
        raise InputError(f"init has shape {centers.shape}, so it holds no centers")
    return centers.astype(np.float64)
