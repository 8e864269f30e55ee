"""Separating surfaces of Gaussian classifiers, and their equations in spreadsheet syntax."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from discerna.core.base import Classifier
from discerna.core.errors import DiscernaError
from discerna.estimators.discriminant.lda import LinearClassifier
from discerna.estimators.discriminant.quadratic_base import QuadraticClassifier


@dataclass(frozen=True, eq=False)
class Surface:
    """The surface x'Ax + b'x + c = 0. The left side is positive in the region of the first class.

    Attributes
    ----------
    quadratic : ndarray of shape (n_features, n_features) or None
        The symmetric matrix A, or None for a hyperplane.
    linear : ndarray of shape (n_features,)
        The vector b.
    constant : float
        The constant c.

    Examples
    --------
    >>> print(Surface(None, np.array([2.0, -0.5]), 3.0))
    2*x1 - 0.5*x2 + 3 = 0
    """

    quadratic: np.ndarray | None
    linear: np.ndarray
    constant: float

    def __call__(self, X: ArrayLike) -> np.ndarray:
        """Evaluate the left side of the equation for each sample of `X` (n_samples, n_features)."""
        samples = np.asarray(X, dtype=float).reshape(-1, len(self.linear))
        quadratic_part = 0 if self.quadratic is None else ((samples @ self.quadratic) * samples).sum(axis=1)
        return quadratic_part + samples @ self.linear + self.constant

    def __str__(self) -> str:
        return self.equation()

    def list_terms(self, names: Sequence[str] | None = None) -> list[tuple[str, float]]:
        """List (term, coefficient) pairs: squares and products, then features, then "" for the constant.

        The feature `names` default to x1, x2 and so on. A name that is not an identifier is bracketed.
        """
        if names is None:
            names = [f"x{index + 1}" for index in range(len(self.linear))]
        symbols = [name if name.isidentifier() else f"[{name}]" for name in map(str, names)]
        quadratic_terms = []
        if self.quadratic is not None:
            for row, column in zip(*np.triu_indices(len(symbols))):
                coefficient = float(self.quadratic[row, column])
                if row == column:
                    quadratic_terms.append((f"{symbols[row]}^2", coefficient))
                else:
                    quadratic_terms.append((f"{symbols[row]}*{symbols[column]}", 2 * coefficient))
        return [*quadratic_terms, *zip(symbols, self.linear.tolist()), ("", float(self.constant))]

    def equation(self, names: Sequence[str] | None = None, digits: int = 6) -> str:
        """Format the equation, omitting terms whose coefficient is zero.

        Parameters
        ----------
        names : sequence of str, default=None
            Feature names. If None, x1, x2 and so on.
        digits : int, default=6
            Number of significant digits of the coefficients.

        Returns
        -------
        str
            The equation, such as "2*x1 - 0.5*x2 + 3 = 0".
        """
        tokens: list[str] = []
        for term, coefficient in self.list_terms(names):
            if not coefficient:
                continue
            magnitude = f"{abs(coefficient):.{digits}g}"
            minus, plus = ("- ", "+ ") if tokens else ("-", "")
            sign = minus if coefficient < 0 else plus
            tokens.append(f"{sign}{magnitude}*{term}" if term else f"{sign}{magnitude}")
        return f"{' '.join(tokens) or 0} = 0"


def separating_surface(classifier: Classifier, first: Hashable, second: Hashable) -> Surface:
    """Compute the surface on which two classes are equally probable.

    Parameters
    ----------
    classifier : LDA, QDA, RDA, CanonicalAnalysis or NearestPrototype
        A fitted classifier.
    first : object
        Label of the class in whose region the equation's left side is positive.
    second : object
        Label of the other class.

    Returns
    -------
    Surface
        The log posterior odds of the two classes, set to zero. It can be called on samples, and has the
        attributes `quadratic`, `linear` and `constant` and the method `equation`.

    Examples
    --------
    >>> from discerna import LDA, separating_surface
    >>> model = LDA().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb"))
    >>> print(separating_surface(model, "b", "a").equation(["fat"]))
    6*fat - 30 = 0
    """
    check_is_fitted(classifier)
    if not isinstance(classifier, LinearClassifier | QuadraticClassifier):
        raise DiscernaError(
            "classifier must be LDA, QDA, RDA, CanonicalAnalysis or NearestPrototype, "
            f"got {type(classifier).__name__}."
        )
    class_indices = find_class_pair(classifier.classes_, first, second)
    if isinstance(classifier, LinearClassifier):
        coefficients, intercepts = classifier.coef_[class_indices], classifier.intercept_[class_indices]
        return Surface(None, coefficients[0] - coefficients[1], float(intercepts[0] - intercepts[1]))
    variances = classifier.variances_[class_indices]
    peak_scores = np.log(classifier.priors_[class_indices]) - np.log(variances).sum(axis=1) / 2
    whitening = classifier.basis_ @ classifier.axes_[class_indices] / np.sqrt(variances)[:, None]
    return build_gaussian_surface(
        classifier.means_[class_indices], whitening, peak_scores[0] - peak_scores[1]
    )


def build_gaussian_surface(means: np.ndarray, whitening: np.ndarray, offset: float) -> Surface:
    """Expand offset - (d_1^2 - d_2^2) / 2 = 0, where d_k = |(x - m_k) V_k|.

    `means` (2, n_features) holds the m_k, and `whitening` (2, n_features, n_axes) the V_k.
    """
    precisions = whitening @ whitening.mT
    weighted_means = (precisions @ means[..., None])[..., 0]
    squared_norms = (weighted_means * means).sum(axis=1)
    return Surface(
        quadratic=(precisions[1] - precisions[0]) / 2,
        linear=weighted_means[0] - weighted_means[1],
        constant=float(offset - (squared_norms[0] - squared_norms[1]) / 2),
    )


def find_class_pair(classes: np.ndarray, first: Hashable, second: Hashable) -> list[int]:
    """Return the indices in `classes` of two different labels, or raise `DiscernaError`."""
    labels = classes.tolist()
    if first not in labels or second not in labels or first == second:
        raise DiscernaError(
            f"first and second must be two different classes of {labels}, got {first!r} and {second!r}."
        )
    return [labels.index(first), labels.index(second)]
