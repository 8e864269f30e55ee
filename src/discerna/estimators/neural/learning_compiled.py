"""The online learning rules of the perceptron and of the competitive layer."""

import numpy as np

from discerna.numerics.compilation import compile_kernel

# Weight of the latest sample in the exponential moving average of each neuron's win rate.
_WIN_RATE_SMOOTHING = 0.001
# Keeps the win rate of an idle neuron from becoming zero, by which the bias would divide.
_MIN_WIN_RATE = 1e-300


@compile_kernel(fastmath={"reassoc", "contract"})
def run_perceptron_passes(
    X: np.ndarray, positive_mask: np.ndarray, weights: np.ndarray, weight_sums: np.ndarray, max_passes: int
) -> np.ndarray:
    """Apply ``w += (target - prediction) x`` to each sample in turn, until a pass makes no mistake.

    `weights` (n_features + 1,) ends with the bias. `weight_sums` accumulates its value after each sample.
    Both are updated in place. Return the number of mistakes in each pass.
    """
    n_features = X.shape[1]
    mistake_counts = np.zeros(max_passes, dtype=np.int64)
    for pass_index in range(max_passes):
        n_unchanged = 0  # The number of samples for which `weights` is still to be added to `weight_sums`.
        for sample in range(len(X)):
            activation = weights[n_features]
            for j in range(n_features):
                activation += weights[j] * X[sample, j]
            if (activation >= 0) != positive_mask[sample]:
                sign = 1.0 if positive_mask[sample] else -1.0
                for j in range(n_features):
                    weight_sums[j] += n_unchanged * weights[j]
                    weights[j] += sign * X[sample, j]
                weight_sums[n_features] += n_unchanged * weights[n_features]
                weights[n_features] += sign
                mistake_counts[pass_index] += 1
                n_unchanged = 0
            n_unchanged += 1
        weight_sums += n_unchanged * weights
        if mistake_counts[pass_index] == 0:
            return mistake_counts[: pass_index + 1]
    return mistake_counts


@compile_kernel(fastmath={"reassoc", "contract"})
def run_competitive_pass(
    X: np.ndarray,
    sample_order: np.ndarray,
    neurons: np.ndarray,
    win_rates: np.ndarray,
    learning_rate: float,
    conscience: float,
) -> float:
    """Move the winning neuron towards each sample in turn, and return the mean distance to the nearest one.

    The winner maximizes ``conscience * e / win_rate - distance``. `neurons` (n_neurons, n_features) and
    `win_rates` (n_neurons,) are updated in place.
    """
    total_distance = 0.0
    for sample in sample_order:
        winner, max_activation, min_distance = 0, 0.0, 0.0
        for neuron in range(len(neurons)):
            squared_distance = 0.0
            for j in range(X.shape[1]):
                squared_distance += (X[sample, j] - neurons[neuron, j]) ** 2
            distance = np.sqrt(squared_distance)
            activation = conscience * np.e / win_rates[neuron] - distance
            if neuron == 0 or activation > max_activation:
                winner, max_activation = neuron, activation
            if neuron == 0 or distance < min_distance:
                min_distance = distance
            win_rates[neuron] = max((1 - _WIN_RATE_SMOOTHING) * win_rates[neuron], _MIN_WIN_RATE)
        win_rates[winner] += _WIN_RATE_SMOOTHING
        for j in range(X.shape[1]):
            neurons[winner, j] += learning_rate * (X[sample, j] - neurons[winner, j])
        total_distance += min_distance
    return total_distance / len(sample_order)
