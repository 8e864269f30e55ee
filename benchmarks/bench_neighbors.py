"""kNN and Nadaraya-Watson beside their peers. `python bench_neighbors.py tall` runs one group.

The kNN peers only find the neighbours; our time includes the vote at every k. Their time is extrapolated
from a sample of the queries.
"""

import sys

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from timing import Measurement, measure_time, print_measurements

from discerna import KNN, NadarayaWatson, held_out

PEER_QUERY_COUNT = 5000


def make_classes(n_samples, n_features, correlated=False):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_samples)
    noise = rng.normal(size=(n_samples, n_features))
    means = rng.normal(size=(3, n_features)) * 2 / n_features**0.5
    mixing = rng.normal(size=(n_features, n_features)) if correlated else np.eye(n_features)
    return (noise + means[y]) @ mixing, y


def make_scipy_search(X, k):
    tree = KDTree(X)
    return lambda queries: tree.query(queries, k)[1]


def make_sklearn_search(X, k):
    index = NearestNeighbors(n_neighbors=k).fit(X)
    return lambda queries: index.kneighbors(queries)[1]


PEERS = {"SciPy": make_scipy_search, "scikit-learn": make_sklearn_search}


def cross_validate_every_k(X, y, k):
    validation = held_out(KNN(), X, y, cv="loo", grid={"n_neighbors": range(1, k + 1)})
    return validation.encoded_predictions[:PEER_QUERY_COUNT].copy()


def measure_knn(n_samples, n_features, k, peer, correlated=False):
    X, y = make_classes(n_samples, n_features, correlated)
    cross_validate_every_k(X[:10_000], y[:10_000], k)  # loads the compiled loops
    our_time, predictions = measure_time(lambda: cross_validate_every_k(X, y, k), repeats=1)
    build_time, search = measure_time(lambda: PEERS[peer](X, k + 1), repeats=1)
    query_time, neighbor_indices = measure_time(lambda: search(X[:PEER_QUERY_COUNT])[:, 1:], repeats=2)
    votes = np.cumsum(np.eye(3)[y[neighbor_indices]], axis=1)
    untied_mask = (votes == votes.max(axis=2, keepdims=True)).sum(axis=2) == 1
    return Measurement(
        f"kNN leave-one-out for every k to {k}, {n_samples:,} x {n_features}{' correlated' * correlated}",
        f"{peer}, search alone",
        build_time + query_time * n_samples / PEER_QUERY_COUNT,
        our_time,
        results_match=np.array_equal(predictions[untied_mask], votes.argmax(axis=2)[untied_mask]),
    )


def measure_tall():
    yield measure_knn(300_000, 4, k=100, peer="SciPy")
    yield measure_knn(220_000, 5, k=100, peer="SciPy", correlated=True)


def measure_wide():
    yield measure_knn(30_000, 64, k=50, peer="scikit-learn")


def measure_bandwidth():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1500)
    y = np.sin(x) + 0.3 * rng.normal(size=len(x))
    our_time, model = measure_time(lambda: NadarayaWatson().fit(x[:, None], y))
    peer_time, peer = measure_time(lambda: KernelReg(y, x, "c", reg_type="lc", bw="cv_ls"), repeats=1)
    results_match = abs(model.bandwidth_ / abs(peer.bw[0]) - 1) < 0.01
    yield Measurement(
        "Nadaraya-Watson bandwidth by leave-one-out, 1,500 rows",
        "statsmodels",
        peer_time,
        our_time,
        results_match=results_match,
    )


GROUPS = {
    group.__name__.removeprefix("measure_"): group
    for group in (measure_tall, measure_wide, measure_bandwidth)
}


def run_benchmarks(names=GROUPS):
    for name in names:
        yield from GROUPS[name]()


if __name__ == "__main__":
    print_measurements(run_benchmarks(sys.argv[1:] or GROUPS))
