"""The support vector machine with a Gaussian kernel. scikit-learn trains it, and it is stored as arrays."""

from collections.abc import Iterable
from typing import Any, override

import numpy as np
from sklearn import config_context
lazy from sklearn.svm import SVC

from discerna.core.base import Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.errors import DiscernaError
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_class_weights
from discerna.estimators.discriminant.base import group_grid_points
from discerna.estimators.kernel.kernel_ridge import compute_squared_distances
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import Moments, center_columns, estimate_center
from discerna.numerics.threads import map_threads, split_into_blocks

type ClassWeight = str | dict[Any, float] | None

MAX_SAMPLES = 50_000
"""Training time grows at least quadratically, so larger training sets are rejected."""

# Up to this many samples, the whole kernel matrix is precomputed by matrix products.
_MAX_PRECOMPUTED_SAMPLES = 5000
# 8 MiB of kernel values, and 32 MiB of decision values, are computed at a time.
_MAX_BLOCK_ELEMENTS = 2**20
_MAX_PAIR_ELEMENTS = 2**22
# A solution whose coefficients stay below this fraction of a smaller C also solves that problem.
_MAX_REUSABLE_FRACTION = 0.5
# `SVC` draws a seed that is unused here. This generator is cheap, and leaves NumPy's global one untouched.
_SEED_GENERATOR = np.random.RandomState(0)


@storable(
    "estimator.svm",
    fitted=("center_", "classes_", "dual_coef_", "gamma_", "intercept_", "n_support_", "support_vectors_"),
)
class SVM(WeightedFitClassifier):
    """One-vs-one support vector machine with the kernel exp(-gamma |x - z|^2).

    It predicts as scikit-learn's `SVC(break_ties=True)` does, by the votes of all pairs of classes. The score
    of a class is its smallest decision value over its pairs. It accepts up to 50,000 training samples.

    Parameters
    ----------
    C : float, default=1.0
        Penalty on margin violations. Larger values fit the training samples more closely.
    gamma : "scale" or float, default="scale"
        Kernel coefficient. "scale" is 1 / (n_features * X.var()).
    class_weight : "balanced" or dict, default=None
        Factor on `C` for each class label. "balanced" gives every class the same total weight. If None,
        every sample has the same weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    gamma_ : float
        The kernel coefficient that was used.
    center_ : ndarray of shape (n_features,)
        Mean of the training samples.
    support_vectors_ : ndarray of shape (n_support_vectors, n_features)
        The support vectors minus `center_`, ordered by class.
    n_support_ : ndarray of shape (n_classes,)
        Number of support vectors of each class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support_vectors)
        Dual coefficients, in the layout and with the signs of LIBSVM.
    intercept_ : ndarray of shape (n_classes * (n_classes - 1) / 2,)
        Intercept of each pair of classes.

    References
    ----------
    Cortes, C. and Vapnik, V. (1995). Support-vector networks. Machine Learning, 20.

    Chang, C.-C. and Lin, C.-J. (2011). LIBSVM: a library for support vector machines. ACM Transactions on
    Intelligent Systems and Technology, 2(3).

    Examples
    --------
    >>> from discerna import SVM
    >>> SVM(C=10).fit([[0.0], [1.0], [5.0], [6.0]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "Support vector machine",
        parameters=(
            Parameter("C", "Penalty on margin violations.", float, minimum=1e-9),
            Parameter("gamma", "Coefficient of the Gaussian kernel.", float, ("scale",), minimum=0),
            CLASS_WEIGHT,
        ),
        invariances=frozenset({"offset", "unit", "column order"}),
        complexity_parameter="C",
        flexibility=8,
        command_defaults={"class_weight": "balanced"},
        cost=Cost(seconds=0.094, overhead=0.0047, samples=1.7, features=0.1, classes=0.3, points=0.8),
        retained_data="rows",
    )

    def __init__(
        self, C: float = 1.0, gamma: str | float = "scale", class_weight: ClassWeight = None
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        _check_sample_count(size.n_samples)
        return [{"C": C} for C in (1.0, 10.0, 100.0)]

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        points = self.expand_grid(grid)
        # A dictionary is keyed by class labels, which `folds` does not have.
        has_label_weights = any(isinstance(params["class_weight"], dict) for params in points)
        if folds.class_counts.sum(axis=1).max() > _MAX_PRECOMPUTED_SAMPLES or has_label_weights:
            return None
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for params, indices in group_grid_points(points, "gamma", "class_weight"):
            penalties = [points[index]["C"] for index in indices]
            for fold, gamma in enumerate(_resolve_gamma(params["gamma"], folds.moments)):
                y_train = folds.y_train[fold, : int(folds.class_counts[fold].sum())]
                order = _order_by_class(y_train)
                train_distances, test_distances = _compute_fold_distances(folds, fold, order)
                scores[indices, fold] = _compute_penalty_path(
                    train_kernel=_convert_to_kernel(train_distances, gamma),
                    test_kernel=_convert_to_kernel(test_distances, gamma),
                    y_encoded=y_train[order],
                    penalties=penalties,
                    class_weight=params["class_weight"],
                )
        return scores

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        _check_sample_count(len(X))
        # "scale" depends on the variance of the feature means, which a large offset would round.
        offset = estimate_center(X)[0, 0]
        training_set = Folds.from_training_set(X - offset, y_encoded)
        self.gamma_ = float(_resolve_gamma(self.gamma, training_set.moments)[0])
        self.center_ = offset + training_set.moments.mean[0]
        class_weight = dict(enumerate(compute_class_weights(self, y_encoded, sample_weight)))
        order = _order_by_class(y_encoded)
        X_centered = X[order] - self.center_
        if len(X) <= _MAX_PRECOMPUTED_SAMPLES:
            kernel = "precomputed"
            inputs = _convert_to_kernel(_compute_pairwise_distances(X_centered), self.gamma_)
        else:
            kernel, inputs = "rbf", X_centered
        svc = _fit_svc(
            inputs,
            y_encoded[order],
            None if sample_weight is None else sample_weight[order],
            C=self.C,
            class_weight=class_weight,
            kernel=kernel,
            gamma=self.gamma_,
        )
        self.support_vectors_ = X_centered[svc.support_]
        self.n_support_ = svc.n_support_
        self.dual_coef_, self.intercept_ = _get_libsvm_coefficients(svc)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        def score_block(block: slice) -> np.ndarray:
            distances = compute_squared_distances(X[block] - self.center_, self.support_vectors_)
            return _compute_class_scores(
                _convert_to_kernel(distances, self.gamma_), self.dual_coef_, self.intercept_, self.n_support_
            )

        blocks = split_into_blocks(len(X), len(self.support_vectors_), max_elements=_MAX_BLOCK_ELEMENTS)
        return np.concatenate(map_threads(score_block, blocks))


def _check_sample_count(n_samples: int) -> None:
    if n_samples > MAX_SAMPLES:
        raise DiscernaError(
            f"The support vector machine supports at most {MAX_SAMPLES:,} samples, got {n_samples:,}. "
            "Use the kernel discriminant (method 'kernel') instead."
        )


def _resolve_gamma(gamma: str | float, moments: Moments) -> np.ndarray:
    """Return each fold's value (n_folds,) of the `gamma` parameter, which may be "scale"."""
    n_folds, n_features = moments.mean.shape
    if not isinstance(gamma, str):
        return np.full(n_folds, float(gamma))
    variance = moments.total_squares.mean(axis=1) / moments.n_samples + moments.mean.var(axis=1)
    return 1 / np.where(variance > 0, n_features * variance, 1)


def _order_by_class(y_encoded: np.ndarray) -> np.ndarray:
    """Return LIBSVM's own order of the samples, in which it reads a kernel matrix with few cache misses."""
    return np.argsort(y_encoded, kind="stable")


def _compute_fold_distances(folds: Folds, fold: int, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute new arrays of squared distances from a fold's training and test samples to the former.

    `order` permutes the training samples.
    """
    if folds.is_wide:  # The folds share one Gram matrix.
        train_distances, test_distances = folds.get_or_compute(
            "svm_distances",
            lambda: [
                folds.compute_squared_distances(rows) for rows in (folds.train_indices, folds.test_indices)
            ],
        )
        return train_distances[fold][np.ix_(order, order)], test_distances[fold].take(order, axis=1)
    center, X_train = center_columns(folds.get_training_set(fold)[0][order])
    test_distances = compute_squared_distances(folds.X_test[fold] - center, X_train)
    return _compute_pairwise_distances(X_train), test_distances


def _compute_pairwise_distances(X_centered: np.ndarray) -> np.ndarray:
    """Compute squared distances (n, n) with a diagonal of exactly 0, on which the solver's ties depend."""
    squared_distances = compute_squared_distances(X_centered, X_centered)
    np.fill_diagonal(squared_distances, 0)
    return squared_distances


def _convert_to_kernel(squared_distances: np.ndarray, gamma: float) -> np.ndarray:
    """Overwrite `squared_distances` with exp(-gamma d^2), and return it."""
    squared_distances *= -gamma
    return np.exp(squared_distances, out=squared_distances)


def _fit_svc(
    X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None, **params: Any
) -> SVC:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return SVC(random_state=_SEED_GENERATOR, **params).fit(X, y_encoded, sample_weight)


def _compute_penalty_path(
    train_kernel: np.ndarray,
    test_kernel: np.ndarray,
    y_encoded: np.ndarray,
    penalties: list[float],
    class_weight: str | None,
) -> list[np.ndarray]:
    """Compute the test samples' class scores (n_test, n_classes) for each value of C in `penalties`."""
    scores_by_penalty = {}
    max_coefficient = np.inf
    for C in sorted(penalties, reverse=True):
        if max_coefficient > _MAX_REUSABLE_FRACTION * C:
            svc = _fit_svc(train_kernel, y_encoded, C=C, class_weight=class_weight, kernel="precomputed")
            max_coefficient = (np.abs(svc.dual_coef_) / svc.class_weight_[y_encoded[svc.support_]]).max()
            dual_coef, intercept = _get_libsvm_coefficients(svc)
            scores = _compute_class_scores(test_kernel[:, svc.support_], dual_coef, intercept, svc.n_support_)
        scores_by_penalty[C] = scores
    return [scores_by_penalty[C] for C in penalties]


def _get_libsvm_coefficients(svc: SVC) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual coefficients and intercepts, without scikit-learn's sign change for two classes."""
    sign = -1 if len(svc.classes_) == 2 else 1
    return sign * svc.dual_coef_, sign * svc.intercept_


def _compute_class_scores(
    kernel_values: np.ndarray, dual_coef: np.ndarray, intercept: np.ndarray, n_support: np.ndarray
) -> np.ndarray:
    """Compute the scores (n_samples, n_classes) from `kernel_values` (n_samples, n_support_vectors).

    In the layout of LIBSVM, the coefficients of a support vector run over all classes except its own, and a
    positive decision value favors class i of the pair i < j.
    """
    n_classes, ends = len(n_support), np.cumsum(n_support)
    class_intercepts = np.split(intercept[:, None], np.cumsum(np.arange(n_classes - 1, 1, -1)))
    scores = np.empty((len(kernel_values), n_classes))
    for block in split_into_blocks(len(scores), n_classes**2, _MAX_PAIR_ELEMENTS):
        # Row i holds the contributions of the support vectors of class i to its pairs.
        sums = np.empty((n_classes, n_classes - 1, block.stop - block.start))
        for i, vectors in enumerate(map(slice, ends - n_support, ends)):
            np.matmul(dual_coef[:, vectors], kernel_values[block, vectors].T, out=sums[i])
        decisions = (sums[i, i:] + sums[i + 1 :, i] + values for i, values in enumerate(class_intercepts))
        scores[block] = _convert_to_class_scores(decisions, n_classes, sums.shape[2]).T
    return scores


def _convert_to_class_scores(decisions: Iterable[np.ndarray], n_classes: int, n_samples: int) -> np.ndarray:
    """Return the smallest decision value (n_classes, n_samples) of each class.

    `decisions` yields the values of each class against all later ones. Where no class wins all of its
    pairs, the class with the most votes is raised to the highest score.
    """
    scores = np.full((n_classes, n_samples), np.inf)
    votes, totals = np.zeros(scores.shape, np.int32), np.zeros(scores.shape)
    for i, values in enumerate(decisions):
        scores[i] = np.minimum(scores[i], values.min(axis=0))
        np.minimum(scores[i + 1 :], -values, out=scores[i + 1 :])
        votes[i] += (values > 0).sum(axis=0, dtype=np.int32)
        votes[i + 1 :] += values < 0
        totals[i] += values.sum(axis=0)
        totals[i + 1 :] -= values
    # As in scikit-learn, the summed values are mapped into (-1/3, 1/3) to break ties between votes.
    adjusted_votes = votes + totals / (3 * (np.abs(totals) + 1))
    max_scores = scores.max(axis=0)
    is_raised = (max_scores < 0) & (adjusted_votes == adjusted_votes.max(axis=0))
    return np.where(is_raised, max_scores / 2, scores)  # Half of a negative maximum exceeds it.
