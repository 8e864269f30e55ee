"""A small model of every method. Run this file to add the missing fixtures of the current format.

Existing fixtures are never rewritten: they represent the files that users have saved.
"""

from pathlib import Path

import numpy as np
from support import REFERENCE

import discerna
from discerna.core.base import Classifier
from discerna.estimators.registry import get_method_classes
from discerna.models.archive_format import MODEL_FORMAT

FIXTURE_DIRECTORY = Path(__file__).parent / "persistence" / "fixtures"
CURRENT_FIXTURE_DIRECTORY = FIXTURE_DIRECTORY / f"format-{MODEL_FORMAT.version}"
ANALYSES = {
    **{
        name: ("fit", {"method": name, "folds": 3, "preprocess": "autoscale"})
        for name in get_method_classes(Classifier)
    },
    "simca": ("authenticate", {"method": "simca"}),
    "class-ensemble": ("authenticate", {}),
    "nadaraya-watson": ("regress", {"method": "nadaraya-watson"}),
    **{name: ("regress", {"method": name, "average": False}) for name in ("pls", "ridge")},
    **{f"{name}-regression": ("regress", {"method": name}) for name in ("kernel", "forest")},
    "anfis-regression": ("regress", {"method": "anfis"}),
    "pca": ("pca", {}),
    "factor": ("factor", {"factors": 2, "rotation": "promax"}),
    **{name: ("cluster", {"method": name}) for name in ("kmeans", "fuzzy", "dbscan", "agglomerative")},
    "discriminant": ("discriminant", {"select": 3}),
    "costs": (
        "compare",
        {"methods": "lda,kernel,knn", "costs": [[0, 1, 1], [5, 0, 1], [1, 1, 0]], "priors": "1,2,3"},
    ),
    "column-steps": ("fit", {"preprocess": "polar,centre,log,pareto,ranks,relevance,whiten"}),
    "omics-steps": ("fit", {"preprocess": "knn,pqn,log2,autoscale", "folds": 3}),
    "spectral-panel": ("biomarkers", {}),
    "selection": ("fit", {"select": 2}),
    "on-factors": ("fit", {"spaces": "factor"}),
    "spectral-steps": ("fit", {"preprocess": "cut:1-3,baseline,detrend,msc,normalise,snv,d1"}),
    "spectral-transfer": ("transfer", {}),
    "fis": ("load", {}),
}


def make_samples(name):
    """Return `X_train`, `y_train` and `X_new`, whose last two samples are incomplete and an outlier."""
    rng = np.random.RandomState(0)  # NumPy guarantees that this stream never changes
    y = np.arange(54) % 3
    X = (
        10
        + rng.normal(size=(54, 2)) @ rng.normal(size=(2, 6))
        + rng.normal(size=(54, 6))
        + 1.5 * rng.normal(size=(3, 6))[y]
    )
    if name.startswith("spectral"):
        peaks = np.exp(-(((np.arange(40) - np.linspace(5, 35, 6)[:, None]) / 5) ** 2))
        X = X @ peaks + 0.01 * rng.normal(size=(54, 40))
    X[-2, 4] = np.nan
    X[-1] *= 5
    if name == "fis":
        X = X[:, 3:5] / [2.5, 7]
    return X[:48], y[:48], X[48:]


def make_model(name):
    command, options = ANALYSES[name]
    if command == "load":
        return discerna.load(REFERENCE / "sugeno.fis")
    X, y_encoded, _ = make_samples(name)
    if command == "transfer":
        model = discerna.fit(X, y_encoded, preprocess="none", folds=3).model
        return discerna.transfer(model, X[:6], X[:6] + 0.05 * np.gradient(X[:6], axis=1)).model
    y = X[:, 0] + y_encoded if command == "regress" else np.array(list("abc"))[y_encoded]
    return getattr(discerna, command)(X, y, **options).model


if __name__ == "__main__":
    CURRENT_FIXTURE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name in ANALYSES:
        path = CURRENT_FIXTURE_DIRECTORY / f"{name}.discerna"
        if not path.exists():
            model = make_model(name)
            model.save(path)
            model.predict(make_samples(name)[2]).to_csv(path.with_suffix(".csv"), index=False)
