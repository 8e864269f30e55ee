"""`compare` beside sklearn_search.py: the search alone on the same candidates, and the whole commands."""

import json
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn_search
from datasets import load_real_datasets, simulate_classes
from scipy.ndimage import gaussian_filter1d
from timing import Measurement, measure_peak_memory, measure_time, print_measurements

import discerna
from discerna import KNN, LDA, PCA, PLSDA, QDA, SVM
from discerna.core.pipeline import FittedPipeline
from discerna.model_selection.engine import cross_validate_grids
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.splits import make_splits
from discerna.preprocessing import SNV, Autoscale, FillGaps, SavitzkyGolay

BENCHMARK_DIRECTORY = Path(__file__).parent
SCALING_SHAPES = [
    *[((n_samples, 30), (10 * n_samples, 30)) for n_samples in (30, 300, 3000)],
    *[((300, n_features), (300, 10 * n_features)) for n_features in (30, 300)],
    ((100, 1000), (1000, 1000)),
]


def make_baseline_candidates(X):
    """Return the baseline's candidates, in its order, and the number of preprocessing chains.

    Its two LDAs on the variables have no exact equivalent here (a pseudo-inverse, and Ledoit-Wolf
    shrinkage for each class), so two shrunk ones do the same work and are left out of the check.
    """
    ranks = sklearn_search.list_ranks(*X.shape)
    fill, snv, pcas = FillGaps(), SNV(), [PCA(rank) for rank in ranks]
    chains = [(fill,), (fill, Autoscale())]
    if X.shape[1] >= sklearn_search.MIN_SPECTRUM_FEATURES:
        chains += [(fill, snv), (fill, snv, SavitzkyGolay(15, 2, 1))]

    def make_grids(method, name, values):
        return [ParameterGrid(steps, method(), [{name: value} for value in values]) for steps in chains]

    grids = [
        *make_grids(LDA, "shrinkage", ("auto", 0.1)),
        *(
            ParameterGrid((*steps, pca), rule(), [{}])
            for rule in (LDA, QDA)
            for steps in chains
            for pca in pcas
        ),
        *make_grids(PLSDA, "n_components", ranks),
        *make_grids(KNN, "n_neighbors", (1, 3, 5, 9, 15)),
        *make_grids(SVM, "C", (1, 10, 100)),
    ]
    return grids, len(chains)


def run_search(X, y_encoded, folds):
    """Return each grid's mean balanced accuracy over the folds, and refit the best as the baseline does."""
    grids = make_baseline_candidates(X)[0]
    splits = make_splits(folds, y_encoded)
    # A stratum is one class in one fold. The weights give the mean of the folds' balanced accuracies.
    strata = np.unique(splits.fold_indices[0] * len(y_encoded) + y_encoded, return_inverse=True)[1]
    classes_in_fold = np.array([len(set(y_encoded[test])) for _, test in folds])
    weights = 1 / (np.bincount(strata)[strata] * classes_in_fold[splits.fold_indices[0]] * len(folds))
    scores = [
        weights @ (result.predictions[0] == y_encoded[:, None])
        for result in cross_validate_grids(grids, X, y_encoded, splits)
    ]
    best = int(np.argmax([grid_scores.max() for grid_scores in scores]))
    grid = grids[best]
    FittedPipeline(list(grid.steps), grid.method.set_params(**grid.points[scores[best].argmax()])).fit(
        X, y_encoded
    )
    return scores


def measure_searches():
    for name, data in load_real_datasets("wine", "olive oil"):
        peer_time, grid_search = measure_time(
            lambda: sklearn_search.run_search(data.X, data.codes, data.groups), repeats=1
        )
        our_time, scores = measure_time(lambda: run_search(data.X, data.codes, grid_search.cv))
        n_chains = make_baseline_candidates(data.X)[1]
        # The baseline varies the preprocessing fastest.
        grid_scores = [
            np.array(scores[start:][:n_chains]).T.ravel()
            for start in (-3 * n_chains, -2 * n_chains, -n_chains)
        ]
        actual = np.concatenate([*scores[n_chains : -3 * n_chains], *grid_scores])
        expected = grid_search.cv_results_["mean_test_score"][2 * n_chains :]
        # Tied votes and singular classes are resolved differently, so the typical candidate is compared.
        results_match = (
            np.nanmedian(np.abs(actual - expected)) < 1e-3 and abs(actual.max() - np.nanmax(expected)) < 0.03
        )
        yield Measurement(
            f"Search on the same candidates, {name}",
            "sklearn_search.py",
            peer_time,
            our_time,
            results_match=results_match,
        )


def measure_commands():
    tables = {name: (data.X, data.y) for name, data in load_real_datasets("wine", "milk powder")}
    X, y = simulate_classes(1000, 250)
    tables["spectra, 1,000 x 250"] = gaussian_filter1d(X, 5) + np.linspace(0, 5, 250), y
    for name, (X, y) in tables.items():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "table.csv")
            pd.DataFrame(X).add_prefix("v").assign(label=y).to_csv(path, index=False, float_format="%.7g")

            def time_process(*arguments):
                return measure_time(
                    lambda: subprocess.run(
                        [sys.executable, *arguments], capture_output=True, text=True, check=True
                    ),
                    repeats=1,
                )

            peer_time, baseline = time_process(BENCHMARK_DIRECTORY / "sklearn_search.py", path, "label")
            our_time, process = time_process(
                "-m",
                "discerna",
                "compare",
                path,
                "--label",
                "label",
                "--out",
                Path(directory, "out"),
                "--overwrite",
                "--json",
            )
        best = max(candidate["balanced_accuracy"] for candidate in json.loads(process.stdout)["candidates"])
        yield Measurement(
            f"`compare`, whole command, {name}",
            "sklearn_search.py",
            peer_time,
            our_time,
            results_match=best > float(baseline.stdout.split()[0]) - 0.04,
        )


def measure_scaling():
    def measure_cpu_seconds(shape):
        X, y = simulate_classes(*shape)
        start = time.process_time()
        discerna.compare(X, y)
        return time.process_time() - start

    discerna.compare("example:iris")  # imports are not timed
    seconds = {shape: measure_cpu_seconds(shape) for shape in dict.fromkeys(chain(*SCALING_SHAPES))}
    for small, large in SCALING_SHAPES:
        yield Measurement(
            "`compare`, CPU time, {:,} x {:,}".format(*large),
            "`compare`, {:,} x {:,}".format(*small),
            seconds[small],
            seconds[large],
            results_match=True,
        )


def measure_memory():
    setup_code = f"import sys; sys.path.insert(0, {str(BENCHMARK_DIRECTORY)!r})\n"
    setup_code += "import datasets, discerna.commands.compare.run\n"
    import_memory = measure_peak_memory(setup_code)
    for n_samples, n_features in ((200_000, 50), (400, 20_000)):
        call = f"discerna.compare(*datasets.simulate_classes({n_samples}, {n_features}))"
        peak = measure_peak_memory(setup_code + call) - import_memory
        matrix_mb = 8 * n_samples * n_features / 2**20
        yield Measurement(
            f"`compare`, peak memory, {n_samples:,} x {n_features:,}",
            "the matrix",
            matrix_mb,
            peak,
            results_match=True,
            unit="MB",
        )


def run_benchmarks():
    for measure in (measure_searches, measure_commands, measure_scaling, measure_memory):
        yield from measure()


if __name__ == "__main__":
    print_measurements(run_benchmarks())
