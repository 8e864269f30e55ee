"""ANFIS beside anfis-toolbox."""

import numpy as np
from timing import Measurement, measure_time, print_measurements

from discerna import ANFISRegressor


def run_benchmarks():
    import anfis_toolbox

    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (4000, 4))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3] + rng.normal(0, 0.1, len(X))
    train, test = slice(2000), slice(2000, None)
    peer = anfis_toolbox.ANFISRegressor(n_mfs=3, mf_type="gaussian", optimizer="hybrid", epochs=10)
    model = ANFISRegressor("grid", membership="gaussian", n_memberships=3, epochs=10)
    peer_time, _ = measure_time(lambda: peer.fit(X[train], y[train]), repeats=1)
    our_time, _ = measure_time(lambda: model.fit(X[train], y[train]))
    # The two initialize and update memberships differently, so only the test errors are compared.
    peer_error, our_error = (np.std(np.ravel(fitted.predict(X[test])) - y[test]) for fitted in (peer, model))
    results_match = len(model.training_errors_) == 10 and our_error <= 1.02 * peer_error
    yield Measurement(
        "ANFIS, 2,000 x 4, 81 rules, 10 hybrid epochs",
        "anfis-toolbox",
        peer_time,
        our_time,
        results_match=results_match,
    )


if __name__ == "__main__":
    print_measurements(run_benchmarks())
