"""The settings of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from discerna.model_selection.splits import Splits


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """What to search, and how to cross-validate it. An empty or None value leaves the choice to the search.

    Attributes
    ----------
    methods : sequence of str or estimator
        The names of the classifiers and the user's own classifiers, or "all" alone.
    fixed_parameters : mapping
        Parameter values that are not tuned. Each applies to the methods that have the parameter.
    preprocess : sequence of str
        The preprocessing steps, in the notation of `parse_steps`.
    select : sequence of str
        The numbers of features to select in each fold, or "auto" alone.
    spaces : sequence of str
        The feature spaces in which each method is tried: keys of `FEATURE_SPACES`.
    components : int or None
        The number of components or factors of those spaces.
    folds : int, "loo", Splits or None
        The number of folds, or the folds themselves.
    repeats : int or None
        The number of repeats of the folds.
    average : bool
        Whether an average of several candidates may be selected.
    shareable : bool
        Whether to leave out the candidates that keep training rows.
    seed : int
        The random seed of the folds, the subsamples and the methods.
    """

    methods: Sequence[Any] = ()
    fixed_parameters: Mapping[str, Any] = frozendict()
    preprocess: Sequence[str] = ()
    select: Sequence[str] = ()
    spaces: Sequence[str] = ()
    components: int | None = None
    folds: int | str | Splits | None = None
    repeats: int | None = None
    average: bool = False
    shareable: bool = False
    seed: int = 0

    @property
    def names_methods(self) -> bool:
        """Whether the user asked for particular methods."""
        return bool(self.methods) and list(self.methods) != ["all"]

    @property
    def is_default_space(self) -> bool:
        """Whether the user left the methods, the preprocessing and the feature spaces to the search."""
        return not (self.names_methods or self.preprocess or self.spaces)

    @property
    def fixes_splits(self) -> bool:
        """Whether the user set the number of folds or repeats."""
        return self.folds is not None or self.repeats is not None
