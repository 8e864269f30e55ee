"""Imputation from the nearest neighbors."""

import numpy as np
from sklearn.metrics.pairwise import nan_euclidean_distances

from discerna.core.base import EstimatorMetadata, Parameter, Step
from discerna.core.storable import storable
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.subsampling import subsample_evenly
from discerna.numerics.threads import split_into_blocks
from discerna.preprocessing.syntax import StepSyntax

_MAX_DONORS = 2000
"""A larger training set is subsampled, which keeps the time linear in the number of samples."""


@storable("step.neighbor_imputation", fitted=("donors_", "means_", "scale_factors_"))
class FillFromNeighbors(Step):
    """Replace each missing value by its mean in the nearest training samples that have it.

    Distances are Euclidean, on the autoscaled features that both samples have. A value that no training
    sample has becomes 0. Above 2,000 training samples, evenly spaced ones are used.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of samples to average.

    Attributes
    ----------
    donors_ : ndarray of shape (n_donors, n_features)
        The training samples, centered.
    means_, scale_factors_ : ndarray of shape (n_features,)
        Their means, and the inverses of their standard deviations.

    References
    ----------
    O. Troyanskaya et al., "Missing value estimation methods for DNA microarrays", Bioinformatics
    17, 520-525, 2001.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import FillFromNeighbors
    >>> FillFromNeighbors(1).fit([[1, 10], [5, 50]]).transform([[4, np.nan]])
    array([[ 4., 50.]])
    """

    metadata = EstimatorMetadata(
        "nearest-neighbour imputation",
        (Parameter("n_neighbors", "The number of samples to average.", int, minimum=1),),
        retained_data="rows",
    )
    syntax = (
        StepSyntax(
            "knn",
            "Impute missing values from the nearest samples.",
            "[:NEIGHBOURS]",
            lambda _, n_neighbors="5": FillFromNeighbors(int(n_neighbors)),
        ),
    )
    allow_nan = True

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        X = subsample_evenly(X, _MAX_DONORS)
        counts = np.maximum((~np.isnan(X)).sum(axis=0), 1)
        self.means_ = np.nansum(X, axis=0) / counts
        self.donors_ = X - self.means_
        variances = np.nansum(self.donors_**2, axis=0) / counts
        self.scale_factors_ = invert_or_zero(np.sqrt(variances) * (np.fmax.reduce(X) > np.fmin.reduce(X)))

    def _transform(self, X: np.ndarray) -> np.ndarray:
        incomplete_indices = np.flatnonzero(np.isnan(X.sum(axis=1)))
        if not len(incomplete_indices):
            return X
        X, scaled_donors = X.copy(), self.donors_ * self.scale_factors_
        for block in split_into_blocks(len(incomplete_indices), len(self.donors_)):
            indices = incomplete_indices[block]
            distances = nan_euclidean_distances(
                (X[indices] - self.means_) * self.scale_factors_, scaled_donors
            )
            for index, order in zip(indices, distances.argsort(axis=1, kind="stable")):
                columns = np.flatnonzero(np.isnan(X[index]))
                values = self.donors_[np.ix_(order, columns)]
                donor_mask = ~np.isnan(values)
                donor_mask &= donor_mask.cumsum(axis=0) <= self.n_neighbors
                deviations = values.sum(axis=0, where=donor_mask) / np.maximum(donor_mask.sum(axis=0), 1)
                X[index, columns] = self.means_[columns] + deviations
        return X
