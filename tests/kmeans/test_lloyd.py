"""Lloyd against a plain NumPy loop, and the equivalences that must hold."""

import numpy as np
import pytest
import scipy.sparse
from harness import fit_on_ranks
from hypothesis import given
from hypothesis import strategies as st

from mpiclust import KMeans


def plain_lloyd(rows, centers, iterations, z=0):
    rows, centers = rows.astype(float), centers.astype(float)
    for _ in range(iterations):
        squares = ((rows[:, None] - centers) ** 2).sum(axis=2)
        labels, farthest = squares.argmin(axis=1), np.argsort(-squares.min(axis=1), kind="stable")
        labels[farthest[:z]] = -1
        candidates = iter(farthest[z:])
        members = [rows[labels == j] for j in range(len(centers))]
        centers = np.array([m.mean(axis=0) if len(m) else rows[next(candidates)] for m in members])
    return centers


def clumps(seed, n, d, dtype=float):
    rng = np.random.default_rng(seed)
    return (
        3 * rng.normal(size=(12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))
    ).astype(dtype)


@pytest.fixture
def every_pruning(monkeypatch):
    monkeypatch.setattr("mpiclust.sequential.kmeans.planning._WORTH_PLANNING", 0)
    monkeypatch.setattr("mpiclust.sequential.kmeans.planning.WORTH_A_FRAME", 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["plain", "sorted", "grid", "far apart"])
def test_pruned_labels_equal_a_full_search_at_every_iteration(every_pruning, dtype, kind):
    from mpiclust.comm.collectives import Comm
    from mpiclust.data.rows import Rows
    from mpiclust.metrics.euclidean import Euclidean
    from mpiclust.sequential.kmeans.local_step import LocalStep

    @given(
        st.integers(0, 999),
        st.sampled_from([1, 2, 7, 19, 70, 260, 403]),
        st.sampled_from([1, 5, 24, 101, 330]),
    )
    def check(seed, d, k):
        points = clumps(seed, 2311 if d < 50 else 333, d, dtype)
        if kind == "sorted":
            points = points[np.argsort(points[:, 0])]
        elif kind == "grid":
            points = np.round(points / 2)
        elif kind == "far apart":
            points[::3] += 1e5
        rows = Rows(points, None, Euclidean(), 0, len(points), len(points))
        centers = points[:k].astype(float)
        local = LocalStep(rows, centers, Comm())
        for _ in range(6):
            tally = local.run(centers)
            np.testing.assert_array_equal(local.labels, Euclidean().nearest(points, centers)[0])
            np.testing.assert_array_equal(tally.counts, np.bincount(local.labels, minlength=k))
            centers = tally.sums(d) / np.maximum(tally.counts, 1)[:, None]

    check()


@given(st.integers(0, 999), st.sampled_from([1, 3, 20]), st.integers(1, 30), st.booleans())
def test_the_compiled_loop_for_few_rows_equals_the_loop_over_ranks(seed, d, k, weighted):
    rows, rng = clumps(seed, 1100, d), np.random.default_rng(seed)
    weights = rng.random(len(rows)) if weighted else None
    start = rows[rng.integers(100, size=k)]
    alone = KMeans(k, init=start, max_iter=12).fit(rows, sample_weight=weights)
    shared = fit_on_ranks(KMeans(k, init=start, max_iter=12), rows, 2, weights)
    np.testing.assert_array_equal(shared.cluster_centers_, alone.cluster_centers_)
    assert shared.n_iter_ == alone.n_iter_


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 15), st.sampled_from([0, 7]))
def test_centers_equal_a_plain_loop(seed, d, k, z):
    rows = clumps(seed, 200, d)
    start = rows[np.random.default_rng(seed).integers(20, size=k)]  # repeats leave clusters empty
    model = KMeans(k, init=start, max_iter=5, tol=0, n_outliers=z).fit(rows)
    np.testing.assert_allclose(model.cluster_centers_, plain_lloyd(rows, start, 5, z), atol=1e-12)
    squares = ((rows[:, None] - model.cluster_centers_) ** 2).sum(axis=2).min(axis=1)
    assert model.inertia_ == pytest.approx(np.sort(squares)[: 200 - z].sum(), rel=1e-12)
    np.testing.assert_array_equal(model.labels_, model.predict(rows))


@pytest.mark.parametrize("init", ["auto", "k-means++", "k-means||", "random", "first"])
@pytest.mark.parametrize("z", [0, 30])
def test_ranks_and_threads_change_nothing(init, z):
    rows = clumps(1, 30_000, 3)
    weights = np.random.default_rng(0).random(len(rows)) if z else None
    settings = {"init": init, "n_outliers": z, "max_iter": 8}
    alone = KMeans(9, n_threads=1, **settings).fit(rows, sample_weight=weights)
    shared = fit_on_ranks(KMeans(9, n_threads=2, **settings), rows, 3, weights)
    np.testing.assert_array_equal(shared.cluster_centers_, alone.cluster_centers_)
    np.testing.assert_array_equal(shared.labels_, alone.labels_)
    assert shared.inertia_ == alone.inertia_


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"init": "k-means++"},
        {"metric": "angular"},
        {"n_outliers": 5},
        {"gamma": 0.3, "binary_columns": [0, 1]},
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dense_equals_sparse(settings, dtype):
    rows = np.round(clumps(2, 5000, 30, dtype)) * (
        np.random.default_rng(0).random((5000, 30)) < 0.2
    )
    rows[:, -1] += 100
    dense = KMeans(37, **settings).fit(rows)
    sparse = fit_on_ranks(KMeans(37, **settings), scipy.sparse.csr_array(rows), 2)
    np.testing.assert_array_equal(sparse.labels_, dense.labels_)
    np.testing.assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-9)
    assert sparse.inertia_ == pytest.approx(dense.inertia_, rel=1e-9)


def test_very_wide_sparse_rows_are_never_made_dense():
    rng = np.random.default_rng(0)
    n, d = 40_000, 300_000  # 48 GB if dense
    columns = rng.integers(d, size=(n, 4))
    columns[:, 0] = np.arange(n) % 3
    values = np.tile(np.float32([9, 1, 1, 1]), n)
    rows = scipy.sparse.csr_array((values, columns.ravel(), np.arange(n + 1) * 4), (n, d))
    labels = KMeans(3).fit(rows).labels_
    assert len(set(labels)) == len(set(zip(labels, np.arange(n) % 3, strict=True))) == 3


@given(st.integers(0, 999), st.sampled_from([0, 4]), st.booleans())
def test_weights_equal_repeated_rows(seed, z, from_start):
    rows, weights = clumps(seed, 120, 3), np.random.default_rng(seed).integers(4, size=120)
    model = KMeans(5, n_outliers=z, init=rows[:5] if from_start else "auto")
    repeated = model.fit(np.repeat(rows, weights, axis=0)).cluster_centers_, model.inertia_
    model.fit(rows, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, repeated[0], atol=1e-12)
    assert model.inertia_ == pytest.approx(repeated[1])


def test_a_huge_row_passing_through_a_cluster_leaves_no_trace():
    rows = np.append(np.random.default_rng(0).random(100), 1.2345678e30)[:, None]
    model = KMeans(2, init=[[0.2], [0.7]], tol=0).fit(rows)
    np.testing.assert_allclose(
        np.sort(model.cluster_centers_[:, 0]), [rows[:100].mean(), rows[100, 0]]
    )


def test_spherical_centers_are_mean_directions():
    rows = clumps(3, 500, 5) * np.random.default_rng(0).uniform(0.1, 10, (500, 1))
    model = KMeans(4, metric="cosine", tol=0).fit(rows)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    sums = np.array([units[model.labels_ == j].sum(axis=0) for j in range(4)])
    np.testing.assert_allclose(model.cluster_centers_, sums / np.linalg.norm(sums, axis=1)[:, None])
    angles = np.arccos((units * model.cluster_centers_[model.labels_]).sum(axis=1))
    assert model.inertia_ == pytest.approx((angles**2).sum())


def test_opposite_directions_give_a_finite_center():
    model = KMeans(1, metric="angular").fit([[1.0, 0], [-1, 0]])
    assert np.linalg.norm(model.cluster_centers_) == pytest.approx(1)


@pytest.mark.parametrize("gamma", [0, 0.25, 9])
def test_gamma_weighs_the_binary_columns(gamma):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=300), rng.integers(2, size=(300, 2))])
    model = KMeans(4, gamma=gamma, binary_columns="1:3", tol=0).fit(rows)
    squares = ((rows[:, None] - model.cluster_centers_) ** 2) @ [1, gamma, gamma]
    np.testing.assert_array_equal(model.labels_, squares.argmin(axis=1))
    assert model.inertia_ == pytest.approx(squares.min(axis=1).sum())
    means = [rows[model.labels_ == j].mean(axis=0) for j in range(4)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
