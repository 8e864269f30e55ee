import numpy as np
import pytest
from support import assert_close, make_blobs

from discerna import (
    LDA,
    PLSDA,
    QDA,
    RDA,
    CanonicalAnalysis,
    DiscernaError,
    NearestPrototype,
    separating_surface,
)
from discerna.estimators.discriminant.surface import Surface


@pytest.mark.parametrize("classifier", [LDA(), QDA(), RDA(), NearestPrototype(), CanonicalAnalysis(1)])
def test_equation_equals_the_difference_of_class_scores(classifier):
    X, y = make_blobs(90, 3)
    surface = separating_surface(classifier.fit(X, y), 2, 0)
    expected = classifier.class_scores(X) @ [-1, 0, 1]
    assert_close(surface(X), expected)
    expression = surface.equation(list("abc"), digits=14).removesuffix(" = 0").replace("^", "**")
    assert_close(eval(expression, dict(zip("abc", X.T))), expected)


@pytest.mark.parametrize(
    ("linear", "constant", "expected"),
    [
        ([-2, 0.5], -3, "-2*a + 0.5*[b c] - 3 = 0"),
        ([0, 1], 0, "1*[b c] = 0"),
        ([0, 0], 0, "0 = 0"),
    ],
)
def test_equation_formats_signs_and_omits_zero_terms(linear, constant, expected):
    assert Surface(None, np.array(linear), constant).equation(["a", "b c"]) == expected


def test_unsupported_classifier_is_rejected():
    with pytest.raises(DiscernaError, match="got PLSDA"):
        separating_surface(PLSDA().fit(*make_blobs(30, 3)), 0, 1)
