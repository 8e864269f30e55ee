"""An adapter through which the search runs any scikit-learn classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
lazy from sklearn.compose import ColumnTransformer

from discerna.core.base import EstimatorMetadata
from discerna.core.dataset import DatasetInfo, format_indicator_name
from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.core.sample_weight import WeightedFitClassifier

# A probability of 0, as a tree gives, would have an infinite score.
_MIN_PROBABILITY = 1e-3
_PRIOR_PARAMETERS = {"class_weight", "priors", "class_prior"}
_TIE_BREAK_WEIGHT = 1e-6
"""Where imputation leaves the indicators of a category equal, this weight on their means picks the mode."""


@dataclass(frozen=True)
class FrameLayout:
    """The names of the features, and the levels of each source column, which a numeric one lacks."""

    features: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]

    @classmethod
    def from_dataset(cls, data: DatasetInfo) -> Self:
        """Return the layout of `data`, with the columns in their original order."""
        levels = {
            column.name: column.levels
            for column in data.origin.columns
            if column.levels or column.name in data.features
        }
        indicator_indices = {*indices for indices in data.indicator_columns.values()}
        numeric_names = [name for index, name in enumerate(data.features) if index not in indicator_indices]
        return cls(data.features, levels | dict.fromkeys(numeric_names, ()))

    def build_frame(self, X: np.ndarray, feature_means: np.ndarray) -> pd.DataFrame:
        """Return the source columns of the imputed `X`, with each set of indicators decoded to text."""
        columns = dict(zip(self.features, X.T))
        votes = dict(zip(self.features, (X + _TIE_BREAK_WEIGHT * (feature_means - 0.5)).T))
        for name, levels in self.levels.items():
            if levels:
                # The first of two levels has no indicator, and applies unless the second exceeds 0.5.
                default = np.full(len(X), 0.5)
                level_votes = [votes.get(format_indicator_name(name, level), default) for level in levels]
                columns[name] = np.array(levels, dtype=object)[np.argmax(level_votes, axis=0)]
        return pd.DataFrame({name: columns[name] for name in self.levels})


class ExternalClassifier(WeightedFitClassifier):
    """The user's classifier, with the scores of equal priors that the search calibrates.

    Its parameters are not tuned, and it gets no preprocessing but imputation unless some is requested.

    Parameters
    ----------
    estimator : scikit-learn classifier
        It is cloned for each fit.
    title : str
        Its name in reports.
    layout : FrameLayout, default=None
        If given, `estimator` gets a frame of these columns instead of the array of features.
    """

    def __init__(self, estimator: Any, title: str, layout: FrameLayout | None = None) -> None:
        self.estimator = estimator
        self.title = title
        self.layout = layout

    @property
    def metadata(self) -> EstimatorMetadata:  # type: ignore[override]
        """The description for the search, under this estimator's title."""
        return EstimatorMetadata(self.title, flexibility=9, keeps_input_units=True)

    @property
    def unstorable_reason(self) -> str:
        """Why a model file cannot hold this estimator."""
        return (
            f"it contains your own {self.title}, and a model file holds only discerna's methods, as arrays "
            "that open without running code. To keep it, pickle result.best_estimator_"
        )

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        # The estimator gets the real labels, since a parameter such as `class_weight` may name them.
        labels = self.classes_ if self._class_names is None else self._class_names[self.classes_]
        self.feature_means_ = X.mean(axis=0)
        fit_params = {} if sample_weight is None else {_get_weight_keyword(self.estimator): sample_weight}
        with self._translate_errors():
            estimator = clone(self.estimator)
            self.estimator_ = estimator.fit(self._convert_features(X), labels[y_encoded], **fit_params)
        self.columns_ = np.array([list(self.estimator_.classes_).index(label) for label in labels])
        has_priors = any(
            name.rpartition("__")[2] in _PRIOR_PARAMETERS and value is not None
            for name, value in self.estimator.get_params().items()
        )
        class_weights = np.bincount(y_encoded, sample_weight)
        self.log_priors_ = (
            np.zeros(len(labels)) if has_priors else np.log(class_weights / class_weights.sum())
        )

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        with self._translate_errors():
            return self._score_samples(self._convert_features(X))

    def _convert_features(self, X: np.ndarray) -> np.ndarray | pd.DataFrame:
        return X if self.layout is None else self.layout.build_frame(X, self.feature_means_)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Raise the estimator's errors as DiscernaError, so that the search skips only this candidate."""
        try:
            yield
        except (TypeError, ValueError) as error:
            container = "array" if self.layout is None else "frame"
            raise DiscernaError(f"{self.title} failed on the {container} of features: {error}") from error

    def _score_samples(self, X: np.ndarray | pd.DataFrame) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            probabilities = self.estimator_.predict_proba(X)[:, self.columns_]
            return np.log(probabilities * np.exp(-self.log_priors_) + _MIN_PROBABILITY)
        if hasattr(self.estimator_, "decision_function"):
            scores = self.estimator_.decision_function(X)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        else:
            scores = self.estimator_.predict(X)[:, None] == self.estimator_.classes_
        return scores[:, self.columns_].astype(float)


def _get_weight_keyword(estimator: Any) -> str:
    """Return the keyword of `fit` that passes sample weights to `estimator`, or to a pipeline's last step."""
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        return f"{name}__{_get_weight_keyword(last_step)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise DiscernaError(f"{type(estimator).__name__} does not take sample_weight.")
    return "sample_weight"


def wrap_classifier(estimator: Any, used_titles: set[str], data: DatasetInfo | None) -> ExternalClassifier:
    """Return the adapter of `estimator`, titled after its class and numbered if that is in `used_titles`.

    A `ColumnTransformer` in it gets the columns of `data`, which is None if preprocessing replaces them.
    """
    is_instance = not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__")
    if not (is_instance and is_classifier(estimator)):
        raise DiscernaError(
            t"{Option('methods')} takes names and instances of scikit-learn classifiers, got {estimator!r}."
        )
    title = name = type(estimator[-1] if isinstance(estimator, Pipeline) else estimator).__name__
    number = 1
    while title in used_titles:
        number += 1
        title = f"{name} ({number})"
    selects_columns = any(isinstance(value, ColumnTransformer) for value in estimator.get_params().values())
    layout = FrameLayout.from_dataset(data) if selects_columns and data is not None else None
    return ExternalClassifier(estimator, title, layout)
