"""Fitted methods as preprocessing steps, and their keywords in the `preprocess` option."""

from collections.abc import Sequence
from typing import override

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from discerna.core.base import Classifier, EstimatorMetadata, ProblemSize, RetainedData, Step
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.estimators.decomposition.pca import PCA
from discerna.estimators.pls.plsda import PLSDA
from discerna.preprocessing.registry import Keyword
from discerna.preprocessing.syntax import StepInput, StepSyntax


@storable("step.class_responses", fitted=("classifier_",))
class ClassResponses(Step):
    """Replace the features by a classifier's score for each class, as the input of another method.

    Parameters
    ----------
    classifier : discerna classifier, default=None
        The unfitted classifier. If None, `PLSDA()`, whose scores are the predicted class indicators.
    class_names : sequence of str, default=None
        Names of the sorted classes, for the names of the outputs. If None, the classes are numbered.

    Attributes
    ----------
    classifier_ : discerna classifier
        The clone of `classifier` that was fitted on the class indices.

    References
    ----------
    Wolpert, D. H. (1992). Stacked generalization. Neural Networks, 5(2).

    Examples
    --------
    >>> from discerna import PCA, PLSDA, ClassResponses, SequentialDiscriminant
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = load_iris(return_X_y=True)
    >>> chain = make_pipeline(ClassResponses(PLSDA(4)), PCA(2), SequentialDiscriminant())
    >>> chain.fit(X, y).predict(X[::50]).tolist()
    [0, 1, 2]
    """

    metadata = EstimatorMetadata("class responses")
    requires_y = True
    classifier_: Classifier

    def __init__(
        self, classifier: Classifier | None = None, class_names: Sequence[str] | None = None
    ) -> None:
        self.classifier = classifier
        self.class_names = class_names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @override
    def check_parameters(self, changes: object = None) -> None:
        if not isinstance(self.classifier, Classifier | None):
            raise DiscernaError(f"classifier must be a discerna classifier or None, got {self.classifier!r}.")
        self._get_classifier().check_parameters()

    @override
    def describe(self) -> str:
        classifier = self._get_classifier()
        n_components = getattr(classifier, "n_components", None)
        return f"{classifier.metadata.title} responses" + (f" ({n_components} LV)" if n_components else "")

    @override
    def find_retained_data(self, size: ProblemSize) -> RetainedData | None:
        classifier = self.classifier_ if hasattr(self, "classifier_") else self._get_classifier()
        return classifier.find_retained_data(size)

    @override
    def transform_axis(self, axis: np.ndarray | None) -> None:
        return None

    def _get_classifier(self) -> Classifier:
        return PLSDA() if self.classifier is None else self.classifier

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self.classifier_ = clone(self._get_classifier()).fit(X, y_encoded)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return self.classifier_._compute_scores(X)

    def _get_output_names(self, names: list[str]) -> list[str]:
        class_names = [] if self.class_names is None else list(self.class_names)
        if hasattr(self, "classifier_") and len(class_names) != len(self.classifier_.classes_):
            class_names = [str(index + 1) for index in self.classifier_.classes_]
        return [f"response {name}" for name in class_names]


def _build_plsda_responses(step_input: StepInput, n_components: str) -> ClassResponses:
    return ClassResponses(PLSDA(int(n_components)), step_input.class_names)


def _build_pca(step_input: StepInput, n_components: str) -> PCA:
    return PCA(int(n_components))


METHOD_KEYWORDS: tuple[Keyword, ...] = (
    (
        PCA,
        StepSyntax(
            "pca", "Keep the scores of this many components.", ":N", _build_pca, selects_features=True
        ),
    ),
    (
        ClassResponses,
        StepSyntax(
            "plsda",
            "Keep the class responses of PLS-DA with this many components.",
            ":N",
            _build_plsda_responses,
            selects_features=True,
        ),
    ),
)
"""The keywords that `compare` and `fit` add to those of `discerna.preprocessing`."""
