"""k-means, DBSCAN and Ward's linkage beside their fastest peers. Name one to run it alone."""

import sys

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from timing import Measurement, measure_peak_memory, measure_time, print_measurements

import discerna


def make_blobs(n_samples, n_features, n_clusters, center_scale):
    rng = np.random.default_rng(0)
    centers = center_scale * rng.normal(size=(n_clusters, n_features))
    return centers[rng.integers(n_clusters, size=n_samples)] + rng.normal(size=(n_samples, n_features))


def measure_kmeans():
    for name, center_scale in (("overlapping clusters", 1.0), ("one cluster", 0.0)):
        X = make_blobs(100_000, 16, 20, center_scale)
        peer = cluster.KMeans(20, init=X[:20], n_init=1, max_iter=50, tol=0)
        estimator = discerna.KMeans(20, init=X[:20], max_iter=50)
        peer_time, _ = measure_time(lambda model=peer, X=X: model.fit(X))
        our_time, _ = measure_time(lambda model=estimator, X=X: model.fit(X))
        results_match = np.array_equal(peer.labels_, estimator.labels_) and np.isclose(
            peer.inertia_, estimator.inertia_
        )
        title = f"k-means, 100,000 x 16 ({name}), 20 centres, {estimator.n_iter_} iterations"
        yield Measurement(title, "scikit-learn", peer_time, our_time, results_match=results_match)


def measure_dbscan():
    from dbscan import DBSCAN

    X = make_blobs(200_000, 3, 20, 10.0)
    for eps in (0.25, 1.0):
        peer_time, (labels, core_mask) = measure_time(lambda eps=eps: DBSCAN(X, eps=eps, min_samples=10))
        our_time, estimator = measure_time(lambda eps=eps: discerna.DBSCAN(eps, 10).fit(X))
        # The dbscan package misses a few core rows in 100,000, so the match is approximate.
        results_match = adjusted_rand_score(labels[core_mask], estimator.labels_[core_mask]) > 0.999
        yield Measurement(
            f"DBSCAN, 200,000 x 3, eps {eps:g}",
            "dbscan",
            peer_time,
            our_time,
            results_match=results_match,
        )
    code = "import numpy, {0}; {0}.DBSCAN(0.3).fit(numpy.random.default_rng(0).normal(size=(200_000, 3)))"
    peer_peak, our_peak = (measure_peak_memory(code.format(name)) for name in ("sklearn.cluster", "discerna"))
    yield Measurement(
        "DBSCAN, 200,000 x 3, dense: peak memory",
        "scikit-learn",
        peer_peak,
        our_peak,
        results_match=True,
        unit="MB",
    )


def measure_ward():
    import fastcluster

    X = make_blobs(15_000, 10, 20, 1.0)
    peer_time, tree = measure_time(lambda: fastcluster.linkage_vector(X, "ward"))
    discerna.Agglomerative().fit(X[:5001])  # loads the compiled loop
    our_time, estimator = measure_time(lambda: discerna.Agglomerative().fit(X))
    yield Measurement(
        "Ward, 15,000 x 10",
        "fastcluster",
        peer_time,
        our_time,
        results_match=np.allclose(tree, estimator.tree_),
    )


GROUPS = {"kmeans": measure_kmeans, "dbscan": measure_dbscan, "ward": measure_ward}


def run_benchmarks(names=()):
    for name in names or GROUPS:
        yield from GROUPS[name]()


if __name__ == "__main__":
    print_measurements(run_benchmarks(sys.argv[1:]))
