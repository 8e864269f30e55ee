"""Data-driven soft independent modeling of class analogy (DD-SIMCA)."""

from typing import Self, override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from discerna.core.base import (
    GEOMETRIC_INVARIANCES,
    Classifier,
    Cost,
    EstimatorMetadata,
    Grid,
    Parameter,
    ProblemSize,
)
from discerna.core.dataset import encode_groups, encode_labels
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.estimators.class_models.training import (
    MAX_SELECTION_SAMPLES,
    MIN_GROUP_COUNT,
    TrainingConfig,
    train_class_model,
)
from discerna.numerics.subsampling import subsample_randomly
from discerna.preprocessing.class_scaling import ClassScale

_DISTANCE_RATIO_OFFSET = 0.01
"""Keeps the score of a sample at the class mean finite."""


@storable("estimator.simca", fitted=("classes_", "is_supervised_", "models_", "n_components_", "outliers_"))
class SIMCA(Classifier):
    """DD-SIMCA: a principal component model of each class, which accepts or rejects samples independently.

    `accepts` may accept a sample in no class, one class or several. `predict` returns the closest class,
    whether or not it accepts the sample. If fitted without `y`, the estimator is a one-class model, and
    `predict` returns 1 for accepted and -1 for rejected samples. `X` may contain NaN.

    Parameters
    ----------
    n_components : int or {"auto", "all"}, default="auto"
        Number of components of each class. "auto" minimizes the largest accepted fraction of adulterant,
        with the other classes, if any, as adulterants. "all" gives the Mahalanobis model UNEQ.
    alpha : float, default=0.05
        Nominal false rejection rate. It can be changed after fitting.
    gamma : float, default=0.01
        Probability that any training sample of a class is falsely declared an outlier.
    limits : {"held-out", "classic", "robust"}, default="held-out"
        "held-out" estimates the limits from cross-validated distances, so that `alpha` holds for new
        samples. "classic" and "robust" fit chi-square limits to the moments or to the quartiles of
        the training distances.
    outliers : {"auto", "remove", "keep"}, default="auto"
        Treatment of training outliers. "auto" removes them only if `limits` is "held-out".
    scale : bool, default=False
        Whether to scale the features to unit variance within each class. They are always centered.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels, or ``[1]`` if fitted without `y`.
    is_supervised_ : bool
        Whether `fit` received `y`.
    models_ : list of ClassModel
        The `subspace` (mean, axes, variances) and `limits` (h0, q0, degrees of freedom) of each class.
    n_components_ : ndarray of shape (n_classes,)
        Number of components of each class.
    outliers_ : ndarray of shape (n_outliers,)
        Indices of the removed training samples.

    References
    ----------
    Pomerantsev, A. L. and Rodionova, O. Ye. (2014). Concept and role of extreme objects in PCA/SIMCA.
    Journal of Chemometrics, 28, 429-438.

    Pomerantsev, A. L. and Rodionova, O. Ye. (2014). On the type II error in SIMCA method.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna import SIMCA
    >>> X = np.random.default_rng(0).normal(size=(40, 5))
    >>> SIMCA().fit(X).predict([[0, 0, 0, 0, 0], [9, 0, 0, 0, 0]]).tolist()
    [1, -1]
    """

    metadata = EstimatorMetadata(
        "SIMCA",
        (
            Parameter(
                "n_components", "The number of components of each class.", int, ("auto", "all"), minimum=0
            ),
            Parameter("alpha", "The nominal false rejection rate.", float, minimum=1e-9, maximum=0.5),
            Parameter("gamma", "The probability of any false outlier.", float, minimum=1e-9, maximum=0.5),
            Parameter("limits", "How the limits are estimated.", choices=("held-out", "classic", "robust")),
            Parameter("outliers", "The treatment of training outliers.", choices=("auto", "remove", "keep")),
            Parameter("scale", "Autoscale within each class.", bool),
        ),
        GEOMETRIC_INVARIANCES,
        needs_full_classes=True,
        cost=Cost(seconds=0.098, overhead=0.0026, samples=0.5, features=0.2, classes=0.6),
        retained_data="class span",
    )
    allow_nan = True

    def __init__(
        self,
        n_components: int | str = "auto",
        alpha: float = 0.05,
        gamma: float = 0.01,
        limits: str = "held-out",
        outliers: str = "auto",
        scale: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.gamma = gamma
        self.limits = limits
        self.outliers = outliers
        self.scale = scale

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Fit the model of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,), default=None
            Class labels. If None, all samples form one class.
        groups : array-like of shape (n_samples,), default=None
            Group labels. Samples of one group are held out together when the limits are estimated.

        Returns
        -------
        SIMCA
            The fitted estimator.
        """
        self.is_supervised_ = y is not None
        if y is None:
            X_train = self._validate_training_data(X, None)
            self.classes_, y_encoded = np.array([1]), np.zeros(len(X_train), dtype=int)
        else:
            X_train, y_train = self._validate_training_data(X, y)
            check_classification_targets(y_train[:1000])
            self.classes_, y_encoded = encode_labels(y_train)
        if groups is not None and np.size(groups) != len(X_train):
            raise DiscernaError(f"X has {len(X_train)} rows but groups has {np.size(groups)} values.")
        self._fit(X_train, y_encoded, groups)
        return self

    def accepts(self, X: ArrayLike) -> np.ndarray:
        """Test each sample against the acceptance limit of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            True where the class accepts the sample at level `alpha`.
        """
        return self._compute_distance_ratios(self._validate_new_data(X)) <= 1

    def typicality(self, X: ArrayLike) -> np.ndarray:
        """Compute the p-value of each sample's full distance from each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability that a sample of the class has a larger full distance.
        """
        X = self._validate_new_data(X)
        p_values = [model.limits.compute_p_values(model.compute_full_distances(X)) for model in self.models_]
        return np.column_stack(p_values)

    def distances(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute the distances of each sample from each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        h : ndarray of shape (n_samples, n_classes)
            Score distances.
        q : ndarray of shape (n_samples, n_classes)
            Orthogonal distances.
        f : ndarray of shape (n_samples, n_classes)
            Full distances.
        """
        X = self._validate_new_data(X)
        by_class = [model.compute_distances(X) for model in self.models_]
        h, q = np.stack(by_class, axis=-1)
        f = [
            model.limits.compute_full_distance(distances) for model, distances in zip(self.models_, by_class)
        ]
        return h, q, np.column_stack(f)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the smallest ratio of full distance to acceptance limit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class labels. If fitted without `y`, 1 for accepted and -1 for rejected samples.
        """
        closest = super().predict(X)
        return closest if self.is_supervised_ else np.where(self.accepts(X)[:, 0], 1, -1)

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        if size.min_class_size < MIN_GROUP_COUNT:
            raise DiscernaError(f"a class has fewer than {MIN_GROUP_COUNT} training rows")
        return [{}]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, groups: ArrayLike | None = None) -> None:
        steps = [ClassScale()] if self.scale else []
        config = TrainingConfig(
            [steps], self.n_components, self.limits, self.alpha, self.gamma, self.outliers
        )
        group_indices = encode_groups(groups, len(X))
        self.models_ = []
        outlier_indices = []
        for class_index, label in enumerate(self.classes_):
            target_indices = np.flatnonzero(y_encoded == class_index)
            nontarget_indices = subsample_randomly(
                np.flatnonzero(y_encoded != class_index), MAX_SELECTION_SAMPLES
            )
            result = train_class_model(
                X[target_indices],
                group_indices[target_indices],
                X[nontarget_indices],
                config,
                f"class {label}",
            )
            self.models_.append(result.model)
            outlier_indices += [target_indices[outlier.sample_index] for outlier in result.removed_outliers]
        self.n_components_ = np.array([model.n_components for model in self.models_])
        self.outliers_ = np.array(sorted(outlier_indices), dtype=int)

    def _compute_distance_ratios(self, X: np.ndarray) -> np.ndarray:
        """Return the full distances over the acceptance limits, of shape (n_samples, n_classes)."""
        ratios = [
            model.compute_full_distances(X) / model.limits.compute_limit(self.alpha) for model in self.models_
        ]
        return np.column_stack(ratios)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return -np.log(self._compute_distance_ratios(X) + _DISTANCE_RATIO_OFFSET)
