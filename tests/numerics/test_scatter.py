import numpy as np
from support import assert_close, make_blobs

from discerna.numerics.scatter import compute_class_stats


def test_within_and_between_scatter_sum_to_the_total():
    X, y = make_blobs(9000, 70)
    stats = compute_class_stats(X, y, 3)
    assert_close(stats.within + stats.between, np.cov(X.T) * (len(X) - 1))


def test_subtraction_gives_the_statistics_of_the_remaining_samples():
    X, y = make_blobs(9000, 70)
    remaining = compute_class_stats(X, y, 3) - compute_class_stats(X[:2000], y[:2000], 3)
    assert_close(remaining.within, compute_class_stats(X[2000:], y[2000:], 3).within)
