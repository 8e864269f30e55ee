"""Logarithms and centered log-ratios."""

from functools import partial
from typing import override

import numpy as np
from sklearn.utils import Tags

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.core.storable import storable
from discerna.preprocessing.amounts import AmountStep, compute_non_detect_values
from discerna.preprocessing.syntax import StepInput, StepSyntax

_BASES: dict[str, int | str] = {"log10": 10, "log2": 2, "ln": "e"}


class _LogarithmicStep(AmountStep):
    """A step that takes natural logarithms, in which a zero is a non-detect."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _fit_amounts(self, X: np.ndarray) -> None:
        if (negative_mask := (X < 0).any(axis=0)).any():
            raise DiscernaError(
                t"Negative values in data have no logarithm, as in "
                t"{self.describe_feature(int(negative_mask.argmax()))}. Take logarithms before centring, "
                t"or use {Option('preprocess', 'log')}, which accepts negative values."
            )
        self.zero_substitutes_ = np.nan_to_num(compute_non_detect_values(X), nan=1.0)

    def _compute_logarithms(self, X: np.ndarray) -> np.ndarray:
        return np.log(np.where(X <= 0, self.zero_substitutes_, X))


def _build_logarithm(base: int | str, step_input: StepInput) -> Logarithm:
    return Logarithm(base, step_input.n_indicators)


@storable("step.logarithm", fitted=("zero_substitutes_",))
class Logarithm(_LogarithmicStep):
    """Take the logarithm of each value. NaN is passed through, and negative training values are refused.

    Parameters
    ----------
    base : {10, 2, "e"}, default=10
        The base.
    n_indicators : int, default=0
        The number of last features that are not amounts, and are passed through.

    Attributes
    ----------
    zero_substitutes_ : ndarray of shape (n_features - n_indicators,)
        Half the smallest positive training value of each feature. It replaces values that are not positive.

    References
    ----------
    R. A. van den Berg et al., "Centering, scaling, and transformations: improving the biological
    information content of metabolomics data", BMC Genomics 7, 142, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import Logarithm
    >>> Logarithm(base=2).fit_transform([[0], [4], [32]]).round(9).ravel().tolist()
    [1.0, 2.0, 5.0]
    """

    metadata = EstimatorMetadata("logarithm", (Parameter("base", "The base.", choices=(*_BASES.values(),)),))
    syntax = tuple(
        StepSyntax(name, f"Take logarithms to base {base}.", build=partial(_build_logarithm, base))
        for name, base in _BASES.items()
    )

    def __init__(self, base: int | str = 10, n_indicators: int = 0) -> None:
        self.base = base
        self.n_indicators = n_indicators

    @override
    def describe(self) -> str:
        return next(name for name, base in _BASES.items() if base == self.base)

    def _transform_amounts(self, X: np.ndarray) -> np.ndarray:
        return self._compute_logarithms(X) / (1.0 if self.base == "e" else np.log(float(self.base)))


@storable("step.clr", fitted=("zero_substitutes_",))
class CLR(_LogarithmicStep):
    """Centered log-ratios of a composition: ln(x) minus the sample's mean of ln(x).

    NaN is left out of the mean and passed through. Negative training values are refused.

    Parameters
    ----------
    n_indicators : int, default=0
        The number of last features that are not parts of the composition, and are passed through.

    Attributes
    ----------
    zero_substitutes_ : ndarray of shape (n_features - n_indicators,)
        Half the smallest positive training value of each feature. It replaces values that are not positive.

    References
    ----------
    J. Aitchison, "The Statistical Analysis of Compositional Data", Chapman and Hall, 1986.

    Examples
    --------
    >>> from discerna.preprocessing import CLR
    >>> CLR().fit_transform([[1, 100]]).round(2)
    array([[-2.3,  2.3]])
    """

    metadata = EstimatorMetadata("centred log-ratios")
    syntax = (
        StepSyntax(
            "clr",
            "Take centred log-ratios, for parts of a whole.",
            build=lambda step_input: CLR(step_input.n_indicators),
        ),
    )

    def __init__(self, n_indicators: int = 0) -> None:
        self.n_indicators = n_indicators

    def _transform_amounts(self, X: np.ndarray) -> np.ndarray:
        logarithms = self._compute_logarithms(X)
        counts = np.maximum((~np.isnan(X)).sum(axis=1, keepdims=True), 1)
        return logarithms - np.nansum(logarithms, axis=1, keepdims=True) / counts
