"""Balanced accuracy of `compare` and of sklearn_search.py on outer test folds.

python benchmarks/accuracy.py [SEED OF THE OUTER FOLDS]
"""

import sys
import warnings

import numpy as np
import sklearn_search
from datasets import load_real_datasets, make_outer_folds

import discerna
from discerna.core.dataset import make_dataset
from discerna.model_selection.metrics import compute_balanced_weights, compute_brier_score


def load_bundled_datasets():
    for name in ("iris", "breast_cancer", "digits"):
        yield name, discerna.read(f"example:{name}")
    diabetes = discerna.read("example:diabetes")
    yield (
        "diabetes, in thirds",
        make_dataset(diabetes.X, np.digitize(diabetes.target, np.quantile(diabetes.target, [1 / 3, 2 / 3]))),
    )


def measure_accuracy(data, seed):
    """Return the baseline's accuracy and ours, and our mean estimate, confidence and Brier score."""
    y_encoded, baseline_correct, probabilities, estimates = [], [], [], []
    for train, test in make_outer_folds(data, seed):
        result = discerna.compare(train)
        y_encoded.append(np.array([data.classes.tolist().index(label) for label in test.y]))
        baseline_correct.append(
            sklearn_search.run_search(train.X, train.y.astype(str), train.groups).predict(test.X)
            == test.y.astype(str)
        )
        probabilities.append(result.model.compute_probabilities(test.X))
        estimates.append(result.estimate["balanced_accuracy"])
    y_encoded, baseline_correct, probabilities = map(
        np.concatenate, (y_encoded, baseline_correct, probabilities)
    )
    weights = compute_balanced_weights(y_encoded)
    accuracy = weights @ (probabilities.argmax(axis=1) == y_encoded)
    return (
        weights @ baseline_correct,
        accuracy,
        np.mean(estimates),
        weights @ probabilities.max(axis=1),
        compute_brier_score(probabilities, y_encoded),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "| Table | Baseline | `compare` | Its headline | Its stated probability | Brier score |\n"
        + "|---" * 6
        + "|"
    )
    for title, datasets in (("real", load_real_datasets()), ("bundled", load_bundled_datasets())):
        measurements = []
        for name, data in datasets:
            measurements.append(measure_accuracy(data, int(sys.argv[1]) if sys.argv[1:] else 1))
            print(
                f"| {name} | " + " | ".join(f"{value:.3f}" for value in measurements[-1]) + " |", flush=True
            )
        if measurements:
            mean = np.mean(measurements, axis=0)
            error_reduction = 1 - (1 - mean[1]) / (1 - mean[0])
            print(
                f"| **Mean of the {title} tables: {error_reduction:.0%} fewer errors** | "
                + " | ".join(f"{value:.3f}" for value in mean)
                + " |"
            )
