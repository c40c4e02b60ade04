"""Each summary on small hostile streams: invariants after every block, ratios by brute force."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from mpiclust.kernels.streaming.absorbing import Rule
from mpiclust.metrics.catalog import metric_named
from mpiclust.result import Solution
from mpiclust.streaming.coresets import NetAndSample, NetCoreset
from mpiclust.streaming.doubling import Doubling
from mpiclust.streaming.guha import Guha
from mpiclust.streaming.leaders import Leaders
from mpiclust.streaming.members import Members
from mpiclust.streaming.meyerson import Meyerson, PhasedMeyerson
from mpiclust.streaming.sample import Sample
from mpiclust.streaming.screened import ScreenedSample
from mpiclust.streaming.summary import Goal
from mpiclust.streaming.supported import SupportedCenters

SLACK = 1 + 1e-8
SHAPES = {
    "shuffled": lambda rows: rows,
    "sorted": lambda rows: rows[np.argsort(rows[:, 0])],
    "reversed": lambda rows: rows[np.argsort(-rows[:, 0])],
    "all duplicates": lambda rows: np.repeat(rows[:1], len(rows), axis=0),
    "many duplicates": np.round,
    "fewer than k": lambda rows: rows[:1],
    "spreading": lambda rows: rows * 3.0 ** np.arange(len(rows))[:, None],
    "shrinking": lambda rows: rows * 0.1 ** np.arange(len(rows))[:, None],
}
every_shape = pytest.mark.parametrize("shape", SHAPES)
seeds = st.integers(0, 2**32)
few = settings(max_examples=10)


def stream_of(shape, seed, n=14):
    rng = np.random.default_rng(seed)
    rows = SHAPES[shape](rng.standard_normal((n, 2)) + rng.integers(0, 3, (n, 1)) * 4)
    return rows, rng


def blocks_of(rows, rng):
    return np.split(rows, np.sort(rng.integers(0, len(rows), 4)))


def objective(distances, power, z=0, weights=None):
    """Of the distances along the last axis."""
    if weights is not None:
        distances = np.repeat(distances, weights, axis=-1)
    kept = np.sort(distances)[..., : distances.shape[-1] - z]
    return kept.max(-1, initial=0) if power == math.inf else (kept**power).sum(-1)


def optimum(rows, k, power, z=0, weights=None):
    choices = np.array(list(itertools.combinations(range(len(rows)), min(k, len(rows)))))
    return objective(cdist(rows, rows)[choices].min(1), power, z, weights).min()


def cost(rows, solution, power, z=0, weights=None):
    np.testing.assert_array_equal(rows[solution.center_rows], solution.centers)
    return objective(cdist(rows, solution.centers).min(1), power, z, weights)


def goal_of(k, power, seed=0):
    def by_brute_force(members, z):
        table = cdist(members.stored, members.stored)
        choices = np.array(list(itertools.combinations(range(len(table)), min(k, len(table)))))
        nearest = table[choices].min(1)
        costs = nearest.max(1) if power == math.inf else nearest**power @ members.weights
        best = members[choices[costs.argmin()]]
        return Solution(best.stored, best.ids)

    return Goal(metric_named("euclidean"), 2, k, power, by_brute_force, seed)


def prefixes(summary, rows, rng):
    """The rows so far, after each block. Every summary accounts for them with real rows."""
    for block in blocks_of(rows, rng):
        summary.update(block)
        if summary.n_rows:
            seen, kept = rows[: summary.n_rows], summary.kept()
            np.testing.assert_array_equal(seen[kept.ids], kept.stored)
            assert kept.weights.sum() == len(seen)
            floor = objective(cdist(seen, kept.stored).min(1), summary.goal.power)
            proven = kept.spreads.max() if summary.goal.power == math.inf else kept.spreads.sum()
            assert floor <= proven * SLACK
            yield seen


def check_ratio(summary, seen, ratio, z=0, weights=None):
    goal, solution = summary.goal, summary.centers(z)
    best = optimum(seen, goal.k, goal.power, z, weights)
    found = cost(seen, solution, goal.power, z, weights)
    assert 1 <= len(solution.centers) <= goal.k
    assert (solution.lower_bound or 0) <= best * SLACK
    assert found <= solution.facts["upper_bound"]
    assert found <= ratio * best * SLACK
    return solution, best


@every_shape
@pytest.mark.parametrize(("copies", "ratio"), [(1, 8), (6, 3.23)])
@few
@given(seeds, st.integers(1, 3))
def test_doubling_and_its_copies(shape, copies, ratio, seed, k):
    rows, rng = stream_of(shape, seed)
    summary = Doubling(goal_of(k, math.inf), copies)
    for seen in prefixes(summary, rows, rng):
        for net in summary.nets:
            assert len(net.members) <= k
            assert (pdist(net.members.stored) > net.spacing).all()
            assert net.members.spreads.max() <= net.spacing * (1 + 1 / copies) * SLACK
        solution, best = check_ratio(summary, seen, ratio)
        assert solution.facts["upper_bound"] <= ratio * best * SLACK


@every_shape
@few
@given(seeds, st.integers(1, 2), st.integers(0, 2), st.integers(1, 3))
def test_weighted_doubling_keeps_the_papers_invariants(shape, seed, k, z, factor):
    rows, rng = stream_of(shape, seed)
    size = factor * (k + z)
    summary = NetCoreset.by_doubling(goal_of(k, math.inf), size)
    for seen in prefixes(summary, rows, rng):
        members, phi = summary.kept(), summary.net.spacing / 4
        assert len(members) <= size
        assert (pdist(members.stored) > 4 * phi).all()
        assert members.spreads.max() <= 8 * phi * SLACK
        assert phi <= optimum(seen, size, math.inf) * SLACK
        if z < len(seen):
            best = optimum(seen, k, math.inf, z)
            check_ratio(summary, seen, 3 + 5 * members.spreads.max() / (best or 1), z)


def test_the_first_merge_does_not_double():
    summary = NetCoreset.by_doubling(goal_of(1, math.inf), 1)
    summary.update(np.array([[0.0, 0], [2, 0], [1, 0]]))
    assert summary.net.spacing / 4 == 1


@every_shape
@few
@given(seeds, st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 4]))
@example(0, 1, 1, 1)
def test_mccutchen_khuller_with_outliers(shape, seed, k, z, copies):
    rows, rng = stream_of(shape, seed, n=18)
    summary = SupportedCenters(goal_of(k, math.inf), z, copies, batch=1)
    for seen in prefixes(summary, rows, rng):
        for guess in summary.guesses:
            centers, supports = guess.centers, guess.supports
            assert len(centers) <= k
            assert len(guess.free) <= (k - len(centers) + 1) * z
            assert (centers.spreads <= 16 * guess.radius * SLACK).all()
            for center, row in zip(centers.stored, centers.ids, strict=True):
                own = supports.stored[supports.ids == row]
                assert len(own) == z + 1
                assert cdist([center], own).max() <= 8 * guess.radius * SLACK
        if z < len(seen):
            check_ratio(summary, seen, 4 ** (1 + 1 / copies), z)


@every_shape
@few
@given(seeds, st.integers(1, 3))
def test_the_full_net_stays_apart_and_near(shape, seed, k):
    rows, rng = stream_of(shape, seed)
    summary = NetAndSample(goal_of(k, math.inf), 2 * k + 2, sample_size=2)
    for seen in prefixes(summary, rows, rng):
        members = summary.kept()
        assert len(members) <= 2 * k + 2
        assert (pdist(members.stored) > summary.net.spacing).all()
        best = optimum(seen, k, math.inf)
        check_ratio(summary, seen, 1 + 2 * members.spreads.max() / (best or 1))


@every_shape
@pytest.mark.parametrize(("power", "copies"), [(1, 1), (2, 1), (1, 3)])
@few
@given(seeds, st.integers(1, 2))
def test_phases_of_meyerson(shape, power, copies, seed, k):
    rows, rng = stream_of(shape, seed, n=30)
    capacity = k * 6  # k (1 + log n)
    summary = PhasedMeyerson(goal_of(k, power, seed), capacity, copies)
    for seen in prefixes(summary, rows, rng):
        assert len(summary.kept()) <= capacity
        check_ratio(summary, seen, 4**power)


@every_shape
@few
@given(seeds, st.integers(1, 2))
def test_guha(shape, seed, k):
    rows, rng = stream_of(shape, seed, n=30)
    summary = Guha(goal_of(k, 1, seed), 4 * k)
    for seen in prefixes(summary, rows, rng):
        assert summary.counts.max() < 4 * k
        assert summary.counts.sum() == len(summary.stack)
        assert len(summary.counts) <= 1 + max(math.log2(len(seen) / k), 0)
        check_ratio(summary, seen, 5)


@every_shape
def test_meyerson_is_within_its_expected_ratio(shape):
    rows, rng = stream_of(shape, 1, n=10)
    price, costs = 3.0, []
    best = min(optimum(rows, k, 1) + k * price for k in range(1, len(rows) + 1))
    for seed in range(20):
        summary = Meyerson(goal_of(0, 1, seed), price)
        list(prefixes(summary, rows, rng))
        solution = summary.centers()
        costs.append(cost(rows, solution, 1) + price * len(solution.centers))
        assert costs[-1] <= solution.facts["upper_bound"]
    assert best <= np.mean(costs) * SLACK <= 4 * best


def test_meyerson_opens_with_probability_weight_times_distance_over_price():
    opened = 0
    for seed in range(400):
        summary = Meyerson(goal_of(0, 1, seed), price=20)
        summary.update(np.array([[0.0, 0], [3, 0]]), np.array([1.0, 2]))
        opened += len(summary.kept()) - 1
    assert opened / 400 == pytest.approx(0.3, abs=0.07)


@every_shape
@pytest.mark.parametrize("power", [1, 2])
@few
@given(seeds)
def test_the_screened_sample(shape, power, seed):
    rows, rng = stream_of(shape, seed, n=60)
    summary = ScreenedSample(goal_of(2, power, seed), size=24, n_facilities=12)
    for block in blocks_of(rows, rng):
        summary.update(block)
        if summary.n_rows:
            assert len(summary.kept()) <= 2 * 24 + 12
            check_ratio(summary, rows[: summary.n_rows], 4**power)


@every_shape
@few
@given(seeds, st.integers(0, 2))
def test_a_sample_that_holds_everything_has_ratio_4(shape, seed, z):
    rows, rng = stream_of(shape, seed)
    summary = Sample(goal_of(2, math.inf), 32, epsilon=0.1)
    for seen in prefixes(summary, rows, rng):
        if z < len(seen):
            check_ratio(summary, seen, 4, z)


RADIUS_SUMMARIES = {
    "doubling": (lambda goal: Doubling(goal), 0, 12),
    "copies": (lambda goal: Doubling(goal, 6), 0, 2 * 3.23),
    "supported": (lambda goal: SupportedCenters(goal, 2, 4, batch=1), 2, 20),
    "coreset": (lambda goal: NetCoreset.by_doubling(goal, 8), 2, 20),
}


@pytest.mark.parametrize("name", RADIUS_SUMMARIES)
@given(st.sampled_from(list(SHAPES)), seeds)
def test_merged_summaries_keep_their_bounds(name, shape, seed):
    build, z, ratio = RADIUS_SUMMARIES[name]
    rows, rng = stream_of(shape, seed, n=20)
    whole = build(goal_of(2, math.inf))
    for block in blocks_of(rows, rng):
        part = build(goal_of(2, math.inf))
        part.update(block)
        whole.merge(part)
    assert whole.kept().weights.sum() == whole.n_rows == len(rows)
    if z < len(rows):
        check_ratio(whole, rows, ratio, z)


@pytest.mark.parametrize("name", RADIUS_SUMMARIES)
@given(st.sampled_from(list(SHAPES)), seeds)
def test_weights_count_as_copies(name, shape, seed):
    build, z, ratio = RADIUS_SUMMARIES[name]
    rows, rng = stream_of(shape, seed)
    weights = rng.integers(1, 4, len(rows))
    summary = build(goal_of(2, math.inf))
    summary.update(rows, weights.astype(float))
    if z < weights.sum():
        check_ratio(summary, rows, ratio, z, weights)


@pytest.mark.parametrize("block", [37, 3000])
def test_a_row_joins_the_nearest_member_of_the_first_tier_that_has_one(block):
    rows, threshold = np.random.default_rng(0).random((3000, 2)), 0.04
    members, weights = [], []
    for at, row in enumerate(rows):
        distances = cdist([row], rows[members])[0]
        tiers = [distances[:end] for end in (64, 256, None) if (distances[:end] <= threshold).any()]
        if tiers:
            weights[tiers[0].argmin()] += 1
        else:
            members, weights = [*members, at], [*weights, 1]
    leaders = Leaders(goal_of(1, math.inf), math.inf)
    for at in range(0, len(rows), block):
        leaders.absorb(Members.of(rows[at : at + block], at), Rule(threshold), in_tiers=True)
    assert len(members) > 256
    assert (leaders.members.ids.tolist(), leaders.members.weights.tolist()) == (members, weights)
