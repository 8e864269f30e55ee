import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from support import assert_close, load_table, make_blobs

from discerna import LDA, QDA, RDA, CanonicalAnalysis
from discerna.core.storable import STORED_TYPES
from discerna.persistence.codec import Decoder, Encoder


def restore(estimator):
    encoder = Encoder()
    node = encoder.encode(estimator)
    return Decoder(encoder.arrays.__getitem__, STORED_TYPES.__getitem__).decode(node)


def test_unshrunk_covariances_equal_numpy():
    X, y, _ = load_table("wine")
    expected = np.array([np.cov(X[y == label].T) for label in (1, 2, 3)])
    assert_close(QDA().fit(X, y).covariance_, expected)
    assert_close(restore(QDA().fit(X, y)).covariance_, expected)
    assert_close(LDA().fit(X, y).covariance_, np.average(expected, 0, np.bincount(y)[1:] - 1))


def test_constant_and_dependent_features_give_singular_covariances():
    X, y, _ = load_table("iris")
    X = np.column_stack([X, np.ones(len(X)), X[:, 0] + X[:, 1]])
    expected = np.array([np.cov(X[y == label].T) for label in (1, 2, 3)])
    assert_close(QDA().fit(X, y).covariance_, expected)
    assert_close(LDA().fit(X, y).covariance_, expected.mean(axis=0))


@pytest.mark.filterwarnings("ignore::discerna.Notice")
@pytest.mark.parametrize("n_features", [4, 40])
@pytest.mark.parametrize(
    "model", [LDA(), LDA(shrinkage=0.3, target="spherical"), QDA(), RDA(), RDA(target="spherical")], ids=repr
)
def test_covariances_reproduce_the_posteriors(model, n_features):
    X, y = make_blobs(60, n_features, separation=0.2)
    model.fit(X[:30], y[:30])
    covariances = np.broadcast_to(model.covariance_, (3, n_features, n_features))
    log_densities = [multivariate_normal(*args).logpdf(X[30:]) for args in zip(model.means_, covariances)]
    assert_close(model.predict_proba(X[30:]), softmax(np.transpose(log_densities) + np.log(model.priors_), 1))


@pytest.mark.filterwarnings("ignore::discerna.Notice")
def test_unavailable_covariance_raises_attribute_error():
    X, y = make_blobs(12, 2001)
    for model, message in (
        (LDA().fit(X, y), "up to 2,000 features"),
        (QDA().fit(X, y), "up to 2,000 features"),
        (restore(LDA().fit(X[:, :2], y)), "loaded model"),
        (restore(QDA().fit(X[:, :20], y)), "loaded model"),
        (CanonicalAnalysis(condensation=1).fit(X[:, :2], y), "condensation"),
    ):
        with pytest.raises(AttributeError, match=message):
            _ = model.covariance_
