"""A decision tree that scikit-learn fits, and that is stored and evaluated as plain arrays."""

from typing import override

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from discerna.core.base import Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_sample_weights
from discerna.estimators.tree.tree_arrays import find_leaves, standardize_to_float32
from discerna.numerics.folds import Folds
from discerna.numerics.standardization import compute_robust_scaling

MIN_WEIGHT_FRACTION_LEAF = Parameter(
    "min_weight_fraction_leaf",
    "The minimum fraction of the total weight in a leaf.",
    float,
    minimum=0,
    maximum=0.5,
)
_SEARCHED_DEPTHS = (2, 3, 5, 8, 12, 20)
_MIN_TRUNCATED_VALUES = 10_000
"""From this size of X, cross-validation truncates the deepest tree instead of fitting each depth.

That equals a refit up to the random choice among equally good splits."""


@storable(
    "estimator.tree",
    fitted=("center_", "children_", "classes_", "features_", "leaf_scores_", "scale_", "thresholds_"),
)
class DecisionTree(WeightedFitClassifier):
    """Binary decision tree with axis-aligned splits that minimize the Gini impurity.

    The scores are the logarithms of the class proportions in a leaf. One extra sample, divided equally
    among the classes, keeps each proportion above zero.

    Parameters
    ----------
    max_depth : int, default=None
        Maximum depth of the tree. None means no limit.
    min_samples_leaf : int, default=1
        Minimum number of training samples in a leaf.
    min_weight_fraction_leaf : float, default=0.0
        Minimum fraction of the total sample weight in a leaf.
    class_weight : "balanced" or dict, default=None
        Weight of the samples of each class, by label. "balanced" gives all classes the same total weight.
    random_state : int, default=0
        Seed of the choice among equally good splits.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    features_ : ndarray of shape (n_nodes,)
        Index of the feature that each node splits.
    thresholds_ : ndarray of shape (n_nodes,)
        Threshold of each split, in standardized units.
    children_ : ndarray of shape (n_nodes, 2)
        Left and right child of each node, or -1 for a leaf.
    leaf_scores_ : ndarray of shape (n_leaves, n_classes)
        Class scores of each leaf.

    References
    ----------
    Breiman, L., Friedman, J., Olshen, R. and Stone, C. (1984). Classification and Regression Trees.
    Wadsworth.

    Examples
    --------
    >>> from discerna import DecisionTree
    >>> DecisionTree().fit([[0.0], [1.0], [5.0], [6.0]], list("aabb")).predict([[4.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "Decision tree",
        parameters=(
            Parameter("max_depth", "The maximum depth of the tree.", int, (None,), minimum=1),
            Parameter("min_samples_leaf", "The minimum number of samples in a leaf.", int, minimum=1),
            MIN_WEIGHT_FRACTION_LEAF,
            CLASS_WEIGHT,
        ),
        invariances=frozenset({"row order"}),
        complexity_parameter="max_depth",
        flexibility=7,
        is_rank_based=True,
        command_defaults={"class_weight": "balanced"},
        cost=Cost(seconds=0.099, overhead=0.0057, samples=1.2, features=0.9, classes=0.3, points=0.3),
        retained_data="values",
    )

    def __init__(
        self,
        max_depth: int | None = None,
        *,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: str | dict | None = None,
        random_state: int = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight = class_weight
        self.random_state = random_state

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        # A tree needs a leaf for each class, and enough samples to reach its depth with unbalanced splits.
        depths = [
            depth
            for depth in _SEARCHED_DEPTHS
            if 2**depth >= size.n_classes and 1.5**depth <= max(size.n_samples, 3)
        ]
        return [{"max_depth": depth} for depth in depths or _SEARCHED_DEPTHS[-1:]]

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        points = self.expand_grid(grid)
        depths = [point.pop("max_depth") for point in points]
        if folds.n_samples * folds.n_features < _MIN_TRUNCATED_VALUES or None in depths:
            return None
        # A dictionary is keyed by class labels, which `folds` does not have.
        if any(point != points[0] or isinstance(point["class_weight"], dict) for point in points):
            return None
        scores = np.empty((len(grid), *folds.test_indices.shape, folds.n_classes))
        tree = DecisionTree(max(depths), **points[0])
        tree.classes_ = np.arange(folds.n_classes)
        for fold, X_test in enumerate(folds.X_test):
            node_scores, node_depths = tree._grow(*folds.get_training_set(fold))
            for index, depth in enumerate(depths):
                children = np.where(node_depths[:, None] < depth, tree.children_, -1)
                scores[index, fold] = node_scores[tree._find_nodes(X_test, children)]
        return scores

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        node_scores, _ = self._grow(X, y_encoded, sample_weight)
        self.leaf_scores_ = node_scores[self.children_[:, 0] < 0]

    def _grow(
        self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the splits. Return the class scores (n_nodes, n_classes) and depths (n_nodes,) of all nodes."""
        scaling = compute_robust_scaling(X, y_encoded)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        classifier = DecisionTreeClassifier(**self.get_params() | {"class_weight": None})
        sample_weights = compute_sample_weights(self, y_encoded, sample_weight)
        X_scaled = standardize_to_float32(X, self.center_, self.scale_)
        tree = classifier.fit(X_scaled, y_encoded, sample_weights).tree_
        self.features_ = tree.feature.copy()
        self.thresholds_ = tree.threshold.copy()
        self.children_ = np.column_stack([tree.children_left, tree.children_right])
        counts = np.ones(len(X)) if sample_weight is None else sample_weight
        node_sizes = (tree.decision_path(X_scaled).T @ counts)[:, None]
        node_scores = np.log((tree.value[:, 0] * node_sizes + 1 / len(self.classes_)) / (node_sizes + 1))
        return node_scores, tree.compute_node_depths() - 1

    def _find_nodes(self, X: np.ndarray, children: np.ndarray) -> np.ndarray:
        """Return the index of the node without `children` that each sample reaches."""
        X_scaled = standardize_to_float32(X, self.center_, self.scale_)
        return find_leaves(X_scaled, self.features_, self.thresholds_, children, np.zeros(1))[:, 0]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        leaf_indices = np.cumsum(self.children_[:, 0] < 0) - 1
        return self.leaf_scores_[leaf_indices[self._find_nodes(X, self.children_)]]
