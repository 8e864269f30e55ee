"""What a classifier's probabilities assume, and what its decisions mean at the observed prevalence."""

import numpy as np
import pandas as pd

from discerna.core.dataset import DatasetInfo
from discerna.core.messages import Message, Option
from discerna.models.priors import format_priors

PREDICTIVE_VALUE_TITLE = "Predictive values"
PREDICTIVE_VALUE_CAPTION = (
    "The probabilities in this report assume the priors below. The predictive values hold at the prevalence "
    "in these data. The positive one is the proportion of the samples assigned to a class that belong to it, "
    "and the negative one the proportion of the samples assigned elsewhere that do not."
)

# The probabilities of a class mislead if its prior is at least this multiple of its prevalence.
_MIN_PRIOR_RATIO = 2


def format_prior_phrase(priors: np.ndarray, classes: np.ndarray) -> str:
    """Return "equal priors", or text such as "the priors a=0.05, b=0.95"."""
    text = format_priors(priors, classes)
    return "equal priors" if text == "equal" else f"the priors {text}"


def describe_priors(priors: np.ndarray, classes: np.ndarray) -> str:
    """Return the sentence that accompanies a table of probabilities."""
    return f"The probabilities assume {format_prior_phrase(priors, classes)}."


def find_overweighted_class(priors: np.ndarray, prevalences: np.ndarray) -> int | None:
    """Return the index of the class whose prior most exceeds its prevalence, or None if none does by much."""
    ratios = priors / prevalences
    return int(ratios.argmax()) if ratios.max() >= _MIN_PRIOR_RATIO else None


def compute_predictive_values(
    confusion: np.ndarray, prevalences: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the positive and negative predictive value of each class against the rest, by Bayes' rule.

    The rows of `confusion` are rescaled to `prevalences`, since the validation set may have other class
    proportions. A value is NaN if no sample received that decision.
    """
    joint = confusion * (prevalences / np.maximum(confusion.sum(axis=1), 1))[:, None]
    true_positives, positives = np.diag(joint), joint.sum(axis=0)
    negatives = joint.sum() - positives
    true_negatives = negatives - (joint.sum(axis=1) - true_positives)
    decision_counts = confusion.sum(axis=0)
    return (
        true_positives / np.where(decision_counts > 0, positives, np.nan),
        true_negatives / np.where(decision_counts < confusion.sum(), negatives, np.nan),
    )


def build_predictive_value_table(
    confusion: np.ndarray, data: DatasetInfo, priors: np.ndarray
) -> pd.DataFrame:
    """Return the prior, the prevalence in `data` and the predictive values of each class."""
    positive, negative = compute_predictive_values(confusion, data.prevalences)
    columns = {
        "Class": data.classes,
        "Prior": priors,
        "Prevalence": data.prevalences,
        "Positive predictive value": positive,
        "Negative predictive value": negative,
    }
    return pd.DataFrame(columns)


def describe_prevalence(confusion: np.ndarray, data: DatasetInfo, priors: np.ndarray) -> list[str]:
    """Return a summary sentence if the priors overstate the prevalence of a class, and otherwise none."""
    prevalences = data.prevalences
    index = find_overweighted_class(priors, prevalences)
    if index is None:
        return []
    text = describe_priors(priors, data.classes)
    text += f" Class {data.classes[index]} is {prevalences[index]:.1%} of these samples"
    predictive_value = compute_predictive_values(confusion, prevalences)[0][index]
    if not np.isnan(predictive_value):
        text += f", and at that prevalence {predictive_value:.0%} of those assigned to it belong to it"
    return [Message(t"{text}. For probabilities at that prevalence, use {Option('priors', 'shares')}.")]
