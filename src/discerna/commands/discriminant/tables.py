"""The tables of `discriminant`, with their captions. Each public function returns those of one topic."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from discerna.commands.common.prevalence import (
    PREDICTIVE_VALUE_CAPTION,
    PREDICTIVE_VALUE_TITLE,
    describe_priors,
)
from discerna.commands.common.tables import CaptionedTable, build_confusion_table
from discerna.commands.discriminant import screening
from discerna.commands.discriminant.predictions import TrainingPredictions
from discerna.commands.discriminant.result import DiscriminantResult
from discerna.commands.discriminant.significance import SignificanceTests
from discerna.model_selection.metrics import compute_sensitivities
from discerna.numerics.scatter import invert_or_zero

_MAX_FUNCTION_COLUMNS = 5
_MAX_MISCLASSIFIED_SAMPLES = 1000


def build_classification_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the accuracy of each class, the confusion matrices and the misclassified samples."""
    data, held_out = result.data, result.held_out_predictions
    quality = {
        "Class": data.classes,
        "Samples": result.held_out["confusion"].sum(axis=1),
        "Prior": result.priors,
    }
    confusion_tables = []
    for name, predictions in _get_training_predictions(result).items():
        matrix = predictions.metrics["confusion"]
        quality[f"Correct, {name}"] = np.diag(matrix)
        quality[f"Sensitivity (%), {name}"] = 100 * compute_sensitivities(matrix)
        quality[f"Mean posterior, {name}"] = predictions.metrics["quality"]
        table = build_confusion_table(matrix, data.classes)
        confusion_tables.append(CaptionedTable(f"Confusion, {name}", table, f"{name.capitalize()}:"))
    caption = (
        "Resubstitution classifies the samples that the classifier was fitted on, and is optimistically "
        "biased. The cross-validated values estimate the performance on new samples."
    )
    tables = [
        CaptionedTable("Performance by class", pd.DataFrame(quality), caption),
        CaptionedTable(PREDICTIVE_VALUE_TITLE, result.predictive_values, PREDICTIVE_VALUE_CAPTION),
        *confusion_tables,
    ]

    error_indices = np.flatnonzero(held_out.y_predicted != data.codes)
    if len(error_indices):
        true_probabilities = held_out.probabilities[error_indices, data.codes[error_indices]]
        order = np.argsort(true_probabilities, kind="stable")[:_MAX_MISCLASSIFIED_SAMPLES]
        table = _build_prediction_table(result, error_indices[order])
        caption = "Samples misclassified in cross-validation, the most confident errors first."
        caption += f" {describe_priors(result.priors, data.classes)}"
        tables.append(CaptionedTable("Misclassified samples", table, caption))
    return tables


def build_sample_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the predictions, probabilities and canonical scores of every training sample."""
    predictions = result.resubstitution_predictions or result.held_out_predictions
    scores = _build_score_table(predictions.probabilities, result.data.classes, result.scores.functions)
    table = pd.concat([_build_prediction_table(result, np.arange(len(result.data))), scores], axis=1)
    caption = "Typicality is the proportion of a class's samples expected at a greater distance from it."
    caption += f" {describe_priors(result.priors, result.data.classes)}"
    return [CaptionedTable("Samples", table, caption)]


def build_new_sample_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the confusion matrix of the test set, and the verdict on each new sample."""
    predictions, classes = result.new_predictions, result.data.classes
    if predictions is None or result.new_scores is None:
        return []
    tables = []
    if predictions.metrics is not None:
        table = build_confusion_table(predictions.metrics["confusion"], classes)
        tables.append(CaptionedTable("Confusion, test", table, "The test samples:"))
    identifiers = {"Sample": predictions.samples.ids}
    if (predictions.labels != "").any():
        identifiers["Class"] = predictions.labels
    column_groups = [
        pd.DataFrame(identifiers),
        predictions.verdicts.rename(columns=str.capitalize),
        _build_score_table(predictions.probabilities, classes, result.new_scores.functions),
    ]
    caption = describe_priors(result.priors, classes)
    return [*tables, CaptionedTable("New samples", pd.concat(column_groups, axis=1), caption)]


def build_separation_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the eigenvalues, the significance tests and the distances between the classes."""
    functions = result.functions
    tests = result.inference.significance
    classes = result.data.classes
    percentages = 100 * functions.eigenvalues * invert_or_zero(functions.eigenvalues.sum())
    eigenvalues = {
        "Function": np.arange(1, len(percentages) + 1),
        "Eigenvalue": functions.eigenvalues,
        "Proportion, %": percentages,
        "Cumulative, %": np.cumsum(percentages),
        "Canonical correlation": functions.correlations,
    }
    first_classes, second_classes = np.triu_indices(len(classes), 1)
    squared_distances = pdist(functions.centroids, "sqeuclidean")
    distances = {
        "Class": classes[first_classes],
        "Other class": classes[second_classes],
        "Mahalanobis distance": np.sqrt(squared_distances),
        "Squared distance": squared_distances,
    }
    if tests is not None and not result.has_selection:
        distances |= {"F": tests.pairwise_f, "p": tests.pairwise_p_values}
    return [
        CaptionedTable(
            "Canonical functions",
            pd.DataFrame(eigenvalues),
            "An eigenvalue is the ratio of the scatter between the classes to that within them.",
        ),
        *([] if tests is None else _build_test_tables(tests, classes)),
        CaptionedTable(
            "Distances between classes",
            pd.DataFrame(distances),
            "Distances between the class means, in within-class standard deviations:",
        ),
    ]


def build_coefficient_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the standardized, structure and raw coefficients, and the centroids."""
    functions = result.functions
    raw_coefficients = np.vstack([functions.coefficients, functions.constants])
    return [
        CaptionedTable(
            "Standardised coefficients",
            _build_function_table("Variable", functions.features, functions.standardized_coefficients),
            "Standardised coefficients: each variable's weight, given the others.",
        ),
        CaptionedTable(
            "Structure matrix",
            _build_function_table("Variable", functions.features, functions.structure),
            "The structure matrix: each variable's correlation with each function, within the classes.",
        ),
        CaptionedTable(
            "Raw coefficients",
            _build_function_table("Variable", [*functions.features, "(constant)"], raw_coefficients),
            "Raw coefficients, which give the functions from the measurements:",
        ),
        CaptionedTable(
            "Centroids",
            _build_function_table("Class", result.data.classes, functions.centroids),
            "The class means on the functions:",
        ),
    ]


def build_mean_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the mean, standard deviation and coefficient of variation of each variable in each class."""
    data, moments = result.data, result.class_moments
    variation_percent = 100 * moments.std / np.where(moments.means == 0, np.nan, moments.means)
    columns = {
        "Variable": np.repeat(np.array(data.features, dtype=object), len(data.classes)),
        "Class": np.tile(data.classes, len(data.features)),
        "Values": moments.counts.T.ravel().astype(int),
        "Mean": moments.means.T.ravel(),
        "SD": moments.std.T.ravel(),
        "CV, %": variation_percent.T.ravel(),
    }
    return [CaptionedTable("Class means", pd.DataFrame(columns))]


def build_univariate_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the one-way ANOVA of each variable, and the highly correlated pairs if there are any."""
    tests = result.inference.univariate
    columns = {
        "Variable": result.data.features,
        "Wilks' lambda": tests.wilks_lambda,
        "F": tests.f_statistics,
        "p": tests.p_values,
        "Recommendation": tests.advice,
    }
    caption = (
        f"Each variable alone, by one-way ANOVA: keep it if p is at most {screening.MAX_KEEP_P_VALUE}, "
        f"and drop it from {screening.MIN_DROP_P_VALUE}."
    )
    tables = [CaptionedTable("Single variables", pd.DataFrame(columns).take(tests.ranking), caption)]
    if result.correlated["count"]:
        table = pd.DataFrame(
            result.correlated["pairs"], columns=["Variable", "Variable with lower F", "Correlation"]
        )
        tables.append(CaptionedTable("Correlated pairs", table, describe_correlations(result)))
    return tables


def describe_correlations(result: DiscriminantResult) -> str:
    """Return the sentence that counts the highly correlated pairs."""
    scope = ""
    if len(result.data.features) > screening.MAX_CORRELATION_FEATURES:
        scope = f" among the {screening.MAX_CORRELATION_FEATURES:,} strongest"
    criterion = f"a correlation beyond ±{screening.MIN_CORRELATION}"
    if count := result.correlated["count"]:
        return (
            f"Pairs of variables{scope} with {criterion}: {count:,}. The two of a pair are nearly redundant."
        )
    return f"No two variables{scope} have {criterion}."


def build_redundancy_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the loss of Rao's V without each variable, and the rounds of the backward elimination."""
    test = result.inference.redundancy
    if test is None:
        return []
    losses = {
        "Variable": test.features,
        "Rao's V without it": test.rao_v_without,
        "Loss, %": test.drop_percent,
        "p of V without it": test.rao_v_p_values,
        "F to remove": test.f_statistics,
        "p": test.p_values,
    }
    initial_v = test.rounds[0]["rao_v"] or 1
    rounds = [
        {
            "Round": number,
            "Rao's V": step["rao_v"],
            "Proportion of initial V, %": 100 * step["rao_v"] / initial_v,
            "Weakest variable": step["weakest_feature"],
            "Loss without it, %": step["drop_percent"],
            "p of V without it": step["rao_v_p_value"],
            "F to remove": step["f_statistic"],
            "p": step["p_value"],
            "Removed": number < len(test.rounds),
        }
        for number, step in enumerate(test.rounds, start=1)
    ]
    return [
        CaptionedTable(
            "Redundancy",
            pd.DataFrame(losses).take(np.argsort(test.drop_percent, kind="stable")),
            "The redundancy test: how much of the separation, Rao's V, is lost without each variable. "
            "F to remove tests whether the variable separates the classes further, given the others.",
        ),
        CaptionedTable(
            "Redundancy, repeated",
            pd.DataFrame(rounds),
            "The weakest variable is removed for as long as that loses under 5% and V stays significant.",
        ),
    ]


def build_step_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the steps of the selection on all samples."""
    steps = result.stepwise.steps
    columns = {
        "Step": np.arange(1, len(steps) + 1),
        "Variable": [result.data.features[step["feature_index"]] for step in steps],
        "Action": ["enters" if step["is_entry"] else "leaves" for step in steps],
        "Variables selected": [step["n_selected"] for step in steps],
        "Wilks' lambda": [step["wilks_lambda"] for step in steps],
        "F": [step["f_statistic"] for step in steps],
        "Nominal p": [step["p_value"] for step in steps],
        "Before stopping criterion": np.arange(len(steps)) < result.stepwise.n_significant_steps,
    }
    caption = (
        "The steps on all samples. The classical procedure stops at the first entry that fails its F test. "
        "These p-values are not corrected for the selection. Use the cross-validated accuracy instead."
    )
    return [CaptionedTable("Selection steps", pd.DataFrame(columns), caption)]


def build_subset_tables(result: DiscriminantResult) -> list[CaptionedTable]:
    """Return the cross-validated accuracy of each subset size."""
    rows = [
        (len(subset.features), subset.balanced_accuracy, *subset.interval, ", ".join(subset.features))
        for subset in result.stepwise.subsets
    ]
    columns = ["Variables", "Balanced accuracy", "Low", "High", "Selected on all samples"]
    return [CaptionedTable("Accuracy by subset size", pd.DataFrame(rows, columns=columns))]


def _get_training_predictions(result: DiscriminantResult) -> dict[str, TrainingPredictions]:
    predictions = {"cross-validated": result.held_out_predictions}
    if result.resubstitution_predictions is not None:
        predictions["resubstitution"] = result.resubstitution_predictions
    return predictions


def _build_prediction_table(result: DiscriminantResult, sample_indices: np.ndarray) -> pd.DataFrame:
    data = result.data
    y_encoded = data.codes[sample_indices]
    columns = {
        "Row": data.row_numbers[sample_indices],
        "Sample": data.ids[sample_indices],
        "Class": data.classes[y_encoded],
    }
    for name, predictions in _get_training_predictions(result).items():
        columns[f"Predicted class, {name}"] = data.classes[predictions.y_predicted[sample_indices]]
    columns["True-class posterior, cross-validated"] = result.held_out_predictions.probabilities[
        sample_indices, y_encoded
    ]
    columns["Typicality"] = result.typicality[sample_indices]
    return pd.DataFrame(columns, index=sample_indices)


def _build_score_table(
    probabilities: np.ndarray, classes: np.ndarray, function_scores: np.ndarray
) -> pd.DataFrame:
    function_scores = function_scores[:, :_MAX_FUNCTION_COLUMNS]
    columns = [*(f"P({name})" for name in classes), *_list_function_names(function_scores.shape[1])]
    return pd.DataFrame(np.hstack([probabilities, function_scores]), columns=columns, copy=False)


def _build_function_table(
    heading: str, names: Sequence[str] | np.ndarray, values: np.ndarray
) -> pd.DataFrame:
    table = pd.DataFrame(values, columns=_list_function_names(values.shape[1]))
    table.insert(0, heading, names)
    return table


def _list_function_names(n_functions: int) -> list[str]:
    return [f"Function {number}" for number in range(1, n_functions + 1)]


def _build_test_tables(tests: SignificanceTests, classes: np.ndarray) -> list[CaptionedTable]:
    n_functions = len(tests.wilks_lambda)
    bartlett_columns = {
        "Functions": [*(f"{number} to {n_functions}" for number in range(1, n_functions)), str(n_functions)],
        "Wilks' lambda": tests.wilks_lambda,
        "Bartlett's chi-square": tests.chi2,
        "df": tests.dof,
        "p": tests.p_values,
    }
    rao_f = tests.rao_f
    rao_v = tests.rao_v
    box_m = tests.box_m
    equal_means = "The class means are equal"
    overall_rows = [
        (equal_means, "Rao's F", rao_f["f"], f"{rao_f['df1']}, {rao_f['df2']:,.1f}", rao_f["p_value"]),
        (equal_means, "Rao's V", rao_v["v"], str(rao_v["df"]), rao_v["p_value"]),
    ]
    if box_m is not None:
        test_name, dof = f"F of Box's M = {box_m['m']:.5g}", f"{box_m['df1']}, {box_m['df2']:,.0f}"
        overall_rows.append(("The covariances are equal", test_name, box_m["f"], dof, box_m["p_value"]))
    tables = [
        CaptionedTable(
            "Tests of the functions",
            pd.DataFrame(bartlett_columns).dropna(axis=1, how="all"),
            "Each row gives Wilks' lambda for those functions together.",
        ),
        CaptionedTable(
            "Overall tests", pd.DataFrame(overall_rows, columns=["Hypothesis", "Test", "Value", "df", "p"])
        ),
    ]
    if tests.singular_classes:
        causes = [singularity.describe() for singularity in tests.singular_classes.values()]
        tables.append(
            CaptionedTable(
                "Singular classes",
                pd.DataFrame({"Class": classes[list(tests.singular_classes)], "Cause": causes}),
                "Box's M cannot be computed, since these classes have a singular covariance. QDA needs "
                "shrinkage for them.",
            )
        )
    return tables
