"""Stepwise feature selection."""

from typing import override

import numpy as np
from sklearn.utils import Tags

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata, Parameter, ProblemSize, Step
from discerna.core.events import notify
from discerna.core.storable import storable
from discerna.numerics.folds import Folds
from discerna.preprocessing.selected_feature_folds import SelectedFeatureFolds
from discerna.preprocessing.stepwise import MAX_SCATTER_FEATURES, StepwiseSearch

_ASSUMED_SELECTION_SIZE = 50
"""The number of selected features that the memory estimate assumes if `n_variables` is None."""


@storable("step.select_variables", fitted=("selected_",))
class SelectVariables(Step):
    """Select features stepwise by Wilks' lambda, with entry and removal.

    There may be more features than samples. The selection uses the labels, so it must be
    cross-validated as part of a pipeline.

    Parameters
    ----------
    n_variables : int, default=None
        Number of features to select. If None, features enter while they are significant at `enter`.
    enter : float, default=0.05
        Largest p-value of the partial F test with which a feature enters, if `n_variables` is None.
    remove : float, default=0.1
        A feature is removed if later entries raise its p-value above this. 1 gives forward selection.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        Indices of the selected features in order of entry, which is also the order of the output.

    References
    ----------
    R. I. Jennrich, "Stepwise discriminant analysis", in Statistical Methods for Digital
    Computers, Wiley, 1977.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discerna.preprocessing import SelectVariables
    >>> SelectVariables(3).fit(*load_wine(return_X_y=True)).selected_.tolist()
    [6, 9, 12]
    """

    metadata = EstimatorMetadata(
        "stepwise selection",
        (
            Parameter("n_variables", "The number of variables to select.", int, minimum=1),
            Parameter(
                "enter", "The largest p-value with which a variable enters.", float, minimum=0, maximum=1
            ),
            Parameter(
                "remove", "The p-value above which a variable is removed.", float, minimum=0, maximum=1
            ),
        ),
        AFFINE_INVARIANCES,
        complexity_parameter="n_variables",
    )
    requires_y = True

    def __init__(self, n_variables: int | None = None, enter: float = 0.05, remove: float = 0.1) -> None:
        self.n_variables = n_variables
        self.enter = enter
        self.remove = remove

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def get_search(self, folds: Folds) -> StepwiseSearch:
        """Return the stepwise search that is cached on `folds` for all values of `n_variables`.

        Parameters
        ----------
        folds : Folds
            A batch of training sets.

        Returns
        -------
        StepwiseSearch
            The search, advanced as far as earlier calls of `select_features` needed.
        """
        return folds.get_or_compute(("stepwise", self.remove), lambda: StepwiseSearch(folds, self.remove))

    def select_features(self, folds: Folds) -> list[tuple[int, ...]]:
        """Select the features of each fold, without fitting the step.

        Parameters
        ----------
        folds : Folds
            A batch of training sets.

        Returns
        -------
        list of tuple of int
            Feature indices of each fold in order of entry, or ``(0,)`` if all features are constant.
        """
        search = self.get_search(folds)

        def advance_search() -> list[tuple[int, ...]]:
            if self.n_variables is None:
                return search.select_by_significance(self.enter)
            return search.select_by_size(self.n_variables)

        # `get_or_compute` holds the lock of `folds` while the shared search advances.
        key = ("selected_features", self.n_variables, self.enter, self.remove)
        return [selected or (0,) for selected in folds.get_or_compute(key, advance_search)]

    @override
    def describe(self) -> str:
        if self.n_variables is None:
            return self.metadata.title
        return "best variable" if self.n_variables == 1 else f"best {self.n_variables} variables"

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        n_selected = min(self.n_variables or _ASSUMED_SELECTION_SIZE, size.n_features)
        search_size = size.n_features * (2 * n_selected + size.n_classes)
        if size.n_features < min(size.n_samples, MAX_SCATTER_FEATURES):
            return search_size + 3 * size.n_features**2
        return search_size + size.n_samples * n_selected

    @override
    def transform_folds(self, folds: Folds) -> Folds | None:
        if folds.has_missing or not folds.class_counts.all():
            return None
        selections = self.select_features(folds)
        if len({len(selected) for selected in selections}) > 1:
            return None
        return SelectedFeatureFolds(folds, np.array(selections))

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self.selected_ = np.array(self.select_features(Folds.from_training_set(X, y_encoded))[0])
        if len(self.selected_) < (self.n_variables or 0):
            notify(
                f"Only {len(self.selected_)} of the {self.n_variables} requested variables were selected: "
                "the others are linear combinations of these, or there are too few samples."
            )

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.selected_]

    def _get_output_names(self, names: list[str]) -> list[str]:
        return [names[index] for index in self.selected_]
