"""Disjoint sets in compiled loops, stored as an array of parent indices."""

import numpy as np

from discerna.numerics.compilation import compile_kernel


@compile_kernel(inline="always")
def find_root(parents: np.ndarray, node: int) -> int:
    """Return the root of the set that contains `node`, halving the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
