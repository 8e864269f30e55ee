"""The public function `discerna.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
from discerna.commands.compare.api import document_search_parameters
lazy from discerna.commands.compare.result import CompareResult
lazy from discerna.models.priors import CostsLike, PriorsLike


@document_common_parameters
@document_search_parameters
def fit(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    method: str = "lda",
    set: str | Sequence[str] | Mapping[str, Any] = (),
    preprocess: str | Sequence[str] = (),
    select: int | str | Sequence[int | str] = (),
    spaces: str | Sequence[str] = (),
    components: int | None = None,
    classes: str | Sequence[str | int] = (),
    priors: PriorsLike = "equal",
    costs: CostsLike | None = None,
    folds: Any = None,
    repeats: int | None = None,
    split: float | str | Sequence[int] | Mapping[Any, int] | None = None,
    permutations: int = 0,
    alpha: float = 0.01,
    **keywords: Unpack[CommonKeywords],
) -> CompareResult:
    """Tune one classifier, estimate its accuracy on new samples, and compute its diagnostics.

    This is `compare` restricted to one method, without model averaging.

    Parameters
    ----------
    {data}
    method : str, default="lda"
        The method, such as "lda", "qda", "rda", "plsda", "knn", "kernel", "parzen" or "anfis".
    {search}
    {keywords}

    Returns
    -------
    CompareResult
        The estimate, the method's diagnostics and the fitted `model`.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.fit("example:iris", method="plsda", set={"n_components": 2}, folds=3)
    >>> result.best["parameters"]["n_components"]
    2
    >>> len(result.plsda["q2"])
    2
    """
    options = {
        "method": method,
        "set": set,
        "preprocess": preprocess,
        "select": select,
        "spaces": spaces,
        "components": components,
        "classes": classes,
        "priors": priors,
        "costs": costs,
        "folds": folds,
        "repeats": repeats,
        "split": split,
        "permutations": permutations,
        "alpha": alpha,
    }
    return run_analysis(
        "fit", CompareResult, data, y, groups=groups, test=test, seed=seed, options=options, keywords=keywords
    )
