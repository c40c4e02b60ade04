"""The `generate` command. Rank 0 does the work, since the disk is what limits it."""

import numpy as np

from mpiclust import progress
from mpiclust.comm.collectives import Comm
from mpiclust.data.outputs.atomic import check_output
from mpiclust.data.outputs.hdf5_file import new_file
from mpiclust.params.tools import GenerateParams
from mpiclust.threads import thread_map, usable_cores

_PIECE_VALUES = 2**20
_CENTER_RANGE, _OUTLIER_FACTOR = 10.0, 20.0


def run(params: GenerateParams, comm: Comm) -> None:
    params.check()
    path = params.output_flag or params.output
    if not comm.is_root:
        return
    check_output(path)
    n, d = params.n_rows, params.n_columns
    rng = np.random.default_rng(params.random_state)
    centers = rng.uniform(-_CENTER_RANGE, _CENTER_RANGE, (params.n_clusters, d))
    outliers = np.sort(rng.choice(n, params.n_outliers, replace=False))
    far = _OUTLIER_FACTOR * (_CENTER_RANGE + params.spread) * np.sqrt(d)
    step = _PIECE_VALUES // d + 1

    with new_file(path, comm) as file, progress.task("generating", n) as advance:
        assert file is not None
        file["centers"] = centers
        all_points = file.create_dataset("points", (n, d), params.dtype)
        all_labels = file.create_dataset("labels", (n,), np.int32)

        def write_piece(start: int) -> None:
            stop, rng = (
                min(start + step, n),
                np.random.default_rng([params.random_state, start + 1]),
            )
            labels = rng.integers(len(centers), size=stop - start, dtype=np.int32)
            points = rng.standard_normal((stop - start, d), np.dtype(params.dtype))
            moved = outliers[slice(*np.searchsorted(outliers, [start, stop]))] - start
            directions = points[moved] / np.linalg.norm(points[moved], axis=1, keepdims=True)
            points *= params.spread
            points += centers[labels]
            points[moved], labels[moved] = directions * far * rng.uniform(1, 2, (len(moved), 1)), -1
            all_points[start:stop], all_labels[start:stop] = points, labels
            advance(stop - start)

        thread_map(write_piece, range(0, n, step), len(usable_cores()))
    print(f"{path}: {n:,} rows x {d:,} columns in {params.n_clusters:,} clusters")
