"""The options of `fit`."""

from dataclasses import dataclass

from discerna.commands.compare.options import SearchOptions
from discerna.core.options import define_option


@dataclass(frozen=True, kw_only=True)
class _MethodOption:
    """A separate base class, so that this field comes first in the help text and in forms."""

    method: str = define_option(
        "lda", "The method, such as lda, qda, rda, plsda, knn, kernel, parzen or anfis."
    )


@dataclass(frozen=True, kw_only=True)
class FitOptions(SearchOptions, _MethodOption):
    """The method to tune, and the settings of the search."""
