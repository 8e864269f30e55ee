"""A forest of regression trees."""

from typing import Self, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Cost, EstimatorMetadata, Parameter, Regressor
from discerna.core.dataset import encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.estimators.ensemble.bagging import draw_in_bag_masks, grow_trees
from discerna.estimators.tree.tree_arrays import standardize_to_float32
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.standardization import compute_robust_scaling

_IN_BAG_FRACTION = 0.7
_MAX_TREE_SAMPLES = 10_000
"""Bounds the time and the size of a tree. Together the trees still get all samples."""
_MIN_SPLIT_FEATURES = 30
"""A split tries this many features, or a third of them if that is more."""


@storable("estimator.forest_regressor", fitted=("center_", "scale_", "trees_", "y_mean_", "y_scale_"))
class RandomForestRegressor(Regressor):
    """Average of regression trees, each grown on 70% of the specimens and on at most 10,000 samples.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    splitter : {"random", "best"}, default="random"
        How the threshold of each tried feature is chosen. "random" gives extremely randomized trees, whose
        average is smoother.
    max_features : int, default=None
        Number of features that each split tries. None means 30, or a third of the features if that is more.
    min_samples_leaf : int, default=2
        Minimum number of training samples in a leaf.
    random_state : int or None, default=0
        Seed of the draws of specimens, features and thresholds.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_features,)
        The standardization that precedes the trees.
    y_mean_, y_scale_ : float
        The standardization of the target.
    trees_ : TreeArrays
        The trees, with the mean standardized target of each leaf.

    References
    ----------
    Geurts, P., Ernst, D. and Wehenkel, L. (2006). Extremely randomized trees. Machine Learning, 63, 3-42.

    Examples
    --------
    >>> from discerna import RandomForestRegressor
    >>> X, y = [[0]] * 10 + [[1]] * 10, [3] * 10 + [5] * 10
    >>> RandomForestRegressor(10).fit(X, y).predict([[1]]).tolist()
    [5.0]
    """

    metadata = EstimatorMetadata(
        "Random forest regression",
        parameters=(
            Parameter("n_estimators", "The number of trees.", int, minimum=1, maximum=10_000),
            Parameter("splitter", "How thresholds are chosen.", choices=("random", "best")),
            Parameter("max_features", "The number of features that a split tries.", int, (None,), minimum=1),
            Parameter("min_samples_leaf", "The minimum number of samples in a leaf.", int, minimum=1),
        ),
        flexibility=9,
        in_default_search=True,
        cost=Cost(seconds=0.5, overhead=0.04, samples=1.0, features=1.1),
        retained_data="values",
    )

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        splitter: str = "random",
        max_features: int | None = None,
        min_samples_leaf: int = 2,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the forest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Target values.
        groups : array-like of shape (n_samples,), default=None
            The specimen of each sample. A tree gets all samples of a specimen, or none.

        Returns
        -------
        self
            The fitted regressor.
        """
        self._grow(X, y, groups)
        return self

    def compute_out_of_bag_scores(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit the forest, and predict each training sample by the trees that did not get its specimen.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Target values.
        groups : array-like of shape (n_samples,), default=None
            The specimen of each sample. Without it, replicates make the predictions optimistic.

        Returns
        -------
        ndarray of shape (n_samples, 1)
            The predictions. A sample that every tree got has the mean target.
        """
        out_of_bag_masks = ~self._grow(X, y, groups).T[:, None]
        tree_weights = out_of_bag_masks * invert_or_zero(
            out_of_bag_masks.sum(axis=2, keepdims=True, dtype=float)
        )
        return self._average_trees(self._validate_new_data(X), tree_weights)

    @override
    def is_scale_invariant(self) -> bool:
        return True

    def _grow(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> np.ndarray:
        """Set the fitted attributes, and return the samples of each tree, (n_estimators, n_samples)."""
        features, targets = self._validate_training_data(X, y, y_numeric=True)
        n_samples, n_features = features.shape
        if groups is not None and np.shape(groups) != (n_samples,):
            raise DiscernaError(f"groups must have shape ({n_samples},), got {np.shape(groups)}.")
        scaling = compute_robust_scaling(features)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        # scikit-learn stops splitting at an absolute impurity, so the target's unit would matter.
        self.y_mean_ = float(targets.mean())
        self.y_scale_ = float(targets.std()) or 1.0
        group_indices = encode_groups(None if groups is None else np.asarray(groups), n_samples)
        strata = np.zeros(group_indices.max() + 1, dtype=int)
        fractions = np.array([min(_IN_BAG_FRACTION, _MAX_TREE_SAMPLES / n_samples)])
        rng = np.random.default_rng(self.random_state)
        in_bag_masks = draw_in_bag_masks(group_indices, strata, fractions, self.n_estimators, rng)
        self.trees_ = grow_trees(
            standardize_to_float32(features, self.center_, self.scale_),
            (targets[:, None].astype(float) - self.y_mean_) / self.y_scale_,
            in_bag_masks,
            rng,
            splitter=self.splitter,
            max_features=min(n_features, self.max_features or max(_MIN_SPLIT_FEATURES, n_features // 3)),
            min_samples_leaf=self.min_samples_leaf,
        )
        return in_bag_masks

    def _predict(self, X: np.ndarray) -> np.ndarray:
        n_trees = len(self.trees_.roots)
        return self._average_trees(X, np.full((1, n_trees), 1 / n_trees))[:, 0]

    def _average_trees(self, X: np.ndarray, tree_weights: np.ndarray) -> np.ndarray:
        X_scaled = standardize_to_float32(X, self.center_, self.scale_)
        return self.y_mean_ + self.y_scale_ * self.trees_.sum_predictions(X_scaled, tree_weights)[:, 0]
