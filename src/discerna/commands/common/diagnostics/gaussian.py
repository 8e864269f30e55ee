"""Equations, scores and decision regions of a fitted LDA, QDA, RDA, canonical or prototype classifier."""

from dataclasses import dataclass

from discerna.commands.common.decision_plane import fit_decision_plane, sample_classes_evenly
from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics, SamplePoints
from discerna.commands.common.diagnostics.cross_section import DecisionMap, compute_decision_map
from discerna.commands.common.equations import ClassifierEquations, compute_equations
from discerna.core.base import Classifier
from discerna.core.events import collect_notices
from discerna.core.storable import storable
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.prototype import NearestPrototype

_MAX_SAMPLES = 20_000
"""Bound on the samples that are scored and that the plane of the figure is fitted on."""


@storable("diagnostics.gaussian")
@dataclass(kw_only=True, eq=False, repr=False)
class GaussianDiagnostics(Diagnostics):
    """A linear or quadratic classifier, in terms of the preprocessed features.

    Attributes
    ----------
    equations : ClassifierEquations
        The classification functions and the pairwise decision boundaries.
    scores : SamplePoints
        Class scores, of shape (n_samples, n_classes).
    decision_map : DecisionMap or None
        Decision regions, with more than two features those of the classifier refitted on a plane.
        None if the samples do not span a plane.
    """

    equations: ClassifierEquations
    scores: SamplePoints
    decision_map: DecisionMap | None

    @property
    def json_entries(self) -> dict[str, object]:
        """The `classification_functions` and `surfaces` entries of results.json, where they apply."""
        return self.equations.json_entries


def diagnose_gaussian(best: BestPipeline) -> GaussianDiagnostics:
    """Compute the equations, the class scores and the decision regions."""
    classifier = best.pipeline.method
    features = best.get_features(sample_classes_evenly(best.data, _MAX_SAMPLES, best.seed))
    return GaussianDiagnostics(
        equations=compute_equations(classifier, best.feature_names, best.data.classes),
        scores=features.transform(classifier._compute_scores),
        decision_map=_map_decisions(classifier, features, best.feature_names),
    )


def _map_decisions(classifier: Classifier, features: SamplePoints, names: list[str]) -> DecisionMap | None:
    # In the classifier's own metric, the canonical plane of three classes shows a linear rule exactly.
    canonical = CanonicalAnalysis()
    if isinstance(classifier, LDA) and classifier.shrinkage_:
        canonical.set_params(shrinkage=classifier.shrinkage_, target=classifier.target)
    elif isinstance(classifier, NearestPrototype):
        canonical.set_params(shrinkage=1.0, target="spherical")
    X, y_encoded = features.values, features.samples.codes
    with collect_notices():
        canonical.fit(X, y_encoded)
    plane = fit_decision_plane(classifier, X, y_encoded, names, canonical)
    if plane is None:
        return None
    return compute_decision_map(
        plane.classifier._compute_scores,
        features.transform(plane.project),
        plane.axis_titles,
        n_features=len(names),
        is_exact=plane.classifier is classifier,
    )
