"""Kernel discriminant analysis, by ridge regression of the class indicators."""

from typing import override

import numpy as np

from discerna.core.base import (
    GEOMETRIC_INVARIANCES,
    Cost,
    EstimatorMetadata,
    Grid,
    Parameter,
    ProblemSize,
)
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import group_grid_points
from discerna.estimators.kernel.kernel_ridge import (
    accumulate_normal_equations,
    compute_balanced_weights,
    compute_gaussian_kernel,
    compute_kernel,
    compute_median_squared_distance,
    compute_squared_distances,
    encode_targets,
    iterate_ridge_systems,
    predict_held_out_blocks,
    predict_held_out_low_rank,
    solve_positive_definite,
    solve_with_leave_one_out,
)
from discerna.numerics.calibration import fit_inverse_temperature
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import CACHE_BLOCK_ELEMENTS, map_threads, split_into_blocks

MAX_EXACT_SAMPLES = 2000
"""The exact solution takes cubic time, so larger training sets use the Nyström approximation."""

_N_LANDMARKS = 1000
# In a smaller block of samples, the work on the landmarks outweighs the gain from the processor's cache.
_MIN_BLOCK_SAMPLES = 256
# The approximate model is calibrated on this many training samples.
_N_CALIBRATION_SAMPLES = 2000
# Each ridge requires a separate exact solution, so larger training sets are searched on the coarse grid.
_MAX_FINE_GRID_SAMPLES = 200
# The searched ridges for each (kernel, width).
_FINE_GRID = {
    ("exponential", 1.0): (1.0, 0.1, 0.001),
    ("gaussian", 1.5): (0.1, 0.01, 0.001),
    ("gaussian", 0.6): (1.0, 0.1, 0.01),
    ("gaussian", 0.25): (1.0, 0.1),
}
_COARSE_GRID = {
    ("exponential", 1.0): (0.5, 0.01),
    ("gaussian", 1.5): (0.01,),
    ("gaussian", 0.6): (0.5, 0.02),
    ("gaussian", 0.25): (0.3,),
}
# After supervised preprocessing there is no closed form, and each point costs one solution per fold.
_SUPERVISED_GRID = {("exponential", 1.0): (0.1,), ("gaussian", 0.6): (1.0, 0.05)}


@storable(
    "estimator.kernel_discriminant",
    fitted=("center_", "classes_", "coefficients_", "landmarks_", "median_squared_distance_"),
)
class KernelDiscriminant(WeightedFitClassifier):
    """Kernel ridge regression of the class indicators, with the same total weight for every class.

    With more than 2,000 training samples, it uses the Nyström approximation with 1,000 landmarks, which are
    drawn with equal weight for every class. A `sample_weight` acts within each class.

    Parameters
    ----------
    kernel : {"exponential", "gaussian"}, default="exponential"
        The kernel exp(-d / h) or exp(-d^2 / (2 h^2)) of the Euclidean distance d.
    width : float, default=1.0
        The bandwidth h, as a multiple of the median distance between training samples.
    ridge : float, default=0.03
        Regularization strength. Larger values give smoother decision boundaries.
    calibrate : bool, default=True
        Whether to fit a temperature to the closed-form leave-one-out responses. This calibrates the
        probabilities and changes no prediction.
    random_state : int or None, default=0
        Seed for drawing the landmarks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    center_ : ndarray of shape (n_features,)
        Approximate center of the training samples.
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        The training samples, or those drawn for the approximation, minus `center_`.
    median_squared_distance_ : float
        Median squared distance between distinct landmarks.
    coefficients_ : ndarray of shape (n_landmarks, n_classes)
        Weights of the kernel values in the class scores.

    References
    ----------
    Rifkin, R. and Klautau, A. (2004). In defense of one-vs-all classification. Journal of Machine Learning
    Research, 5.

    Williams, C. K. I. and Seeger, M. (2001). Using the Nyström method to speed up kernel machines. Advances
    in Neural Information Processing Systems, 13.

    Examples
    --------
    >>> from discerna import KernelDiscriminant
    >>> X, y = [[-3], [-2], [-0.5], [0.5], [2], [3]], ["out", "out", "in", "in", "out", "out"]
    >>> KernelDiscriminant().fit(X, y).predict([[0], [2.5]]).tolist()
    ['in', 'out']
    """

    metadata = EstimatorMetadata(
        "Kernel discriminant",
        parameters=(
            Parameter("kernel", "Kernel function.", choices=("exponential", "gaussian")),
            Parameter("width", "Kernel bandwidth, in median distances.", float, minimum=1e-3, maximum=1e3),
            Parameter("ridge", "Regularization strength.", float, minimum=1e-8),
            Parameter("calibrate", "Whether to calibrate probabilities on leave-one-out responses.", bool),
        ),
        invariances=GEOMETRIC_INVARIANCES,
        complexity_parameter="ridge",
        flexibility=7,
        in_default_search=True,
        search_after_whitening=True,
        command_defaults={"calibrate": False},
        cost=Cost(
            seconds=0.07, overhead=1e-4, samples=2.2, features=0.0, points=0.7, linear_above=MAX_EXACT_SAMPLES
        ),
        retained_data="rows",
    )

    def __init__(
        self,
        kernel: str = "exponential",
        width: float = 1.0,
        ridge: float = 0.03,
        calibrate: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.ridge = ridge
        self.calibrate = calibrate
        self.random_state = random_state

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        ridges_by_kernel = _FINE_GRID if size.n_samples <= _MAX_FINE_GRID_SAMPLES else _COARSE_GRID
        if size.is_supervised:
            ridges_by_kernel = _SUPERVISED_GRID
        return [
            {"kernel": kernel, "width": width, "ridge": ridge}
            for (kernel, width), ridges in ridges_by_kernel.items()
            for ridge in ridges
        ]

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        return 4 * size.n_samples * min(size.n_samples, MAX_EXACT_SAMPLES)

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray:
        points = self.expand_grid(grid)
        train_sizes = folds.class_counts.sum(axis=1).astype(int)
        if train_sizes.max() > MAX_EXACT_SAMPLES:
            return np.stack([self._score_fold(folds, fold, points) for fold in range(len(folds))], axis=1)
        train_distances = folds.compute_squared_distances(folds.train_indices)
        test_distances = folds.compute_squared_distances(folds.test_indices)
        medians = np.array(
            [
                compute_median_squared_distance(distances[:n_train, :n_train])
                for distances, n_train in zip(train_distances, train_sizes)
            ]
        )[:, None, None]
        padding = np.nonzero(folds.y_train < 0)
        sample_weight = compute_balanced_weights(folds.y_train, folds.class_counts)
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for params, indices in group_grid_points(points, "kernel", "width"):
            train_kernel = compute_kernel(train_distances, medians, params["kernel"], params["width"])
            test_kernel = compute_kernel(test_distances, medians, params["kernel"], params["width"])
            # Padding is decoupled from the samples and has zero targets, so its coefficients are zero.
            train_kernel[padding] = 0
            train_kernel.mT[padding] = 0
            group = [points[index] for index in indices]
            scores[indices] = test_kernel @ _solve_exact(train_kernel, folds.y_train, sample_weight, group)
        return scores

    @override
    def cross_validate_closed_form(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        points = self.expand_grid(grid)
        if any(params["calibrate"] for params in points):
            return None
        targets = encode_targets(folds.y_encoded, folds.n_classes)
        sample_weight = compute_balanced_weights(folds.y_encoded, folds.data.class_counts)
        is_exact = folds.n_samples <= MAX_EXACT_SAMPLES
        X = folds.X[0] - estimate_center(folds.X[0])
        landmark_indices = self._shuffle_by_weight(sample_weight)[:_N_LANDMARKS]
        distances = compute_squared_distances(X, X if is_exact else X[landmark_indices])
        median = compute_median_squared_distance(distances if is_exact else distances[landmark_indices])
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for params, indices in group_grid_points(points, "kernel", "width"):
            kernel_values = compute_kernel(distances, median, params["kernel"], params["width"])
            ridges = [points[index]["ridge"] for index in indices]
            if is_exact:
                systems = iterate_ridge_systems(kernel_values, sample_weight, ridges)
                scores[indices] = [predict_held_out_blocks(system, targets, folds) for system in systems]
            else:
                scores[indices] = predict_held_out_low_rank(
                    kernel_values, landmark_indices, targets, sample_weight, ridges, folds
                )
        return scores

    @classmethod
    def _score_fold(cls, folds: Folds, fold: int, points: Grid) -> np.ndarray:
        """Compute one fold's scores (n_points, n_test, n_classes), with one fit for each kernel."""
        X_train, y_train = folds.get_training_set(fold)
        scores = np.empty((len(points), folds.test_indices.shape[1], folds.n_classes))
        for params, indices in group_grid_points(points, "kernel", "width", "random_state"):
            model = cls(**params)
            coefficients = model._fit_path(X_train, y_train, [points[index] for index in indices])
            scores[indices] = model._compute_landmark_kernel(folds.X_test[fold]) @ coefficients
        return scores

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        self.coefficients_ = self._fit_path(X, y_encoded, self.expand_grid([{}]), sample_weight)[0]

    def _fit_path(
        self, X: np.ndarray, y_encoded: np.ndarray, points: Grid, user_weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Set the landmarks, and return coefficients (n_points, n_landmarks, n_classes) for `points`.

        The points may differ from this estimator only in `ridge` and `calibrate`.
        """
        self.center_ = estimate_center(X)[0]
        class_counts = np.bincount(y_encoded, user_weight).astype(float)
        sample_weight = compute_balanced_weights(y_encoded, class_counts)
        if user_weight is not None:
            sample_weight *= user_weight
        if len(X) <= MAX_EXACT_SAMPLES:
            kernel_matrix = self._set_landmarks(X, user_weight)
            return _solve_exact(kernel_matrix[None], y_encoded[None], sample_weight[None], points)[:, 0]

        targets = encode_targets(y_encoded, len(class_counts))
        drawn_indices = self._shuffle_by_weight(sample_weight)
        landmark_kernel = self._set_landmarks(X[drawn_indices[:_N_LANDMARKS]])
        normal_matrix, right_side = accumulate_normal_equations(
            lambda block: self._compute_landmark_kernel(X[block]),
            len(landmark_kernel),
            targets,
            sample_weight,
        )
        subset = drawn_indices[:_N_CALIBRATION_SAMPLES]
        path = []
        for params in points:
            system = normal_matrix + params["ridge"] * landmark_kernel
            coefficients = solve_positive_definite(system, right_side)
            if params["calibrate"]:
                kernel_values = self._compute_landmark_kernel(X[subset])
                coefficients *= _calibrate_approximation(
                    system, coefficients, kernel_values, y_encoded[subset], sample_weight[subset]
                )
            path.append(coefficients)
        return np.array(path)

    def _shuffle_by_weight(self, sample_weight: np.ndarray) -> np.ndarray:
        """Return the sample indices in the order of weighted sampling without replacement."""
        rng = np.random.default_rng(self.random_state)
        return np.argsort(rng.exponential(size=len(sample_weight)) / sample_weight)

    def _set_landmarks(self, samples: np.ndarray, sample_weight: np.ndarray | None = None) -> np.ndarray:
        """Set `landmarks_` and `median_squared_distance_`, and return the landmarks' kernel matrix."""
        self.landmarks_ = samples - self.center_
        distances = compute_squared_distances(self.landmarks_, self.landmarks_)
        self.median_squared_distance_ = compute_median_squared_distance(distances, sample_weight)
        return compute_kernel(distances, self.median_squared_distance_, self.kernel, self.width)

    def _compute_landmark_kernel(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "gaussian":
            variance = self.width**2 * self.median_squared_distance_
            return compute_gaussian_kernel(X - self.center_, self.landmarks_, variance)
        distances = compute_squared_distances(X - self.center_, self.landmarks_)
        return compute_kernel(distances, self.median_squared_distance_, self.kernel, self.width)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        def score_block(block: slice) -> np.ndarray:
            return self._compute_landmark_kernel(X[block]) @ self.coefficients_

        n_landmarks = len(self.landmarks_)
        max_elements = max(CACHE_BLOCK_ELEMENTS // 2, _MIN_BLOCK_SAMPLES * n_landmarks)
        return np.concatenate(map_threads(score_block, split_into_blocks(len(X), n_landmarks, max_elements)))


def _solve_exact(
    kernel_matrices: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray, points: Grid
) -> np.ndarray:
    """Compute the coefficients (n_points, n_folds, n_train, n_classes) for each `ridge` and `calibrate`.

    The diagonals of `kernel_matrices` (n_folds, n_train, n_train) are overwritten. `y_encoded` and
    `sample_weight` are (n_folds, n_train). The class index -1 marks padding, and the last class must occur.
    """
    targets = encode_targets(y_encoded, y_encoded.max() + 1)
    systems = iterate_ridge_systems(kernel_matrices, sample_weight, [params["ridge"] for params in points])
    coefficients = np.empty((len(points), *targets.shape))
    for index, system in enumerate(systems):
        if not points[index]["calibrate"]:
            coefficients[index] = list(map(solve_positive_definite, system, targets))
            continue
        coefficients[index], responses = solve_with_leave_one_out(system, targets)
        for fold, is_valid in enumerate(y_encoded >= 0):
            coefficients[index, fold] *= fit_inverse_temperature(
                responses[fold, is_valid].T[None], y_encoded[fold, is_valid], sample_weight[fold, is_valid]
            )
    return coefficients


def _calibrate_approximation(
    system: np.ndarray,
    coefficients: np.ndarray,
    kernel_values: np.ndarray,
    y_encoded: np.ndarray,
    sample_weight: np.ndarray,
) -> np.ndarray:
    """Fit the inverse temperature (1,) of a Nyström model to the leave-one-out responses of some samples.

    `kernel_values` (n_samples, n_landmarks), `y_encoded` and `sample_weight` describe those samples.
    """
    targets = encode_targets(y_encoded, coefficients.shape[1])
    leverages = sample_weight * (kernel_values * np.linalg.solve(system, kernel_values.T).T).sum(axis=1)
    responses = targets - (targets - kernel_values @ coefficients) / (1 - leverages)[:, None]
    return fit_inverse_temperature(responses.T[None], y_encoded, 1 / np.bincount(y_encoded)[y_encoded])
