import csv
from itertools import combinations

import numpy as np
import pytest
from harness import column, fit_on_ranks, read_hdf5, reference, summary_of, write_hdf5
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import mpiclust
from mpiclust import FacilityLocation, InputError, KMedian
from mpiclust.coreset import Coreset
from mpiclust.distributed.medians import auto
from mpiclust.metrics.catalog import metric_named
from mpiclust.sequential.medians import instance
from mpiclust.sequential.medians.local_search import local_search

METHODS = ["auto", "coreset", "local-search"]


def blobs(n, d=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 6, (12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))


def cost_of(distances, centers, weights=None, z=0):
    nearest = distances[:, list(centers)].min(axis=1)
    each = np.sort(nearest if weights is None else np.repeat(nearest, weights))
    return each[: len(each) - z].sum()


@pytest.fixture
def small_samples(monkeypatch):
    """Sends a few thousand rows down the path of millions."""
    for name, value in {"_SAMPLE": 800, "_SMALL": 200, "_THOROUGH_EFFORT": 0}.items():
        monkeypatch.setattr(auto, name, value)


@given(seed=st.integers(0, 9999), k=st.integers(1, 4), z=st.integers(0, 3), fixed=st.booleans())
def test_bound_and_cost_against_brute_force(seed, k, z, fixed):
    rows, weights = blobs(12, seed=seed).round(), np.random.default_rng(seed).integers(1, 4, 12)
    distances, given_rows = cdist(rows, rows), [5] if fixed else []
    best = min(
        cost_of(distances, [*given_rows, *c], weights, z) for c in combinations(range(12), k)
    )
    model = KMedian(k, n_outliers=z, fixed=given_rows).fit(rows, sample_weight=weights)
    assert model.objective_ == pytest.approx(cost_of(distances, model.center_rows_, weights, z))
    assert model.lower_bound_ <= best <= model.objective_ + 1e-9 <= best * (1.1 if z else 1) + 2e-9
    assert model.center_rows_[: len(given_rows)].tolist() == given_rows


@given(seed=st.integers(0, 9999), k=st.integers(1, 3))
def test_the_bound_needs_no_triangle_inequality_or_symmetry(seed, k):
    distances = np.random.default_rng(seed).integers(0, 50, (10, 10)) * (1 - np.eye(10))
    best = min(cost_of(distances, centers) for centers in combinations(range(10), k))
    model = KMedian(k, metric="precomputed").fit(distances)
    assert model.lower_bound_ <= best <= model.objective_ == cost_of(distances, model.center_rows_)


@given(seed=st.integers(0, 9999), price=st.sampled_from([0.01, 3, 20, 1e4]))
def test_facility_location_against_brute_force(seed, price):
    rows = blobs(9, seed=seed)
    distances = cdist(rows, rows)
    subsets = (c for size in range(1, 10) for c in combinations(range(9), size))
    best = min(cost_of(distances, c) + price * len(c) for c in subsets)
    model = FacilityLocation(price).fit(rows)
    assert model.lower_bound_ <= best == pytest.approx(model.objective_) == -model.score(rows)
    assert (
        best - 1e-9
        <= FacilityLocation(price, method="local-search").fit(rows).objective_
        <= 3 * best
    )


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("k", [1, 2, 7])
def test_local_search_ends_where_no_swap_gains(power, k, monkeypatch):
    monkeypatch.setattr(instance, "_MOST_LINKS", 100)  # so that it takes many tables
    monkeypatch.setattr(instance, "_PAIRS_A_BLOCK", 1)
    monkeypatch.setattr(instance, "_BLOCKS_AT_ONCE", 1)
    rng = np.random.default_rng(k)
    rows, weights = blobs(80, seed=k), rng.integers(0, 5, 80)
    coreset = Coreset(rows, weights.astype(float), np.arange(80))
    centers = local_search(coreset, metric_named("euclidean"), k, power, rng)
    costs = cdist(rows, rows) ** power
    swaps = ([*np.delete(centers, j), new] for j in range(k) for new in np.flatnonzero(weights))
    assert weights[centers].all() and len(set(centers)) == k
    assert min(cost_of(costs, s, weights) for s in swaps) >= cost_of(costs, centers, weights) - 1e-6


@pytest.mark.parametrize("name", ["euclidean", "haversine", "hamming"])
@pytest.mark.parametrize("fixed", [0, 2])
def test_patches_miss_no_pair_that_matters(name, fixed, monkeypatch):
    monkeypatch.setattr(instance, "_FEWEST_PATCH_CENTERS", 1)
    monkeypatch.setattr(instance, "_MOST_OVERLAP", 1)
    metric, rng = metric_named(name), np.random.default_rng(0)
    points = metric.embed(blobs(1500).round(1))
    coreset = Coreset(points, 1 + rng.random(1500), np.arange(1500))
    goal, order = instance.Goal(40, fixed=points[:fixed]), rng.permutation(1500)
    found = []
    for fewest in 10**9, 0:
        monkeypatch.setattr(instance, "_FEWEST_PATCH_POINTS", fewest)
        task = instance.Instance(coreset, metric, goal, threads=2)
        standing = task.standing(order[:40])
        links = task.links(standing, order)
        table = sparse.csr_array((links.costs + 1, links.points, links.starts)).toarray()
        found.append((*standing, table))
    assert vars(task)["_patches"]
    np.testing.assert_equal(*found)


def test_published_optima():
    with reference("known_values.csv").open() as file:
        known = [row for row in csv.DictReader(file) if row["objective"] == "kmedian"]
    ratios = []
    for row in known[:38:3]:
        stored = read_hdf5(reference(row["file"]))
        metric, rows = (
            ("precomputed", "distances") if "distances" in stored else ("euclidean", "points")
        )
        model = KMedian(int(row["k"]), metric=metric).fit(stored[rows])
        assert 0.98 * model.objective_ <= model.lower_bound_ <= float(row["value"]) * (1 + 1e-4)
        ratios.append(model.objective_ / float(row["value"]))
    assert np.mean(ratios) <= 1.001


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_small_inputs_with_known_answers(method, ranks, caplog):
    def fit(k, rows, weights=None, **settings):
        return fit_on_ranks(KMedian(k, method=method, **settings), rows, ranks, weights)

    far = 1e6 + column(0, 1, 10, 11, dtype=np.float32)
    for padding in 0, 99:
        assert fit(4, np.pad(np.concatenate([far, -far]), [(0, 0), (0, padding)])).objective_ == 4
    for small, large in (2e19, 1e20), (1e-25, 1e-24):
        assert fit(2, column(0, small, large, dtype=np.float32)).objective_ == np.float32(small)
    assert fit(2, column(0, 1, 10)).objective_ == 1
    assert fit(2, column(0, 0, 0, 10, 10, 10)).objective_ == 0
    assert len(set(fit(10, column(*[0] * 1000, *range(1, 10))).cluster_centers_[:, 0])) == 10
    for dtype in np.uint8, np.float16, ">f4":
        assert fit(1, column(0, 255, dtype=dtype)).objective_ == 255
    weighted = fit(2, column(0, 1, 10, 11, 1000), np.array([1, 1, 1, 1, 0]))
    assert weighted.objective_ == 2 and 4 not in weighted.center_rows_
    assert fit(1, column(0, 4), np.array([30, 10])).objective_ == 40
    trimmed = fit(2, column(0, 1, 2, 10, 11, 12, 1000), n_outliers=1)
    assert (trimmed.objective_, trimmed.labels_[6]) == (4, -1)
    assert fit(1, column(0, 3, 4, 9, 10), fixed=[4]).center_rows_.tolist() == [4, 1]
    assert fit(
        1, np.array([[0, 179.9], [0, -179.9]]), metric="haversine"
    ).objective_ == pytest.approx(22.24, abs=0.01)
    assert "not needed" not in caplog.text
    few = fit(3, column(5, 5, 5, 7, 7))
    assert (len(few.center_rows_), few.objective_) == (2, 0) and "not needed" in caplog.text
    assert fit(1, column(5, 5, 7), fixed=[0, 2]).center_rows_.tolist() == [0, 2]


@pytest.mark.parametrize(
    "model",
    [
        KMedian(7),
        KMedian(7, n_outliers=20, fixed=[3, 4]),
        KMedian(7, method="coreset", partitions=4, refine=True),
        FacilityLocation(200.0),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("small_samples")
def test_ranks_threads_and_scale_do_not_matter(model):
    rows, weights = blobs(5000), np.random.default_rng(0).random(5000)
    one = fit_on_ranks(model.set_params(n_threads=1), rows, 1, weights)
    if isinstance(model, FacilityLocation):
        model = FacilityLocation(model.cost * 2.0**20)
    three = fit_on_ranks(model.set_params(n_threads=2), rows * 2.0**20, 3, weights)
    assert one.n_iter_ and one.center_rows_.tolist() == three.center_rows_.tolist()
    assert (one.labels_ == three.labels_).all()
    assert (
        one.objective_
        == three.objective_ * 2.0**-20
        == pytest.approx(-one.score(rows, None, weights))
    )


@pytest.mark.parametrize("d", [2, 30])
def test_facility_location_on_samples_comes_close_to_the_full_search(d, request):
    rows = blobs(1500, d)
    full = FacilityLocation(30.0).fit(rows)
    request.getfixturevalue("small_samples")
    assert FacilityLocation(30.0).fit(rows).objective_ <= 1.02 * full.objective_


def test_a_grid_full_of_ties_gives_one_answer():
    grid = np.indices((10, 10)).reshape(2, -1).T
    found = [fit_on_ranks(KMedian(7, n_threads=size), grid, size).labels_ for size in (1, 3)]
    assert (found[0] == found[1]).all()


@pytest.mark.parametrize("d", [2, 30])
def test_samples_come_close_to_the_full_search(d, request):
    rows = blobs(2000, d)
    rows[:2] += [[1e4], [-1e7]]
    full = KMedian(14).fit(rows)
    request.getfixturevalue("small_samples")
    sampled = KMedian(14).fit(rows)
    assert {0, 1} <= set(sampled.center_rows_)
    assert sampled.lower_bound_ is None
    assert full.lower_bound_ <= sampled.objective_ <= 1.02 * full.objective_
    assert {0, 1} <= set(KMedian(12, n_outliers=2).fit(rows).outlier_rows_)


@pytest.mark.usefixtures("small_samples")
def test_rows_that_the_sample_misses_still_become_centers():
    model = KMedian(4).fit(column(*[0] * 3000, 1e-9, 1, 1e9))
    assert model.objective_ == 0


@pytest.mark.parametrize("metric", ["manhattan", "jaccard"])
@pytest.mark.usefixtures("small_samples")
def test_sparse_rows_give_what_dense_ones_do(metric):
    rows = (blobs(1000, 40) > 5).astype(float)
    model = KMedian(5, metric=metric).fit(rows)
    exact = cdist(rows, model.cluster_centers_, {"manhattan": "cityblock"}.get(metric, metric))
    assert model.objective_ == pytest.approx(exact.min(axis=1).sum())
    assert (KMedian(5, metric=metric).fit(sparse.csr_array(rows)).labels_ == model.labels_).all()


def test_a_function_a_matrix_and_a_name_agree():
    rows = blobs(60).round()
    matrix = cdist(rows, rows, "cityblock")
    named = KMedian(4, metric="manhattan").fit(rows)
    own = KMedian(4, metric=lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1])).fit(rows)
    given_matrix = fit_on_ranks(KMedian(4, metric="precomputed"), matrix, 3)
    assert named.objective_ == own.objective_ == given_matrix.objective_
    assert (given_matrix.predict(matrix[:9]) == given_matrix.labels_[:9]).all()


def test_as_many_centers_as_rows_need_no_square_table():
    assert KMedian(50_000).fit(np.arange(50_000.0)[:, None]).objective_ == 0


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (KMedian(0), blobs(5), "k must be .* not 0"),
        (KMedian(6), blobs(5), "k=6 is more"),
        (KMedian(1, n_outliers=5), blobs(5), "z=5 must be less"),
        (KMedian(1, epsilon=1), blobs(5), "epsilon=1 does not apply"),
        (KMedian(1, method="local-search"), np.zeros((200_001, 1)), "up to 200,000 rows"),
        (KMedian(1, metric="precomputed"), np.ones((3, 2)), "square, but X has 3 rows and 2"),
        (KMedian(1, metric="precomputed"), [[0, 1], [-1, 0]], "row 1, column 0 is -1"),
        (FacilityLocation(0), blobs(5), "cost must be .* not 0"),
        (FacilityLocation(1e-9), blobs(700_000), "more than 600,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.fit(rows)


def test_a_matrix_on_the_command_line(cli, tmp_path):
    rows, result = column(0, 1, 2, 10, 11, 30), tmp_path / "result.h5"
    data = write_hdf5(tmp_path / "m.h5", distances=cdist(rows, rows), w=[1, 1, 9, 1, 2, 0])
    flags = "--metric", "precomputed", "--weights", "w", "--json"
    summary = summary_of(cli("kmedian", data, "-k", 2, "-o", result, *flags))
    assert (summary["objective"], summary["lower_bound"], summary["d"]) == (4, 4, 6)
    stored = read_hdf5(result)
    assert "centers" not in stored and sorted(stored["center_rows"]) == [2, 4]
    assert (mpiclust.load(result).predict(cdist(rows, rows)) == stored["labels"]).all()
    assert summary_of(cli("facility", data, "--cost", 5, *flags))["objective"] == 14
    assert "--cost" in cli("facility", data).stderr
