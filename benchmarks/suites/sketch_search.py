"""`dedup` and `neighbors`."""

from functools import partial

import numpy as np

import mpiclust
from benchmarks import datasets, texts
from benchmarks.harness import benchmark, command, figure, race, show, timed
from benchmarks.shapes import EVERY_SHAPE, Shape
from mpiclust.arrays import Array
from mpiclust.sketches import SimHash


def _datasketch_groups(documents: list[str], threshold: float) -> Array:
    from datasketch import MinHash, MinHashLSH
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    index, links = MinHashLSH(threshold, num_perm=128), []
    sketches = MinHash.bulk([text.encode().split() for text in documents], num_perm=128)
    for number, sketch in enumerate(sketches):
        links += [(number, other) for other in index.query(sketch)]
        index.insert(number, sketch)
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), (len(documents),) * 2)
    return connected_components(graph, directed=False)[1]


@benchmark((0.5,), (0.8,))
def dedup_of_edited_copies(threshold: float) -> None:
    """Quality is the recall of planted pairs whose exact similarity is 0.1 above the threshold."""
    documents, originals = texts.with_edited_copies(texts.entries()[:40_000], 10_000)
    pairs = np.column_stack([originals, range(40_000, len(documents))])
    words = [[set(documents[at].split()) for at in pair] for pair in pairs]
    exact = np.array([len(a & b) / len(a | b) for a, b in words])

    def joined(groups: Array, least: float = threshold + 0.1, most: float = 1) -> float:
        return np.equal(*groups[pairs[(exact >= least) & (exact <= most)].T]).mean()

    peers = {"datasketch MinHashLSH": lambda: _datasketch_groups(documents, threshold)}
    race(lambda: mpiclust.dedup(documents, threshold).groups, peers, 10, joined)
    groups = mpiclust.dedup(documents, threshold).groups
    figure("recall, 0.1 to 0.12 above", joined(groups, most=threshold + 0.12), at_least=0.95)
    figure("pairs joined though 0.1 or more below", joined(groups, 0, threshold - 0.1))


@benchmark((0.5,), (0.8,))
def dedup_growth(threshold: float) -> None:
    each = {}
    for count in (100_000, 1_000_000):
        seconds = command("dedup", texts.stand_in(count), "--threshold", threshold)["seconds"]
        figure(f"seconds for {count:,} documents", seconds["total"])
        each[count] = seconds["total"] / count
    figure("time a document, a million over 100,000", each[10**6] / each[10**5], at_most=1.2)


@benchmark()
def dedup_of_a_million_copies() -> None:
    text = texts.entries()[1000]
    for name, documents in {
        "identical": [text] * 10**6,
        "nearly identical": [f"{text} {number}" for number in range(10**6)],
    }.items():
        seconds, found = timed(lambda documents=documents: mpiclust.dedup(documents))
        print(f"  {name:<28}{seconds:9.4f} s   {len(found.keep)} kept")


@benchmark((1000, 100), (100_000, 3), (20_000, 100), (100, 20_000))
def grid_dedup(n_documents: int, n_words: int) -> None:
    """Half of the documents are the others with one word less."""
    words = " ".join(texts.entries()).split()
    starts = range(0, n_documents // 2 * n_words, n_words)
    documents = [" ".join(words[at + cut : at + n_words]) for at in starts for cut in (0, 1)]
    peers = {"datasketch MinHashLSH": lambda: _datasketch_groups(documents, 0.8)}
    ours = partial(mpiclust.dedup, documents)
    race(lambda: ours().groups, peers, 10, lambda groups: len(np.unique(groups)))
    show("with runs of 5 characters", partial(ours, shingle=5, unit="char"))


@benchmark(*EVERY_SHAPE)
def grid_neighbors(shape: Shape) -> None:
    """300 queries among up to a million sketches. Quality is the mean of differing bits."""
    import faiss

    sketches = SimHash(256).transform(shape.rows()[:1_000_000])
    queries, index = sketches[:300], faiss.IndexBinaryFlat(256)
    index.add(sketches)

    def differing_bits(ids: Array) -> float:
        return np.bitwise_count(sketches[ids] ^ queries[:, None]).sum(axis=2).mean()

    peers = {"faiss IndexBinaryFlat": lambda: index.search(queries, shape.k)[1]}
    race(lambda: mpiclust.neighbors(sketches, queries, shape.k).ids, peers, 1, differing_bits)


@benchmark((256,), (1024,))
def neighbors_on_glove(size: int) -> None:
    """10,000 words seek their 10 nearest by angle among the rest; times include the sketching."""
    import faiss

    vectors = datasets.load("glove")
    vectors = np.random.default_rng(0).permutation(
        vectors / np.linalg.norm(vectors, axis=1)[:, None]
    )
    queries, rows = vectors[:10_000], vectors[10_000:]
    truth = faiss.knn(queries[:1000], rows, 10)[1]

    def ours(recall: float) -> Array:
        sketcher = SimHash(size)
        return mpiclust.neighbors(*map(sketcher.transform, (rows, queries)), recall=recall).ids

    def peer() -> Array:
        index = faiss.IndexLSH(rows.shape[1], size)
        index.add(rows)
        return index.search(queries, 10)[1]

    ours(0.5)  # compiles
    contenders = {f"mpiclust --recall {r}": lambda r=r: ours(r) for r in (0.5, 0.9, 0.99, 1)}
    for name, work in (contenders | {"faiss IndexLSH": peer}).items():
        seconds, found = timed(work)
        recall = (found[:1000, :, None] == truth[:, None]).sum() / truth.size
        print(f"  {name:<28}{seconds:9.4f} s   recall at 10 {recall:.3f}", flush=True)
