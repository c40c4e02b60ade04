import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

from mpiclust.kernels.magnitudes import magnitudes
from mpiclust.metrics.euclidean import MEAN_EARTH_RADIUS_KM, Angular, Euclidean, Haversine

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties far from the origin": lambda rng, shape: 1e6 + rng.integers(3, size=shape),
    "sorted": lambda rng, shape: np.cumsum(rng.normal(size=shape), axis=0),
    "tight distant groups": lambda rng, shape: (
        rng.normal(size=shape) + 1e5 * rng.integers(3, size=(shape[0], 1))
    ),
    "forty orders of magnitude": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, size=(shape[0], 1))
    ),
}


@pytest.fixture
def every_tier(monkeypatch):
    monkeypatch.setattr("mpiclust.metrics.euclidean.WORTH_A_FRAME", 0)


@pytest.mark.usefixtures("every_tier")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@given(
    n=st.integers(1, 600),
    d=st.sampled_from([1, 2, 3, 7, 8, 16, 17, 50, 128]),
    k=st.integers(1, 70),
    seed=st.integers(0, 2**32),
)
def test_nearest_equals_a_float64_loop_bit_for_bit(dtype, kind, n, d, k, seed):
    rng = np.random.default_rng(seed)
    points = KINDS[kind](rng, (n, d)).astype(dtype)
    centers = points[rng.integers(n, size=k)]
    squares = ((points[:, None].astype(float) - centers) ** 2).sum(axis=2)
    labels, surrogates = Euclidean().nearest(points, centers)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    np.testing.assert_array_equal(surrogates, squares.min(axis=1))


@pytest.mark.usefixtures("every_tier")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@given(d=st.sampled_from([2, 80, 113, 159, 500]), k=st.integers(1, 14), seed=st.integers(0, 2**32))
def test_few_centers_label_as_all_pairs_do(dtype, kind, d, k, seed):
    rng = np.random.default_rng(seed)
    points = KINDS[kind](rng, (130, d)).astype(dtype)
    centers, labels = points[rng.integers(130, size=k)], np.full(130, -1, np.int32)
    squares = Euclidean().pairwise(points, centers)
    Euclidean().labeller(centers)(points, labels)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    np.testing.assert_array_equal(Euclidean().nearest(points, centers)[1], squares.min(axis=1))


def test_haversine_agrees_with_scikit_learn():
    degrees = np.random.default_rng(0).uniform([-90, -360], [90, 360], (700, 2))
    metric = Haversine()
    points = metric.embed(degrees)
    expected = haversine_distances(np.radians(degrees)) * MEAN_EARTH_RADIUS_KM
    found = metric.to_distance(metric.pairwise(points, points))
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-9)
    np.testing.assert_allclose(metric.embed(metric.restore(points)), points, atol=1e-14)


def test_angular_measures_radians():
    metric = Angular()
    points = metric.embed(np.array([[2.0, 0], [0, 3], [-1, 0], [5, 5]]))
    angles = metric.to_distance(metric.pairwise(points, points[:1]))[:, 0]
    np.testing.assert_allclose(angles, np.pi * np.array([0, 0.5, 1, 0.25]))


@pytest.mark.parametrize("kind", KINDS)
@given(d=st.sampled_from([1, 9, 200]), k=st.integers(1, 90), seed=st.integers(0, 2**32))
def test_sparse_rows_get_the_labels_of_dense_ones(kind, d, k, seed):
    rng = np.random.default_rng(seed)
    points = KINDS[kind](rng, (150, d)) * (rng.random((150, d)) < rng.choice([0.1, 1]))
    centers = points[rng.integers(150, size=k)]
    labels, surrogates = Euclidean().nearest(points, centers)
    found = Euclidean().nearest(scipy.sparse.csr_array(points), centers)
    np.testing.assert_array_equal(found[0], labels)
    np.testing.assert_allclose(found[1], surrogates, rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(values=st.lists(st.floats(width=32) | st.just(0.0), max_size=40))
def test_magnitudes_equal_numpys(dtype, values):
    sizes = np.abs(np.array(values, dtype))
    largest, smallest = magnitudes(np.array(values, dtype))
    np.testing.assert_equal(largest, sizes.max(initial=0))
    assert np.isnan(largest) or smallest == sizes[sizes > 0].min(initial=np.inf)
