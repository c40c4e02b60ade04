from itertools import combinations, product

import numpy as np
import pytest
from harness import column, fit_on_ranks, read_hdf5, summary_of, write_hdf5
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import mpiclust
from mpiclust import InputError, SumOfRadii
from mpiclust.distributed import radii as distributed
from mpiclust.sequential.radii import _primal_dual


def optimum(distances, k):
    best = np.inf
    for centers in combinations(range(len(distances)), k):
        *fixed, last = distances[:, centers].T
        for radii in product(*(np.append(-1, each) for each in fixed)):
            left = np.all([each > r for each, r in zip(fixed, radii, strict=True)], axis=0)
            best = min(best, np.maximum(radii, 0).sum() + last[left].max(initial=0))
    return best


def clumps(seed, n, d=2):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 10, (4, d))[rng.integers(4, size=n)] + rng.normal(size=(n, d))


def assert_labels_follow_balls(model, rows):
    own = np.linalg.norm(rows - rows[model.center_rows_][model.labels_], axis=1)
    reach = [own[model.labels_ == label].max() for label in range(len(model.radii_))]
    np.testing.assert_allclose(model.radii_, reach, rtol=1e-12)
    assert model.objective_ == pytest.approx(sum(reach), rel=1e-12)


@given(seed=st.integers(0, 999), k=st.integers(2, 3), rounded=st.booleans())
def test_bound_and_ratio_against_brute_force(seed, k, rounded):
    rows = clumps(seed, 8).round(0 if rounded else 9)
    distances = cdist(rows, rows)
    best, model = optimum(distances, k), SumOfRadii(k).fit(rows)
    assert model.lower_bound_ <= best <= model.objective_ + 1e-9 <= 1.2 * best + 2e-9
    assert all(
        c.cost <= 3 * best + 1e-9 for c in _primal_dual(distances, k)[0] if len(c.radii) == k
    )
    assert_labels_follow_balls(model, rows)


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_holds_on_a_coarse_coreset(seed, monkeypatch):
    for name, value in {"_ALL_ROWS": 0, "_EXTREMES": 5, "_DRAWN": 1}.items():
        monkeypatch.setattr(distributed, name, value)
    rows = clumps(seed, 14)
    model = SumOfRadii(2).fit(rows)
    assert 0 < model.lower_bound_ <= optimum(cdist(rows, rows), 2) <= model.objective_ + 1e-9
    assert_labels_follow_balls(model, rows)


def test_a_row_may_be_nearer_to_another_center():
    rows = column(-10, -5, 0, 5, 10, 17)
    model = SumOfRadii(2).fit(rows)
    assert model.objective_ == 10
    assert model.labels_[4] == model.labels_[0] != model.labels_[5]
    assert (model.predict(rows) == model.labels_).all()


def test_ranks_and_threads_do_not_matter():
    rows = clumps(0, 3000, 5)
    one = SumOfRadii(5, n_threads=1).fit(rows)
    three = fit_on_ranks(SumOfRadii(5, n_threads=2), rows, 3)
    assert (one.labels_ == three.labels_).all()
    assert one.lower_bound_ < one.objective_ == three.objective_ < 3 * one.lower_bound_
    assert_labels_follow_balls(one, rows)


@pytest.mark.parametrize("copies", [1, 500])
def test_duplicates_and_rows_without_weight(copies):
    model = SumOfRadii(3).fit(np.repeat(column(5, 5, 5, 7, 7), copies, 0))
    assert (len(model.radii_), model.objective_) == (2, 0)
    rows, weights = column(0, 1, 10, 11, 1000), [1, 1, 1, 1, 0]
    model = fit_on_ranks(SumOfRadii(2), np.repeat(rows, copies, 0), 5, np.repeat(weights, copies))
    assert model.objective_ == 2


def test_more_balls_cost_less_on_a_sample(monkeypatch):
    for name, value in {"_ALL_ROWS": 0, "_EXTREMES": 60, "_DRAWN": 30}.items():
        monkeypatch.setattr(distributed, name, value)
    rows = np.random.default_rng(0).random((3000, 2))
    models = [SumOfRadii(k).fit(rows) for k in (1, 8, 30, 100)]
    assert (np.diff([model.objective_ for model in models]) < 0).all()
    assert_labels_follow_balls(models[-1], rows)


def test_too_many_balls_are_refused():
    with pytest.raises(InputError, match="k=2500 is beyond the limit"):
        SumOfRadii(2500).fit(clumps(0, 3000))


def test_the_result_holds_the_radii(cli, tmp_path):
    rows, result = clumps(1, 100), tmp_path / "result.h5"
    data = write_hdf5(tmp_path / "rows.h5", points=rows)
    summary = summary_of(
        cli("sumradii", data, "-k", 4, "--metric", "manhattan", "-o", result, "--json")
    )
    stored = read_hdf5(result)
    assert stored["radii"].sum() == pytest.approx(summary["objective"])
    assert (mpiclust.load(result).predict(rows) == stored["labels"]).all()
    assert summary_of(cli("assign", result, data, "--json"))["objective"] == summary["objective"]
