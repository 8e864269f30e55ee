"""Explained variance, scores, variable importance and the permutation test of a fitted OPLS-DA model."""

from dataclasses import dataclass, replace

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics, SamplePoints
from discerna.commands.common.diagnostics.plsda import cross_validate_responses
from discerna.core.dataset import encode_groups
from discerna.core.storable import storable
from discerna.estimators.pls.oplsda import OPLSDA
from discerna.model_selection.permutation import PermutationTestResult, run_permutation_test

_DEFAULT_PERMUTATION_COUNT = 99
"""The fewest permutations that can give p = 0.01."""
_MAX_DEFAULT_TEST_ELEMENTS = 10**6
"""Bound on samples x features x folds, above which the permutation test runs only on request."""
_MAX_DEFAULT_TEST_CLASSES = 12
"""The same for the number of classes K, since each of K components solves an eigenproblem of order K."""


@storable("diagnostics.oplsda")
@dataclass(kw_only=True, eq=False, repr=False)
class OPLSDADiagnostics(Diagnostics):
    """The components of an OPLS-DA model. Those that are predictive come first.

    Attributes
    ----------
    feature_names : list of str
        Names of the preprocessed features.
    axis : ndarray of shape (n_features,) or None
        Their spectral axis.
    scores : SamplePoints
        Scores of the fitted model, of shape (n_samples, n_components).
    validated_scores : SamplePoints
        Predictive scores that give the cross-validated responses, of shape (n_validated, n_predictive).
    r2x : ndarray of shape (n_components,)
        Proportion of the variance of X that each component explains.
    r2y, q2 : float
        Explained proportion of the variance of the class indicators, fitted and cross-validated.
    q2_test : PermutationTestResult or None
        `q2`, and the highest Q2 of any searched candidate on each permutation of the labels.
    loadings : ndarray of shape (n_features, n_components)
        X loadings.
    vip : ndarray of shape (n_features,)
        Variable importance in the predictive components.
    covariances, correlations : ndarray of shape (n_features, n_predictive)
        The axes of the S-plot.
    """

    feature_names: list[str]
    axis: np.ndarray | None
    scores: SamplePoints
    validated_scores: SamplePoints
    r2x: np.ndarray
    r2y: float
    q2: float
    q2_test: PermutationTestResult | None
    loadings: np.ndarray
    vip: np.ndarray
    covariances: np.ndarray
    correlations: np.ndarray

    @property
    def n_predictive(self) -> int:
        """The number of predictive components."""
        return self.correlations.shape[1]

    @property
    def json_entries(self) -> dict[str, object]:
        """The `oplsda` entry of results.json."""
        return {
            "oplsda": {
                "n_predictive": self.n_predictive,
                "n_orthogonal": len(self.r2x) - self.n_predictive,
                "r2x": self.r2x,
                "r2y": self.r2y,
                "q2": self.q2,
                "q2_p_value": None if self.q2_test is None else self.q2_test.p_value,
                "vip": self.vip,
                "correlations": self.correlations,
            }
        }


def diagnose_oplsda(best: BestPipeline) -> OPLSDADiagnostics | None:
    """Compute the diagnostics, or return None for a model without components."""
    model: OPLSDA = best.pipeline.method
    if not model.n_components_:
        return None
    responses, (q2,) = cross_validate_responses(best, [{}])
    score_map = np.linalg.pinv(model.y_loadings_[:, : model.n_predictive_]).T
    return OPLSDADiagnostics(
        feature_names=best.feature_names,
        axis=best.axis,
        scores=best.get_features().transform(model.transform),
        validated_scores=responses.transform(lambda values: (values - model.y_mean_) @ score_map),
        r2x=model.r2x_,
        r2y=model.r2y_,
        q2=float(q2),
        q2_test=_run_q2_test(best, float(q2)),
        loadings=model.x_loadings_,
        vip=model.vip_,
        covariances=model.covariances_,
        correlations=model.correlations_,
    )


def _run_q2_test(best: BestPipeline, q2: float) -> PermutationTestResult | None:
    """Compare `q2` with the best Q2 of the whole search on permuted labels, which allows for the tuning."""
    data = best.data
    is_affordable = data.X.size * best.splits.n_folds <= _MAX_DEFAULT_TEST_ELEMENTS
    is_affordable &= len(data.classes) <= _MAX_DEFAULT_TEST_CLASSES
    n_permutations = best.n_permutations or (_DEFAULT_PERMUTATION_COUNT if is_affordable else 0)
    if not n_permutations or not best.grids:
        return None
    # With rule="argmax" the class scores are the predicted responses.
    grids = [
        replace(grid, points=[point | {"rule": "argmax"} for point in grid.points]) for grid in best.grids
    ]
    group_indices = encode_groups(data.groups, len(data))
    test = run_permutation_test(
        grids, data.X, data.codes, group_indices, best.splits, n_permutations, best.seed, metric="q2"
    )
    return replace(test, observed_score=q2)
