"""The result of `discerna factor`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypedDict

import numpy as np
import pandas as pd

from discerna.commands.common.chunked_fit import ChunkedFit
from discerna.commands.result import Result
from discerna.core.dataset import DatasetInfo
from discerna.core.messages import OptionFormatter
from discerna.core.storable import storable

type UntestableReason = Literal[
    "unknown_sample_count", "incomplete_samples", "wide_data", "collinear_features"
]


class SphericityTest(TypedDict):
    """Bartlett's test that the correlation matrix is the identity."""

    chi2: float
    df: int
    p_value: float


class FactorStatistics(TypedDict):
    """The `factor` entry of results.json. Its matrices have a column per factor.

    `factors`, `suggested` and `most_factors` are the fitted, the suggested and the largest identifiable
    number of factors. `correlations` are those between the factors, `explained` is the proportion of the
    total variance, and `heywood` names the variables whose uniqueness is at its lower bound.

    `tests` has a row for each tested number of factors, with the columns factors, chi2, df, p_value,
    rmsea, bic and heywood (the number of Heywood cases).
    """

    factors: int
    suggested: int
    most_factors: int
    rotation: str
    variables: list[str]
    loadings: np.ndarray
    structure: np.ndarray
    uniquenesses: np.ndarray
    correlations: np.ndarray
    rotation_matrix: np.ndarray
    explained: float
    chi2: float
    df: int
    p_value: float
    heywood: list[str]
    kmo: float
    sphericity: SphericityTest
    tests: pd.DataFrame


@storable("factor.scores")
@dataclass(frozen=True, eq=False)
class FactorScores:
    """Samples and their `scores`, of shape (n_samples, n_factors)."""

    data: DatasetInfo
    scores: np.ndarray


@storable("factor.result")
@dataclass(kw_only=True, eq=False, repr=False)
class FactorResult(Result):
    """The result of `discerna.factor`.

    Attributes
    ----------
    factor : dict
        The entry of results.json. See `FactorStatistics`.
    factor_names : list of str
        "F1", "F2", and so on.
    preprocessing : str
        The description of the preprocessing steps.
    axis : ndarray of shape (n_features,) or None
        The spectral axis after preprocessing.
    n_samples : int or None
        The number of samples behind the correlations, if it is known.
    n_varying_features : int
        The number of features that are not constant.
    n_starts : int
        The number of starts of the optimization.
    explained_variance_ratio : ndarray of shape (n_factors,)
        The proportion of the total variance that each factor explains.
    unrotated_loadings, score_weights : ndarray of shape (n_features, n_factors)
        The loadings before rotation, and the weights that turn autoscaled samples into scores.
    feature_kmo : ndarray of shape (n_features,)
        The Kaiser-Meyer-Olkin measure of each feature.
    eigenvalues, null_eigenvalues : ndarray
        The leading eigenvalues of the correlation matrix, and the thresholds that they must exceed.
    untestable_reason : str or None
        Why the correlations allow no test of fit, if they do not.
    training, test_set : FactorScores or None
        The scores of the training and the test samples. A correlation matrix has neither.
    chunked_fit : ChunkedFit or None
        How many samples were fitted and how many are displayed, if the file was read in chunks.
    """

    json_keys: ClassVar[tuple[str, ...]] = ("factor",)

    factor: FactorStatistics
    factor_names: list[str]
    preprocessing: str
    axis: np.ndarray | None
    n_samples: int | None
    n_varying_features: int
    n_starts: int
    explained_variance_ratio: np.ndarray
    unrotated_loadings: np.ndarray
    score_weights: np.ndarray
    feature_kmo: np.ndarray
    eigenvalues: np.ndarray
    null_eigenvalues: np.ndarray
    untestable_reason: UntestableReason | None
    training: FactorScores | None = None
    test_set: FactorScores | None = None
    chunked_fit: ChunkedFit | None = None

    @property
    def has_samples(self) -> bool:
        """Whether the input was samples, and not a correlation matrix."""
        return self.training is not None

    def to_dict(self, format_option: OptionFormatter | None = None) -> dict[str, Any]:
        """Return the contents of results.json. The rows of a correlation matrix do not count as samples."""
        contents = super().to_dict(format_option)
        if self.training is None:
            contents["data"] |= {"samples": self.n_samples, "classes": {}}
        return contents
