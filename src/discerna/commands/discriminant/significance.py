"""The tests of equal class means and of equal class covariances."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from discerna.commands.discriminant.scatter import RegularScatter, Singularity
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.events import collect_notices
from discerna.core.storable import storable
from discerna.estimators.discriminant import manova
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.numerics.scatter import estimate_center

# With more specimens per sample than this, the few replicates barely affect the tests, and are not averaged.
_MAX_SPECIMEN_FRACTION = 0.95


@storable("discriminant.significance")
@dataclass(frozen=True, kw_only=True, eq=False)
class SignificanceTests:
    """The multivariate tests. The p-values of the class means are NaN after variable selection.

    Attributes
    ----------
    wilks_lambda, chi2, dof, p_values : ndarray of shape (n_functions,)
        Bartlett's test of each canonical function together with the later ones.
    rao_f, rao_v : dict[str, float]
        The tests of equal class means.
    pairwise_f, pairwise_p_values : ndarray of shape (n_classes * (n_classes - 1) / 2,)
        Hotelling's test of each pair of classes, in the order of `np.triu_indices`.
    box_m : dict[str, float] or None
        The test of equal covariances, or None if there are `singular_classes`.
    singular_classes : dict[int, Singularity]
        The cause for each class with a singular covariance, by class index.
    """

    wilks_lambda: np.ndarray
    chi2: np.ndarray
    dof: np.ndarray
    p_values: np.ndarray
    rao_f: dict[str, float]
    rao_v: dict[str, float]
    pairwise_f: np.ndarray
    pairwise_p_values: np.ndarray
    box_m: dict[str, float] | None
    singular_classes: dict[int, Singularity]


def average_replicates(data: Dataset) -> Dataset | None:
    """Return the mean of the observed values of each specimen, since the tests assume independent samples.

    Returns None if `data` has few or no replicates. A group that spans classes has a mean in each class.
    """
    if data.groups is None:
        return None
    group_class_pairs = encode_groups(data.groups, len(data)) * len(data.classes) + data.codes
    _, first_indices, specimen_indices = np.unique(group_class_pairs, return_index=True, return_inverse=True)
    if len(first_indices) > _MAX_SPECIMEN_FRACTION * len(data):
        return None
    membership = csr_array((np.ones(len(data)), (specimen_indices, np.arange(len(data)))))
    observed_mask = ~np.isnan(data.X)
    center = np.nan_to_num(estimate_center(data.X))
    with np.errstate(invalid="ignore"):
        means = (
            membership @ np.where(observed_mask, data.X - center, 0) / (membership @ observed_mask) + center
        )
    return replace(data.take(first_indices), X=means, groups=None)


def compute_significance_tests(scatter: RegularScatter, has_selection: bool) -> SignificanceTests:
    """Compute Wilks' lambda with its tests, Rao's V, the pairwise tests and Box's M.

    If the variables were selected on the same samples (`has_selection`), the tests of the means are biased
    toward significance, and their p-values are withheld.
    """
    stats = scatter.stats
    n_samples = stats.counts.sum()
    n_classes, n_features = stats.means.shape
    with collect_notices():
        canonical = CanonicalAnalysis(shrinkage=0).fit_stats(stats.pool_classes())
    arguments = (canonical.eigenvalues_, n_samples, n_features, n_classes)
    wilks_lambda, chi2, dof, p_values = manova.compute_bartlett_test(*arguments)
    rao_f = manova.compute_rao_f(*arguments)
    rao_v = manova.compute_rao_v(*arguments)
    first_classes, second_classes = np.triu_indices(n_classes, 1)
    pairwise_f, pairwise_p_values = manova.compute_hotelling_test(
        pdist(canonical.centroids_, "sqeuclidean"),
        stats.counts[first_classes],
        stats.counts[second_classes],
        n_samples - n_classes,
        n_features,
    )
    if has_selection:
        p_values[:] = pairwise_p_values[:] = rao_f["p_value"] = rao_v["p_value"] = np.nan
    singular_classes = scatter.find_singular_classes()
    return SignificanceTests(
        wilks_lambda=wilks_lambda,
        chi2=chi2,
        dof=dof,
        p_values=p_values,
        rao_f=rao_f,
        rao_v=rao_v,
        pairwise_f=pairwise_f,
        pairwise_p_values=pairwise_p_values,
        box_m=None if singular_classes else manova.compute_box_m(stats),
        singular_classes=singular_classes,
    )
