"""The options of `discerna pca`."""

from dataclasses import dataclass
from typing import Literal

from discerna.commands.common.options import PREPROCESS_HELP, define_probability_option
from discerna.core.options import define_option

PCAMethod = Literal["nipals", "svd"]


@dataclass(frozen=True, kw_only=True)
class PCAOptions:
    """The number of principal components, their computation, and the limits of the distances."""

    components: int | None = define_option(
        None, "The number of components to keep. By default cross-validation chooses it.", minimum=1
    )
    preprocess: tuple[str, ...] = define_option((), PREPROCESS_HELP)
    method: PCAMethod = define_option(
        "nipals",
        "NIPALS skips missing values and SVD imputes them. On complete data they give the same result.",
    )
    alpha: float = define_probability_option(
        0.01, "The expected proportion of ordinary samples beyond each limit."
    )
    folds: str | None = define_option(None, "The number of folds, or loo. By default 10.")
