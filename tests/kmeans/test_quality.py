"""Seeding distributions, and costs against brute force and published values."""

import csv
import itertools
from collections import Counter

import numpy as np
import pytest
from harness import column, read_hdf5, reference
from hypothesis import given
from hypothesis import strategies as st

from mpiclust import KMeans
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Rows
from mpiclust.distributed.kmeans.seeding import plus_plus
from mpiclust.metrics.euclidean import Euclidean


def test_batched_seeding_has_the_distribution_of_k_means_plus_plus():
    values, weights = np.array([0.0, 1, 3, 7]), np.array([1.0, 2, 1, 3])
    rows, rng = Rows(values[:, None], weights, Euclidean(), 0, 4, 7), np.random.default_rng(0)
    seen = Counter(tuple(plus_plus(rows, 3, rng, Comm())[:, 0]) for _ in range(2000))
    for picks in itertools.permutations(range(4), 3):
        chance, mass = 1, weights
        for count, pick in enumerate(picks, 1):
            chance *= mass[pick] / mass.sum()
            mass = weights * ((values[:, None] - values[list(picks[:count])]) ** 2).min(axis=1)
        assert (
            abs(seen[tuple(values[list(picks)])] - 2000 * chance) < 4 * (2000 * chance) ** 0.5 + 2
        )


@given(st.integers(0, 999))
def test_auto_is_near_the_optimum_of_small_instances(seed):
    rows = np.random.default_rng(seed).normal(size=(8, 2))
    members = np.array(list(itertools.product(range(3), repeat=8)))[:, :, None] == np.arange(3)
    explained = ((members.transpose(0, 2, 1) @ rows) ** 2).sum(2) / np.maximum(members.sum(1), 1)
    optimum = (rows**2).sum() - explained.sum(axis=1).max()
    assert optimum - 1e-9 <= KMeans(3).fit(rows).inertia_ <= 1.25 * optimum


def test_a_few_distant_rows_among_many_get_their_center():
    rows = np.random.default_rng(0).normal(size=(300_000, 2))
    rows[[5, 170_000]] += [[5000, 0], [0, -5000]]
    assert sorted(KMeans(3).fit(rows).result_.assignment.sizes) == [1, 1, 299_998]


def test_one_huge_row_does_not_hide_other_distant_ones():
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    rows[:7, 0] += 1e3 * 10.0 ** np.arange(7)
    assert KMeans(8).fit(rows).inertia_ == pytest.approx(2 * 100_000, rel=0.02)


def test_many_separated_clusters_are_all_found():
    rng = np.random.default_rng(0)
    means = 12.0 * np.indices((15, 15)).reshape(2, -1).T
    rows = means[rng.integers(len(means), size=6000)] + rng.normal(size=(6000, 2))
    assert (
        KMeans(len(means)).fit(rows).inertia_
        <= 1.001 * KMeans(init=means, n_clusters=225).fit(rows).inertia_
    )


def test_clusters_too_tight_for_float32_are_told_apart():
    values = np.add.outer([0, 1e12, 3e12], [0, 1, 10, 11, 30, 31]).ravel()
    assert KMeans(9).fit(column(*values)).inertia_ == 9 * 0.5


def test_outliers_take_no_centers():
    rng = np.random.default_rng(0)
    rows = 20 * rng.integers(3, size=(40_000, 2)) + rng.normal(size=(40_000, 2))
    rows[:50] = rng.normal(size=(50, 2)) * 1e4
    model = KMeans(9, n_outliers=50).fit(rows)
    assert sorted(model.outlier_rows_) == list(range(50))
    assert model.inertia_ == pytest.approx(2 * 40_000, rel=0.02)


def test_more_starts_never_cost_more():
    rows = column(*np.random.default_rng(0).exponential(size=300) ** 3)
    costs = [KMeans(9, init="random", n_init=n).fit(rows).inertia_ for n in (1, 3, 12)]
    assert costs[0] >= costs[1] >= costs[2] < costs[0]


def test_published_costs():
    with reference("known_values.csv").open() as table:
        known = [row for row in csv.DictReader(table) if row["objective"] == "kmeans"]
    assert known
    for row in known:
        model = KMeans(int(row["k"])).fit(read_hdf5(reference(row["file"]))["points"])
        assert model.inertia_ <= 1.005 * float(row["value"]), row
