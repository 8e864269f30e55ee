"""The declaration of a step's syntax in the `preprocess` option."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

lazy from discerna.core.base import Step


@dataclass(frozen=True)
class StepInput:
    """The features that a step will receive: their names, and their spectral axis if they have one.

    The last `n_indicators` of them mark a category or a missing value. `class_names` are those of the data.
    """

    feature_names: list[str]
    axis: np.ndarray | None
    n_indicators: int = 0
    class_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class StepSyntax:
    """One keyword of the `preprocess` option. A step class lists its keywords in its `syntax` attribute.

    Parameters
    ----------
    name : str
        The keyword, in lower case.
    help : str
        A one-sentence description.
    arguments : str, default=""
        The usage text that follows `name`, such as ``"[:DEGREE]"``.
    build : callable, default=None
        Called with a `StepInput` and one string for each argument, and returns the step. Arguments that
        do not match its signature, or that raise ValueError, are reported as a syntax error. If None, the
        keyword takes no arguments and creates the step with its default parameters.
    aliases : tuple of str, default=()
        Other accepted spellings of `name`.
    selects_features : bool, default=False
        Whether the unfitted step determines its output features, which later steps then receive.
    """

    name: str
    help: str
    arguments: str = ""
    build: Callable[..., Step] | None = None
    aliases: tuple[str, ...] = ()
    selects_features: bool = False

    @property
    def usage(self) -> str:
        """The keyword with its arguments."""
        return f"{self.name}{self.arguments}"
