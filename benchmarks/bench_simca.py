"""DD-SIMCA beside the ddsimca package."""

import numpy as np
import pandas as pd
from timing import Measurement, measure_time, print_measurements

from discerna import SIMCA
from discerna.estimators.class_models.leave_one_out import compute_leave_one_out_distances


def make_spectra(n_samples, n_features):
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, n_features) - rng.random((20, 1))) / 0.03) ** 2))
    amounts = 1 + rng.normal(size=(n_samples, 20)) * 0.8 ** np.arange(20)
    return amounts @ bands + rng.normal(0, 0.01, (n_samples, n_features))


def make_peer_frame(X):
    return pd.concat([pd.DataFrame({"class": ["genuine"] * len(X)}), pd.DataFrame(X)], axis=1)


def refit_without_each_sample(table, n_components):
    from ddsimca import ddsimca

    results = [ddsimca(table.drop(index=row), n_components).predict(table.iloc[[row]]) for row in table.index]
    return np.array([[result.H[0] for result in results], [result.Q[0] for result in results]])


def run_benchmarks():
    from ddsimca import ddsimca

    X = make_spectra(100, 600)
    table = make_peer_frame(X)
    peer_time, expected = measure_time(lambda: refit_without_each_sample(table, 10), repeats=1)
    our_time, actual = measure_time(lambda: compute_leave_one_out_distances(X, 10))
    results_match = np.allclose(actual[..., 1:], expected, rtol=1e-6)
    yield Measurement(
        "DD-SIMCA leave-one-out, 100 x 600, 1 to 10 components",
        "ddsimca, refitted",
        peer_time,
        our_time,
        results_match=results_match,
    )

    peer_time, result = measure_time(lambda: ddsimca(table, 10).predict(table, lim_type="classic"))
    our_time, actual = measure_time(lambda: SIMCA(10, limits="classic").fit(X).distances(X)[2][:, 0])
    results_match = np.allclose(actual, result.F[:, -1], rtol=1e-6)
    yield Measurement(
        "DD-SIMCA fit and verdicts, same data, textbook limits",
        "ddsimca",
        peer_time,
        our_time,
        results_match=results_match,
    )


if __name__ == "__main__":
    print_measurements(run_benchmarks())
