"""Imputation below the detection limit."""

import numpy as np

from discerna.core.base import EstimatorMetadata, Parameter, Step
from discerna.core.storable import storable
from discerna.preprocessing.amounts import DETECTION_LIMIT_FRACTION, compute_non_detect_values


@storable("step.non_detects", fitted=("substitutes_",))
class FillNonDetects(Step):
    """Replace each missing value by half the smallest positive training value of its feature.

    A feature without a positive training value gets 0.

    Parameters
    ----------
    log_base : float, default=None
        The base of the logarithms, if the values are logarithms of amounts.

    Attributes
    ----------
    substitutes_ : ndarray of shape (n_features,)
        The value of a non-detect.

    References
    ----------
    R. Wei et al., "Missing value imputation approach for mass spectrometry-based metabolomics
    data", Scientific Reports 8, 663, 2018.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import FillNonDetects
    >>> FillNonDetects().fit_transform([[4], [np.nan], [9]]).ravel().tolist()
    [4.0, 2.0, 9.0]
    """

    metadata = EstimatorMetadata(
        "non-detects at half the minimum",
        (Parameter("log_base", "The base of logarithmic values.", float, minimum=2),),
    )
    allow_nan = True

    def __init__(self, log_base: float | None = None) -> None:
        self.log_base = log_base

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        if self.log_base is None:
            substitutes = compute_non_detect_values(X)
        else:
            substitutes = np.fmin.reduce(X) + np.log(DETECTION_LIMIT_FRACTION) / np.log(self.log_base)
        self.substitutes_ = np.nan_to_num(substitutes)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.substitutes_, X)
