import numpy as np
import pytest

from mpiclust.metrics.catalog import metric_named
from mpiclust.metrics.pruning import search_after

MANY_ROWS = 10**9  # so that every shortcut seems to pay


@pytest.mark.parametrize("n_old", [0, 5, 300])
@pytest.mark.parametrize(
    ("name", "dtype", "d", "scale"),
    [
        ("euclidean", np.float32, 7, 1.0),
        ("euclidean", np.float32, 2, 1e-24),
        ("euclidean", np.float32, 3, 1e25),
        ("euclidean", np.float64, 20, 1.0),
        ("angular", np.float32, 3, 1.0),
        ("manhattan", np.float64, 2, 1.0),
    ],
)
def test_it_finds_what_a_search_of_all_centers_does(name, dtype, d, scale, n_old):
    rng, metric = np.random.default_rng(d), metric_named(name)
    rows = rng.standard_t(3, (5000, d))
    rows[::2] = np.ceil(3 * rows[::2]) + 0.5  # ties
    points = metric.embed((scale * rows).astype(dtype))
    centers = points[rng.integers(len(points), size=900)]
    labels, surrogates = np.zeros(len(points), np.int32), np.full(len(points), np.inf)
    if n_old:
        labels, surrogates = metric.nearest(points, centers[:n_old])
    search_after(metric, centers, n_old, MANY_ROWS)(points, labels, surrogates)
    table = metric.pairwise(points, centers)
    np.testing.assert_array_equal(labels, table.argmin(axis=1))
    np.testing.assert_array_equal(surrogates, table.min(axis=1))
