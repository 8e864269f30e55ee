"""Selection and checks of the samples on which a classifier is trained and tested."""

from dataclasses import replace

import numpy as np
import pandas as pd

from discerna.commands.common.missing_values import contains_nan, exclude_empty_samples
from discerna.commands.common.replicates import group_replicates
from discerna.core.dataset import Dataset, DatasetInfo, Origin
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.core.metadata_columns import format_levels, select_plottable_columns
from discerna.model_selection.sampling import count_specimens
from discerna.numerics.subsampling import subsample_evenly

# A test row that equals a training row is a copy if chance gives a match with less than this probability.
_MAX_CHANCE_MATCH_PROBABILITY = 1e-6
_MAX_INSPECTED_SAMPLES = 200
# In coarser data, such as counts, matches indicate leakage only above this fraction of the test set, and only
# if this fraction of the training rows is distinct.
_MIN_DUPLICATE_FRACTION = 0.05
_MIN_DISTINCT_FRACTION = 0.9
# Missingness is class-dependent if the missing fractions of two classes differ by this much. The feature is
# masked if, in addition, one class lacks this fraction of its values.
_MIN_MISSING_DIFFERENCE = 0.5
_MIN_MASKED_FRACTION = 0.8
_MAX_LISTED_CLASSES = 5


def select_training_samples(data: Dataset) -> Dataset:
    """Return the labeled, non-empty samples, with undeclared replicates grouped.

    Raises DiscernaError unless there are two or more classes, each with two or more specimens.
    """
    source_name = data.origin.name
    if not len(data.classes):
        remedy = t"Name their column with {Option('label')}" if data.origin.path else "Pass them as y"
        columns = select_plottable_columns(data.metadata, id_names=set())
        if categorical_names := [name for name, values in columns.items() if values.dtype == object]:
            remedy = t"{remedy}. Its categorical columns are {format_list(categorical_names)}"
        raise DiscernaError(t"{source_name} has no classes. {remedy}.")
    if n_unlabeled := int((data.codes < 0).sum()):
        notify(f"Predicted, and not trained on, for lack of a label: {format_count(n_unlabeled, 'sample')}.")
        data = data.take(data.codes >= 0)
    data = exclude_empty_samples(data)
    if len(data.classes) == 1:
        raise DiscernaError(
            f"{source_name} has one class, {data.classes[0]}, and classification needs two or more. "
            "To test whether new samples belong to it, use `discerna authenticate`."
        )
    _check_class_sizes(data, "sample" if data.groups is None else "group")
    grouped = group_replicates(data)
    if grouped.groups is not data.groups:
        _check_class_sizes(grouped, "distinct sample (its rows are replicates)")
    return mask_class_dependent_missing(grouped)


def get_sample_info(samples: Dataset) -> DatasetInfo:
    """Return the IDs, labels and groups of `samples`, without the feature names that `Result.data` holds."""
    batch_columns = tuple(column for column in samples.origin.columns if column.role == "batch")
    return replace(samples.get_info(), features=(), axis=None, origin=Origin(columns=batch_columns))


def encode_test_labels(training: DatasetInfo, test: DatasetInfo) -> np.ndarray:
    """Return the index in `training.classes` of each test sample's label, or -1 if it is not among them."""
    class_indices = {str(name): index for index, name in enumerate(training.classes)}
    mapping = [class_indices.get(str(name), -1) for name in test.classes]
    return np.array([*mapping, -1])[test.codes]


def count_copies(X_training: np.ndarray, X_test: np.ndarray) -> int:
    """Return the number of rows of `X_test` that equal a row of `X_training`."""
    return int(_hash_samples(X_test).isin(_hash_samples(X_training)).sum())


def find_leaked_samples(training: Dataset, test: Dataset) -> np.ndarray:
    """Return the mask of the test samples that duplicate a training row or share its specimen.

    A notice lists them.
    """
    training_hashes = _hash_samples(training.X)
    leaked_mask = _hash_samples(test.X).isin(training_hashes).to_numpy()
    is_systematic = (
        leaked_mask.mean() > _MIN_DUPLICATE_FRACTION
        and training_hashes.nunique() > _MIN_DISTINCT_FRACTION * len(training)
    )
    if leaked_mask.any() and not is_systematic and can_match_by_chance(training.X):
        leaked_mask = np.zeros(len(test), dtype=bool)
    if (
        training.groups is not None
        and test.groups is not None
        and test.groups.dtype.kind == training.groups.dtype.kind
    ):
        shared_mask = pd.Series(test.groups).isin(training.groups).to_numpy() & pd.notna(test.groups)
        leaked_mask = leaked_mask | shared_mask
    elif (name := _find_specimen_column(training)) in test.metadata:
        specimens = [format_levels(dataset.metadata[name]) for dataset in (training, test)]
        leaked_mask = leaked_mask | (
            pd.Series(specimens[1]).isin(specimens[0]).to_numpy() & pd.notna(specimens[1])
        )
    if leaked_mask.any():
        notify(
            "Not scored, as their values or their specimens' names are among the training samples: "
            f"{format_count(int(leaked_mask.sum()), 'test sample')} ({format_list(test.ids[leaked_mask])})."
        )
    return leaked_mask


def _find_specimen_column(data: Dataset) -> str:
    """Return the name of a metadata column whose repeated values lie within the groups, or "" for none."""
    if data.groups is None:
        return ""
    for name, values in data.metadata.items():
        group_counts = pd.Series(data.groups).groupby(values).agg(["size", "nunique"])
        if group_counts["size"].median() > 1 and group_counts["nunique"].max() == 1:
            return name
    return ""


def can_match_by_chance(X: np.ndarray) -> bool:
    """Return whether a new sample may equal a row of `X`, if the features were independent."""
    X_subset = subsample_evenly(X, _MAX_INSPECTED_SAMPLES)
    # Indicators of rare values are often correlated, so only features with many values count.
    distinct_counts = 1 + (np.diff(np.sort(X_subset, axis=0), axis=0) > 0).sum(axis=0)
    log_row_count = np.log(distinct_counts[distinct_counts > len(X_subset) ** 0.5]).sum()
    return bool(np.log(len(X)) - log_row_count > np.log(_MAX_CHANCE_MATCH_PROBABILITY))


def _hash_samples(X: np.ndarray) -> pd.Series:
    # Adding 0.0 converts -0.0, which has a different hash.
    return pd.util.hash_pandas_object(pd.DataFrame(X + 0.0), index=False)


def find_class_dependent_missing(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the masks of the features to exclude and to warn of, and each class's missing fractions."""
    missing_fractions = np.array(
        [np.isnan(data.X[data.codes == index]).mean(axis=0) for index in range(len(data.classes))]
    )
    dependent_mask = np.ptp(missing_fractions, axis=0) >= _MIN_MISSING_DIFFERENCE
    excluded_mask = dependent_mask & (missing_fractions.max(axis=0) >= _MIN_MASKED_FRACTION)
    return excluded_mask, dependent_mask & ~excluded_mask, missing_fractions


def mask_class_dependent_missing(data: Dataset) -> Dataset:
    """Set to NaN the features that are missing in nearly all samples of one class, but not of another.

    Non-detects have been substituted by now, so these were not measured in that class. After imputation,
    the imputed value itself would identify it.
    """
    if not contains_nan(data.X):
        return data
    excluded_mask, suspect_mask, missing_fractions = find_class_dependent_missing(data)

    def format_features(feature_mask: np.ndarray) -> str:
        return format_list(
            f"{data.features[index]} (class {data.classes[missing_fractions[:, index].argmax()]})"
            for index in np.flatnonzero(feature_mask)
        )

    if suspect_mask.any():
        notify(
            t"Missing values are much more frequent in one class, so the classifier may learn them: "
            t"{format_features(suspect_mask)}. "
            t"If they only mean 'not measured', exclude the variable with {Option('drop')}."
        )
    if not excluded_mask.any():
        return data
    if excluded_mask.all():
        raise DiscernaError(
            f"{data.origin.name}: every variable is missing in nearly all samples of some class: "
            f"{format_features(excluded_mask)}."
        )
    notify(
        t"Excluded for being missing in nearly all samples of one class: {format_features(excluded_mask)}. "
        t"If an empty cell means 'not detected', add {Option('non_detects', 'yes')}."
    )
    return replace(data, X=np.where(excluded_mask, np.nan, data.X))


def _check_class_sizes(data: Dataset, specimen_noun: str) -> None:
    """Raise DiscernaError if a class has a single specimen, which the message calls `specimen_noun`."""
    singletons = data.classes[count_specimens(data) < 2]
    if not len(singletons):
        return
    names = format_list(singletons, _MAX_LISTED_CLASSES)
    subject = f"class {names} has" if len(singletons) == 1 else f"classes {names} each have"
    if len(singletons) > max(_MAX_LISTED_CLASSES, len(data.classes) / 2):
        remedy = (
            t"Check that {Option('label')} names the classes. To predict a number, use `discerna regress`."
        )
    else:
        remedy = t"Add samples, or exclude the class with {Option('exclude_classes')}."
    raise DiscernaError(
        t"{data.origin.name}: {subject} only one {specimen_noun}, and cross-validation needs two. {remedy}"
    )
