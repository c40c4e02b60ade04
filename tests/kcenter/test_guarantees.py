from itertools import combinations

import numpy as np
import pytest
from harness import fit_on_ranks
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mpiclust import KCenter
from mpiclust.coreset import Coreset
from mpiclust.metrics.catalog import metric_named
from mpiclust.sequential.kcenter.coverage_bound import coverage_bound
from mpiclust.sequential.kcenter.second_nearest import least_second_nearest

SLACK = 1 + 1e-9
# Settings, then the ratio without and with outliers.
METHODS = [
    ({"method": "auto"}, 1, 3),
    ({"method": "exact", "effort": 1e-6}, 1, 1),
    ({"method": "gonzalez"}, 2, None),
    ({"method": "hochbaum-shmoys"}, 2, None),
    ({"method": "charikar"}, 3, 3),
    ({"method": "coreset", "epsilon": 0.5, "partitions": 2}, 2.5, 3.5),
    ({"method": "coreset-randomized", "epsilon": 0.5, "partitions": 3}, 2.5, 3.5),
    ({"method": "coreset", "coreset_factor": 1, "partitions": 2}, 4, 13),
    ({"method": "malkomes", "partitions": 2}, 4, 13),
    ({"method": "malkomes", "partitions": 2, "refine": True}, 1, 13),
    ({"method": "ene"}, 10, None),
]


def radius(table, weights, centers, z):
    copies = np.repeat(table[:, list(centers)].min(axis=1), weights)
    return np.sort(copies)[-1 - z]


def optimum(table, weights, k, z, fixed=()):
    choices = combinations(np.flatnonzero(weights), k)
    return min(radius(table, weights, (*fixed, *centers), z) for centers in choices)


def instance(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_cauchy((13, 2)) if seed % 2 else rng.integers(6, size=(13, 2)) * 1.0
    weights = np.append(rng.integers(4, size=7), [1] * 6) if seed % 3 == 0 else np.ones(13, int)
    return rows, weights, int(rng.integers(1, 4)), int(rng.integers(2) * rng.integers(1, 4))


@pytest.mark.parametrize(("options", "plain_ratio", "outlier_ratio"), METHODS)
@given(seed=st.integers(0, 10**6))
def test_ratio_and_bound_hold_against_brute_force(options, plain_ratio, outlier_ratio, seed):
    rows, weights, k, z = instance(seed)
    table = cdist(rows, rows)
    model = KCenter(k, n_outliers=z, **options).fit(rows, sample_weight=weights)
    best, ratio = optimum(table, weights, k, z), outlier_ratio if z else plain_ratio
    assert model.objective_ == pytest.approx(radius(table, weights, model.center_rows_, z))
    assert model.lower_bound_ <= best * SLACK
    assert ratio is None or model.objective_ <= ratio * best * SLACK
    assert len(model.center_rows_) <= k
    assert weights[model.center_rows_].all()


@pytest.mark.parametrize("options", [{"method": "auto"}, {"method": "exact", "effort": 1e-6}])
@given(seed=st.integers(0, 10**6))
def test_fixed_centers_against_brute_force(options, seed):
    rows, weights, k, z = instance(seed)
    model = KCenter(k, n_outliers=z, fixed=[2], **options).fit(rows, sample_weight=weights)
    best = optimum(cdist(rows, rows), weights, k, z, fixed=[2])
    assert model.lower_bound_ <= best * SLACK
    assert model.objective_ == pytest.approx(best)


@pytest.mark.parametrize("method", ["auto", "exact", "gonzalez", "coreset", "charikar"])
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_bounds_hold_without_the_triangle_inequality(method, seed):
    _, weights, k, z = instance(seed)
    table = np.triu(np.random.default_rng(seed).random((13, 13)) ** 4, 1)
    table += table.T
    model = KCenter(k, n_outliers=z, method=method, metric="precomputed")
    model.fit(table, sample_weight=weights)
    assert model.lower_bound_ <= optimum(table, weights, k, z) <= model.objective_


@given(seed=st.integers(0, 10**6))
def test_a_radius_gets_the_fewest_centers(seed):
    rows, weights, k, z = instance(seed)
    reach = optimum(cdist(rows, rows), weights, k, z) * SLACK
    model = KCenter(radius=reach, n_outliers=z).fit(rows, sample_weight=weights)
    assert model.objective_ <= reach
    assert len(model.center_rows_) <= k


@pytest.mark.parametrize(("options", "_", "ratio"), [row for row in METHODS if row[2]])
def test_all_outliers_on_one_rank(options, _, ratio):
    rng = np.random.default_rng(0)
    clusters = rng.uniform(-1, 1, 300) + np.repeat([0, 100, 200], 100)
    clusters[::100] = 0, 100, 200
    rows = np.append(1e4 * np.arange(1, 11), clusters).reshape(-1, 1)
    model = fit_on_ranks(KCenter(3, n_outliers=10, **options), rows, 3)
    assert model.lower_bound_ <= 1
    assert model.objective_ <= ratio
    assert sorted(model.outlier_rows_) == list(range(10))


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_bounds_with_many_weighted_outliers(seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(70, 2)), rng.integers(1, 20, 70)
    model = KCenter(2, n_outliers=150).fit(rows, sample_weight=weights)
    best = optimum(cdist(rows, rows), weights, 2, 150)
    assert best / 2 < model.lower_bound_ <= best * SLACK


@pytest.mark.parametrize("z", [0, 30])
def test_bounds_from_a_summary_stay_below_the_optimum(z):
    rng = np.random.default_rng(z)
    rows = rng.random((6000, 2)) * [3, 1]
    model = KCenter(3, n_outliers=z, effort=0.3).fit(rows)
    assert model.summary_["coreset_size"] < len(rows)
    assert model.objective_ / 1.35 < model.lower_bound_ <= model.objective_
    assert model.objective_ < 1.02 * 0.5**0.5


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_coverage_bound_of_coarse_cells_holds_for_their_rows(seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.random((60, 2)) * [20, 1], rng.integers(1, 9, 60)
    table, euclidean = cdist(rows, rows), metric_named("euclidean")
    cells, radii = table[:, :35].argmin(axis=1), np.zeros(35)
    np.maximum.at(radii, cells, table[np.arange(60), cells])
    coreset = Coreset(rows[:35], np.bincount(cells, weights), np.arange(35))
    best = optimum(table, weights, 2, 30)
    bound = coverage_bound(coreset, radii, euclidean, 2, 30, (0, 2 * best), np.full(35, np.inf))
    assert best / 3 < bound <= best * SLACK


def test_there_is_a_bound_when_k_balls_outweigh_all_rows():
    rows = np.random.default_rng(0).random((40_000, 2))
    model = KCenter(30, n_outliers="25%", effort=0.3).fit(rows)
    assert model.objective_ / 1.6 < model.lower_bound_ <= model.objective_


def test_many_centers_among_lone_rows_beat_gonzalez():
    rows = np.random.default_rng(0).standard_t(4, (50_000, 2))
    greedy = KCenter(500, method="gonzalez").fit(rows)
    assert KCenter(500, effort=0.3).fit(rows).objective_ < 0.93 * greedy.objective_


def test_a_long_run_of_rows_near_zero_counts_against_the_bound():
    rng = np.random.default_rng(0)
    witnesses = np.float32([[1, 0], [-1, 0], [0, 9], [0, -9]])
    rows = rng.uniform(0, 1e-9, (2**17, 2)).astype(np.float32)
    rows[: 2**15 + 64] += 4  # just the first piece, so that no later one holds a larger value
    found = least_second_nearest(rows, metric_named("euclidean"), witnesses)
    assert found == pytest.approx(np.sort(cdist(rows, witnesses, "sqeuclidean"))[:, 1].min())
