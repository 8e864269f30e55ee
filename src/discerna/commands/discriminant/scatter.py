"""The scatter matrices that the classical formulas require, and the causes of their singularity."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.equations import ClassificationFunctions
from discerna.core.base import Classifier
from discerna.core.dataset import Dataset
from discerna.core.formatting import format_list
from discerna.core.storable import storable
from discerna.estimators.discriminant import manova
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.linear_rule import compute_pooled_dof
from discerna.numerics.scatter import ClassStats, compute_class_stats

# With more features than samples, the scatter matrix is formed only up to this size: its rank may still be
# low enough for the tests, if most features are constant or dependent.
_MAX_WIDE_FEATURES = 300
# The scatter matrices of the classes are formed while n_classes * n_features is within this or n_samples.
# Above n_samples, some class has fewer samples than features, so Box's M cannot be computed in any case.
_MAX_CLASS_SCATTER_ROWS = 20_000
_MAX_LISTED_DEPENDENCIES = 5
# Class means beyond this many pooled standard deviations make the uncentered constants so large that their
# differences are lost to rounding.
_MAX_STANDARDIZED_MEAN = 1e4


@storable("discriminant.singularity")
@dataclass(frozen=True)
class Singularity:
    """The cause of a singular scatter matrix, of one class or pooled over `n_classes`.

    `dependencies` maps a few variables to those of which each is a linear combination, or to an empty list
    if it is constant. Without dependencies, the cause is that the samples are too few.
    """

    n_samples: int
    n_classes: int
    n_features: int
    dependencies: dict[str, list[str]]

    def describe(self) -> str:
        """Return the cause as a clause."""
        is_pooled = self.n_classes > 1
        if not self.dependencies:
            classes = f" in {self.n_classes} classes" if is_pooled else ""
            return f"{self.n_samples:,} samples{classes} are too few for {self.n_features:,} variables"
        causes = "; ".join(
            f"{name} follows from {format_list(sources)}" if sources else f"{name} is constant"
            for name, sources in self.dependencies.items()
        )
        return f"within the classes {causes}" if is_pooled else causes


@dataclass(frozen=True, eq=False)
class RegularScatter:
    """The class statistics of `features`, whose pooled within-class scatter matrix is nonsingular.

    `excluded_features` are those that are constant or linear combinations of the others.
    """

    stats: ClassStats
    features: np.ndarray
    excluded_features: np.ndarray

    def find_singular_classes(self) -> dict[int, Singularity]:
        """Return the cause for each class whose own scatter matrix is singular, by class index."""
        n_features = len(self.features)
        pooled_squares = np.diag(self.stats.within)
        has_class_scatter = len(self.stats.scatter) > 1
        singularities = {}
        for index, n_samples in enumerate(self.stats.counts.astype(int).tolist()):
            dependencies = {}
            if n_samples > n_features and has_class_scatter:
                dependencies = _find_dependencies(self.stats.scatter[index], pooled_squares, self.features)
            if n_samples <= n_features or dependencies:
                singularities[index] = Singularity(n_samples, 1, n_features, dependencies)
        return singularities


@dataclass(frozen=True, eq=False)
class ScatterAnalysis:
    """The `total` scatter matrix of all features (None for wide data), and the state of the pooled one."""

    total: np.ndarray | None
    within: RegularScatter | Singularity


def analyze_scatter(data: Dataset, source_stats: ClassStats | None = None) -> ScatterAnalysis:
    """Compute the scatter matrices of `data`, which has no missing values, and test them for singularity.

    If `data` is a sample of a chunked source, `source_stats` are the statistics of the whole source.
    """
    n_samples = len(data) if source_stats is None else int(source_stats.moments.n_samples)
    n_classes, n_features = len(data.classes), len(data.features)
    too_few_samples = Singularity(n_samples, n_classes, n_features, dependencies={})
    if n_features > max(n_samples, _MAX_WIDE_FEATURES):
        return ScatterAnalysis(None, too_few_samples)

    stats = source_stats
    if stats is None:
        keeps_class_scatter = n_classes * n_features <= max(n_samples, _MAX_CLASS_SCATTER_ROWS)
        stats = compute_class_stats(data.X, data.codes, n_classes, keeps_class_scatter)
    # The variation of a constant feature is rounding error.
    total = np.where(stats.moments.total_squares > 0, stats.total, 0)
    independent_mask = manova.find_independent_features(total)
    if not 0 < independent_mask.sum() <= n_samples - n_classes:
        return ScatterAnalysis(total, too_few_samples)

    names = np.array(data.features, dtype=object)
    stats = manova.select_feature_stats(stats, np.flatnonzero(independent_mask))
    if dependencies := _find_dependencies(stats.within, np.diag(stats.total), names[independent_mask]):
        return ScatterAnalysis(total, Singularity(n_samples, n_classes, n_features, dependencies))
    return ScatterAnalysis(total, RegularScatter(stats, names[independent_mask], names[~independent_mask]))


def compute_fisher_functions(
    classifier: Classifier, scatter: ScatterAnalysis
) -> ClassificationFunctions | None:
    """Return the classification functions in their textbook form, or None unless `classifier` is plain LDA.

    With S the pooled covariance and m_k the mean of class k, the coefficients are w_k = S^-1 m_k and the
    constant is ln(prior_k) - w_k'm_k / 2.
    """
    if type(classifier) is not LDA or classifier.shrinkage_:
        return None
    if isinstance(scatter.within, Singularity) or len(scatter.within.excluded_features):
        return None
    stats = scatter.within.stats
    scale = np.sqrt(np.diag(stats.within))
    if (np.abs(stats.means) > _MAX_STANDARDIZED_MEAN * scale / np.sqrt(stats.counts.sum())).any():
        return None
    correlations = stats.within / scale / scale[:, None]
    coefficients = np.linalg.solve(correlations, (stats.means / scale).T).T / scale
    coefficients *= compute_pooled_dof(stats.counts)
    constants = np.log(classifier.priors_) - (coefficients * stats.means).sum(axis=1) / 2
    return {"coefficients": coefficients, "constants": constants}


def _find_dependencies(
    scatter: np.ndarray, reference_squares: np.ndarray, names: np.ndarray
) -> dict[str, list[str]]:
    """Return `Singularity.dependencies`. A variable is constant relative to its `reference_squares`."""
    independent_mask = manova.find_independent_features(scatter, reference_squares)
    dependencies: dict[str, list[str]] = {}
    for index in np.flatnonzero(~independent_mask)[:_MAX_LISTED_DEPENDENCIES]:
        if scatter[index, index] <= manova.CONSTANT_TOLERANCE * reference_squares[index]:
            dependencies[names[index]] = []
        else:
            sources = manova.find_dependency_sources(scatter, independent_mask, index)
            dependencies[names[index]] = names[sources].tolist()
    return dependencies
