import numpy as np
import pytest
from harness import share_of

import mpiclust
from mpiclust.sketches import MinHash, SimHash

pytestmark = pytest.mark.mpi(min_size=2)


def test_every_process_hashes_alike(world):
    sketch = MinHash().transform([{"strings", "are", "salted", "by", "python"}])
    assert len(set(world.allgather(sketch.tobytes()))) == 1


def test_dedup_equals_one_process(world):
    starts = np.random.default_rng(0).integers(20_000, size=3000)
    texts = np.array([" ".join(map(str, range(start, start + 40))) for start in starts])
    expected = mpiclust.dedup(texts).groups
    assert 1 < len(set(expected)) < len(set(starts))
    found = mpiclust.dedup(share_of(texts, world), comm=world).groups
    np.testing.assert_array_equal(found, share_of(expected, world))


def test_neighbors_equal_one_process(world):
    sketches = SimHash().transform(np.random.default_rng(0).standard_normal((5000, 4)))
    found = mpiclust.neighbors(share_of(sketches, world), comm=world)
    assert found.plan.bands > 1
    np.testing.assert_array_equal(found.ids, share_of(mpiclust.neighbors(sketches).ids, world))


def test_ranks_with_different_seeds_are_refused(world):
    sketches = MinHash(random_state=min(world.rank, 1)).transform(["a b"])
    with pytest.raises(mpiclust.InputError, match="seed 1"):
        mpiclust.neighbors(sketches, comm=world)
