"""The compiled counterpart of `tree_arrays.find_leaves`, for large inputs."""

import numpy as np

from discerna.numerics.compilation import compile_kernel


@compile_kernel()
def find_leaves(
    X: np.ndarray, features: np.ndarray, thresholds: np.ndarray, children: np.ndarray, roots: np.ndarray
) -> np.ndarray:
    """Return the index of the leaf (n_samples, n_trees) that each sample reaches from each of `roots`.

    All samples descend a tree one level at a time. That needs no unpredictable branch, and unsigned indices
    spare the test for a negative one. The arrays may come from a file, so no index is trusted.
    """
    n_samples, n_features = X.shape
    n_nodes = np.uintp(min(len(features), len(thresholds), len(children)) * (children.shape[1] == 2))
    leaves = np.empty((len(roots), n_samples), np.intp)
    active_nodes, active_rows = np.empty(n_samples, np.uintp), np.empty(n_samples, np.uintp)
    for tree in range(len(roots)):
        for index in range(n_samples):
            active_nodes[index], active_rows[index] = roots[tree], index
        n_active = np.uintp(n_samples)
        while n_active:
            n_kept = np.uintp(0)
            for position in range(n_active):
                node, row = active_nodes[position], active_rows[position]
                if node >= n_nodes:
                    raise IndexError("A tree refers to a node that does not exist.")
                feature = min(np.uintp(features[node]), np.uintp(n_features - 1))
                child = children[node, np.uintp(X[row, feature] > thresholds[node])]
                leaves[tree, row] = node
                active_nodes[n_kept], active_rows[n_kept] = child, row
                n_kept += np.uintp(child > np.intp(node))
            n_active = n_kept
    return leaves.T
