"""Normalisations that remove differences in the dilution of the samples."""

import re
from collections.abc import Sequence
from typing import override

import numpy as np

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.core.storable import storable
from discerna.numerics.medians import compute_medians
from discerna.preprocessing.amounts import AmountStep, mask_nonpositive
from discerna.preprocessing.syntax import StepInput, StepSyntax


@storable("step.sample_normalization")
class NormalizeSamples(AmountStep):
    """Divide each sample by the sum of its values, or by the median of its positive values.

    NaN is ignored and passed through. A sample whose divisor is not positive is unchanged.

    Parameters
    ----------
    statistic : {"sum", "median"}, default="sum"
        The divisor.
    n_indicators : int, default=0
        The number of last features that are not amounts, and are passed through.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    A. Craig, O. Cloarec, E. Holmes, J. K. Nicholson and J. C. Lindon, "Scaling and normalization
    effects in NMR spectroscopic metabonomic data sets", Analytical Chemistry 78, 2262-2267, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import NormalizeSamples
    >>> NormalizeSamples("median").fit_transform([[1, 2, 8]])
    array([[0.5, 1. , 4. ]])
    """

    metadata = EstimatorMetadata(
        "sample normalisation", (Parameter("statistic", "The divisor.", choices=("sum", "median")),)
    )
    syntax = (
        StepSyntax(
            "sum",
            "Divide each sample by the sum of its values.",
            build=lambda step_input: NormalizeSamples("sum", step_input.n_indicators),
        ),
        StepSyntax(
            "median",
            "Divide each sample by the median of its positive values.",
            build=lambda step_input: NormalizeSamples("median", step_input.n_indicators),
        ),
    )
    requires_fit = False

    def __init__(self, statistic: str = "sum", n_indicators: int = 0) -> None:
        self.statistic = statistic
        self.n_indicators = n_indicators

    @override
    def describe(self) -> str:
        return f"{self.statistic} normalisation"

    def _transform_amounts(self, X: np.ndarray) -> np.ndarray:
        is_sum = self.statistic == "sum"
        return _divide_rows(X, np.nansum(X, axis=1) if is_sum else compute_medians(mask_nonpositive(X).T))


@storable("step.pqn", fitted=("reference_",))
class PQN(AmountStep):
    """Probabilistic quotient normalisation: divide each sample x by the median of x / reference.

    Unlike the sum, that median does not follow a few large features that differ between the classes.
    Only positive values give a quotient, and NaN is passed through.

    Parameters
    ----------
    n_indicators : int, default=0
        The number of last features that are not amounts, and are passed through.

    Attributes
    ----------
    reference_ : ndarray of shape (n_features - n_indicators,)
        The median of the training samples, after each is scaled to the median sum.

    References
    ----------
    F. Dieterle, A. Ross, G. Schlotterbeck and H. Senn, "Probabilistic quotient normalization as
    robust method to account for dilution of complex biological mixtures", Analytical Chemistry 78,
    4281-4290, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import PQN
    >>> PQN().fit([[1, 2, 5]]).transform([[2, 4, 90]])
    array([[ 1.,  2., 45.]])
    """

    metadata = EstimatorMetadata("probabilistic quotient normalisation")
    syntax = (
        StepSyntax(
            "pqn",
            "Divide each sample by its median ratio to the median sample.",
            build=lambda step_input: PQN(step_input.n_indicators),
        ),
    )

    def __init__(self, n_indicators: int = 0) -> None:
        self.n_indicators = n_indicators

    def _fit_amounts(self, X: np.ndarray) -> None:
        sums = np.nansum(X, axis=1)
        self.reference_ = compute_medians(_divide_rows(X, sums)) * np.median(sums)

    def _transform_amounts(self, X: np.ndarray) -> np.ndarray:
        quotients = mask_nonpositive(X) / mask_nonpositive(self.reference_)
        return _divide_rows(X, compute_medians(quotients.T))


def find_internal_standard(name: str, names: Sequence[str]) -> int:
    """Return the index of `name` in `names`. Spaces and punctuation are ignored, as they separate steps."""
    keys = [re.sub(r"[\W_]", "", text.casefold()) for text in (name, *names)]
    if name not in names and keys[1:].count(keys[0]) != 1:
        raise DiscernaError(
            t"{Option('preprocess', f'istd:{name}')} must name exactly one variable, without its spaces, "
            t"commas and colons. Choose from: {format_list(names)}."
        )
    return names.index(name) if name in names else keys[1:].index(keys[0])


def _build_internal_standard(step_input: StepInput, name: str) -> InternalStandard:
    names = step_input.feature_names[: len(step_input.feature_names) - step_input.n_indicators]
    return InternalStandard(find_internal_standard(name, names), step_input.n_indicators)


@storable("step.internal_standard", fitted=("median_",))
class InternalStandard(AmountStep):
    """Divide each sample by its value of one feature, and remove that feature.

    A sample whose standard is missing or not positive is divided by the median standard of the training set.

    Parameters
    ----------
    index : int, default=0
        The index of the standard among the features.
    n_indicators : int, default=0
        The number of last features that are not amounts, and are passed through.

    Attributes
    ----------
    median_ : float
        The median of the positive training values of the standard.

    References
    ----------
    M. Sysi-Aho, M. Katajamaa, L. Yetukuri and M. Oresic, "Normalization method for metabolomics
    data using optimal selection of multiple internal standards", BMC Bioinformatics 8, 93, 2007.

    Examples
    --------
    >>> from discerna.preprocessing import InternalStandard
    >>> InternalStandard(index=1).fit_transform([[1, 2, 8]])
    array([[0.5, 4. ]])
    """

    metadata = EstimatorMetadata(
        "ratios to an internal standard", (Parameter("index", "The index of the standard.", int, minimum=0),)
    )
    syntax = (
        StepSyntax(
            "istd",
            "Divide each sample by an internal standard.",
            ":VARIABLE",
            _build_internal_standard,
            selects_features=True,
        ),
    )

    def __init__(self, index: int = 0, n_indicators: int = 0) -> None:
        self.index = index
        self.n_indicators = n_indicators

    @override
    def transform_axis(self, axis: np.ndarray | None) -> np.ndarray | None:
        return None if axis is None else np.delete(axis, self.index)

    def _fit_amounts(self, X: np.ndarray) -> None:
        if X.shape[1] < max(2, self.index + 1):
            raise DiscernaError(
                f"The internal standard at index={self.index} needs another feature to normalise, "
                f"and must be among them, got n_features={X.shape[1]}."
            )
        standards = mask_nonpositive(X[:, [self.index]])
        self.median_ = float(compute_medians(standards)[0])
        if np.isnan(self.median_):
            raise DiscernaError(
                f"The internal standard, {self.describe_feature(self.index)}, is never positive."
            )

    def _transform_amounts(self, X: np.ndarray) -> np.ndarray:
        standards = X[:, [self.index]]
        return np.delete(X, self.index, axis=1) / np.where(standards > 0, standards, self.median_)

    def _get_output_names(self, names: list[str]) -> list[str]:
        return [*names[: self.index], *names[self.index + 1 :]]


def _divide_rows(X: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return X / np.where(divisors > 0, divisors, 1)[:, None]
