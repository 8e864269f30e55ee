"""Adaptive neuro-fuzzy inference systems (ANFIS) for regression and classification."""

from collections.abc import Sequence
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Classifier, Cost, EstimatorMetadata, Parameter, Regressor
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_class_weights
from discerna.estimators.fuzzy.base import ANFIS_PARAMETERS, BaseANFIS
from discerna.numerics.scatter import encode_one_hot

# Least-squares outputs can be negative. They are raised to this value before they are normalized.
_MIN_PROBABILITY_SCORE = 1e-3
_FITTED_ATTRIBUTES = (
    "best_epoch_",
    "center_",
    "checking_errors_",
    "range_",
    "ridge_",
    "scale_",
    "start_",
    "system_",
    "target_mean_",
    "target_range_",
    "training_errors_",
)


@storable("estimator.anfis_regressor", fitted=_FITTED_ATTRIBUTES)
class ANFISRegressor(BaseANFIS, Regressor):
    """Sugeno fuzzy system that is trained to predict a numeric target.

    Each epoch fits the consequents of the rules by least squares, and then updates the membership
    functions by gradient descent. The inputs are standardized, so their units have no effect.

    Parameters
    ----------
    start : {"auto", "grid", "subtractive", "cmeans"}, default="auto"
        Initial rules, as in MATLAB's genfis1, genfis2 and genfis3. "auto" is the method to which the other
        given parameters belong. Without any, it is a grid of up to 32 rules, or else subtractive clustering.
    membership : {"auto", "triangle", "trapezoid", "gaussian", "bell"}, default="auto"
        Type of the membership functions. "auto" is "bell" on a grid, and "gaussian" on clusters.
    n_memberships : int, sequence of int or "auto", default="auto"
        Number of terms of all inputs, or of each input, in a grid. An input with 1 is not used in the
        premises. "auto" is 2. If `start` and `membership` are also "auto", it is increased to give at least
        five rules, and one for each class.
    radius : float or "auto", default="auto"
        Cluster radius, as a fraction of the range of each input. "auto" is 0.5, or more for many inputs.
    n_rules : int or "auto", default="auto"
        Number of clusters of c-means, or maximum number of subtractive clustering. With "auto", c-means
        starts from the centers of subtractive clustering.
    consequent : {"linear", "constant"}, default="linear"
        Form of the output of each rule.
    ridge : float or "auto", default="auto"
        Penalty on the consequents. "auto" selects it by generalized cross-validation, and 0 is the textbook
        method.
    epochs : int or "auto", default="auto"
        Maximum number of epochs. "auto" is 20, or fewer for very large data.
    step : float, default=0.05
        Initial length of a gradient step, in standard deviations.
    checking : float, default=0.0
        Fraction of the samples to hold out for early stopping. Training stops ten epochs after the best
        one, whose consequents are then refitted on all samples.
    error_goal : float, default=0.0
        Root mean squared training error at which training stops.
    learn_slopes : bool, default=False
        Whether to learn the exponents of bell functions too. Octave reads only integer exponents.
    random_state : int, default=0
        Seed of the checking samples, of c-means, and of the subsample that is clustered in large data.

    Attributes
    ----------
    training_errors_ : ndarray of shape (n_epochs,)
        Root mean squared training error of each epoch.
    checking_errors_ : ndarray of shape (n_epochs,)
        Root mean squared error of each epoch on the checking samples. Empty if there are none.
    best_epoch_ : int
        The epoch that was kept, numbered from 1.
    start_ : str
        The initialization method in use.
    ridge_ : float
        The penalty in use.

    References
    ----------
    Jang, J.-S. R. (1993). ANFIS: adaptive-network-based fuzzy inference system. IEEE Transactions on Systems,
    Man, and Cybernetics, 23(3), 665-685.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna import ANFISRegressor
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> ANFISRegressor(n_memberships=4).fit(X, np.sin(X[:, 0])).predict([[1.57]]).round(1).tolist()
    [1.0]
    """

    metadata = EstimatorMetadata(
        "ANFIS regression",
        parameters=ANFIS_PARAMETERS,
        invariances=frozenset(
            {"offset", "unit", "column units", "row order", "column order", "constant column"}
        ),
        flexibility=8,
        keeps_input_units=True,
        diagnostics="anfis",
        retained_data="rows",
    )

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._fit_system(X, y.reshape(-1, 1), np.ones(len(y)), None)

    def _encode_checking_targets(self, y_check: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        targets = np.asarray(y_check, dtype=float).reshape(-1, 1)
        if not np.isfinite(targets).all():
            raise DiscernaError("y_check contains missing or infinite values. Remove these samples.")
        return targets, np.ones(len(targets))

    def _predict(self, X: np.ndarray) -> np.ndarray:
        outputs = self._compute_outputs(X)[:, 0]
        uncovered_mask = np.isnan(outputs)
        if uncovered_mask.any():
            notify(
                "No fuzzy rule fires for some samples. Their prediction is the mean of the training targets."
            )
        return np.where(uncovered_mask, self.target_mean_, outputs)


@storable("estimator.anfis_classifier", fitted=(*_FITTED_ATTRIBUTES, "classes_"))
class ANFISClassifier(BaseANFIS, Classifier):
    """Sugeno fuzzy system that is trained to predict a class.

    By default the system has one output for each class, and the largest output wins. All classes tie if no
    rule fires. Training is as in `ANFISRegressor`.

    Parameters
    ----------
    start : {"auto", "grid", "subtractive", "cmeans"}, default="auto"
        Initial rules, as in MATLAB's genfis1, genfis2 and genfis3. "auto" is the method to which the other
        given parameters belong. Without any, it is a grid of up to 32 rules, or else subtractive clustering.
    membership : {"auto", "triangle", "trapezoid", "gaussian", "bell"}, default="auto"
        Type of the membership functions. "auto" is "bell" on a grid, and "gaussian" on clusters.
    n_memberships : int, sequence of int or "auto", default="auto"
        Number of terms of all inputs, or of each input, in a grid. An input with 1 is not used in the
        premises. "auto" is 2. If `start` and `membership` are also "auto", it is increased to give at least
        five rules, and one for each class.
    radius : float or "auto", default="auto"
        Cluster radius, as a fraction of the range of each input. "auto" is 0.5, or more for many inputs.
    n_rules : int or "auto", default="auto"
        Number of clusters of c-means, or maximum number of subtractive clustering. With "auto", c-means
        starts from the centers of subtractive clustering.
    consequent : {"linear", "constant"}, default="linear"
        Form of the output of each rule.
    ridge : float or "auto", default="auto"
        Penalty on the consequents. "auto" selects it by generalized cross-validation, and 0 is the textbook
        method.
    epochs : int or "auto", default="auto"
        Maximum number of epochs. "auto" is 10, or fewer for very large data.
    step : float, default=0.01
        Initial length of a gradient step, in standard deviations.
    checking : float, default=0.0
        Fraction of the samples to hold out for early stopping. Training stops ten epochs after the best
        one, whose consequents are then refitted on all samples.
    error_goal : float, default=0.0
        Root mean squared training error at which training stops.
    learn_slopes : bool, default=False
        Whether to learn the exponents of bell functions too. Octave reads only integer exponents.
    output : {"each_class", "rounded"}, default="each_class"
        Encoding of the classes. "rounded" trains one output on the class numbers 1, 2, ... and rounds it,
        which treats the classes as ordered.
    class_weight : "balanced" or dict, default=None
        Weight of the samples of each class, by label. "balanced" gives all classes the same total weight.
    random_state : int, default=0
        Seed of the checking samples, of c-means, and of the subsample that is clustered in large data.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    training_errors_ : ndarray of shape (n_epochs,)
        Root mean squared training error of each epoch.
    checking_errors_ : ndarray of shape (n_epochs,)
        Root mean squared error of each epoch on the checking samples. Empty if there are none.
    best_epoch_ : int
        The epoch that was kept, numbered from 1.
    start_ : str
        The initialization method in use.
    ridge_ : float
        The penalty in use.

    References
    ----------
    Jang, J.-S. R. (1993). ANFIS: adaptive-network-based fuzzy inference system. IEEE Transactions on Systems,
    Man, and Cybernetics, 23(3), 665-685.

    Examples
    --------
    >>> from discerna import ANFISClassifier
    >>> X = [[0.0], [0.5], [1.0], [5.0], [5.5], [6.0]]
    >>> ANFISClassifier().fit(X, list("aaabbb")).predict([[4.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "ANFIS",
        parameters=(
            *ANFIS_PARAMETERS,
            Parameter(
                "output", "One output for each class, or one class number.", choices=("each_class", "rounded")
            ),
            CLASS_WEIGHT,
        ),
        invariances=ANFISRegressor.metadata.invariances | {"class names"},
        flexibility=8,
        command_defaults={"class_weight": "balanced"},
        keeps_input_units=True,
        diagnostics="anfis",
        cost=Cost(seconds=0.34, overhead=0.024, samples=1.2, features=0.4, classes=0.4),
        retained_data="rows",
    )
    _default_epochs = 10
    _max_training_cost = 2e10  # in a large system, further epochs change few predicted classes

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
        step: float = 0.01,
        checking: float = 0.0,
        error_goal: float = 0.0,
        learn_slopes: bool = False,
        output: str = "each_class",
        class_weight: str | dict | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(
            start,
            membership=membership,
            n_memberships=n_memberships,
            radius=radius,
            n_rules=n_rules,
            consequent=consequent,
            ridge=ridge,
            epochs=epochs,
            step=step,
            checking=checking,
            error_goal=error_goal,
            learn_slopes=learn_slopes,
            random_state=random_state,
        )
        self.output = output
        self.class_weight = class_weight

    def encode_targets(self, y_encoded: np.ndarray) -> np.ndarray:
        """Return the outputs that the system is trained to give for each class.

        Parameters
        ----------
        y_encoded : ndarray of shape (n_samples,)
            Indices into `classes_`.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            One-hot vectors, or class numbers from 1 if `output` is "rounded".
        """
        if self.output == "rounded":
            return y_encoded[:, None] + 1.0
        return encode_one_hot(y_encoded, len(self.classes_))

    @override
    def convert_to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        positive_scores = np.maximum(scores, _MIN_PROBABILITY_SCORE)
        return positive_scores / positive_scores.sum(axis=-1, keepdims=True)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        weights = compute_class_weights(self, y_encoded)[y_encoded]
        self._fit_system(X, self.encode_targets(y_encoded), weights, y_encoded)

    def _encode_checking_targets(self, y_check: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        labels = np.ravel(y_check)
        matches = labels[:, None] == self.classes_
        unknown_labels = labels[~matches.any(axis=1)]
        if len(unknown_labels):
            raise DiscernaError(f"y_check contains a class that is not in y: {unknown_labels[0]}.")
        y_encoded = matches.argmax(axis=1)
        return self.encode_targets(y_encoded), compute_class_weights(self, y_encoded)[y_encoded]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        scores = self._compute_outputs(X)
        if self.output == "rounded":
            n_classes = len(self.classes_)
            # The small offset rounds an exact half up.
            scores = 1 - np.abs(np.clip(scores + 1e-12, 1, n_classes) - np.arange(1, n_classes + 1))
        return np.nan_to_num(scores)
