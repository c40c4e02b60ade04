"""What centers cost on one weighted set, with the farthest weight z left out."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.metrics.base import Metric


def surrogates_to(points: Array, metric: Metric, centers: Array) -> Array:
    """From each point to its nearest center; infinite if there is none."""
    return metric.nearest(points, centers)[1] if len(centers) else np.full(len(points), np.inf)


def radius_of(coreset: Coreset, metric: Metric, centers: Array, z: float = 0) -> float:
    """On the coreset, for centers at these positions."""
    surrogates = surrogates_to(coreset.points, metric, coreset.points[centers])
    return metric.to_distance(trimmed_maximum(surrogates, coreset.weights, z))


def trimmed_maximum(values: Array, weights: Array, z: float) -> float:
    """The largest value once the largest ones, of weight up to z, are left out."""
    order = np.argsort(-values, kind="stable")
    left_out = np.searchsorted(np.cumsum(weights[order]), z, "right")
    return float(values[order[left_out]]) if left_out < len(values) else 0.0


def trimmed_weights(values: Array, weights: Array, z: float) -> Array:
    """What remains of each weight once z is taken from the points of the largest values."""
    order, kept = np.argsort(-values, kind="stable"), np.empty(len(values))
    kept[order] = np.clip(np.cumsum(weights[order]) - z, 0, weights[order])
    return kept
