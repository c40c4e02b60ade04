import numpy as np
import pytest
from harness import on_ranks, share_of
from scipy.sparse.csgraph import connected_components

import mpiclust
from mpiclust.sketches import MinHash


def edited_copies(count, seed=0):
    """Zipf-distributed words; each document is followed by an edited copy."""
    rng, documents = np.random.default_rng(seed), []
    for _ in range(count):
        words = rng.zipf(1.2, 80)
        edited = np.where(rng.random(80) < 0.6 * rng.random() ** 2, rng.zipf(1.2, 80), words)
        documents += [" ".join(map(str, version)) for version in (words, edited)]
    return documents


def dedup_on_ranks(documents, ranks, threshold=0.8, **settings):
    shared = np.array(documents, object)
    parts = on_ranks(
        ranks, lambda comm: mpiclust.dedup(share_of(shared, comm), threshold, comm=comm, **settings)
    )
    return [np.concatenate([part[which] for part in parts]) for which in (0, 1)]


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.8])
def test_recall_and_precision_against_exact_jaccard(threshold):
    documents = edited_copies(3000)
    sets = [set(text.split()) for text in documents]
    exact = np.array([len(a & b) / len(a | b) for a, b in zip(sets[::2], sets[1::2], strict=True)])
    groups = mpiclust.dedup(documents, threshold).groups
    joined = groups[::2] == groups[1::2]
    assert joined[(exact >= threshold + 0.1) & (exact < threshold + 0.13)].mean() >= 0.95
    assert joined[exact <= threshold - 0.1].mean() < 0.05
    assert (groups // 2 == np.arange(6000) // 2).all()


def test_groups_are_the_components_of_all_similar_pairs():
    documents = np.random.default_rng(0).permutation(edited_copies(150) * 2).tolist()
    sketcher = MinHash(bits=8)
    sketches = sketcher.transform(documents)
    _, labels = connected_components(sketcher.estimate(sketches[:, None], sketches) >= 0.7)
    firsts = np.unique(labels, return_index=True)[1]
    found = mpiclust.dedup(documents, 0.7, recall=0.9999)
    np.testing.assert_array_equal(found.groups, firsts[labels])
    np.testing.assert_array_equal(found.keep, np.sort(firsts))


@pytest.mark.parametrize("ranks", [2, 3, 5])
@pytest.mark.parametrize("threshold", [0.2, 0.7])  # 0.2 crowds the buckets
def test_ranks_and_threads_do_not_change_the_groups(ranks, threshold):
    documents = np.random.default_rng(1).choice([*edited_copies(700), ""], 2000).tolist()
    expected = mpiclust.dedup(documents, threshold, n_threads=1)
    groups, keep = dedup_on_ranks(documents, ranks, threshold, n_threads=ranks)
    np.testing.assert_array_equal(groups, expected.groups)
    np.testing.assert_array_equal(keep, expected.keep)


@pytest.mark.parametrize("ranks", [1, 5])
def test_empty_documents_form_one_group(ranks):
    groups, keep = dedup_on_ranks(["a", "", " \t", "a"], ranks)
    assert (groups.tolist(), keep.tolist()) == ([0, 1, 1, 0], [0, 1])


def test_a_chain_is_one_group():
    chain = [" ".join(map(str, range(start, start + 100))) for start in range(300, 0, -2)]
    assert not dedup_on_ranks(chain, 3)[0].any()


@pytest.mark.parametrize("endings", [1, 30_000])
def test_copies_make_linear_traffic(endings):
    text = edited_copies(1)[0]
    documents = np.array([f"{text} x{number % endings}" for number in range(30_000)], object)

    def work(comm):
        return len(mpiclust.dedup(share_of(documents, comm), comm=comm).keep), comm.bytes_sent

    kept, sent = np.sum(on_ranks(2, work), axis=0)
    assert kept == 1
    assert sent / len(documents) < (50 if endings == 1 else 2000)


def test_a_million_identical_documents():
    assert mpiclust.dedup(["the same words"] * 10**6).keep.tolist() == [0]


def test_ranks_may_differ_in_whether_they_name_their_threads():
    def groups(comm):
        threads = 1 if comm.is_root else None
        return mpiclust.dedup(["a b c", f"own {comm.rank}"], comm=comm, n_threads=threads).groups

    assert np.concatenate(on_ranks(2, groups)).tolist() == [0, 1, 0, 3]
