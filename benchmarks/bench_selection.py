"""Forward selection of 20 from 200 variables on 2,000 rows."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
from timing import Measurement, measure_time, print_measurements

from discerna.preprocessing import SelectVariables


def make_samples():
    """Simulate three classes that differ in 20 of 200 variables, so that the peer's F test stops at 20."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2000)
    X = rng.normal(size=(2000, 200))
    phases = rng.uniform(0, 2 * np.pi, 20)
    X[:, ::10] += 0.4 * np.cos(phases + 2 * np.pi / 3 * y[:, None])
    return X, y


def time_stepdisc(X, y):
    """Time the selection loop of STEPDISC alone.

    It starts from a full DISCRIM analysis, which takes minutes at this size, and ends with another.
    Both are left out, in the peer's favour: it receives the two covariances precomputed.
    """
    from discrimintools import STEPDISC

    frame = pd.DataFrame(X)
    within = frame - frame.groupby(y).transform("mean")
    covariances = SimpleNamespace(btotal=frame.cov(ddof=0), bpooled=within.cov(ddof=0))

    def select_variables():
        sizes = {"n_samples": len(X), "n_features": X.shape[1], "n_classes": 3}
        call = mock.MagicMock(features=list(frame), **sizes)
        fitted = SimpleNamespace(model_="discrim", method="linear", call_=call, cov_=covariances)
        with mock.patch(f"{STEPDISC.__module__}.DISCRIM"):
            return STEPDISC("forward", alpha=1e-6, verbose=False).fit(fitted).summary_.selected

    return measure_time(select_variables)


def run_benchmarks():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.feature_selection import SequentialFeatureSelector

    X, y = make_samples()
    our_time, step = measure_time(lambda: SelectVariables(20, remove=1).fit(X, y), repeats=20)
    stepdisc_time, peer_selection = time_stepdisc(X, y)
    results_match = peer_selection == step.selected_.tolist()

    # It refits for every candidate at every step, so its first step alone bounds its time from below.
    selector = SequentialFeatureSelector(LinearDiscriminantAnalysis(), n_features_to_select=1, cv=2)
    first_step_time, _ = measure_time(lambda: selector.fit(X, y), repeats=1)
    min_selector_time = first_step_time * sum(range(181, 201)) / 200
    peer, cost = min(
        ("discrimintools STEPDISC (its loop alone)", stepdisc_time),
        ("scikit-learn SequentialFeatureSelector (at least)", min_selector_time),
        key=lambda entry: entry[1],
    )
    yield Measurement(
        "Forward selection of 20 from 200 variables, 2,000 rows",
        peer,
        cost,
        our_time,
        results_match=results_match,
    )


if __name__ == "__main__":
    print_measurements(run_benchmarks())
