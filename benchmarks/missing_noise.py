"""The headline accuracy on noise with missing cells, which must be that of guessing.

Run as `python benchmarks/missing_noise.py`.
"""

import numpy as np

import discerna
from discerna.commands.common.missing_patterns import find_class_dependent_features
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices

FIT_COUNT = 40
SCREEN_COUNT = 2000
DESIGNS = {
    "20 x 200 amounts": (20, 200, None),
    "40 x 200 amounts, max_missing=20": (40, 200, 20),
    "40 x 12": (40, 12, None),
}


def simulate_table(seed: int, n_samples: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return noise in which a third of the features lack 10% to 70% of their values, and two classes."""
    rng = np.random.default_rng(seed)
    rates = np.where(np.arange(n_features) % 3, 0, rng.uniform(0.1, 0.7, n_features))
    X = rng.lognormal(size=(n_samples, n_features))
    return np.where(rng.random(X.shape) < rates, np.nan, X), np.arange(n_samples) % 2


def measure_design(name: str, n_samples: int, n_features: int, max_missing: int | None) -> None:
    """Print the mean accuracy, and how often the one test that reads the labels selects a feature."""
    selected_count = 0
    for seed in range(SCREEN_COUNT):
        X, y = simulate_table(seed, n_samples, n_features)
        selected_count += find_class_dependent_features(make_dataset(X, y), np.isnan(X)).any()
    estimates = [
        discerna.fit(
            *simulate_table(seed, n_samples, n_features),
            method="prototype",
            preprocess="log,relevance",
            folds=5,
            repeats=1,
            max_missing=max_missing,
        ).estimate
        for seed in range(FIT_COUNT)
    ]
    accuracies = [estimate["balanced_accuracy"] for estimate in estimates]
    print(
        f"{name}: {np.mean(accuracies):.1%} +- {np.std(accuracies) / np.sqrt(FIT_COUNT):.1%}, better than "
        f"chance in {sum(estimate['better_than_chance'] for estimate in estimates)} of {FIT_COUNT}, "
        f"selected by label in {selected_count} of {SCREEN_COUNT}"
    )


if __name__ == "__main__":
    with collect_notices():
        for design_name, design in DESIGNS.items():
            measure_design(design_name, *design)
