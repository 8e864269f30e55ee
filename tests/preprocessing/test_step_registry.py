"""A new preprocessing step needs one class and one import in `discerna.preprocessing`."""

import numpy as np
import pytest

import discerna
from discerna import preprocessing
from discerna.core.base import EstimatorMetadata, Step
from discerna.core.storable import storable
from discerna.preprocessing import registry
from discerna.preprocessing.syntax import StepSyntax


@storable("test.clip", fitted=("bounds_",))
class Clip(Step):
    metadata = EstimatorMetadata("clipping")
    syntax = (
        StepSyntax("clip", "Clip outlying values.", "[:TAIL]", lambda _, tail="0.05": Clip(float(tail))),
    )

    def __init__(self, tail=0.05):
        self.tail = tail

    def _fit(self, X, y_encoded):
        self.bounds_ = np.quantile(X, [self.tail, 1 - self.tail], axis=0)

    def _transform(self, X):
        return np.clip(X, *self.bounds_)


@pytest.fixture
def registered_step(monkeypatch):
    monkeypatch.setattr(preprocessing, "Clip", Clip, raising=False)
    monkeypatch.setattr(preprocessing, "__all__", [*preprocessing.__all__, "Clip"])


def test_registered_step_is_parsed_fitted_and_saved(registered_step, tmp_path):
    iris = discerna.read("example:iris")
    discerna.fit(iris, method="lda", preprocess="clip:0.1", folds=3).model.save(tmp_path / "model.discerna")
    model = discerna.load(tmp_path / "model.discerna")
    (step,) = (step for step in model.pipelines[0].steps if isinstance(step, Clip))
    np.testing.assert_allclose(step.bounds_, np.quantile(iris.X, [0.1, 0.9], axis=0))
    assert "clipping" in model.description


def test_registered_step_is_listed_in_errors(registered_step):
    iris = discerna.read("example:iris")
    with pytest.raises(discerna.DiscernaError, match=r"Choose from: none, .*clip\[:TAIL\]") as error:
        registry.parse_steps("clop", iris)
    assert error.value.parameters == ("preprocess",)
    with pytest.raises(discerna.DiscernaError, match=r"clip\[:TAIL\]\. Clip outlying values"):
        registry.parse_steps("clip:wide", iris)


def test_error_in_a_builder_is_not_reported_as_a_syntax_error(registered_step, monkeypatch):
    monkeypatch.setattr(Clip, "syntax", (StepSyntax("clip", "Clip.", build=lambda _: Clip(typo=1)),))
    with pytest.raises(TypeError, match="typo"):
        registry.parse_steps("clip", discerna.read("example:iris"))


def test_every_export_is_a_step():
    assert "SNV" in preprocessing.__all__
    for name in preprocessing.__all__:
        assert issubclass(getattr(preprocessing, name), Step)


def test_keywords_are_unique():
    syntaxes = [syntax for _, syntax in registry.iterate_step_syntax()]
    spellings = [*(syntax.name, *syntax.aliases) for syntax in syntaxes]
    assert len(set(spellings)) == len(spellings)
