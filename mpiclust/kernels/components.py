"""Connected components by union-find. Importing scipy's would take longer than a small fit."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import inline, kernel


@inline
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline
def join(parents: Array, a: int, b: int) -> None:
    a, b = _root(parents, a), _root(parents, b)
    parents[max(a, b)] = min(a, b)


@inline
def point_to_roots(parents: Array) -> None:
    for node in range(len(parents)):  # a parent comes before its child, so it is already done
        parents[node] = parents[parents[node]]


@kernel
def least_connected(n_nodes: int, edges: Array) -> Array:
    """For each node, the least one that a path of `edges` leads to."""
    parents = np.arange(n_nodes)
    for i in range(len(edges)):
        join(parents, edges[i, 0], edges[i, 1])
    point_to_roots(parents)
    return parents
