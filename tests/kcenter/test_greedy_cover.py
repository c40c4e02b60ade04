import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mpiclust.coreset import Coreset
from mpiclust.metrics.euclidean import Euclidean
from mpiclust.sequential.kcenter.charikar import greedy_cover


@pytest.mark.parametrize("seed", range(3))
def test_it_picks_what_weighing_every_ball_each_time_would(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.standard_normal((600, 3)), rng.integers(0, 4, 600) * 1.0
    coreset, table = Coreset(points, weights, np.arange(600)), cdist(points, points)
    bounds = np.full(600, weights.sum())
    for inner in (0.9, 0.5, 0.45, 0.1):
        left, picks = weights.copy(), []
        while left.any() and len(picks) < 12:
            picks.append(((table <= inner) @ left).argmax())
            left[table[picks[-1]] <= 3 * inner] = 0
        centers, uncovered = greedy_cover(coreset, Euclidean(), 12, inner, 3 * inner, 2, bounds)
        assert (centers.tolist(), uncovered) == (picks, left.sum())
