"""The training loop that the ANFIS classifier and regressor share."""

from collections.abc import Sequence
from itertools import islice
from typing import ClassVar, Self, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Grid, Parameter, Predictor, ProblemSize
from discerna.core.errors import DiscernaError
from discerna.core.events import report_progress
from discerna.estimators.fuzzy.hybrid_learning import (
    WeightedSamples,
    compute_rmse,
    fit_consequents,
    iterate_epochs,
)
from discerna.estimators.fuzzy.initialization import (
    MAX_PREMISE_FEATURES,
    MAX_RULES,
    MEMBERSHIP_TYPES,
    build_initial_system,
    draw_stratified_mask,
    plan_rules,
)
from discerna.estimators.fuzzy.sugeno import SugenoSystem
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.standardization import ColumnScaling, compute_robust_scaling

ANFIS_PARAMETERS = (
    Parameter("start", "How the initial rules are built.", choices=("auto", "grid", "subtractive", "cmeans")),
    Parameter("membership", "The type of the membership functions.", choices=("auto", *MEMBERSHIP_TYPES)),
    Parameter("n_memberships", "Memberships of a grid: one count, or one for each input, as 2,3,2.", str),
    Parameter("radius", "The cluster radius, as a fraction of each range.", float, ("auto",), minimum=1e-3),
    Parameter(
        "n_rules",
        "The number of rules of cmeans, or the maximum number of subtractive.",
        int,
        ("auto",),
        minimum=1,
        maximum=MAX_RULES,
    ),
    Parameter("consequent", "The form of the output of a rule.", choices=("linear", "constant")),
    Parameter(
        "ridge", "The penalty on the consequents. 0 is ordinary least squares.", float, ("auto",), minimum=0
    ),
    Parameter("epochs", "The maximum number of epochs of hybrid learning.", int, ("auto",), minimum=1),
    Parameter("step", "The initial step size of the memberships, in standard deviations.", float, minimum=0),
    Parameter(
        "checking", "The fraction of samples held out for early stopping.", float, minimum=0, maximum=0.9
    ),
    Parameter("error_goal", "The training error at which training stops.", float, minimum=0),
    Parameter("learn_slopes", "Also learn the bells' exponents. Octave cannot read the result.", bool),
)

# Early stopping ends the training after this many epochs without a new minimum of the checking error.
_MAX_EPOCHS_WITHOUT_IMPROVEMENT = 10


class BaseANFIS(Predictor):
    """A Sugeno system that is trained by hybrid learning. `ANFISRegressor` describes the parameters."""

    system_: SugenoSystem
    ridge_: float

    _default_epochs: ClassVar[int] = 20
    _max_training_cost: ClassVar[float] = 2e11
    """epochs="auto" is reduced to stay within this many matrix-product operations: a few seconds."""
    _checking_data: tuple[ArrayLike, ArrayLike] | None = None

    def __init__(
        self,
        start: str = "auto",
        *,
        membership: str = "auto",
        n_memberships: int | str | Sequence[int] = "auto",
        radius: str | float = "auto",
        n_rules: str | int = "auto",
        consequent: str = "linear",
        ridge: str | float = "auto",
        epochs: str | int = "auto",
        step: float = 0.05,
        checking: float = 0.0,
        error_goal: float = 0.0,
        learn_slopes: bool = False,
        random_state: int = 0,
    ) -> None:
        self.start = start
        self.membership = membership
        self.n_memberships = n_memberships
        self.radius = radius
        self.n_rules = n_rules
        self.consequent = consequent
        self.ridge = ridge
        self.epochs = epochs
        self.step = step
        self.checking = checking
        self.error_goal = error_goal
        self.learn_slopes = learn_slopes
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_check: ArrayLike | None = None, y_check: ArrayLike | None = None
    ) -> Self:
        """Train the fuzzy system.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        X_check : array-like of shape (n_checking_samples, n_features), default=None
            Checking (validation) samples for early stopping. The epoch with the lowest error on them is kept.
        y_check : array-like of shape (n_checking_samples,), default=None
            Labels or targets of `X_check`.

        Returns
        -------
        self
            The fitted estimator.
        """
        if X_check is None and y_check is None:
            return super().fit(X, y)  # type: ignore[misc]
        if X_check is None or y_check is None:
            raise DiscernaError("X_check and y_check must be given together.")
        self._checking_data = (X_check, y_check)
        try:
            return super().fit(X, y)  # type: ignore[misc]
        finally:
            del self._checking_data

    def predict_outputs(self, X: ArrayLike) -> np.ndarray:
        """Compute the raw outputs of the fuzzy system.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to evaluate.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            The outputs, which are NaN where no rule fires.
        """
        return self._compute_outputs(self._validate_new_data(X))

    def get_fuzzy_system(self) -> SugenoSystem:
        """Return the fitted system in the units of the training data.

        Returns
        -------
        SugenoSystem
            The terms, rules and consequents.
        """
        return self.system_.rescale_inputs(self.center_, self.scale_)

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        self._plan_rules(size)  # Raises DiscernaError if the system would be too large.
        return [{}]

    def _plan_rules(self, size: ProblemSize) -> tuple[str, int]:
        return plan_rules(self, size.n_samples, np.ones(size.n_features, dtype=bool), size.n_classes)

    def _estimate_epoch_cost(self, n_samples: int, n_features: int, n_outputs: int, n_rules: int) -> float:
        n_coefficients = n_rules * (n_features + 1 if self.consequent == "linear" else 1)
        sample_cost = (
            500.0 * n_rules * (min(n_features, MAX_PREMISE_FEATURES) + n_outputs) + 30 * n_coefficients
        )
        if n_coefficients <= n_samples:  # The normal equations are accumulated.
            sample_cost += n_coefficients**2
        return 3e7 + n_samples * sample_cost + min(n_coefficients, n_samples) ** 3

    def _resolve_max_epochs(self, epoch_cost: float) -> int:
        if self.epochs != "auto":
            return int(self.epochs)
        return int(np.clip(self._max_training_cost / epoch_cost, 2, self._default_epochs))

    def _compute_outputs(self, X: np.ndarray) -> np.ndarray:
        return self.system_.compute_outputs((X - self.center_) / self.scale_)

    def _encode_checking_targets(self, y_check: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Validate `y_check`, and return its targets (n_samples, n_outputs) and weights (n_samples,)."""
        raise NotImplementedError

    def _fit_system(
        self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, y_encoded: np.ndarray | None
    ) -> None:
        """Fit to the targets `Y` (n_samples, n_outputs). `y_encoded` holds the classes, if there are any."""
        scaling = compute_robust_scaling(X, y_encoded)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        self.range_ = scaling.center + scaling.scale * np.array([scaling.minimum, scaling.maximum])
        all_samples = _standardize_samples(X, Y, weights, scaling)
        self.target_mean_ = all_samples.target_mean
        self.target_range_ = np.array([Y.min(axis=0), Y.max(axis=0)])

        training, checking = all_samples, None
        strata = np.zeros(len(X), dtype=int) if y_encoded is None else y_encoded
        if self._checking_data is not None:
            checking = self._prepare_checking_samples(*self._checking_data, scaling)
        elif self.checking:
            checking_counts = np.floor(self.checking * np.bincount(strata))
            checking_mask = draw_stratified_mask(strata, checking_counts, self.random_state)
            if not checking_mask.any():
                raise DiscernaError(f"ANFIS: checking={self.checking} holds out no sample. Increase it.")
            training, checking = all_samples[~checking_mask], all_samples[checking_mask]
            strata = strata[~checking_mask]

        self.start_, system = build_initial_system(self, training, strata, scaling)
        epoch_cost = self._estimate_epoch_cost(len(X), X.shape[1], Y.shape[1], len(system.rules))
        self._run_epochs(system, training, checking, self._resolve_max_epochs(epoch_cost))
        if training is not all_samples:
            self.system_, _ = fit_consequents(
                self.system_, all_samples, self.consequent == "linear", self.ridge_
            )

    def _prepare_checking_samples(
        self, X_check: ArrayLike, y_check: ArrayLike, scaling: ColumnScaling
    ) -> WeightedSamples:
        X = self._validate_new_data(X_check)
        Y, weights = self._encode_checking_targets(y_check)
        if len(X) != len(Y):
            raise DiscernaError(f"X_check has {len(X)} rows, but y_check has {len(Y)} values.")
        return _standardize_samples(X, Y, weights, scaling)

    def _run_epochs(
        self,
        system: SugenoSystem,
        training: WeightedSamples,
        checking: WeightedSamples | None,
        max_epochs: int,
    ) -> None:
        """Train `system`, and keep the epoch of minimum error on `checking`, or else on `training`."""
        ridge = None if self.ridge == "auto" else float(self.ridge)
        epochs = iterate_epochs(
            system, training, self.consequent == "linear", ridge, self.step, self.learn_slopes
        )
        training_errors: list[float] = []
        checking_errors: list[float] = []
        monitored_errors = training_errors if checking is None else checking_errors
        best_number = 1
        for number, epoch in enumerate(islice(epochs, max_epochs), start=1):
            report_progress("Training ANFIS", number, max_epochs)
            training_errors.append(epoch.error)
            if checking is not None:
                checking_errors.append(compute_rmse(epoch.system, checking, training.target_mean))
            if number == 1 or monitored_errors[-1] < monitored_errors[best_number - 1]:
                best_number, best_epoch = number, epoch
            has_stalled = checking is not None and number - best_number >= _MAX_EPOCHS_WITHOUT_IMPROVEMENT
            if epoch.error <= self.error_goal or has_stalled:
                break
        self.system_ = best_epoch.system
        self.ridge_ = best_epoch.ridge
        self.best_epoch_ = best_number
        self.training_errors_ = np.array(training_errors)
        self.checking_errors_ = np.array(checking_errors)


def _standardize_samples(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray, scaling: ColumnScaling
) -> WeightedSamples:
    """Standardize `X`, and reduce the weight of each outlier so as to cancel its leverage."""
    X_scaled = X - scaling.center
    X_scaled /= scaling.scale
    # Each value as a multiple of twice the largest magnitude among the inliers of its feature.
    relative_magnitudes = np.abs(X_scaled)
    relative_magnitudes *= invert_or_zero(2 * np.maximum(-scaling.minimum, scaling.maximum))
    return WeightedSamples(X_scaled, Y, weights / np.maximum(relative_magnitudes.max(axis=1), 1) ** 2)
