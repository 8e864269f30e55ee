"""`discerna.factor`."""

from collections.abc import Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
from discerna.commands.factor.options import Rotation, ScoreMethod
from discerna.commands.factor.result import FactorResult


@document_common_parameters
def factor(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    factors: int | None = None,
    rotation: Rotation = "varimax",
    scores: ScoreMethod = "bartlett",
    matrix: bool = False,
    samples: int | None = None,
    preprocess: str | Sequence[str] = (),
    starts: int | None = None,
    **keywords: Unpack[CommonKeywords],
) -> FactorResult:
    """Fit a maximum-likelihood factor model to samples or to a correlation matrix.

    Parameters
    ----------
    {data}
    factors : int, default=None
        The number of factors. None selects it by parallel analysis.
    rotation : {"varimax", "promax", "oblimin", "quartimax", "none"}, default="varimax"
        The rotation of the loadings. Promax and oblimin let the factors correlate.
    scores : {"bartlett", "regression"}, default="bartlett"
        The estimator of the factor scores.
    matrix : bool, default=False
        Whether `data` is a correlation or covariance matrix, or one triangle of it. A symmetric table
        is recognised without this option.
    samples : int, default=None
        The number of samples from which the matrix was computed. The tests need it. Implies `matrix`.
    preprocess : str or sequence of str, default=()
        The preprocessing steps, such as "log". Scaling has no effect on the result.
    starts : int, default=None
        The number of starts of the optimisation. None means 10, or 3 above 30 variables and 1 above 100.
    {keywords}

    Returns
    -------
    FactorResult
        A `Result` whose `factor` holds the loadings, the uniquenesses and the tests of fit.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.factor("example:wine", factors=3, rotation="promax")
    >>> result.factor["loadings"].shape, result.factor["df"]
    ((13, 3), 42)
    """
    options = {
        "factors": factors,
        "rotation": rotation,
        "scores": scores,
        "matrix": matrix,
        "samples": samples,
        "preprocess": preprocess,
        "starts": starts,
    }
    return run_analysis(
        "factor",
        FactorResult,
        data,
        y,
        groups=groups,
        test=test,
        seed=seed,
        options=options,
        keywords=keywords,
    )
