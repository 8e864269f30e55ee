"""The pipelines of a search, and the record of those that were skipped."""

from dataclasses import dataclass

from discerna.core.base import Predictor, ProblemSize, Step
from discerna.core.storable import storable
from discerna.model_selection.job import ParameterGrid

FEATURE_SPACES = {
    "raw": "variables",
    "pca": "principal components",
    "factor": "factor scores",
    "whitened": "whitened components",
}
"""The description of each feature space that a method can be fitted in."""

_FAMILIES = {
    **dict.fromkeys(
        ("lda", "qda", "rda", "prototype", "canonical", "sequential", "plsda", "oplsda"), "gaussian"
    ),
    **dict.fromkeys(("kernel", "knn", "parzen", "potential", "svm", "rfm"), "distance"),
    **dict.fromkeys(("tree", "forest", "boosting"), "trees"),
}
"""Methods that make similar errors. Any other method is a family of its own."""

type Steps = tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class PipelineSpec:
    """One method, after one preprocessing, in one feature space.

    Attributes
    ----------
    name : str
        The name of the method in the registry.
    method : Predictor
        The unfitted method.
    preprocessing_steps : tuple of Step
        The unfitted steps before the projection to the feature space.
    space : str
        A key of `FEATURE_SPACES`.
    grids : tuple of ParameterGrid
        One for each dimension of the feature space that is tried.
    problem_sizes : tuple of ProblemSize
        The size of the method's input, for each grid.
    is_out_of_bag : bool
        Whether one fit on all samples, with its out-of-bag scores, replaces the cross-validation.
    is_blend_only : bool
        Whether the pipeline is not selected if averaging is off.
    """

    name: str
    method: Predictor
    preprocessing_steps: Steps
    space: str
    grids: tuple[ParameterGrid, ...] = ()
    problem_sizes: tuple[ProblemSize, ...] = ()
    is_out_of_bag: bool = False
    is_blend_only: bool = False

    @property
    def family(self) -> str:
        """The name of the methods that share one weight in a blend."""
        return _FAMILIES.get(self.name, self.name)

    @property
    def title(self) -> str:
        """The title of the method, with its feature space unless that is the variables."""
        title = self.method.metadata.title
        return title if self.space == "raw" else f"{title} on {FEATURE_SPACES[self.space]}"


@storable("search.skipped_candidate")
@dataclass(frozen=True)
class SkippedCandidate:
    """Descriptions of a method and preprocessing that were not tried or could not be fitted, and of why."""

    method: str
    preprocessing: str
    reason: str
