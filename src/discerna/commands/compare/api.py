"""The public function `discerna.compare`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
lazy from discerna.commands.compare.result import CompareResult
lazy from discerna.models.priors import CostsLike, PriorsLike

_SEARCH_PARAMETERS = """set : dict, str or sequence of str, default=()
    Parameters to fix, as a dictionary or as "NAME=VALUE". The others are tuned.
preprocess : str or sequence of str, default=()
    The only preprocessing steps to use, such as "none" or "snv,d1". By default the usual ones are tried.
select : int, str or sequence of int, default=()
    The numbers of features to select stepwise within each fold, or "auto".
spaces : str or sequence of str, default=()
    Feature spaces in which to try and tabulate each method: "raw", "pca", "factor" or "whitened".
components : int, default=None
    The dimension of the reduced `spaces`. By default it is tuned.
classes : str or sequence, default=()
    The classes to use. By default all but those named QC or Blank.
priors : str, dict or array-like of shape (n_classes,), default="equal"
    The prior probabilities: "equal", "shares" (the class proportions), or one for each class.
costs : str, Path, DataFrame or array-like of shape (n_classes, n_classes), default=None
    The cost of each predicted class (column) for each true class (row). If given, candidates are ranked
    and samples are classified by expected cost.
folds : int, "loo" or scikit-learn splitter, default=None
    The number of folds. By default 5 to 10, by the size of the data. A splitter must hold out each
    sample once in each repeat.
repeats : int, default=None
    The number of repeats of the cross-validation. By default it depends on the size of the data.
split : float, int, str, sequence or dict, default=None
    Train on the first samples of each class, and use the rest as the test set: a fraction, one count for
    every class, or a count for each class, in sorted order or by name.
permutations : int, default=0
    The number of label permutations of a permutation test.
alpha : float, default=0.01
    The proportion of genuine samples that the model may call foreign."""


def document_search_parameters[F: Callable[..., Any]](function: F) -> F:
    """Replace `{search}` in the docstring of `function` by the parameters of `SearchOptions`."""
    if function.__doc__:
        function.__doc__ = function.__doc__.replace("{search}", _SEARCH_PARAMETERS)
    return function


@document_common_parameters
@document_search_parameters
def compare(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    methods: Any = (),
    average: bool = True,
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
    """Find the best classifier, estimate its accuracy on new samples, and fit it.

    Combinations of method, preprocessing and complexity are ranked by their cross-validated Brier score.
    The estimate comes from nested cross-validation, so it is corrected for that search.

    Parameters
    ----------
    {data}
    methods : str, scikit-learn classifier or sequence of these, default=()
        The methods to try, such as "lda,plsda,svm", or "all". By default the fast ones. A classifier of
        your own is run as it is, on the imputed and one-hot encoded features. One with a
        `ColumnTransformer` gets a frame of the imputed columns instead, with the categories as text.
    average : bool, default=True
        Whether to average the best candidates of several families. Otherwise the best single, explainable
        one is used.
    {search}
    {keywords}

    Returns
    -------
    CompareResult
        The estimate, the ranking and the fitted `model`, which is also `best_estimator_`.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.compare("example:iris", methods="lda,qda", preprocess="none", folds=3)
    >>> result.estimate["better_than_chance"]
    True
    >>> result.confusion.shape
    (3, 3)
    """
    options = {
        "methods": methods,
        "average": average,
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
        "compare",
        CompareResult,
        data,
        y,
        groups=groups,
        test=test,
        seed=seed,
        options=options,
        keywords=keywords,
    )
