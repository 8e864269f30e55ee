"""A multilayer perceptron with one hidden layer."""

from typing import override

import numpy as np
from sklearn.utils import check_random_state
lazy from scipy.optimize import minimize

from discerna.core.base import Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.core.storable import storable
from discerna.estimators.class_weight import CLASS_WEIGHT, compute_class_weights
from discerna.numerics.gram import compute_span_coordinates
from discerna.numerics.standardization import compute_robust_scaling
from discerna.numerics.threads import split_into_blocks

_LOSS_TOLERANCE = 1e-7
"""Training stops at a smaller decrease of the loss, which is the rounding error of float32."""
_GRADIENT_TOLERANCE = 1e-4
_MIN_LOGIT = -30.0
"""The lower bound of a logit relative to the largest. Subnormal probabilities would slow the products."""
_MAX_INPUT = 1e6
"""Standardized outliers are clipped here in training, so that their gradients stay finite."""
_MAX_BLOCK_ELEMENTS = 2**16
_MIN_BLOCK_SAMPLES = 256


@storable("estimator.mlp", fitted=("center_", "classes_", "coefs_", "intercepts_", "n_iter_", "scale_"))
class MLP(WeightedFitClassifier):
    """Neural network with one hidden layer of tanh units, on standardized features.

    Parameters
    ----------
    n_hidden : int, default=16
        Number of hidden units.
    alpha : float, default=0.1
        Strength of the L2 penalty on the weights.
    max_iter : int, default=100
        Maximum number of L-BFGS iterations. Stopping there also regularizes the weights.
    class_weight : "balanced" or dict, default=None
        Factor, by label, on the predicted probability of each class. "balanced" divides by the class
        proportions, which corresponds to equal priors.
    random_state : int, default=0
        Seed of the initial weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    coefs_ : list of ndarray
        Weight matrices of the hidden layer and of the output layer.
    intercepts_ : list of ndarray
        Bias vectors of the hidden layer and of the output layer.
    n_iter_ : int
        Number of iterations run.

    References
    ----------
    Rumelhart, D. E., Hinton, G. E. and Williams, R. J. (1986). Learning representations by back-propagating
    errors. Nature, 323, 533-536.

    Examples
    --------
    >>> from discerna import MLP
    >>> MLP().fit([[0.0], [1.0], [5.0], [6.0]], list("aabb")).predict([[4.5]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "Multilayer network",
        parameters=(
            Parameter("n_hidden", "The number of hidden units.", int, minimum=1, maximum=1000),
            Parameter("alpha", "The L2 penalty on the weights.", float, minimum=0),
            Parameter("max_iter", "The maximum number of iterations.", int, minimum=1),
            CLASS_WEIGHT,
        ),
        complexity_parameter="alpha",
        flexibility=9,
        command_defaults={"class_weight": "balanced"},
        cost=Cost(seconds=0.12, overhead=0.021, samples=0.6, features=0.4, classes=0.3, linear_above=5000),
    )

    def __init__(
        self,
        n_hidden: int = 16,
        *,
        alpha: float = 0.1,
        max_iter: int = 100,
        class_weight: str | dict | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.random_state = random_state

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        return [{"alpha": alpha} for alpha in (1.0, 0.1, 0.01)]

    @override
    def is_scale_invariant(self) -> bool:
        return True

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        scaling = compute_robust_scaling(X, y_encoded)
        self.center_ = scaling.center
        self.scale_ = scaling.scale
        X_scaled = np.clip((X - self.center_) / self.scale_, -_MAX_INPUT, _MAX_INPUT)
        n_outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        rng = check_random_state(self.random_state)
        hidden = _draw_layer(X.shape[1], self.n_hidden, rng)
        output = _draw_layer(self.n_hidden, n_outputs, rng)
        basis = None
        if X.shape[1] > len(X):  # Weights outside the span of the samples only add to the penalty.
            basis, X_scaled = compute_span_coordinates(X_scaled)
            hidden = np.vstack([basis.T @ hidden[:-1], hidden[-1]])
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        hidden, output, self.n_iter_ = _train_layers(
            X_scaled, y_encoded, weights, hidden, output, self.alpha, self.max_iter
        )
        self.coefs_ = [hidden[:-1] if basis is None else basis @ hidden[:-1], output[:-1]]
        self.intercepts_ = [hidden[-1], output[-1]]
        log_weights = np.log(
            np.maximum(compute_class_weights(self, y_encoded, sample_weight), 1e-300)
        )  # Avoids log(0).
        # A network for two classes has one output, the log odds.
        self.intercepts_[1] += log_weights if len(log_weights) > 2 else log_weights[1] - log_weights[0]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        hidden = np.tanh((X - self.center_) / self.scale_ @ self.coefs_[0] + self.intercepts_[0])
        scores = hidden @ self.coefs_[1] + self.intercepts_[1]
        return scores if scores.shape[1] > 1 else np.hstack([-scores, scores]) / 2


def _draw_layer(n_inputs: int, n_units: int, rng: np.random.RandomState) -> np.ndarray:
    """Draw the initial weights (n_inputs + 1, n_units) of Glorot and Bengio (2010). The biases come last."""
    bound = np.sqrt(6 / (n_inputs + n_units))
    return rng.uniform(-bound, bound, (n_inputs + 1, n_units))


def _train_layers(
    X: np.ndarray,
    y_encoded: np.ndarray,
    sample_weight: np.ndarray,
    hidden: np.ndarray,
    output: np.ndarray,
    alpha: float,
    max_iter: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Minimize ``(sum_i w_i cross_entropy_i + alpha |weights|^2 / 2) / sum_i w_i`` from the given layers.

    Return the layers, in the layout of `_draw_layer`, and the number of iterations. Biases have no penalty.
    """
    total_weight = sample_weight.sum()
    inputs = np.vstack([X.T, np.ones(len(X))], dtype=np.float32)
    weights = (sample_weight / total_weight).astype(np.float32)
    n_units = hidden.shape[1] + output.shape[1]
    blocks = split_into_blocks(len(X), n_units, max(_MAX_BLOCK_ELEMENTS, _MIN_BLOCK_SAMPLES * n_units))

    def split_layers(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden_values, output_values = parameters[: hidden.size], parameters[hidden.size :]
        return hidden_values.reshape(hidden.shape), output_values.reshape(output.shape)

    penalties = np.full(hidden.size + output.size, alpha / total_weight)
    for layer_penalties in split_layers(penalties):
        layer_penalties[-1] = 0

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = penalties * parameters
        loss = gradient @ parameters / 2
        layers, gradients = split_layers(parameters.astype(np.float32)), split_layers(gradient)
        for block in blocks:
            loss += _backpropagate_block(
                inputs[:, block], y_encoded[block], weights[block], layers, gradients
            )
        return loss, gradient

    options = {"maxiter": max_iter, "ftol": _LOSS_TOLERANCE, "gtol": _GRADIENT_TOLERANCE}
    result = minimize(compute_loss, np.append(hidden, output), method="L-BFGS-B", jac=True, options=options)
    return *split_layers(result.x), result.nit


def _backpropagate_block(
    inputs: np.ndarray,
    y_encoded: np.ndarray,
    weights: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray],
    gradients: tuple[np.ndarray, np.ndarray],
) -> float:
    """Return the weighted cross-entropy of `inputs` (n_inputs + 1, n_samples), and add to its `gradients`."""
    (hidden, output), (hidden_gradient, output_gradient) = layers, gradients
    n_samples, n_outputs = len(y_encoded), output.shape[1]
    activations = np.ones((len(output), n_samples), np.float32)
    np.tanh(hidden.T @ inputs, out=activations[:-1])
    logits = np.zeros((max(n_outputs, 2), n_samples), np.float32)  # The first of two classes keeps 0.
    np.matmul(output.T, activations, out=logits[-n_outputs:])
    logits -= logits.max(axis=0)
    true_indices = y_encoded * np.intp(n_samples) + np.arange(n_samples)
    true_logits = logits.take(true_indices)
    errors = np.exp(logits.clip(_MIN_LOGIT, 0, out=logits), out=logits)
    totals = errors.sum(axis=0)
    errors *= weights / totals
    errors.ravel()[true_indices] -= weights
    output_gradient += activations @ errors[-n_outputs:].T
    hidden_errors = np.dot(output[:-1], errors[-n_outputs:])
    hidden_errors *= 1 - np.square(activations[:-1])
    hidden_gradient += inputs @ hidden_errors.T
    return float((weights * (np.log(totals) - true_logits)).sum(dtype=float))
