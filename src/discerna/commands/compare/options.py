"""The options of `compare`."""

from dataclasses import dataclass

from discerna.commands.common.options import (
    ALPHA_HELP,
    CLASSES_HELP,
    COSTS_HELP,
    PRIORS_HELP,
    define_probability_option,
)
from discerna.core.options import define_option


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The options that `compare` and `fit` share."""

    set: tuple[str, ...] = define_option(
        (), "Fix a parameter as NAME=VALUE. The others are tuned. May be repeated."
    )
    preprocess: tuple[str, ...] = define_option(
        (),
        "Use these steps only, such as none, autoscale, log or snv,d1. By default the usual ones are tried.",
    )
    select: tuple[str, ...] = define_option(
        (), "Select this many variables stepwise in each fold: 10, or 5,10,20, or auto."
    )
    spaces: tuple[str, ...] = define_option(
        (), "Try the methods in each of the spaces raw, pca and factor, and tabulate the results."
    )
    components: int | None = define_option(
        None, "The number of components or factors in the spaces pca and factor.", minimum=1
    )
    classes: tuple[str, ...] = define_option((), CLASSES_HELP)
    priors: str = define_option("equal", PRIORS_HELP, is_list=True)
    costs: str | None = define_option(None, COSTS_HELP, is_path=True)
    folds: str | None = define_option(
        None, "The number of folds, or loo. By default 5 to 10, by the size of the data.", is_list=True
    )
    repeats: int | None = define_option(
        None,
        "The number of repeats of the cross-validation. By default it depends on the size of the data.",
        minimum=1,
        maximum=100,
    )
    split: str | None = define_option(
        None,
        "Train on the first samples of each class, and test on the rest: a fraction such as 0.5, or counts "
        "such as 30,35,33.",
        is_list=True,
    )
    permutations: int = define_option(
        0, "The number of label permutations of a permutation test.", minimum=0, maximum=100_000
    )
    alpha: float = define_probability_option(0.01, ALPHA_HELP)


@dataclass(frozen=True, kw_only=True)
class _MethodOptions:
    """A separate base class, so that these fields come first in the help text and in forms."""

    methods: tuple[str, ...] = define_option(
        (), "The methods to try, such as lda,plsda,svm, or all.", is_list=True
    )
    average: bool = define_option(
        True, "Average the best candidates of several kinds. Otherwise use the best single, explainable one."
    )


@dataclass(frozen=True, kw_only=True)
class CompareOptions(SearchOptions, _MethodOptions):
    """The methods to compare, and the settings of the search."""
