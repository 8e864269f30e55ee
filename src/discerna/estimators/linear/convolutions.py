"""Ridge classification of random convolution features, for spectra."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from discerna.core.base import Classifier, Cost, EstimatorMetadata, Parameter
from discerna.core.storable import storable
from discerna.estimators.discriminant.lda import LDA
from discerna.numerics.scatter import center_columns
from discerna.numerics.subsampling import subsample_evenly
from discerna.numerics.threads import map_threads, split_into_blocks

_KERNEL_LENGTH = 9
_N_DILATIONS = 6
_MAX_SPAN_FRACTION = 0.5
"""The most dilated kernel spans this fraction of the spectrum."""
_QUANTILE_RANGE = (0.1, 0.9)
"""Each bias is a quantile of the responses in this range, so that both sides of it are common."""
_MAX_BIAS_SAMPLES = 32
"""The biases come from at most this many training spectra."""
_MAX_BIAS_RESPONSES = 500
"""A bias is a quantile of at most twice this many responses, at evenly spaced points of those spectra."""


@storable(
    "estimator.convolutions",
    fitted=("biases_", "classes_", "dilations_", "discriminant_", "kernels_", "mean_"),
)
class RandomConvolutions(Classifier):
    """Shrunk linear discriminant of features that describe the local shape of a spectrum.

    The mean training spectrum is subtracted, and the rest is convolved with random kernels of nine weights
    that sum to zero, at six dilations. A feature is the proportion of one kernel's responses, in one segment
    of the axis, that exceed a bias. The columns of `X` must be in the order of the axis.

    Parameters
    ----------
    n_kernels : int, default=24
        Number of kernels at each dilation.
    n_segments : int, default=8
        Number of equal segments of the axis. With 1, the position of a band is ignored.
    shrinkage : float, default=0.5
        Shrinkage of the covariance of the features, as in `LDA`. This is a ridge penalty.
    priors : "equal" or array-like of shape (n_classes,), default=None
        Prior probabilities of the classes. None uses the class proportions.
    random_state : int or None, default=0
        Seed of the kernels and of the quantiles that give the biases.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    mean_ : ndarray of shape (n_features,)
        Mean training spectrum.
    dilations_ : ndarray of shape (n_dilations,)
        Distance between the points that a kernel combines.
    kernels_ : ndarray of shape (n_dilations, n_kernels, 9)
        Weights of the kernels.
    biases_ : ndarray of shape (n_dilations, n_kernels, n_segments)
        Threshold of the responses for each feature.
    discriminant_ : LDA
        The classifier of the features.

    References
    ----------
    Dempster, A., Schmidt, D. F. and Webb, G. I. (2021). MiniRocket: a very fast (almost) deterministic
    transform for time series classification. Proceedings of KDD 2021, 248-257.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna import RandomConvolutions
    >>> X = np.sin(np.outer([1.0, 1.1, 1.2, 2.0, 2.1, 2.2], np.linspace(0, 20, 60)))
    >>> RandomConvolutions().fit(X, list("aaabbb")).predict(X[[0, 5]]).tolist()
    ['a', 'b']
    """

    metadata = EstimatorMetadata(
        "Random convolutions",
        parameters=(
            Parameter("n_kernels", "The number of kernels at each dilation.", int, minimum=1, maximum=1000),
            Parameter("n_segments", "The number of segments of the axis.", int, minimum=1, maximum=100),
            Parameter("shrinkage", "The shrinkage of the covariance.", float, minimum=1e-6, maximum=1),
        ),
        flexibility=8,
        command_defaults={"priors": "equal"},
        cost=Cost(seconds=0.25, overhead=0.014, samples=1.2, features=0.9),
    )

    def __init__(
        self,
        n_kernels: int = 24,
        *,
        n_segments: int = 8,
        shrinkage: float = 0.5,
        priors: str | ArrayLike | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_kernels = n_kernels
        self.n_segments = n_segments
        self.shrinkage = shrinkage
        self.priors = priors
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's reference problem has two unordered features
        return tags

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        rng = np.random.default_rng(self.random_state)
        max_dilation = max(1, _MAX_SPAN_FRACTION * X.shape[1] / (_KERNEL_LENGTH - 1))
        self.dilations_ = np.unique(np.geomspace(1, max_dilation, _N_DILATIONS).astype(int))
        kernels = rng.normal(size=(len(self.dilations_), self.n_kernels, _KERNEL_LENGTH))
        self.kernels_ = kernels - kernels.mean(axis=2, keepdims=True)
        self.mean_ = center_columns(X)[0]
        segments = self._split_axis(X.shape[1])
        self.biases_ = np.empty((*kernels.shape[:2], len(segments)))
        X_subset = subsample_evenly(X, _MAX_BIAS_SAMPLES)
        step = max(1, X_subset.size // (len(segments) * _MAX_BIAS_RESPONSES))
        for index, (biases, windows) in enumerate(zip(self.biases_, self._extract_windows(X_subset))):
            for segment_index, segment in enumerate(segments):
                segment_windows = np.hstack(list(windows[..., segment][..., ::step]))
                values = np.sort(self.kernels_[index] @ segment_windows, axis=1)
                ranks = (rng.uniform(*_QUANTILE_RANGE, len(values)) * (values.shape[1] - 1)).astype(int)
                # A bias between two responses is not crossed by rounding error.
                neighbors = np.take_along_axis(values, ranks[:, None] + [0, 1], axis=1)
                biases[:, segment_index] = neighbors.mean(axis=1)
        self.discriminant_ = LDA(self.priors, self.shrinkage, target="spherical")
        self.discriminant_.fit(self._compute_features(X), y_encoded)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return self.discriminant_._compute_scores(self._compute_features(X))

    def _split_axis(self, n_points: int) -> list[slice]:
        bounds = np.linspace(0, n_points, min(self.n_segments, n_points) + 1).astype(int)
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    def _extract_windows(self, X: np.ndarray) -> list[np.ndarray]:
        """Return views (n_samples, 9, n_points) of the values that the kernels of each dilation combine.

        The ends of a spectrum are repeated.
        """
        radii = self.dilations_ * (_KERNEL_LENGTH // 2)
        padding = radii.max()
        padded = np.pad(X - self.mean_, ((0, 0), (padding, padding)), mode="edge")
        shifted = sliding_window_view(padded, X.shape[1], axis=1)
        return [
            shifted[:, padding - radius : padding + radius + 1 : dilation]
            for radius, dilation in zip(radii, self.dilations_)
        ]

    def _compute_features(self, X: np.ndarray) -> np.ndarray:
        """Return the proportions of responses above each bias, (n_samples, biases_.size)."""
        segments = self._split_axis(X.shape[1])

        def compute_block(block: slice) -> np.ndarray:
            features = np.empty((len(X[block]), *self.biases_.shape))
            for index, windows in enumerate(self._extract_windows(X[block])):
                for segment_index, segment in enumerate(segments):
                    responses = self.kernels_[index] @ np.ascontiguousarray(windows[..., segment])
                    is_above = responses > self.biases_[index, :, segment_index, None]
                    n_points = is_above.shape[2]
                    counts = is_above.view(np.uint8).sum(axis=2, dtype=np.min_scalar_type(n_points))
                    features[:, index, :, segment_index] = counts / n_points
            return features.reshape(len(features), -1)

        blocks = split_into_blocks(len(X), X.shape[1] * self.n_kernels, max_elements=2**19)
        return np.concatenate(map_threads(compute_block, blocks))
