"""Random forests and extremely randomized trees."""

import math
from typing import Self, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Classifier, Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.dataset import encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.sample_weight import validate_sample_weight
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_class_weights
from discerna.estimators.ensemble.bagging import draw_in_bag_masks, grow_trees
from discerna.estimators.tree.tree_arrays import standardize_to_float32
from discerna.numerics.scatter import encode_one_hot, invert_or_zero
from discerna.numerics.standardization import compute_robust_scaling

_IN_BAG_FRACTION = 0.7
"""The fraction of the specimens that a tree gets: about the distinct samples of a bootstrap, 63%."""
_RANDOM_SPLIT_FEATURE_FACTOR = 3
"""Random thresholds are cheaper and weaker than optimal ones, so a split tries more features."""
_LEAF_SIZE_FACTOR = 0.1
"""The default leaf size in units of sqrt(n_samples). It bounds the noise and the size of a tree."""
_MAX_SEARCHED_LEAF_VALUES = 1e7
"""The search leaves out a forest with more class proportions in its leaves than this: 80 MB."""
_MANY_SAMPLES = 4000
_LARGE_DATA_TREE_COUNT = 100
"""Above `_MANY_SAMPLES` the search grows this many trees: their larger leaves vary less, and take longer."""
_PROBABILITY_FLOOR = 0.01
"""Added to each probability: a class without votes is improbable, not impossible."""


@storable("estimator.forest", fitted=("center_", "class_factors_", "classes_", "scale_", "trees_"))
class RandomForest(Classifier):
    """Average of decision trees, each grown on a random subset of the specimens.

    A tree gets 70% of the specimens of each class, drawn without replacement. With `class_weight`, it gets
    fewer of the classes with a low weight: the square root of the weights is applied by this undersampling,
    and the rest to the probabilities.

    Parameters
    ----------
    n_estimators : int, default=200
        Number of trees.
    splitter : {"best", "random"}, default="best"
        How the threshold of each tried feature is chosen. "random" gives extremely randomized trees.
    max_features : int, default=None
        Number of features that each split tries. None means sqrt(n_features). With `splitter="random"` it
        means up to three times as many, but no more than a third of the features.
    min_samples_leaf : int, default=None
        Minimum number of training samples in a leaf. None means a tenth of the square root of a tree's
        samples, rounded, and at least 1.
    class_weight : "balanced" or dict, default=None
        Weight of the samples of each class, by label. "balanced" gives all classes the same total weight.
    random_state : int or None, default=0
        Seed of the draws of specimens, features and thresholds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    center_, scale_ : ndarray of shape (n_features,)
        The standardization that precedes the trees.
    trees_ : TreeArrays
        The trees, with the class proportions of each leaf.
    class_factors_ : ndarray of shape (n_classes,)
        Factors on the mean proportions, which undo the sampling and apply `class_weight`.

    References
    ----------
    Breiman, L. (2001). Random forests. Machine Learning, 45, 5-32.

    Geurts, P., Ernst, D. and Wehenkel, L. (2006). Extremely randomized trees. Machine Learning, 63, 3-42.

    Examples
    --------
    >>> from discerna import RandomForest
    >>> RandomForest(20).fit([[0.0], [1.0], [5.0], [6.0]], list("aabb")).predict([[4.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "Random forest",
        parameters=(
            Parameter("n_estimators", "The number of trees.", int, minimum=1, maximum=10_000),
            Parameter("splitter", "How thresholds are chosen.", choices=("best", "random")),
            Parameter("max_features", "The number of features that a split tries.", int, (None,), minimum=1),
            Parameter(
                "min_samples_leaf", "The minimum number of samples in a leaf.", int, (None,), minimum=1
            ),
            CLASS_WEIGHT,
        ),
        flexibility=9,
        in_default_search=True,
        adapts_to_size=True,
        is_rank_based=True,
        command_defaults={"class_weight": "balanced"},
        cost=Cost(seconds=1.2, overhead=0.15, samples=1.1, features=0.35, classes=0.45),
        retained_data="values",
    )

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        splitter: str = "best",
        max_features: int | None = None,
        min_samples_leaf: int | None = None,
        class_weight: str | dict | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the forest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels, of at least two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights of the samples that each tree draws.
        groups : array-like of shape (n_samples,), default=None
            The specimen of each sample. A tree gets all samples of a specimen, or none.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._grow(*self._validate_labeled_data(X, y), groups, sample_weight)
        return self

    def compute_out_of_bag_scores(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit the forest, and score each training sample by the trees that did not get its specimen.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels, of at least two classes.
        groups : array-like of shape (n_samples,), default=None
            The specimen of each sample. Without it, replicates make the scores optimistic.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Scores as from `class_scores`. They are equal for a sample that every tree got.
        """
        X_validated, y_encoded = self._validate_labeled_data(X, y)
        in_bag_masks = self._grow(X_validated, y_encoded, groups)
        return self._score_votes(X_validated, ~in_bag_masks.T[:, None])

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        n_drawn = _IN_BAG_FRACTION * size.n_samples
        n_leaves = n_drawn / self._get_leaf_size(n_drawn)
        point = {"n_estimators": _LARGE_DATA_TREE_COUNT} if size.n_samples > _MANY_SAMPLES else {}
        if (
            point.get("n_estimators", self.n_estimators) * n_leaves * size.n_classes
            > _MAX_SEARCHED_LEAF_VALUES
        ):
            raise DiscernaError("its trees would be too large for this many samples and classes")
        return [point]

    @override
    def is_scale_invariant(self) -> bool:
        return True

    def _grow(
        self,
        X: np.ndarray,
        y_encoded: np.ndarray,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
    ) -> np.ndarray:
        """Set the fitted attributes, and return the samples of each tree, (n_estimators, n_samples)."""
        if groups is not None and np.shape(groups) != (len(X),):
            raise DiscernaError(f"groups must have shape ({len(X)},), got {np.shape(groups)}.")
        scaling = compute_robust_scaling(X, y_encoded)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        class_weights, class_counts = compute_class_weights(self, y_encoded), np.bincount(y_encoded)
        group_indices = encode_groups(None if groups is None else np.asarray(groups), len(X))
        # A specimen with several classes is drawn with the smallest of them.
        order = np.argsort(class_counts[y_encoded], kind="stable")
        strata = y_encoded[order[np.unique(group_indices[order], return_index=True)[1]]]
        fractions = _IN_BAG_FRACTION * np.sqrt(class_weights / class_weights.max())
        rng = np.random.default_rng(self.random_state)
        in_bag_masks = draw_in_bag_masks(group_indices, strata, fractions, self.n_estimators, rng)
        Y = encode_one_hot(y_encoded, len(class_counts))
        drawn_counts = in_bag_masks.mean(axis=0) @ Y
        self.class_factors_ = class_weights * class_counts / np.maximum(drawn_counts, 1 / self.n_estimators)
        in_bag_weights = in_bag_masks
        if sample_weight is not None:
            weights = validate_sample_weight(sample_weight, len(X))
            # A tree that drew only samples without weight gets all samples.
            in_bag_weights = (in_bag_masks | (in_bag_masks @ weights == 0)[:, None]) * weights
            self.class_factors_ *= compute_class_weights(self, y_encoded, weights) / np.where(
                class_weights > 0, class_weights, 1
            )
        self.trees_ = grow_trees(
            standardize_to_float32(X, self.center_, self.scale_),
            Y,
            in_bag_weights,
            rng,
            splitter=self.splitter,
            max_features=min(X.shape[1], self.max_features or self._count_split_features(X.shape[1])),
            min_samples_leaf=self._get_leaf_size(drawn_counts.sum()),
        )
        return in_bag_masks

    def _get_leaf_size(self, n_drawn: float) -> int:
        return self.min_samples_leaf or max(1, round(_LEAF_SIZE_FACTOR * n_drawn**0.5))

    def _count_split_features(self, n_features: int) -> int:
        count = math.isqrt(n_features)
        if self.splitter == "best":
            return count
        return max(count, min(_RANDOM_SPLIT_FEATURE_FACTOR * count, n_features // 3))

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return self._score_votes(X, np.ones((1, len(self.trees_.roots))))

    def _score_votes(self, X: np.ndarray, tree_weights: np.ndarray) -> np.ndarray:
        X_scaled = standardize_to_float32(X, self.center_, self.scale_)
        votes = self.trees_.sum_predictions(X_scaled, tree_weights)[:, 0] * self.class_factors_
        return np.log(votes * invert_or_zero(votes.sum(axis=1, keepdims=True)) + _PROBABILITY_FLOOR)
