"""The options of `discerna factor`."""

from dataclasses import dataclass
from typing import Literal

from discerna.core.options import define_option

Rotation = Literal["varimax", "promax", "oblimin", "quartimax", "none"]
ScoreMethod = Literal["bartlett", "regression"]


@dataclass(frozen=True, kw_only=True)
class FactorOptions:
    """The factor model, and the form of its input."""

    factors: int | None = define_option(
        None, "The number of factors. By default parallel analysis chooses it.", minimum=1
    )
    rotation: Rotation = define_option("varimax", "Promax and oblimin let the factors correlate.")
    scores: ScoreMethod = define_option("bartlett", "The estimator of the factor scores.")
    matrix: bool = define_option(
        False, "The data are a correlation or covariance matrix, or one triangle of it."
    )
    samples: int | None = define_option(
        None, "The number of samples from which that matrix was computed, for the tests.", minimum=3
    )
    preprocess: tuple[str, ...] = define_option((), "Steps to apply first, such as log or snv.")
    starts: int | None = define_option(
        None,
        "The number of starts of the optimisation. By default 10, and fewer for many variables.",
        minimum=1,
        maximum=1000,
    )

    @property
    def declares_matrix(self) -> bool:
        """Whether the options state that the data are a correlation or covariance matrix."""
        return self.matrix or self.samples is not None
