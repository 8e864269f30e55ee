"""The options of `biomarkers`."""

from dataclasses import dataclass

from discerna.commands.common.options import CLASSES_HELP, define_probability_option
from discerna.core.options import define_option


@dataclass(frozen=True, kw_only=True)
class BiomarkersOptions:
    """The classes to compare, the scale of the tests, and the size of the panel."""

    classes: tuple[str, ...] = define_option((), CLASSES_HELP)
    reference: str | None = define_option(
        None, "The class that fold changes refer to. By default one named like control, or else the first."
    )
    preprocess: tuple[str, ...] = define_option(
        (),
        "Steps to apply first, such as pqn,log2,pareto. By default amounts get log2,autoscale, other tables "
        "autoscale, and spectra are left as they are.",
    )
    fdr: float = define_probability_option(0.05, "The false discovery rate: the largest significant q-value.")
    panel_size: int | None = define_option(
        None,
        "The number of variables in the panel. By default the fewest that perform within error of the best.",
        minimum=1,
        maximum=100,
    )
    permutations: int = define_option(
        199, "The number of label permutations in the test of Q².", minimum=19, maximum=100_000
    )
