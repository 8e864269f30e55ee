"""Rosenblatt's perceptron."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Classifier, Cost, EstimatorMetadata, Parameter
from discerna.core.errors import DiscernaError
from discerna.core.events import notify, report_progress
from discerna.core.storable import storable
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.standardization import compute_robust_scaling
from discerna.numerics.threads import map_threads, split_into_blocks
lazy from discerna.estimators.neural.learning_compiled import run_perceptron_passes

# max_passes="auto" is the number of passes that read this many values, within the two bounds.
_MAX_VALUES_READ = 10**9
_MIN_AUTO_PASSES = 5
_MAX_AUTO_PASSES = 1000
# The kernel returns after reading this many values, so that the caller can report progress or be canceled.
_VALUES_PER_CALL = 2**26
# A smaller matrix does not repay the start of threads.
_MIN_PARALLEL_ELEMENTS = 10_000


@storable(
    "estimator.perceptron",
    fitted=("bias_", "center_", "classes_", "coef_", "converged_", "mistakes_", "weight_norms_"),
)
class Perceptron(Classifier):
    """Linear classifier whose hyperplane is updated at each misclassified sample.

    Two classes get one hyperplane, and more classes get one each against the rest. The scores are the
    signed distances to the hyperplanes. Training converges only for linearly separable classes, and issues
    a notice if it does not.

    Parameters
    ----------
    pair : sequence of two labels, default=None
        Train on the samples of these two classes only. None uses all classes.
    max_passes : int or "auto", default="auto"
        Maximum number of passes over the samples. "auto" is 1000, or fewer for large data.
    scale : bool, default=True
        Whether to standardize the features, so that their units have no effect. Outliers are then clipped
        to the range of the other values during training.
    shuffle : bool, default=True
        Whether to shuffle the samples once before training.
    average : bool, default=True
        Whether a hyperplane that did not converge is averaged over all steps, which is far more stable than
        the last step. The textbook rule has `scale`, `shuffle` and `average` set to False.
    random_state : int, default=0
        Seed of the shuffle.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    coef_ : ndarray of shape (n_hyperplanes, n_features)
        The vector ``w`` of each hyperplane ``w'x + b = 0``, in the units of the data. With two classes, the
        positive side is that of the second class.
    converged_ : ndarray of shape (n_hyperplanes,)
        Whether the last pass of each hyperplane made no mistake.
    mistakes_ : list of ndarray
        Number of mistakes in each pass, for each hyperplane.

    References
    ----------
    Rosenblatt, F. (1958). The perceptron: a probabilistic model for information storage and organization in
    the brain. Psychological Review, 65(6), 386-408.

    Examples
    --------
    >>> from discerna import Perceptron
    >>> X, y = [[0.0], [1.0], [5.0], [6.0], [9.0]], list("aabbc")
    >>> Perceptron(pair=("a", "b")).fit(X, y).predict([[0.5], [9.0]]).tolist()
    ['a', 'b']
    """

    metadata = EstimatorMetadata(
        "Perceptron",
        parameters=(
            Parameter(
                "max_passes",
                "The maximum number of passes over the samples.",
                int,
                ("auto",),
                minimum=1,
                maximum=10**6,
            ),
            Parameter("scale", "Standardise the variables, so that units have no effect.", bool),
            Parameter("shuffle", "Shuffle the samples before training.", bool),
            Parameter("average", "Average a hyperplane that does not converge.", bool),
        ),
        invariances=frozenset({"offset", "unit", "column units", "column order", "constant column"}),
        flexibility=4,
        keeps_input_units=True,
        diagnostics="perceptron",
        cost=Cost(seconds=0.032, overhead=0.0052, samples=1.6, features=0.0, classes=0.7, linear_above=5000),
    )

    def __init__(
        self,
        pair: Sequence[Any] | None = None,
        *,
        max_passes: str | int = "auto",
        scale: bool = True,
        shuffle: bool = True,
        average: bool = True,
        random_state: int = 0,
    ) -> None:
        self.pair = pair
        self.max_passes = max_passes
        self.scale = scale
        self.shuffle = shuffle
        self.average = average
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the hyperplanes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels. If `pair` is set, the samples of other classes are ignored.

        Returns
        -------
        self
            The fitted classifier.
        """
        if self.pair is None:
            return super().fit(X, y)
        samples, labels = self._validate_training_data(X, y)
        pair_mask = np.isin(labels, list(self.pair))
        classes, y_encoded = np.unique(labels[pair_mask], return_inverse=True)
        if len(self.pair) != 2 or len(classes) != 2:
            class_names = ", ".join(map(repr, np.unique(labels).tolist()))
            raise DiscernaError(
                f"Perceptron: pair must be two of the classes {class_names}, got {self.pair!r}."
            )
        self.classes_ = classes
        self._fit(samples[pair_mask], y_encoded)
        return self

    @property
    def intercept_(self) -> np.ndarray:
        """The constant ``b`` of each hyperplane, in the units of the data."""
        return self.bias_ - self.coef_ @ self.center_

    def _resolve_max_passes(self, values_per_pass: int) -> int:
        if self.max_passes != "auto":
            return int(self.max_passes)
        return min(_MAX_AUTO_PASSES, max(_MIN_AUTO_PASSES, _MAX_VALUES_READ // values_per_pass))

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        n_samples, n_features = X.shape
        order = (
            np.random.default_rng(self.random_state).permutation(n_samples) if self.shuffle else slice(None)
        )
        X_train = np.ascontiguousarray(X[order])
        y_train = y_encoded[order]
        self.center_, scale = np.zeros(n_features), np.ones(n_features)
        if self.scale:
            scaling = compute_robust_scaling(X, y_encoded)
            self.center_, scale = scaling.center, scaling.scale
            X_train = (X_train - self.center_) / scale
            # An update is as large as its sample, so one unclipped outlier would outweigh all others.
            np.clip(X_train, scaling.minimum, scaling.maximum, out=X_train)

        positive_labels = range(len(self.classes_)) if len(self.classes_) > 2 else [1]
        max_passes = self._resolve_max_passes(X_train.size * len(positive_labels))

        def train_class(label: int) -> tuple[np.ndarray, np.ndarray]:
            return self._train_hyperplane(X_train, y_train == label, max_passes)

        map_classes = map_threads if X_train.size > _MIN_PARALLEL_ELEMENTS else map
        hyperplanes, mistakes = zip(*map_classes(train_class, positive_labels))
        weights = np.array(hyperplanes)
        self.coef_ = weights[:, :-1] / scale
        self.bias_ = weights[:, -1]
        self.weight_norms_ = np.linalg.norm(weights[:, :-1], axis=1)
        self.mistakes_ = list(mistakes)
        self.converged_ = np.array([counts[-1] == 0 for counts in mistakes])
        if not self.converged_.all():
            unseparated = "the classes"
            if len(positive_labels) > 1:
                unseparated = f"{np.count_nonzero(~self.converged_)} of the classes from the rest"
            notify(
                f"The perceptron did not converge in {max_passes} passes: it found no hyperplane that "
                f"separates {unseparated}."
            )

    def _train_hyperplane(
        self, X: np.ndarray, positive_mask: np.ndarray, max_passes: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights followed by the bias, and the number of mistakes in each pass."""
        weights, weight_sums = np.zeros((2, X.shape[1] + 1))
        mistake_counts: list[int] = []
        for passes in split_into_blocks(max_passes, X.size, _VALUES_PER_CALL):
            report_progress("Training the perceptron", passes.start, max_passes)
            n_passes = passes.stop - passes.start
            mistake_counts += run_perceptron_passes(X, positive_mask, weights, weight_sums, n_passes).tolist()
            if mistake_counts[-1] == 0:
                return weights, np.array(mistake_counts)
        if self.average:
            weights = weight_sums / (max_passes * len(X))
        return weights, np.array(mistake_counts)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        distances = ((X - self.center_) @ self.coef_.T + self.bias_) * invert_or_zero(self.weight_norms_)
        return distances if len(self.coef_) > 1 else np.hstack([-distances, distances])
