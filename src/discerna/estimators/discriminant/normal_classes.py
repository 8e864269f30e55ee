"""The Bayes classifier and its exact error rates for Gaussian classes with known parameters."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from discerna.core.errors import DiscernaError
from discerna.estimators.discriminant import quadratic_rule
from discerna.estimators.discriminant.base import resolve_priors
from discerna.estimators.discriminant.costs import compute_expected_cost, validate_costs
from discerna.estimators.discriminant.quadratic_form import compute_positive_probability
from discerna.estimators.discriminant.surface import Surface, build_gaussian_surface, find_class_pair
from discerna.numerics.decisions import decide_classes
from discerna.numerics.probability import compute_softmax

# A covariance is singular if its smallest eigenvalue is below this fraction of its largest.
_MIN_EIGENVALUE_RATIO = 1e-14
# Floor on a standard deviation that is used as a divisor. Its square does not underflow.
_MIN_SCALE = 1e-150
# Added to the decision function, so that the surface itself belongs to the first class.
_TIE_BREAK = 1e-300


class ErrorRates(NamedTuple):
    """The error rates of a decision rule for two classes.

    Attributes
    ----------
    type_i : float
        Probability of rejecting a sample of the first class.
    type_ii : float
        Probability of accepting a sample of the second class.
    total : float
        Probability of an error under the priors.
    risk : float
        Expected cost.
    """

    type_i: float
    type_ii: float
    total: float
    risk: float


class NormalClasses:
    """The Bayes classifier for Gaussian classes with known means and covariances. It is not fitted.

    With the default parameters, it predicts the class with the nearest mean.

    Parameters
    ----------
    means : array-like of shape (n_classes, n_features) or (n_classes,)
        Class means. A one-dimensional array describes a single feature.
    covariances : float or array-like, default=1.0
        A variance shared by all features and classes, one such variance per class, a covariance matrix
        shared by the classes, or one matrix per class.
    priors : "equal" or array-like of shape (n_classes,), default="equal"
        Class priors.
    costs : array-like or DataFrame of shape (n_classes, n_classes), default=None
        Cost of each decision (column) for each true class (row). If None, every error costs 1.
    classes : array-like of shape (n_classes,), default=None
        Class labels. If None, 0 to n_classes - 1.

    Attributes
    ----------
    means : ndarray of shape (n_classes, n_features)
        Class means.
    covariances : ndarray of shape (n_classes, n_features, n_features)
        Class covariances.
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    priors_ : ndarray of shape (n_classes,)
        Normalized class priors.
    costs_ : ndarray of shape (n_classes, n_classes)
        The cost matrix.

    References
    ----------
    Duda, R. O., Hart, P. E. and Stork, D. G. (2001). Pattern Classification, 2nd ed., chapter 2. Wiley.

    Examples
    --------
    >>> from discerna import NormalClasses
    >>> fruit = NormalClasses(means=[3, 8], covariances=[1.4, 2.1], classes=["plum", "apple"])
    >>> fruit.predict([4, 6]).tolist()
    ['plum', 'apple']
    >>> print(f"{fruit.errors(cut=5).type_i:.3f} {fruit.errors().total:.3f}")
    0.045 0.029
    """

    def __init__(
        self,
        means: ArrayLike,
        covariances: ArrayLike = 1.0,
        priors: ArrayLike = "equal",
        costs: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        means = _convert_to_finite_array(means, "means")
        self.means = means[:, None] if means.ndim == 1 else means
        if self.means.ndim != 2 or len(self.means) < 2:
            raise DiscernaError(f"means must have a row for each of two classes or more, got {means.shape}.")
        n_classes, n_features = self.means.shape
        self.classes_ = np.arange(n_classes) if classes is None else np.asarray(classes)
        if self.classes_.shape != (n_classes,) or len(set(self.classes_.tolist())) < n_classes:
            raise DiscernaError(f"classes must be {n_classes} different labels, one for each row of means.")
        self.covariances = _broadcast_covariances(covariances, n_classes, n_features)
        self.priors_ = np.array(resolve_priors(priors, np.ones(n_classes)))
        self.costs_ = validate_costs(costs, self.classes_)

        # Scaling by the first class's standard deviations makes the singularity test independent of units.
        self._scale = np.maximum(np.sqrt(np.abs(np.diag(self.covariances[0]))), _MIN_SCALE)
        scaled_covariances = self.covariances / self._scale / self._scale[:, None]
        self._variances, self._axes = np.linalg.eigh(scaled_covariances)
        for label, covariance, variances in zip(self.classes_, scaled_covariances, self._variances):
            is_singular = variances[0] <= _MIN_EIGENVALUE_RATIO * variances[-1]
            if is_singular or not np.allclose(covariance, covariance.T):
                raise DiscernaError(
                    f"The covariance of class {label} is not symmetric and positive definite."
                )

    @property
    def threshold(self) -> float:
        """The likelihood ratio above which the first of two classes is predicted."""
        self._require_two_classes()
        weighted_regrets = self.priors_ * (np.diag(self.costs_[:, ::-1]) - np.diag(self.costs_))
        if not weighted_regrets.all():
            raise DiscernaError(
                "One error costs no more than the correct decision, so there is no threshold."
            )
        return float(weighted_regrets[1] / weighted_regrets[0])

    def compute_log_densities(self, X: ArrayLike) -> np.ndarray:
        """Compute the log density of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples. With one feature, the shape may be (n_samples,).

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Natural logarithms of the densities.
        """
        samples = (self._validate_samples(X) - self.means[0]) / self._scale
        means = (self.means - self.means[0]) / self._scale
        coordinates = quadratic_rule.compute_squared_coordinates(samples, means, self._axes)
        distances = quadratic_rule.compute_squared_mahalanobis(coordinates, self._variances)
        log_normalizer = np.log(np.sqrt(2 * np.pi) * self._scale).sum()
        return quadratic_rule.compute_log_densities(distances, self._variances) - log_normalizer

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Compute the log joint density of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log prior plus log density.
        """
        return self.compute_log_densities(X) + np.log(self.priors_)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the posterior probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities in the order of `classes_`.
        """
        return compute_softmax(self.class_scores(X))

    def risks(self, X: ArrayLike) -> np.ndarray:
        """Compute the expected cost of each decision.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Expected costs in the order of `classes_`.
        """
        return self.predict_proba(X) @ self.costs_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class of least expected cost, which without costs is the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class labels.
        """
        class_indices, _ = decide_classes(self.predict_proba(X), self.costs_)
        return self.classes_[class_indices]

    def sample(self, size: int, random_state: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Draw labeled samples from the mixture of the classes, weighted by the priors.

        Parameters
        ----------
        size : int
            Number of samples.
        random_state : int, default=0
            Seed of the random number generator.

        Returns
        -------
        X : ndarray of shape (size, n_features)
            The samples.
        y : ndarray of shape (size,)
            Their class labels.
        """
        rng = np.random.default_rng(random_state)
        y_encoded = rng.choice(len(self.means), size, p=self.priors_)
        X = rng.normal(size=(size, self.means.shape[1]))
        for class_index, mean in enumerate(self.means):
            is_member = y_encoded == class_index
            X[is_member] = mean + X[is_member] @ self._compute_covariance_root(class_index).T
        return X, self.classes_[y_encoded]

    def pair(self, first: Hashable, second: Hashable) -> NormalClasses:
        """Restrict the problem to two classes.

        Parameters
        ----------
        first, second : object
            Two different class labels.

        Returns
        -------
        NormalClasses
            The two classes in this order, with their costs and renormalized priors.
        """
        indices = find_class_pair(self.classes_, first, second)
        return NormalClasses(
            means=self.means[indices],
            covariances=self.covariances[indices],
            priors=self.priors_[indices],
            costs=self.costs_[np.ix_(indices, indices)],
            classes=self.classes_[indices],
        )

    def likelihood_ratio(self, X: ArrayLike) -> np.ndarray:
        """Compute the likelihood ratio of two classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            The density of the first class divided by that of the second.
        """
        self._require_two_classes()
        log_densities = self.compute_log_densities(X)
        with np.errstate(over="ignore"):
            return np.exp(log_densities[:, 0] - log_densities[:, 1])

    def surface(self) -> Surface:
        """Compute the decision boundary of two classes, including priors and costs.

        Returns
        -------
        Surface
            The equation ln(likelihood_ratio / threshold) = 0.
        """
        return self._build_surface(origin=np.zeros(self.means.shape[1]))

    def errors(self, cut: float | None = None) -> ErrorRates:
        """Compute the exact error rates for two classes.

        Parameters
        ----------
        cut : float, default=None
            With one feature, a cutoff value to evaluate instead of the Bayes rule. The first class is
            predicted on the side of the cutoff toward which its mean lies, relative to the other mean.

        Returns
        -------
        ErrorRates
            A named tuple of `type_i` (a sample of the first class is rejected), `type_ii` (one of the second
            is accepted), `total` (the error rate under the priors) and `risk` (the expected cost).
        """
        self._require_two_classes()
        if cut is None:
            type_i, type_ii = self._compute_bayes_error(0), self._compute_bayes_error(1)
        elif self.means.shape[1] == 1:
            direction = 1 if self.means[1, 0] >= self.means[0, 0] else -1
            z_scores = direction * (self.means[:, 0] - cut) / np.sqrt(self.covariances[:, 0, 0])
            type_i, type_ii = float(ndtr(z_scores[0])), float(ndtr(-z_scores[1]))
        else:
            raise DiscernaError(f"cut requires classes with one variable, got {self.means.shape[1]}.")
        decision_rates = np.array([[1 - type_i, type_i], [type_ii, 1 - type_ii]])
        return ErrorRates(
            type_i,
            type_ii,
            total=float(self.priors_ @ [type_i, type_ii]),
            risk=float(compute_expected_cost(decision_rates, self.priors_, self.costs_)),
        )

    def _compute_bayes_error(self, class_index: int) -> float:
        """Compute the probability that the Bayes rule misclassifies a sample of one of two classes."""
        surface = self._build_surface(origin=self.means[class_index])
        root = self._compute_covariance_root(class_index)
        # In whitened and rotated coordinates, the surface is a quadratic form in standard normal variables.
        quadratic, rotation = np.linalg.eigh(root.T @ surface.quadratic @ root)
        linear = surface.linear @ root @ rotation
        error_sign = -1 if class_index == 0 else 1
        return compute_positive_probability(
            error_sign * quadratic, error_sign * linear, error_sign * (surface.constant + _TIE_BREAK)
        )

    def _build_surface(self, origin: np.ndarray) -> Surface:
        """Build the decision boundary in the coordinates x - `origin`."""
        offset = -np.log(self.threshold) - np.log(self._variances[0] / self._variances[1]).sum() / 2
        whitening = self._axes / np.sqrt(self._variances)[:, None] / self._scale[:, None]
        return build_gaussian_surface(self.means - origin, whitening, offset)

    def _compute_covariance_root(self, class_index: int) -> np.ndarray:
        """Compute a matrix L such that L L' is the covariance of the class."""
        return self._scale[:, None] * self._axes[class_index] * np.sqrt(self._variances[class_index])

    def _validate_samples(self, X: ArrayLike) -> np.ndarray:
        samples = _convert_to_finite_array(X, "X")
        n_features = self.means.shape[1]
        samples = samples.reshape(-1, 1) if n_features == 1 and samples.ndim < 2 else np.atleast_2d(samples)
        if samples.ndim != 2 or samples.shape[1] != n_features:
            raise DiscernaError(f"X must have {n_features} columns, like means, got shape {samples.shape}.")
        return samples

    def _require_two_classes(self) -> None:
        if len(self.means) != 2:
            raise DiscernaError(
                f"Two classes are required, got {len(self.means)}. Select them with pair(first, second)."
            )


def _convert_to_finite_array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, dtype=float)
    except TypeError, ValueError:
        raise DiscernaError(f"{name} must be an array of finite numbers.") from None


def _broadcast_covariances(covariances: ArrayLike, n_classes: int, n_features: int) -> np.ndarray:
    """Convert any valid form of `covariances` to one matrix per class."""
    values = _convert_to_finite_array(covariances, "covariances")
    if values.shape in ((), (n_classes,)):
        values = values[..., None, None] * np.eye(n_features)
    full_shape = (n_classes, n_features, n_features)
    if values.shape not in (full_shape[1:], full_shape):
        raise DiscernaError(
            f"covariances must be one variance, {n_classes} variances, one {n_features} x {n_features} "
            f"matrix, or {n_classes} such matrices, got shape {values.shape}."
        )
    return np.broadcast_to(values, full_shape)
