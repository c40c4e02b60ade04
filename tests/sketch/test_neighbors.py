import numpy as np
import pytest
from harness import on_ranks, share_of

import mpiclust
from mpiclust.sketches import MinHash, RandomProjection, SimHash


def clustered(count, seed=0):
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(99).standard_normal((500, 24))
    return means[rng.integers(500, size=count)] + 0.35 * rng.standard_normal((count, 24))


def brute_force(sketcher, rows, queries, k):
    estimates = sketcher.estimate((rows if queries is None else queries)[:, None], rows)
    similarities = np.cos(estimates) if sketcher.kind == "simhash" else estimates
    if queries is None:
        np.fill_diagonal(similarities, -9)
    ids = np.argsort(-similarities, axis=1, kind="stable")[:, :k]
    return ids, np.take_along_axis(similarities, ids, 1)


@pytest.mark.parametrize(
    "sketcher", [SimHash(64), SimHash(100), *(MinHash(40, bits=bits) for bits in (1, 4, 16, 32))]
)
@pytest.mark.parametrize(("own_queries", "k"), [(False, 7), (True, 24), (False, 99), (True, 600)])
def test_a_recall_of_one_is_brute_force(sketcher, own_queries, k):
    rows, queries = (sketcher.transform(clustered(n, n).clip(0)) for n in (600, 70))
    queries = queries if own_queries else None
    found = mpiclust.neighbors(rows, queries, k, recall=1)
    ids, similarities = brute_force(sketcher, rows, queries, k)
    np.testing.assert_array_equal(found.ids, ids)
    np.testing.assert_allclose(found.similarities, similarities, atol=1e-12)


@pytest.mark.parametrize("sketcher", [SimHash(128), MinHash(64)])
@pytest.mark.parametrize("threshold", [None, 0.85])
def test_bands_reach_the_recall(sketcher, threshold):
    rows = sketcher.transform(clustered(6000).clip(0))
    exact = mpiclust.neighbors(rows, threshold=threshold, recall=1)
    for recall in (0.6, 0.95):
        found = mpiclust.neighbors(rows, threshold=threshold, recall=recall)
        assert found.plan.length > 0
        as_good = found.similarities >= exact.similarities[:, -1:]
        is_true = (found.ids[:, :, None] == exact.ids[:, None]).any(2) & (found.ids >= 0)
        assert (is_true | as_good).sum() / (exact.ids >= 0).sum() > recall - 0.03
        assert np.nanmin(found.similarities) >= threshold if threshold else found.ids.min() >= 0


def test_many_neighbors_above_a_threshold_on_many_ranks():
    rows = SimHash(64).transform(clustered(300))
    ids, similarities = brute_force(SimHash(64), rows, None, 200)

    def search(comm):
        return mpiclust.neighbors(share_of(rows, comm), k=200, threshold=0.1, recall=1, comm=comm)

    found = np.concatenate([part.ids for part in on_ranks(3, search)])
    np.testing.assert_array_equal(found, np.where(similarities >= 0.1, ids, -1))


@pytest.mark.parametrize("ranks", [2, 5])
@pytest.mark.parametrize("own_queries", [False, True])
def test_ranks_threads_and_batches_do_not_change_the_answer(monkeypatch, ranks, own_queries):
    rows, queries = (SimHash(128).transform(clustered(n, n)) for n in (8000, 5000))
    queries = queries if own_queries else None
    expected = mpiclust.neighbors(rows, queries, 3, n_threads=1)
    monkeypatch.setattr("mpiclust.distributed.neighbors._BATCH_BYTES", 100_000)

    def search(comm):
        parts = share_of(rows, comm), share_of(queries, comm)
        return mpiclust.neighbors(*parts, 3, comm=comm, n_threads=3).ids

    assert expected.plan.length > 0
    np.testing.assert_array_equal(np.concatenate(on_ranks(ranks, search)), expected.ids)


def test_fewer_rows_than_ranks_or_than_k():
    rows = MinHash().transform(["a b", "a b"])
    parts = on_ranks(3, lambda comm: mpiclust.neighbors(share_of(rows, comm), k=2, comm=comm))
    assert np.concatenate([part.ids for part in parts]).tolist() == [[1, -1], [0, -1]]
    np.testing.assert_array_equal(parts[2].similarities, [[1, np.nan]])


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_many_copies_find_the_first_ones(threshold):
    rows = SimHash(64).transform(np.ones((200_000, 2)))
    ids = mpiclust.neighbors(rows, k=2, threshold=threshold).ids
    assert ids[:2].tolist() == [[1, 2], [0, 2]]
    assert (ids[2:] == [0, 1]).all()


def test_refusals():
    rows = clustered(5)
    with pytest.raises(mpiclust.InputError, match="seed 1"):
        mpiclust.neighbors(SimHash().transform(rows), SimHash(random_state=1).transform(rows))
    with pytest.raises(mpiclust.InputError, match="not projection"):
        mpiclust.neighbors(RandomProjection().transform(rows))
    with pytest.raises(mpiclust.InputError, match="at most 1, not 80"):
        mpiclust.neighbors(SimHash().transform(rows), threshold=80)
