"""`discerna.pca`."""

from collections.abc import Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
from discerna.commands.pca.options import PCAMethod
from discerna.commands.pca.result import PCAResult


@document_common_parameters
def pca(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    components: int | None = None,
    preprocess: str | Sequence[str] = (),
    method: PCAMethod = "nipals",
    alpha: float = 0.01,
    folds: int | str | None = None,
    **keywords: Unpack[CommonKeywords],
) -> PCAResult:
    """Compute the principal components, choose their number, and find the outlying samples.

    Parameters
    ----------
    {data}
    components : int, default=None
        The number of components to keep. None selects up to 20 by cross-validation.
    preprocess : str or sequence of str, default=()
        The preprocessing steps, such as "snv,d1". By default tables are autoscaled and spectra are
        left unchanged. "none" keeps the units of the variables. They are always centred.
    method : {"nipals", "svd"}, default="nipals"
        NIPALS skips missing values and SVD imputes them. On complete data they give the same result.
    alpha : float, default=0.01
        The significance level of each of the limits of Hotelling's T2 and the residual distance Q.
    folds : int or "loo", default=None
        The number of cross-validation folds. None means 10.
    {keywords}

    Returns
    -------
    PCAResult
        A `Result` whose `pca` holds the loadings, the explained variance and the limits.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.pca("example:iris", components=2)
    >>> result.pca["explained"][:2].round(3).tolist()
    [0.73, 0.958]
    """
    options = {
        "components": components,
        "preprocess": preprocess,
        "method": method,
        "alpha": alpha,
        "folds": folds,
    }
    return run_analysis(
        "pca", PCAResult, data, y, groups=groups, test=test, seed=seed, options=options, keywords=keywords
    )
