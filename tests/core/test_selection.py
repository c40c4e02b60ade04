import numpy as np
from harness import column, on_ranks, share_of
from hypothesis import given
from hypothesis import strategies as st

from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.data.loading import load_rows
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.evaluation import evaluate
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.sampling import draw_by_weight
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.kernels.sums import add_totals, total_of
from mpiclust.metrics.euclidean import Euclidean
from mpiclust.params.common import RunParams


def rows_of(points, weights, comm):
    source = ArraySource(share_of(points, comm), share_of(weights, comm))
    return load_rows(source, Euclidean(), RunParams(n_threads=2), comm)


@given(st.integers(0, 999), st.integers(1, 4), st.integers(0, 3000), st.sampled_from([2, 10**6]))
def test_farthest_rows_equal_a_full_sort(seed, ranks, budget, distinct):
    rng = np.random.default_rng(seed)
    values = rng.integers(distinct, size=70_000).astype(float)
    weights = rng.integers(3, size=len(values)).astype(float)

    def select(comm):
        rows = rows_of(values[:, None], weights, comm)
        return farthest_rows(rows, share_of(values, comm), budget, comm).ids

    order = np.argsort(-values, kind="stable")
    order = order[weights[order] > 0]
    expected = order[: np.searchsorted(np.cumsum(weights[order]), budget, "right") + 1]
    np.testing.assert_array_equal(on_ranks(ranks, select)[-1], expected)


@given(st.integers(0, 999), st.sampled_from([1, 2, np.inf]), st.integers(0, 9))
def test_a_weight_counts_as_copies_in_the_objective(seed, power, z):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(30, 2)), rng.integers(4, size=30)
    found = on_ranks(3, lambda c: evaluate(rows_of(points, weights, c), points[:3], power, z, c))
    distances = np.linalg.norm(points[:, None] - points[:3], axis=2).min(axis=1)
    kept = np.sort(np.repeat(distances, weights))[: weights.sum() - z]
    expected = kept.max() if power == np.inf else (kept**power).sum()
    np.testing.assert_allclose(found[0].objective, expected, rtol=1e-12)
    assert found[0].sizes.sum() == len(kept)


def test_draws_follow_the_weights_on_any_number_of_ranks():
    weights = np.tile([0.0, 0.1, 0.3], 20_000)

    def draw(comm):
        rows = rows_of(weights[:, None], weights, comm)
        return draw_by_weight(rows, 20_000, np.random.default_rng(0), comm)

    ids = on_ranks(1, draw)[0]
    np.testing.assert_array_equal(on_ranks(3, draw)[2], ids)
    np.testing.assert_allclose(np.bincount(ids % 3) / len(ids), [0, 0.25, 0.75], atol=0.01)


def test_totals_do_not_depend_on_the_split():
    rng = np.random.default_rng(0)
    values = rng.random(10_001) * 10.0 ** rng.integers(-8, 8, 10_001)
    splits = [np.array_split(values, parts) for parts in (1, 2, 7, 300)]
    assert len({add_totals(map(total_of, split))[0] for split in splits}) == 1


def test_row_ids_go_beyond_32_bits():
    first = 2**31
    rows = Rows(column(0, 1, 10, 1000), None, Euclidean(), first, first + 4, first + 4)
    picks = Traversal(rows, Comm(), first).extend(2).ids
    assert picks.tolist() == [first, first + 3]
    assert evaluate(rows, column(0), 1, 2, Comm()).outlier_rows.tolist() == [first + 3, first + 2]
