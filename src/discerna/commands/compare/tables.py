"""The tables of `compare` and `fit`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from discerna.commands.common.tables import build_class_table
from discerna.commands.compare.importance import FeatureImportance
from discerna.commands.compare.performance import Performance
from discerna.commands.compare.search_summary import CandidateSummary
from discerna.commands.compare.study import StudyRecord
from discerna.model_selection.metrics import compute_sensitivities

EFFECT_SIZE_TITLE = "Univariate effect size (η²)"
PERMUTATION_IMPORTANCE_TITLE = "Permutation importance"


def select_leading_candidates(candidates: Sequence[CandidateSummary]) -> list[CandidateSummary]:
    """Return the selected candidates, then the top-ranked candidate of each other method."""
    first_by_title: dict[str, CandidateSummary] = {}
    for candidate in candidates:
        first_by_title.setdefault(candidate.title, candidate)
    selected = [candidate for candidate in candidates if candidate.is_selected]
    return selected + [candidate for candidate in first_by_title.values() if not candidate.is_selected]


def build_candidate_table(candidates: Sequence[CandidateSummary], has_costs: bool) -> pd.DataFrame:
    """Return a row for each candidate, with its uncorrected cross-validated scores."""
    columns = {
        "Method": [candidate.title for candidate in candidates],
        "Preprocessing": [candidate.preprocessing for candidate in candidates],
        "Settings": [candidate.parameter_text for candidate in candidates],
        "Balanced accuracy": [candidate.balanced_accuracy for candidate in candidates],
        "Brier score": [candidate.brier for candidate in candidates],
    }
    if has_costs:
        columns["Expected cost"] = [candidate.expected_cost for candidate in candidates]
    columns["In the model"] = [
        {0.0: "", 1.0: "yes"}.get(candidate.weight, f"{candidate.weight:.0%}") for candidate in candidates
    ]
    return pd.DataFrame(columns)


def build_class_error_table(performance: Performance) -> pd.DataFrame:
    """Return the error rates of each class, and the area under its ROC curve if it has samples."""
    samples = performance.samples
    table = build_class_table(performance.confusion, samples.classes)
    areas = [curve.area for curve in performance.roc_curves]
    table["Area under ROC"] = np.where(samples.class_counts > 0, areas, np.nan)
    return table


def build_prediction_table(performance: Performance, priors: np.ndarray) -> pd.DataFrame:
    """Return the prediction and the posterior probabilities of each sample."""
    posteriors = performance.compute_posteriors(priors)
    columns = {f"P({name})": column for name, column in zip(performance.samples.classes, posteriors.T)}
    return _build_sample_rows(performance, posteriors, np.arange(len(posteriors)), columns)


def build_misclassified_table(performance: Performance, priors: np.ndarray) -> pd.DataFrame:
    """Return the misclassified samples in ascending order of the probability of their true class."""
    posteriors = performance.compute_posteriors(priors)
    y_true = performance.samples.codes
    indices = np.flatnonzero(performance.predictions != y_true)
    order = np.argsort(posteriors[indices, y_true[indices]], kind="stable")
    return _build_sample_rows(performance, posteriors, indices[order], extra_columns={})


def build_importance_table(importance: FeatureImportance, feature_names: Sequence[str]) -> pd.DataFrame:
    """Return the effect size and the permutation importance of each feature."""
    return pd.DataFrame(
        {
            "Variable": feature_names,
            EFFECT_SIZE_TITLE: importance.eta_squared,
            PERMUTATION_IMPORTANCE_TITLE: importance.brier_increases,
        }
    )


def build_study_table(records: Sequence[StudyRecord], classes: np.ndarray) -> pd.DataFrame:
    """Return the percentage of correct predictions, overall and by class, and the timings of each record."""
    rows = []
    for record in records:
        confusions = {"Training": record.training_confusion, "Control": record.validation_confusion}
        row = {"Space": record.space_title, "Dimensions": record.n_features, "Method": record.method_title}
        for subset, confusion in confusions.items():
            row[f"{subset} %"] = compute_percent_correct(confusion)
        for subset, confusion in confusions.items():
            for name, sensitivity in zip(classes, compute_sensitivities(confusion)):
                row[f"{subset} %: {name}"] = 100 * sensitivity
        row |= {
            "Fit time (s)": record.fit_seconds,
            "Prediction time (s)": record.predict_seconds,
            "Preprocessing": record.preprocessing,
            "Settings": record.parameter_text,
        }
        rows.append(row)
    return pd.DataFrame(rows)


def compute_percent_correct(confusion: np.ndarray) -> float:
    """Return the accuracy of a confusion matrix as a percentage."""
    return 100 * float(np.trace(confusion) / confusion.sum())


def _build_sample_rows(
    performance: Performance,
    posteriors: np.ndarray,
    indices: np.ndarray,
    extra_columns: dict[str, np.ndarray],
) -> pd.DataFrame:
    samples = performance.samples
    y_true = samples.codes[indices]
    columns = {
        "Sample": samples.ids[indices],
        "Row": samples.row_numbers[indices],
        "Class": samples.classes[y_true],
        "Predicted class": samples.classes[performance.predictions[indices]],
        "Probability of true class": posteriors[indices, y_true],
    }
    return pd.DataFrame(columns | extra_columns, index=indices)
