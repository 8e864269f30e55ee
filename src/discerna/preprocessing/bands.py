"""Averaging adjacent features into bands."""

from typing import override

import numpy as np
lazy from scipy.sparse import eye_array
lazy from sklearn.cluster import FeatureAgglomeration

from discerna.core.base import EstimatorMetadata, Step
from discerna.core.storable import storable
from discerna.preprocessing.spectral import find_segments

_POINTS_PER_BAND = 8
_MIN_BANDS = 25
_MAX_BANDS = 500
_MAX_CLUSTERED_SAMPLES = 100


@storable("step.average_bands")
class AverageBands(Step):
    """Return the mean of each band of adjacent features. Bands of width 1 select single features.

    Parameters
    ----------
    bounds : ndarray of shape (n_bands, 2)
        The index of each band's first feature, and the index after its last.
    """

    metadata = EstimatorMetadata("band means")
    requires_fit = False
    allow_nan = True

    def __init__(self, bounds: np.ndarray) -> None:
        self.bounds = bounds

    @override
    def describe(self) -> str:
        return "variable selection" if (np.diff(self.bounds) == 1).all() else self.metadata.title

    @override
    def transform_axis(self, axis: np.ndarray | None) -> None:
        return None

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X[:, start:stop].mean(axis=1) for start, stop in self.bounds])

    def _get_output_names(self, names: list[str]) -> list[str]:
        return [" to ".join(dict.fromkeys([names[start], names[stop - 1]])) for start, stop in self.bounds]


def find_bands(X: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Divide complete spectra `X` (n_samples, n_features) into bands, and return their bounds (n_bands, 2).

    Ward's clustering merges adjacent points that vary alike, so bands are narrow at peaks and wide along the
    baseline. No label is used, and no band spans a discontinuity of `axis`.
    """
    n_features = X.shape[1]
    n_bands = int(np.clip(n_features // _POINTS_PER_BAND, _MIN_BANDS, _MAX_BANDS))
    if n_features <= n_bands:
        starts = np.arange(n_features)
    else:
        X = X[:: -(-len(X) // _MAX_CLUSTERED_SAMPLES)]
        clustering = FeatureAgglomeration(n_bands, connectivity=eye_array(n_features, k=1))
        labels = clustering.fit(X - X.mean(axis=0)).labels_
        starts = np.union1d(np.flatnonzero(np.diff(labels)) + 1, [part.start for part in find_segments(axis)])
    return np.column_stack([starts, np.append(starts[1:], n_features)])
