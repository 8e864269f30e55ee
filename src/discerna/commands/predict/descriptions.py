"""The wording of verdicts: the names of the statuses, their counts, and the meaning of each column."""

import pandas as pd

from discerna.core.formatting import format_count, format_list
from discerna.models.authentication import AuthenticationModel
from discerna.models.base import Model
from discerna.models.fuzzy import FuzzyModel
from discerna.models.intervals import COVERAGE

_STATUS_MEANINGS = {
    "ok": "the result holds",
    "foreign": "unlike the training samples",
    "ambiguous": "no single answer",
    "incomplete": "the result depends on missing values",
}
_CLASS_MODEL_STATUS_MEANING = (
    "accepted: by exactly one class (ok in the files); rejected: by every class (foreign in the files); "
    "ambiguous: accepted by several; incomplete: the result depends on missing values"
)
_FUZZY_STATUS_NAMES = {
    "ok": "predicted",
    "ambiguous": "without a prediction (no rule fires)",
    "incomplete": "without a prediction (missing values)",
}
_COLUMN_MEANINGS = {
    # A name that ends in * stands for all columns with that prefix.
    "input": "The file, the pasted cells or the typed samples that the row came from",
    "id": "The sample's name, or its row number",
    "verdict": "The class, if there is a single answer",
    "prediction": "The predicted value",
    "prediction_*": "The predicted value of this output",
    "lower": f"The lower end of the {COVERAGE:.0%} prediction interval",
    "upper": f"The upper end of the {COVERAGE:.0%} prediction interval",
    "cluster": "The cluster, if there is a single answer",
    "status": "; ".join(f"{name}: {meaning}" for name, meaning in _STATUS_MEANINGS.items()),
    "specimen": "The specimen of which the row is a replicate",
    "specimen_*": "The result of all replicates of the specimen together",
    "replicates": "The number of rows of the specimen",
    "disagreement": "Whether the replicates of the specimen disagree",
    "closest": "The likeliest class or the nearest cluster, whatever the status",
    "typicality": "The proportion of genuine samples that are more unusual. Below alpha is foreign",
    "p_*": "The probability of this class, given that the sample belongs to one of the classes",
    "accepted_by": "The classes that accept the sample",
    "times_limit": "The distance from the closest class, with its acceptance limit as 1. Above 1 is rejected",
    "distance": "The distance from the nearest cluster",
    "membership_*": "The degree of membership in this cluster",
    "T2": "Hotelling's T²: the distance from the centre, within the components",
    "Q": "The squared residual: what the components leave unexplained",
    "gaps": "The number of missing values",
    "gap_sd": "The standard deviation that the missing values add to the prediction",
    "priors": "The priors that the probabilities assume",
    "cause": "The variable that contributes most to a rejection",
    "unseen": "The categories that the model was not trained on. They count as missing",
}
_CLASS_MODEL_COLUMN_MEANINGS = {
    "verdict": "The class that accepts the sample, if exactly one does",
    "status": _CLASS_MODEL_STATUS_MEANING,
    "closest": "The class to whose acceptance limit the sample is nearest",
    "typicality": "The largest of the p-values. Below alpha, every class rejects the sample",
    "p_*": "The p-value for this class: the proportion of its genuine samples that lie farther from it. "
    "These are not probabilities of the classes, and do not sum to 1",
}


def get_status_names(model: Model) -> dict[str, str]:
    """Return the word that prose and pages use for each `status` of `model`."""
    names = {status: status for status in _STATUS_MEANINGS}
    if isinstance(model, AuthenticationModel):
        return names | {"ok": "accepted", "foreign": "rejected"}
    return names | _FUZZY_STATUS_NAMES if isinstance(model, FuzzyModel) else names


def name_statuses(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the words of `get_status_names` in its columns of statuses."""
    names = get_status_names(model)
    return table.assign(
        **{name: table[name].map(names) for name in table.filter(["status", "specimen_status"])}
    )


def count_verdicts(model: Model, table: pd.DataFrame, noun: str) -> str:
    """Return a sentence such as "12 samples: 11 ok (olive: 7, rapeseed: 4), 1 foreign."."""
    counts = table["status"].value_counts()
    clauses = [
        f"{counts[status]:,} {name}" for status, name in get_status_names(model).items() if status in counts
    ]
    if "verdict" in table and "ok" in counts:
        class_counts = table["verdict"][table["status"] == "ok"].value_counts()
        classes = format_list(f"{name}: {count:,}" for name, count in class_counts.items())
        clauses[0] += f" ({classes})"
    return f"{format_count(len(table), noun)}: {', '.join(clauses)}."


def describe_columns(model: Model, columns: pd.Index) -> pd.DataFrame:
    """Return the meaning of each of `columns`. Those with a common prefix share a row."""
    meanings = dict(_COLUMN_MEANINGS)
    if isinstance(model, AuthenticationModel):
        meanings |= _CLASS_MODEL_COLUMN_MEANINGS
    elif isinstance(model, FuzzyModel):
        meanings["status"] = "Whether the system gives a prediction"
    keys = (name if name in meanings else f"{name.partition('_')[0]}_*" for name in columns)
    rows = [(key.replace("*", "…"), meanings[key]) for key in dict.fromkeys(keys) if key in meanings]
    return pd.DataFrame(rows, columns=["Column", "Meaning"])
