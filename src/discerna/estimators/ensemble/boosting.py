"""Gradient boosting of trees that scikit-learn grows, and that are stored and evaluated as plain arrays."""

import math
from dataclasses import replace
from typing import override

import numpy as np
from sklearn import config_context
from sklearn.utils import check_random_state
lazy from sklearn.tree import DecisionTreeRegressor

from discerna.core.base import Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_sample_weights
from discerna.estimators.tree.decision_tree import MIN_WEIGHT_FRACTION_LEAF
from discerna.estimators.tree.tree_arrays import TreeArrays, standardize_to_float32
from discerna.numerics.probability import compute_softmax
from discerna.numerics.standardization import compute_robust_scaling

_MIN_SPLIT_FEATURES = 8
"""A split tries sqrt(n_features) features, but at least this many: in a narrow table each one matters."""
_DEEP_TREE_DEPTH = 5
_MIN_DEEP_TREE_CLASS_SIZE = 500
"""Trees that several classes share underfit at the default depth from this mean number of samples a class."""
_MIN_HESSIAN = 1e-150
"""A leaf with a smaller sum of w p (1 - p) is fitted perfectly, and gets the value 0."""
_MAX_SCORE_STEP = 1.0
"""The largest change of a class score in one round. For a class of probability p, Newton's step is up to
1 / p, so without a bound the scores of rare classes diverge."""


@storable("estimator.boosting", fitted=("center_", "classes_", "intercept_", "scale_", "trees_"))
class GradientBoosting(WeightedFitClassifier):
    """Stochastic gradient boosting of shallow trees, which minimizes the cross-entropy.

    Each split chooses among a random subset of the features: the square root of their number, and at least 8.
    A round grows one tree on the residuals of all classes, and its leaves hold a value for each class.
    It changes a class score by at most 1.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of boosting rounds.
    learning_rate : float, default=0.1
        Factor on the contribution of each tree.
    max_depth : int, default=3
        Maximum depth of a tree.
    subsample : float, default=0.7
        Fraction of the samples that each round draws.
    min_weight_fraction_leaf : float, default=0.01
        Minimum fraction of the total sample weight in a leaf.
    class_weight : "balanced" or dict, default=None
        Weight of the samples of each class, by label. "balanced" gives all classes the same total weight.
    random_state : int or None, default=0
        Seed of the draws of samples and features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    center_, scale_ : ndarray of shape (n_features,)
        The standardization that precedes the trees.
    intercept_ : ndarray of shape (n_classes,)
        Logarithms of the weighted class proportions, from which boosting starts.
    trees_ : TreeArrays
        The trees, by round. With two classes, a leaf has a value for the second class only.

    References
    ----------
    Friedman, J. H. (2002). Stochastic gradient boosting. Computational Statistics and Data Analysis, 38,
    367-378.

    Examples
    --------
    >>> from discerna import GradientBoosting
    >>> GradientBoosting(20).fit([[0.0], [1.0], [5.0], [6.0]], list("aabb")).predict([[5.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "Gradient boosting",
        parameters=(
            Parameter("n_estimators", "The number of boosting rounds.", int, minimum=1, maximum=10_000),
            Parameter("learning_rate", "The factor on each tree.", float, minimum=1e-6, maximum=1),
            Parameter("max_depth", "The maximum depth of a tree.", int, minimum=1),
            Parameter("subsample", "The fraction of samples in a round.", float, minimum=0.01, maximum=1),
            MIN_WEIGHT_FRACTION_LEAF,
            CLASS_WEIGHT,
        ),
        complexity_parameter="max_depth",
        flexibility=9,
        is_rank_based=True,
        command_defaults={"class_weight": "balanced"},
        cost=Cost(seconds=0.6, overhead=0.1, samples=1.1, features=0.4, classes=0.4),
        retained_data="values",
    )

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learning_rate: float = 0.1,
        max_depth: int = 3,
        subsample: float = 0.7,
        min_weight_fraction_leaf: float = 0.01,
        class_weight: str | dict | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.subsample = subsample
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight = class_weight
        self.random_state = random_state

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        is_deep = size.n_classes > 2 and size.n_samples >= _MIN_DEEP_TREE_CLASS_SIZE * size.n_classes
        return [{"max_depth": _DEEP_TREE_DEPTH} if is_deep else {}]

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        scaling = compute_robust_scaling(X, y_encoded)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        weights = compute_sample_weights(self, y_encoded, sample_weight).astype(float)
        priors = np.bincount(y_encoded, weights, len(self.classes_)) / weights.sum()
        self.intercept_ = np.log(np.maximum(priors, np.finfo(float).eps))
        self.trees_ = self._grow_trees(
            standardize_to_float32(X, self.center_, self.scale_), y_encoded, weights
        )

    def _grow_trees(self, X: np.ndarray, y_encoded: np.ndarray, weights: np.ndarray) -> TreeArrays:
        """Fit each tree to the residuals y - p, and set its leaves to sum(w (y - p)) / sum(w p (1 - p))."""
        n_samples, n_classes = len(X), len(self.classes_)
        outputs = np.arange(n_classes)[-self._n_outputs :]
        step_factor = 1.0 if n_classes == 2 else (n_classes - 1) / n_classes
        rng = check_random_state(self.random_state)
        max_value = _MAX_SCORE_STEP / self.learning_rate
        scores = np.tile(self.intercept_, (n_samples, 1))
        trees, leaf_values = [], []
        for _ in range(self.n_estimators):
            drawn = rng.permutation(np.flatnonzero(weights))[: max(1, int(self.subsample * n_samples))]
            probabilities = compute_softmax(scores[drawn])[:, outputs]
            residuals = (y_encoded[drawn, None] == outputs) - probabilities
            regressor = DecisionTreeRegressor(
                max_depth=self.max_depth,
                min_weight_fraction_leaf=self.min_weight_fraction_leaf,
                max_features=_count_split_features(X.shape[1]),
                random_state=rng,
            )
            with config_context(assume_finite=True, skip_parameter_validation=True):
                tree = regressor.fit(X[drawn], residuals, weights[drawn], check_input=False).tree_
            leaves = tree.apply(X)
            hessians = np.zeros((tree.node_count, len(outputs)))
            np.add.at(hessians, leaves[drawn], weights[drawn, None] * probabilities * (1 - probabilities))
            gradients = tree.value[:, :, 0] * tree.weighted_n_node_samples[:, None]
            values = step_factor * gradients / np.where(hessians > _MIN_HESSIAN, hessians, np.inf)
            values = values.clip(-max_value, max_value)
            scores[:, -len(outputs) :] += self.learning_rate * values[leaves]
            trees.append(tree)
            leaf_values.append(values[tree.children_left < 0])
        return replace(TreeArrays.from_trees(trees), leaf_values=np.concatenate(leaf_values))

    @property
    def _n_outputs(self) -> int:
        """The number of scores that a round changes. The first of two classes keeps its intercept."""
        return len(self.classes_) if len(self.classes_) > 2 else 1

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        # A stored round is one tree with all outputs, or one tree for each output.
        sums = self.trees_.reduce_predictions(
            standardize_to_float32(X, self.center_, self.scale_),
            lambda _, predictions: predictions.reshape(len(predictions), -1, self._n_outputs).sum(axis=1),
        )
        scores = np.tile(self.intercept_, (len(X), 1))
        scores[:, -self._n_outputs :] += self.learning_rate * sums
        return scores


def _count_split_features(n_features: int) -> int:
    return min(n_features, max(_MIN_SPLIT_FEATURES, math.isqrt(n_features)))
