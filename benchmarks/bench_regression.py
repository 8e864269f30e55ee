"""The speed of PLS regression and of the search of `regress`, and the accuracy of its models.

python benchmarks/run.py regression             the speed beside ikpls and GridSearchCV
python benchmarks/bench_regression.py [NAME ...]  the error and the coverage on the fixed folds of real tables
"""

import contextlib
import io
import sys
import time
import warnings

import numpy as np
import pandas as pd
from datasets import DATA_DIRECTORY
from scipy.spatial.distance import pdist
from sklearn import cross_decomposition, kernel_ridge, linear_model
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from timing import Measurement, measure_time

import discerna
from discerna.core.dataset import make_dataset
from discerna.core.pipeline import fit_steps
from discerna.model_selection.search.regression import run_regression_search
from discerna.model_selection.search.settings import SearchSettings

TUNED_PLS_ERRORS = {
    "corn_protein": 0.054,
    "peach_brix": 2.27,
    "soil_carbon": 1.01,
    "wheat_kernel_protein": 0.56,
}
"""The RMSE of PLS on the same folds, with up to 25 components and five preprocessings tuned in 5 folds."""


def simulate_spectra(n_samples, n_features, seed=0):
    """Simulate mixtures of ten components with scatter and noise. The target is one concentration."""
    rng = np.random.default_rng(seed)
    centers, widths = rng.uniform(size=(10, 4, 1)), rng.uniform(0.02, 0.1, size=(10, 4, 1))
    pure_spectra = np.exp(-(((np.linspace(0, 1, n_features) - centers) / widths) ** 2)).sum(axis=1)
    concentrations = rng.gamma(8, 1 / 8, size=(n_samples, 10))
    X = concentrations @ pure_spectra * rng.normal(1, 0.05, size=(n_samples, 1))
    X += rng.normal(0, 0.1, size=(n_samples, 1)) + rng.normal(0, 0.005, size=X.shape)
    return X, concentrations[:, 0] + rng.normal(0, 0.03, size=n_samples)


def measure_pls():
    from ikpls.fast_cross_validation.numpy import PLS

    X, y = simulate_spectra(400, 2000)
    grid = {"n_components": range(1, 21)}
    our_time, path = measure_time(lambda: discerna.held_out(discerna.PLSRegression(), X, y, cv=10, grid=grid))
    fold_indices = path.splits.fold_indices[0]

    def run_peer(algorithm):
        peer = PLS(algorithm=algorithm, scale_X=False, scale_Y=False)
        with contextlib.redirect_stdout(io.StringIO()):
            outputs = peer.cross_validate(
                X, y, 20, fold_indices, lambda _, predicted: predicted[..., 0].T, n_jobs=1, verbose=0
            )
        predictions = np.empty((len(y), 20))
        for fold, values in outputs.items():
            predictions[fold_indices == fold] = values
        return predictions

    runs = [measure_time(lambda: run_peer(algorithm)) for algorithm in (1, 2)]
    peer_time, expected = min(runs, key=lambda run: run[0])
    yield Measurement(
        "PLS regression, 400 x 2,000, 1 to 20 components, 10 folds",
        "ikpls",
        peer_time,
        our_time,
        results_match=np.allclose(path.predictions, expected, rtol=0, atol=1e-8),
    )


def build_peer_grid(X, ranking):
    """Translate the candidates to scikit-learn. Their relative parameters are converted on all samples."""
    grid = []
    for spec in ranking.plan.specs:
        (parameter_grid,) = spec.grids
        steps = [clone(step) for step in parameter_grid.steps[1:]]  # the first one imputes
        X_transformed = fit_steps(clone(steps), X)
        squared_distances = pdist(X_transformed, "sqeuclidean")
        methods = []
        for point in parameter_grid.points:
            if spec.name == "pls":
                methods.append(cross_decomposition.PLSRegression(point["n_components"], scale=False))
            elif spec.name == "ridge":
                methods.append(linear_model.Ridge(point["ridge"] * X_transformed.var(axis=0).sum()))
            else:  # scikit-learn has no exponential kernel, so a Gaussian one of that width is timed
                gamma = 0.5 / point["width"] ** 2 / np.median(squared_distances)
                alpha = point["ridge"] * (1 - np.exp(-gamma * squared_distances).mean())
                regressor = kernel_ridge.KernelRidge(alpha, kernel="rbf", gamma=gamma)
                methods.append(TransformedTargetRegressor(regressor, transformer=StandardScaler()))
        preprocessing = Pipeline([(str(index), step) for index, step in enumerate(steps)]) if steps else None
        grid.append({"preprocessing": [preprocessing], "method": methods})
    return grid


def measure_search():
    X, y = simulate_spectra(200, 300)
    data = make_dataset(X, target=y)
    our_time, ranking = measure_time(lambda: run_regression_search(data, SearchSettings(average=True)))
    peer = GridSearchCV(
        Pipeline([("preprocessing", None), ("method", linear_model.Ridge())]),
        build_peer_grid(X, ranking),
        scoring="neg_mean_squared_error",
        cv=PredefinedSplit(ranking.plan.splits.fold_indices[0]),
        refit=False,
    )
    peer_time, _ = measure_time(lambda: peer.fit(X, y), repeats=1)
    yield Measurement(
        f"Nested search of {len(ranking.candidates)} regressions, 200 x 300",
        "GridSearchCV, not nested",
        peer_time,
        our_time,
        results_match=np.isclose(
            ranking.losses.min() * y.var(), -peer.cv_results_["mean_test_score"].max(), rtol=0.1
        ),
    )


def run_benchmarks():
    yield from measure_pls()
    yield from measure_search()


def evaluate_table(name):
    """Run `regress` without each fixed fold, and return the figures of the pooled test predictions."""
    table = pd.read_parquet(DATA_DIRECTORY / "suite" / f"reg_{name}.parquet")
    X = table.drop(columns=["fold", "response", "split"], errors="ignore")
    outputs, estimates, start = [], [], time.process_time()
    for _, test in table.groupby("fold"):
        result = discerna.regress(X.drop(test.index), table["response"].drop(test.index))
        outputs.append(result.model.predict(X.loc[test.index]).assign(measured=test["response"].to_numpy()))
        estimates.append(result.estimate["rmse"])
    output = pd.concat(outputs)
    rmse = np.sqrt(np.mean((output["prediction"] - output["measured"]) ** 2))
    return {
        "RMSE": rmse,
        "Ratio to PLS": rmse / TUNED_PLS_ERRORS[name],
        "Its own estimate": np.mean(estimates),
        "Coverage": output["measured"].between(output["lower"], output["upper"]).mean(),
        "Foreign": (output["status"] == "foreign").mean(),
        "CPU seconds": (time.process_time() - start) / len(outputs),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", discerna.Notice)
    results = pd.DataFrame({name: evaluate_table(name) for name in sys.argv[1:] or TUNED_PLS_ERRORS}).T
    print(results.round(3).to_string())
    print(f"Geometric mean of the ratios: {np.exp(np.log(results['Ratio to PLS']).mean()):.3f}")
