"""The result of `discerna pca`."""

from dataclasses import dataclass
from typing import ClassVar, TypedDict

import numpy as np

from discerna.commands.common.chunked_fit import ChunkedFit
from discerna.commands.result import Result
from discerna.core.dataset import DatasetInfo
from discerna.core.storable import storable


class PCALimits(TypedDict):
    """The limits of Hotelling's T2 and of the squared residual distance Q."""

    T2: float
    Q: float


class PCAStatistics(TypedDict):
    """The `pca` entry of results.json.

    `eigenvalues` and the cumulative proportions `explained`, `explained_held_out` and `explained_test`
    have an element for each candidate component. `loadings` has a column for each kept component.
    `components` and `suggested` are the kept and the suggested number of components, and `beyond_limits`
    is the number of training samples that exceed either of `limits`.
    """

    components: int
    suggested: int | None
    eigenvalues: np.ndarray
    explained: np.ndarray
    explained_held_out: np.ndarray | None
    explained_test: np.ndarray | None
    variables: list[str]
    loadings: np.ndarray
    limits: PCALimits
    limits_for_new: PCALimits
    beyond_limits: int


@storable("pca.projected_samples")
@dataclass(frozen=True, eq=False)
class ProjectedSamples:
    """Samples in the space of the components.

    Attributes
    ----------
    data : DatasetInfo
        The samples.
    scores : ndarray of shape (n_samples, n_displayed_components)
        Their scores.
    distances : ndarray of shape (n_samples, 2)
        Their T2 and Q under the kept components.
    limits : tuple of float
        The limits of T2 and Q that apply to them.
    """

    data: DatasetInfo
    scores: np.ndarray
    distances: np.ndarray
    limits: tuple[float, float]

    @property
    def outlier_mask(self) -> np.ndarray:
        """Which samples are beyond either limit."""
        return (self.distances > self.limits).any(axis=1)

    @property
    def distance_ratios(self) -> np.ndarray:
        """The larger of each sample's two ratios of distance to limit."""
        return (self.distances / self.limits).max(axis=1)

    def rank_outliers(self) -> np.ndarray:
        """Return the indices of the samples beyond a limit, by decreasing `distance_ratios`."""
        indices = np.flatnonzero(self.outlier_mask)
        return indices[np.argsort(-self.distance_ratios[indices])]


@storable("pca.validation")
@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """The cross-validated prediction error with 1, 2, ... components, relative to that with none."""

    n_folds: int
    relative_errors: np.ndarray


@storable("pca.result")
@dataclass(kw_only=True, eq=False, repr=False)
class PCAResult(Result):
    """The result of `discerna.pca`.

    The report displays the kept components, and at least three if the data have that many.

    Attributes
    ----------
    pca : dict
        The entry of results.json. See `PCAStatistics`.
    preprocessing : str
        The description of the preprocessing steps.
    axis : ndarray of shape (n_features,) or None
        The spectral axis after preprocessing.
    uses_nipals : bool
        Whether the components were computed by NIPALS, from data with missing values.
    explained_variance_ratio : ndarray of shape (n_candidate_components,)
        The proportion of the training variance that each component explains.
    component_names : list of str
        The names of the displayed components.
    displayed_loadings : ndarray of shape (n_features, n_displayed_components)
        The loadings of the displayed components.
    training : ProjectedSamples
        The training samples.
    test_set : ProjectedSamples or None
        The test samples.
    validation : ValidationCurve or None
        None if there are too few distinct samples to cross-validate.
    chunked_fit : ChunkedFit or None
        How many samples were fitted and how many are displayed, if the file was read in chunks.
    """

    json_keys: ClassVar[tuple[str, ...]] = ("pca",)

    pca: PCAStatistics
    preprocessing: str
    axis: np.ndarray | None
    uses_nipals: bool
    explained_variance_ratio: np.ndarray
    component_names: list[str]
    displayed_loadings: np.ndarray
    training: ProjectedSamples
    test_set: ProjectedSamples | None
    validation: ValidationCurve | None
    chunked_fit: ChunkedFit | None
