"""Selection of the columns whose missing values may be informative about the class."""

import numpy as np

from discerna.commands.common.missing_patterns import (
    find_class_dependent_features,
    find_selectively_missing_features,
)
from discerna.commands.common.missing_values import contains_nan
from discerna.commands.common.non_detects import is_amount_table
from discerna.core.dataset import Dataset
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.io.missing_flags import format_flag_name
from discerna.numerics.spectral_detection import is_spectral_data

_MAX_FLAGS = 20
_MAX_AMOUNT_FLAGS = 10
_ROUTINE_MISSING_FRACTION = 0.2
"""In a table of amounts, missing values are routine up to this fraction, or in more columns than
`_MAX_AMOUNT_FLAGS`. Their flags would mostly add noise."""
_MIN_FLAGGED_FRACTION = 0.1
"""A rarer flag concerns too few samples to make up for the noise that it adds."""


def select_missing_flags(data: Dataset) -> dict[str, str]:
    """Return the flags for `append_missing_flags` that may be informative.

    Columns that are missing far more often than the others are chosen without the labels, and the classifier
    weighs their flags inside the folds.
    """
    if not contains_nan(data.X) or data.axis is not None or is_spectral_data(data.X):
        return {}
    missing_mask = np.isnan(data.X)
    fractions = missing_mask.mean(axis=0)
    candidate_mask = find_selectively_missing_features(data, missing_mask)
    candidate_mask &= np.minimum(fractions, 1 - fractions) >= _MIN_FLAGGED_FRACTION
    if is_amount_table(data.X[:, : data.measured_count]):
        candidate_mask &= (fractions > _ROUTINE_MISSING_FRACTION) & (
            candidate_mask.sum() <= _MAX_AMOUNT_FLAGS
        )
    candidate_mask |= find_class_dependent_features(data, missing_mask)
    column_names = {index: name for name, group in data.indicator_columns.items() for index in group}
    # A table may hold such a flag already, and columns that are missing together need only one.
    patterns = {mask.tobytes() for value in (0, 1) for mask in np.equal(data.X, value).T}
    flags: dict[str, str] = {}
    flagged_names = []
    for index in sorted(
        np.flatnonzero(candidate_mask).tolist(), key=lambda index: abs(fractions[index] - 0.5)
    ):
        if len(flags) == _MAX_FLAGS:
            break
        name, pattern = column_names.get(index, data.features[index]), missing_mask[:, index].tobytes()
        if pattern not in patterns and format_flag_name(name) not in data.features:
            patterns.add(pattern)
            flags[format_flag_name(name)] = data.features[index]
            flagged_names.append(name)
    if flags:
        notify(
            t"Missing values may be informative, so an indicator of them was added as a variable for: "
            t"{format_list(flagged_names)}. If values will be missing for other reasons in new samples, "
            t"exclude the column with {Option('drop')}."
        )
    return flags
