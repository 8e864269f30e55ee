"""The public function `discerna.biomarkers`."""

from collections.abc import Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
lazy from discerna.commands.biomarkers.result import BiomarkersResult


@document_common_parameters
def biomarkers(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    classes: str | Sequence[str | int] = (),
    reference: str | int | None = None,
    preprocess: str | Sequence[str] = (),
    fdr: float = 0.05,
    panel_size: int | None = None,
    permutations: int = 199,
    **keywords: Unpack[CommonKeywords],
) -> BiomarkersResult:
    """Find the variables that differ between the classes, their stability, and a small validated panel.

    Replicates of a specimen count once, a specimen with several classes is a paired subject, and batches are
    adjusted for. Spectra are divided into bands.

    Parameters
    ----------
    {data}
    classes : str or sequence, default=()
        The classes to compare. By default all but those named as quality controls or blanks.
    reference : str or int, default=None
        The class that fold changes refer to. By default one named like "control", or else the first.
    preprocess : str or sequence of str, default=()
        Steps such as "pqn,log2,pareto". By default amounts get "log2,autoscale", other tables "autoscale",
        and spectra none.
    fdr : float, default=0.05
        The false discovery rate: the largest q-value that is significant.
    panel_size : int, default=None
        The number of variables in the panel. By default the fewest that perform within error of the best.
    permutations : int, default=199
        The number of label permutations in the test of Q².
    {keywords}

    Returns
    -------
    BiomarkersResult
        The table `biomarkers`, the `panel` with its `model`, and the statistics of `oplsda`.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.biomarkers("example:iris", classes="versicolor,virginica")
    >>> result.biomarkers["fold_change"].round(2).tolist()
    [1.53, 1.31, 1.11, 1.08]
    >>> result.panel["better_than_chance"]
    True
    """
    options = {
        "classes": classes,
        "reference": reference,
        "preprocess": preprocess,
        "fdr": fdr,
        "panel_size": panel_size,
        "permutations": permutations,
    }
    return run_analysis(
        "biomarkers",
        BiomarkersResult,
        data,
        y,
        groups=groups,
        test=test,
        seed=seed,
        options=options,
        keywords=keywords,
    )
