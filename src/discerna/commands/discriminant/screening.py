"""Screening of the variables: one-way ANOVA, highly correlated pairs and the redundancy test."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy.special import chdtrc

from discerna.commands.discriminant.class_statistics import ClassMoments
from discerna.commands.discriminant.scatter import RegularScatter
from discerna.core.storable import storable
from discerna.estimators.discriminant import manova
from discerna.numerics.scatter import invert_or_zero

MAX_KEEP_P_VALUE = 0.1
MIN_DROP_P_VALUE = 0.4
"""The advice is "keep" up to the first p-value of the ANOVA, and "drop" from the second."""
MIN_CORRELATION = 0.95
"""Above this absolute correlation, one variable of a pair adds little to the other."""
MAX_CORRELATION_FEATURES = 2000
MAX_REDUNDANCY_FEATURES = 1000
"""These limits bound the time, which is quadratic and cubic in the number of variables."""

_MAX_LISTED_PAIRS = 1000


@storable("discriminant.anova")
@dataclass(frozen=True, eq=False)
class UnivariateTests:
    """The one-way ANOVA of each variable. Each array has shape (n_features,)."""

    wilks_lambda: np.ndarray
    f_statistics: np.ndarray
    p_values: np.ndarray

    @property
    def advice(self) -> np.ndarray:
        """For each variable, "keep", "doubtful" or "drop"."""
        conditions = [self.p_values <= MAX_KEEP_P_VALUE, self.p_values < MIN_DROP_P_VALUE]
        return np.select(conditions, ["keep", "doubtful"], "drop")

    @property
    def ranking(self) -> np.ndarray:
        """The feature indices by decreasing F, with NaN last."""
        return np.argsort(-self.f_statistics, kind="stable")


class CorrelatedPairs(TypedDict):
    """The `count` of highly correlated pairs, and the first as [stronger, weaker variable, correlation]."""

    count: int
    pairs: list[list[str | float]]


class EliminationRound(TypedDict):
    """Rao's V of the remaining variables, and the percentage of it that is lost without the weakest.

    `p_value` is that of the weakest variable's F to remove, and `rao_v_p_value` that of V without it.
    """

    rao_v: float
    weakest_feature: str
    drop_percent: float
    f_statistic: float
    p_value: float
    rao_v_p_value: float


@storable("discriminant.redundancy")
@dataclass(frozen=True, kw_only=True, eq=False)
class RedundancyTest:
    """The loss of Rao's V without each variable, and the backward elimination by that loss.

    Attributes
    ----------
    features, rao_v_without, drop_percent : ndarray of shape (n_features,)
        The variables, V without each of them, and the percentage of V that is lost.
    f_statistics, p_values, rao_v_p_values : ndarray of shape (n_features,)
        Each variable's F to remove with its p-value, and the p-value of V without the variable.
    rounds : list[EliminationRound]
        Every round except the last removes its weakest variable.
    kept_features : ndarray
        The variables of the last round.
    """

    features: np.ndarray
    rao_v_without: np.ndarray
    drop_percent: np.ndarray
    f_statistics: np.ndarray
    p_values: np.ndarray
    rao_v_p_values: np.ndarray
    rounds: list[EliminationRound]
    kept_features: np.ndarray


def compute_univariate_tests(moments: ClassMoments) -> UnivariateTests:
    """Compute the one-way ANOVA of each variable."""
    return UnivariateTests(
        *manova.compute_one_way_anova(moments.counts, moments.means, moments.sums_of_squares)
    )


def find_correlated_pairs(total_scatter: np.ndarray, names: list[str]) -> CorrelatedPairs:
    """Find the pairs above `MIN_CORRELATION`, by decreasing absolute correlation.

    `total_scatter` is the scatter matrix of the variables `names`, which are ordered by decreasing F.
    """
    scale = np.sqrt(invert_or_zero(np.diag(total_scatter)))
    matrix = np.clip(np.triu(total_scatter * scale * scale[:, None], 1), -1, 1)
    stronger, weaker = np.nonzero(np.abs(matrix) > MIN_CORRELATION)
    correlations = matrix[stronger, weaker]
    order = np.argsort(-np.abs(correlations), kind="stable")[:_MAX_LISTED_PAIRS]
    return {
        "count": len(correlations),
        "pairs": [
            [names[stronger[index]], names[weaker[index]], float(correlations[index])] for index in order
        ],
    }


def compute_redundancy_test(scatter: RegularScatter, has_selection: bool) -> RedundancyTest:
    """Compute the loss of Rao's V without each variable, and repeat that after removing the weakest.

    The p-values are withheld if the variables were selected on the same samples (`has_selection`).
    """
    stats = scatter.stats.pool_classes()
    n_classes, n_features = stats.means.shape
    steps = manova.eliminate_redundant_features(stats)
    weakest_indices = [step.weakest_index for step in steps]
    # In this order, the weakest variable of each round follows the others of that round.
    order = np.r_[np.setdiff1d(np.arange(n_features), weakest_indices), weakest_indices[::-1]]
    round_tests = manova.compute_sequential_tests(manova.select_feature_stats(stats, order))
    first_tests = manova.compute_removal_tests(stats)
    rao_v_dof = (n_classes - 1) * (n_features - 1 - np.arange(len(steps)))[:, None]
    rao_v_p_values = chdtrc(
        np.where(rao_v_dof > 0, rao_v_dof, np.nan), [step.rao_v_without for step in steps]
    )
    if has_selection:
        rao_v_p_values[:] = round_tests.p_value[:] = first_tests.p_value[:] = np.nan
    return RedundancyTest(
        features=scatter.features,
        rao_v_without=steps[0].rao_v_without,
        drop_percent=steps[0].drop_percent,
        f_statistics=first_tests.f,
        p_values=first_tests.p_value,
        rao_v_p_values=rao_v_p_values[0].copy(),
        rounds=[
            {
                "rao_v": step.rao_v,
                "weakest_feature": scatter.features[weakest_index],
                "drop_percent": step.drop_percent[weakest_index],
                "f_statistic": round_tests.f[-1 - index],
                "p_value": round_tests.p_value[-1 - index],
                "rao_v_p_value": rao_v_p_values[index, weakest_index],
            }
            for index, (step, weakest_index) in enumerate(zip(steps, weakest_indices))
        ],
        kept_features=scatter.features[~np.isnan(steps[-1].rao_v_without)],
    )
