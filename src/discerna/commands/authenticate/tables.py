"""The tables of `authenticate`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from discerna.commands.authenticate.proportion import Proportion
from discerna.commands.authenticate.result import (
    AuthenticateResult,
    ClassEvaluation,
    Evaluation,
    Performance,
    SampleDistances,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class AuthenticateTables:
    """The tables of the report. A table that does not apply is empty."""

    performance: pd.DataFrame
    textbook: pd.DataFrame
    models: pd.DataFrame
    outliers: pd.DataFrame
    acceptance: pd.DataFrame
    candidates: pd.DataFrame
    distances: pd.DataFrame
    training: pd.DataFrame
    test: pd.DataFrame
    unlabeled: pd.DataFrame


def build_tables(result: AuthenticateResult) -> AuthenticateTables:
    """Return all tables of the report."""
    return AuthenticateTables(
        performance=_build_performance_table(result),
        textbook=_build_textbook_table(result),
        models=_build_model_table(result),
        outliers=_build_outlier_table(result),
        acceptance=_build_acceptance_table(result),
        candidates=_build_candidate_table(result),
        distances=_build_weight_table(result),
        training=_build_training_table(result),
        test=pd.DataFrame(result.test_verdicts),
        unlabeled=pd.DataFrame(result.unlabeled_verdicts),
    )


def _build_performance_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the figures of merit of each model on each set of samples."""
    rows = []
    for evaluation in result.evaluations:
        for set_name, performance in evaluation.performance.items():
            # Held-out limits are not fitted to the training distances, so their acceptance is uninformative.
            if performance.n_samples and not (set_name == "training" and evaluation.has_held_out_limits):
                rows.append(_build_performance_row(evaluation.name, set_name, performance, result.alpha))
    return _build_table(rows)


def _build_textbook_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the figures of merit that the same models have under chi-square limits."""
    return _build_table(
        _build_performance_row(evaluation.name, set_name, performance, result.alpha)
        for evaluation in result.evaluations
        for set_name, performance in evaluation.textbook_performance.items()
        if performance.n_samples
    )


def _build_model_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the settings and limits of each model, and the number of its samples in each role."""
    table = _build_table(
        {
            "Class": evaluation.name,
            "Preprocessing": evaluation.preprocessing,
            "Components": evaluation.n_components,
            "Regular": np.count_nonzero(evaluation.roles == "regular"),
            "Extreme": np.count_nonzero(evaluation.roles == "extreme"),
            "Outliers kept": np.count_nonzero(evaluation.roles == "outlier"),
            "Outliers removed": len(evaluation.outliers),
            "h0": evaluation.limits.h0,
            "Nh": evaluation.limits.h_dof,
            "q0": evaluation.limits.q0,
            "Nq": evaluation.limits.q_dof,
            "Limit of f": evaluation.acceptance_limit,
        }
        for evaluation in result.evaluations
    )
    return table.drop(columns=["h0", "Nh", "q0", "Nq"]) if result.method == "ridge" else table


def _build_outlier_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the samples that the screening removed."""
    return _build_table(
        {
            "Class": evaluation.name,
            "Sample": evaluation.outliers.samples.ids[index],
            "Row": evaluation.outliers.samples.row_numbers[index],
            "Stage": removal["stage"],
            "Components": removal["n_components"],
            "Distance / outlier limit": removal["distance_ratio"],
        }
        for evaluation in result.evaluations
        for index, removal in enumerate(evaluation.removals)
    )


def _build_acceptance_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the held-out acceptance rate of each class's samples (rows) by each model (columns)."""
    columns = {}
    for evaluation in result.evaluations:
        aliens = evaluation.aliens.samples
        accepted_mask = evaluation.aliens.full_distances <= evaluation.acceptance_limit
        alien_rates = np.bincount(aliens.codes, accepted_mask, len(aliens.classes)) / aliens.class_counts
        rates = {evaluation.name: evaluation.sensitivity.value}
        rates.update(zip(map(str, aliens.classes), alien_rates))
        columns[f"Accepted as {evaluation.name}"] = pd.Series(rates)
    table = pd.DataFrame(columns)
    if len(table) < 2:
        return pd.DataFrame()
    class_order = list(dict.fromkeys([*map(str, result.data.classes), *table.index]))
    return table.reindex(class_order).rename_axis("True class").reset_index()


def _build_candidate_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the scores of every preprocessing sequence and number of components."""
    return _build_table(
        {
            "Class": evaluation.name,
            "Preprocessing": candidate.preprocessing,
            "Components": candidate.n_components,
            "Sensitivity": candidate.sensitivity,
            "Specificity": candidate.specificity,
            "Relative adulterant fraction": candidate.relative_fraction,
            "Selected": candidate.is_selected,
        }
        for evaluation in result.evaluations
        for candidate in evaluation.candidates
    )


def _build_weight_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the weight of each distance of the ridge models."""
    return pd.DataFrame(
        {"Class": evaluation.name, **distance}
        for evaluation in result.evaluations
        for distance in evaluation.distance_weights
    ).rename(columns=str.capitalize)


def _build_training_table(result: AuthenticateResult) -> pd.DataFrame:
    """Return the role and the distances of each training sample, by class and row number."""
    class_tables = []
    for evaluation in result.evaluations:
        table = _build_distance_table(evaluation, evaluation.inliers, evaluation.roles)
        if len(evaluation.outliers):
            table = pd.concat(
                [table, _build_distance_table(evaluation, evaluation.outliers, "outlier, removed")]
            )
        class_tables.append(table.sort_index(kind="stable"))
    table = pd.concat(class_tables, ignore_index=True)
    return table.drop(columns=["h/h0", "q/q0"]) if result.method == "ridge" else table


def _build_distance_table(
    evaluation: ClassEvaluation, distances: SampleDistances, roles: np.ndarray | str
) -> pd.DataFrame:
    limits = evaluation.limits
    score_distances, orthogonal_distances = distances.distances
    return pd.DataFrame(
        {
            "Class": evaluation.name,
            "Sample": distances.samples.ids,
            "Row": distances.samples.row_numbers,
            "Role": roles,
            "h/h0": score_distances / limits.h0,
            "q/q0": orthogonal_distances / limits.q0,
            "f": distances.full_distances,
            "Typicality": limits.compute_p_values(distances.full_distances),
        },
        index=distances.samples.row_numbers,
    )


def _build_performance_row(
    class_name: str, set_name: Evaluation, performance: Performance, alpha: float
) -> dict[str, object]:
    return {
        "Class": class_name,
        "Samples": "cross-validated" if set_name == "held out" else set_name,
        "Target accepted": _format_counts(performance.sensitivity),
        "Sensitivity": performance.sensitivity.value,
        "Nominal sensitivity": 1 - alpha,
        "Non-target rejected": _format_counts(performance.specificity),
        "Specificity": performance.specificity.value,
        "Efficiency": performance.efficiency,
        "Estimated type II error": round(performance.type_ii_error, 4),
    }


def _format_counts(proportion: Proportion) -> str | None:
    return f"{proportion.count:,} of {proportion.total:,}" if proportion.total else None


def _build_table(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    """Return `rows` as a table, without the columns that have no value."""
    return pd.DataFrame(rows).dropna(axis=1, how="all")
