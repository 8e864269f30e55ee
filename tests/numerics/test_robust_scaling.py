"""The robust scaling of the neural, fuzzy and tree estimators."""

import numpy as np
from support import assert_close

from discerna.numerics.standardization import compute_robust_scaling


def test_scale_ignores_outliers_unless_they_are_a_class():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    X[:5] += 500
    y_encoded = (np.arange(1000) < 5).astype(int)
    assert_close(compute_robust_scaling(X).scale, X[5:].std(axis=0))
    assert_close(compute_robust_scaling(X, y_encoded).scale, X.std(axis=0))
