"""The data that the benchmarks run on.

The real tables are not distributed. They are read from the directory that DISCERNA_DATA names.
"""

import os
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

import discerna

DATA_DIRECTORY = Path(
    os.environ.get("DISCERNA_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
)
REAL_DATASETS = {
    "wine": ("wine/wine.data", {"label": 1}),
    "glass": ("glass/glass.data", {"label": 11}),
    "seeds": ("seeds/seeds_dataset.txt", {"label": 8}),
    "olive oil": ("olive_oil/FTIR_Spectra_olive_oils.csv", {"label": 3, "group": 1}),
    "milk powder": ("milk_powder/milk-powder.csv", {"label": "labels"}),
    "mice": (
        "mice_protein/Data_Cortex_Nuclear.xls",
        {"sheet": "Hoja1", "label": "class", "group_pattern": "(.*)_"},
    ),
    "gastric": (
        "gastric_nmr/GastricCancer_NMR.xlsx",
        {"sheet": "Data", "label": "Class", "exclude_classes": "QC"},
    ),
}


def load_real_datasets(*names):
    """Yield the named real datasets, or all of them, skipping those that are absent."""
    for name in names or REAL_DATASETS:
        path, options = REAL_DATASETS[name]
        if (DATA_DIRECTORY / path).exists():
            yield name, discerna.read(DATA_DIRECTORY / path, **options)


def make_outer_folds(data, seed=1):
    """Return five pairs of training and test sets, with replicates kept together."""
    groups = np.arange(len(data)) if data.groups is None else data.groups
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(data.X, data.y.astype(str), groups)
    return [(data.take(train), data.take(test)) for train, test in folds]


def simulate_classes(n_samples, n_features, n_classes=3, seed=0, separation=3.0, proportions=None):
    """Simulate normal classes with five shared factors. `separation` is the typical norm of a class mean."""
    rng = np.random.default_rng(seed)
    y = (
        rng.permutation(np.arange(n_samples) % n_classes)
        if proportions is None
        else rng.choice(n_classes, n_samples, p=proportions)
    )
    X = rng.standard_normal((n_samples, n_features))
    loadings = rng.normal(size=(5, n_features))
    means = rng.normal(size=(n_classes, n_features)) * separation / n_features**0.5
    for start in range(0, n_samples, 4096):
        block = slice(start, start + 4096)
        X[block] += rng.normal(size=(len(X[block]), 5)) @ loadings + means[y[block]]
    return X, y
