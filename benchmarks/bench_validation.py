"""Fits, validation, permutations and single predictions beside MASS, scikit-learn and ikpls."""

import contextlib
import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from datasets import simulate_classes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Measurement, measure_time, print_measurements

import discerna
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.permutation import permute_labels, run_permutation_test
from discerna.model_selection.splits import make_splits

R_SCRIPT = """
X <- matrix(readBin("X", "double", 5e6), ncol = 50, byrow = TRUE)
y <- factor(readBin("y", "double", 1e5))
seconds <- sum(system.time(fit <- MASS::lda(X, y, CV = TRUE))[1:2])
writeBin(c(seconds, as.double(max.col(fit$posterior, "first")) - 1), "out")
"""


def measure_gaussian_rules():
    X, y = simulate_classes(100_000, 50, 5, separation=1.5)
    leave_one_out_time, predictions = measure_time(
        lambda: discerna.held_out(discerna.LDA(priors="equal"), X, y).predictions[:, 0]
    )
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as directory:
            X.tofile(Path(directory, "X"))
            y.astype(float).tofile(Path(directory, "y"))
            subprocess.run(["Rscript", "-e", R_SCRIPT], cwd=directory, check=True)
            output = np.fromfile(Path(directory, "out"))
        yield Measurement(
            "LDA leave-one-out, 100,000 x 50",
            "R MASS",
            output[0],
            leave_one_out_time,
            results_match=(output[1:] == predictions).all(),
        )
    peers = {"LDA": LinearDiscriminantAnalysis(solver="lsqr"), "QDA": QuadraticDiscriminantAnalysis()}
    for name, peer in peers.items():
        peer_time, _ = measure_time(lambda: peer.fit(X, y))
        fit_time, model = measure_time(lambda: getattr(discerna, name)().fit(X, y))
        # scikit-learn divides the scatter by n, not n - K, which moves the few rows on a boundary.
        results_match = np.mean(model.predict(X) == peer.predict(X)) > 0.9999
        if name == "LDA":
            yield Measurement(
                "LDA leave-one-out, 100,000 x 50",
                "one scikit-learn fit",
                peer_time,
                leave_one_out_time,
                results_match=results_match,
            )
        yield Measurement(
            f"{name} fit, 100,000 x 50",
            "scikit-learn",
            peer_time,
            fit_time,
            results_match=results_match,
        )


def cross_validate_ikpls(X, y, fold_indices, n_components):
    """Return the predicted classes of ikpls, of shape (n_samples, n_components)."""
    from ikpls.fast_cross_validation.numpy import PLS

    with contextlib.redirect_stdout(io.StringIO()):
        output = PLS(algorithm=1, scale_X=False, scale_Y=False).cross_validate(
            X,
            np.eye(y.max() + 1)[y],
            n_components,
            fold_indices,
            lambda _, fitted: fitted.argmax(axis=2),
            n_jobs=1,
            verbose=0,
        )
    decisions = np.empty((len(y), n_components), dtype=int)
    for fold, fold_decisions in output.items():
        decisions[fold_indices == fold] = fold_decisions.T
    return decisions


def measure_pls():
    for cv, n_samples in ((10, 400), ("loo", 100)):
        X, y = simulate_classes(n_samples, 2000)
        grid = {"n_components": range(1, 21)}
        our_time, validation = measure_time(
            lambda: discerna.held_out(discerna.PLSDA(), X, y, cv=cv, grid=grid), repeats=20
        )
        peer_time, expected = measure_time(
            lambda: cross_validate_ikpls(X, y, validation.splits.fold_indices[0], 20)
        )
        scheme = "leave-one-out" if cv == "loo" else "10 folds"
        title = f"PLS-DA, {n_samples} x 2,000, 1 to 20 components, {scheme}"
        yield Measurement(
            title,
            "ikpls",
            peer_time,
            our_time,
            results_match=(expected == validation.predictions).all(),
        )


def measure_permutations():
    X, y = simulate_classes(120, 570, 4)
    splits = make_splits(10, y)
    group_indices = np.arange(len(y))
    grid = ParameterGrid((), discerna.PLSDA(), [{"n_components": count} for count in range(1, 11)])
    our_time, result = measure_time(
        lambda: run_permutation_test([grid], X, y, group_indices, splits, n_permutations=200, seed=0)
    )
    _, *permuted_labels = permute_labels(y, group_indices, splits.fold_indices[0], n_permutations=200, seed=0)

    def run_peer():
        return [
            (cross_validate_ikpls(X, labels, splits.fold_indices[0], 10) == labels[:, None])
            .mean(axis=0)
            .max()
            for labels in permuted_labels
        ]

    peer_time, accuracies = measure_time(run_peer, repeats=1)
    title = "200 permutations of 10-fold PLS-DA, 120 x 570"
    yield Measurement(
        title,
        "a loop over ikpls",
        peer_time,
        our_time,
        results_match=np.allclose(accuracies, result.permuted_scores),
    )


def measure_predictions():
    data = discerna.read("example:wine")
    model = discerna.fit(data, preprocess="autoscale", set="shrinkage=0").model
    peer = make_pipeline(SimpleImputer(), StandardScaler(), LinearDiscriminantAnalysis(priors=[1 / 3] * 3))
    peer.fit(data.X, data.y)
    single_rows = data.X[:, None]
    peer_time, expected = measure_time(lambda: [peer.predict_proba(row).argmax() for row in single_rows])

    def get_closest_class(verdicts):
        return list(map(str, data.classes)).index(str(verdicts["closest"].item()))

    for title, predict, get_class in (
        ("probabilities of one row", model.compute_probabilities, np.argmax),
        ("verdict of one row, with typicality, as a table", model.predict, get_closest_class),
    ):
        our_time, outputs = measure_time(lambda: [predict(row) for row in single_rows])
        results_match = np.array_equal([get_class(output) for output in outputs], expected)
        yield Measurement(
            f"Saved model: {title}",
            "scikit-learn pipeline",
            1e3 * peer_time / len(data),
            1e3 * our_time / len(data),
            results_match=results_match,
            unit="ms",
        )


def run_benchmarks():
    for measure in (measure_gaussian_rules, measure_pls, measure_permutations, measure_predictions):
        yield from measure()


if __name__ == "__main__":
    print_measurements(run_benchmarks())
