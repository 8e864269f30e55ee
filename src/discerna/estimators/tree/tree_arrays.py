"""Decision trees that scikit-learn has fitted, stored and evaluated as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from discerna.core.storable import storable
from discerna.numerics.threads import map_threads, split_into_blocks
lazy from discerna.estimators.tree import traversal_compiled

# Slightly below the largest float32.
_MAX_FLOAT32 = 1e38
# Removing the samples that have reached a leaf costs as much as descending one level, so it is done rarely.
_LEVELS_PER_COMPACTION = 3
# This many traversals of a tree by a sample take NumPy about as long as numba takes to load.
_MAX_UNCOMPILED_TRAVERSALS = 2_000_000


def standardize_to_float32(X: np.ndarray, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Convert `X` to scikit-learn's float32, after standardizing so that an offset costs no precision."""
    return np.clip((X - center) / scale, -_MAX_FLOAT32, _MAX_FLOAT32).astype(np.float32, order="C")


def find_leaves(
    X: np.ndarray, features: np.ndarray, thresholds: np.ndarray, children: np.ndarray, roots: np.ndarray
) -> np.ndarray:
    """Return the index of the leaf node (n_samples, n_trees) that each sample reaches from each of `roots`.

    A sample goes to `children[node, 1]` if its value of `features[node]` exceeds `thresholds[node]`, and to
    `children[node, 0]` otherwise. A child has a higher index than its parent, and a leaf has no such child.
    """
    nodes = np.tile(roots.astype(np.intp), len(X))
    row_offsets = np.repeat(np.arange(len(X)) * X.shape[1], len(roots))
    values, children = X.ravel(), children.ravel()
    active_indices, active_nodes = np.arange(len(nodes)), nodes.copy()
    while len(active_indices):
        for _ in range(_LEVELS_PER_COMPACTION):
            parents = active_nodes
            # scikit-learn marks a leaf with a negative feature index. The value read for it has no effect.
            split_values = values.take(row_offsets + features.take(parents), mode="clip")
            goes_right = split_values > thresholds.take(parents)
            active_nodes = np.maximum(children.take(2 * parents + goes_right), parents)
        nodes[active_indices] = active_nodes
        kept = np.flatnonzero(active_nodes > parents)
        active_indices, active_nodes, row_offsets = (
            active_indices[kept],
            active_nodes[kept],
            row_offsets[kept],
        )
    return nodes.reshape(len(X), len(roots))


@storable("tree_arrays")
@dataclass(frozen=True, eq=False)
class TreeArrays:
    """The concatenated nodes of several regression trees.

    Attributes
    ----------
    roots : ndarray of shape (n_trees,)
        Index of the first node of each tree.
    features, thresholds : ndarray of shape (n_nodes,)
        The split of each node.
    children : ndarray of shape (n_nodes, 2)
        Left and right child of each node, or -1 for a leaf.
    leaf_values : ndarray of shape (n_leaves, n_outputs)
        The prediction of each leaf, in the order of the nodes.
    """

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    leaf_values: np.ndarray
    _traversal_count = 0  # of all calls, since a large input may arrive in blocks

    @cached_property
    def leaf_indices(self) -> np.ndarray:
        """The row of `leaf_values` for each leaf node, (n_nodes,)."""
        return np.cumsum(self.children[:, 0] < 0) - 1

    @classmethod
    def from_trees(cls, trees: Sequence[Any]) -> Self:
        """Copy the `tree_` attributes of fitted scikit-learn regression trees."""
        node_counts = np.array([tree.node_count for tree in trees])
        roots = np.cumsum(node_counts) - node_counts
        children = np.concatenate(
            [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        )
        is_leaf = children[:, :1] < 0
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            np.where(is_leaf, -1, children + np.repeat(roots, node_counts)[:, None]).astype(np.int32),
            np.concatenate([tree.value[tree.children_left < 0, :, 0] for tree in trees]),
        )

    def sum_predictions(self, X: np.ndarray, tree_weights: np.ndarray) -> np.ndarray:
        """Compute weighted sums of the trees' predictions for float32 samples `X`.

        `tree_weights` has shape (n_sums, n_trees), or (n_samples, n_sums, n_trees) for weights that depend on
        the sample. The result has shape (n_samples, n_sums, n_outputs).
        """
        tree_weights = np.broadcast_to(tree_weights, (len(X), *tree_weights.shape[-2:]))
        return self.reduce_predictions(X, lambda block, predictions: tree_weights[block] @ predictions)

    def reduce_predictions(
        self, X: np.ndarray, reduce: Callable[[slice, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Concatenate ``reduce(block, predictions)`` over blocks of the float32 samples `X`.

        `predictions` has shape (block_size, n_trees, n_outputs).
        """
        object.__setattr__(self, "_traversal_count", self._traversal_count + len(X) * len(self.roots))
        is_compiled = self._traversal_count > _MAX_UNCOMPILED_TRAVERSALS
        traverse = traversal_compiled.find_leaves if is_compiled else find_leaves

        def reduce_block(block: slice) -> np.ndarray:
            leaves = traverse(X[block], self.features, self.thresholds, self.children, self.roots)
            return reduce(block, self.leaf_values.take(self.leaf_indices.take(leaves), axis=0))

        blocks = split_into_blocks(len(X), len(self.roots) * self.leaf_values.shape[1])
        return np.concatenate(map_threads(reduce_block, blocks))
