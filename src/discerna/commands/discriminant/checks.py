"""Validation of the options of `discriminant` against the data."""

import numpy as np

from discerna.commands.chunked import ChunkedRead, require_unset
from discerna.commands.common.options import split_words
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.model_selection.data_source import RequiresInMemoryError

# These limits bound the time and memory of the decompositions and of the tables of pairs of classes.
_MAX_CLASSES = 500
_MAX_RANK = 5000
_MAX_COVARIANCE_ELEMENTS = 3e7


def plan_chunked_read(options: DiscriminantOptions) -> ChunkedRead:
    """Describe the first pass over a large file, unless the options require all samples in memory."""
    require_unset(options, "select", "classes")
    if options.method == "condensation":
        raise RequiresInMemoryError("condensation needs all samples in memory")
    return ChunkedRead(labeled=True, folds=options.folds, class_scatter=True)


def check_options(data: Dataset, options: DiscriminantOptions) -> None:
    """Raise DiscernaError if the options conflict, or if `data` is too small or too large for them."""
    _check_combinations(options)
    (n_samples, n_features), n_classes = data.X.shape, len(data.classes)
    within_dof = n_samples - n_classes
    select = Option("select")
    if (options.n_selected or 0) > min(n_features, within_dof):
        if n_features <= within_dof:
            cause = f"there are {n_features:,} variables"
        else:
            cause = f"{n_samples} samples in {n_classes} classes support {within_dof} variables"
        raise DiscernaError(t"{select} cannot be {options.select}: {cause}.")

    n_used = options.n_selected or n_features
    n_condensed = n_used * (1 + options.condensation_degree)
    if options.method == "condensation" and n_condensed > max(within_dof, _MAX_RANK):
        raise DiscernaError(
            t"Condensation makes {n_condensed:,} variables, above the limit of {_MAX_RANK:,} for "
            t"{n_samples:,} samples. Lower {Option('degree')}, or keep fewer variables with {select}."
        )
    if n_classes > _MAX_CLASSES:
        raise DiscernaError(
            t"There are {n_classes:,} classes, above the limit of {_MAX_CLASSES}. Check {Option('label')}."
        )
    rank = min(n_samples, n_used)
    if rank > _MAX_RANK or (options.method == "qda" and n_classes * rank**2 > _MAX_COVARIANCE_ELEMENTS):
        raise DiscernaError(
            t"The covariances of {n_used:,} variables on {n_samples:,} samples exceed the limit of this "
            t"analysis. Keep fewer variables with {select}, or use `discerna compare`."
        )
    if not (np.fmax.reduce(data.X) > np.fmin.reduce(data.X)).any():
        raise DiscernaError(f"No variable of {data.origin.name} varies, so the classes cannot be separated.")


def parse_function_indices(values: tuple[str, ...], n_functions: int) -> list[int]:
    """Return the zero-based indices in the option `functions`. The default is the first two functions."""
    words = split_words(values)
    if not words:
        return list(range(min(n_functions, 2)))
    indices = [int(word) - 1 for word in words if word.isdecimal()]
    if not (len(words) == len(set(indices)) == 2 and min(indices) >= 0 and max(indices) < n_functions):
        raise DiscernaError(
            t"{Option('functions')} takes two different numbers from 1 to {n_functions}, "
            t"got {format_list(values)}."
        )
    return indices


def _check_combinations(options: DiscriminantOptions) -> None:
    condensation = Option("method", "condensation")
    if options.degree and options.method != "condensation":
        raise DiscernaError(t"{Option('degree')} requires {condensation}.")
    if options.components and options.method in ("lda", "qda"):
        raise DiscernaError(
            t"{Option('components')} requires {Option('method', 'canonical')} or {condensation}."
        )
    if options.method == "condensation" and options.select and not options.n_selected:
        raise DiscernaError(t"With {condensation}, {Option('select')} must be a number.")
