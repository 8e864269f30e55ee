"""The report of `discerna regress`."""

from collections.abc import Iterator

import pandas as pd

from discerna.commands.common.contradiction import Estimate, MetricComparison
from discerna.commands.common.diagnostics.registry import make_diagnostics_report
from discerna.commands.common.tables import build_sample_table, build_skipped_table
from discerna.commands.regress import figures, summary
from discerna.commands.regress.linear_model import LatentVariables, LinearModel
from discerna.commands.regress.result import CandidateEntry, Predictions, RegressResult
from discerna.commands.report import CommandReport
from discerna.figures.components import plot_distances
from discerna.figures.neighbors import plot_error_curve
from discerna.reporting.sections import Item, Section

_MAX_LISTED_ERRORS = 15
_METRIC_TITLES = {
    "samples": "Number",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "bias": "Bias",
    "slope": "Slope",
    "r2": "R²",
    "rpd": "RPD",
}


class RegressReport(CommandReport[RegressResult]):
    """The prediction error, the model, its diagnostics, and the predictions."""

    def __init__(self, result: RegressResult) -> None:
        super().__init__(result)
        self._diagnostics_report = make_diagnostics_report(result.diagnostics)

    def build_summary(self) -> list[str]:
        return [*summary.build_summary(self.result), *self._diagnostics_report.build_summary()]

    def compare_test_metrics(self) -> list[MetricComparison]:
        if self.result.test is None:
            return []
        expected, observed = (
            Estimate(metrics["rmse"], metrics["low"], metrics["high"])
            for metrics in (self.result.estimate, self.result.test)
        )
        return [MetricComparison("error (RMSE)", expected, observed, is_error=True)]

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "Errors": self._build_error_table(),
            "Cross-validated predictions": _build_residual_table(self.result.cross_validated),
        }
        tables["Candidates"] = _build_candidate_table(self.result.candidates)
        if self.result.search.skipped:
            tables["Skipped candidates"] = build_skipped_table(self.result.search.skipped)
        if self.result.linear_model is not None:
            tables["Coefficients"] = _build_coefficient_table(self.result.linear_model)
        if self.result.latent_variables is not None:
            tables |= _build_pls_tables(self.result.latent_variables)
        search = self.result.bandwidth_search
        if search is not None:
            tables["Bandwidths"] = pd.DataFrame({"Bandwidth": search.bandwidths, "RMSE": search.rmse})
        return tables | self._diagnostics_report.build_tables() | self._build_new_sample_tables()

    def build_files(self) -> dict[str, str]:
        return self._diagnostics_report.build_files()

    def build_sections(self) -> Iterator[Section]:
        yield self._build_error_section()
        if len(self.result.candidates) > 1:
            yield self._build_ranking_section()
        if model_items := self._build_model_items():
            yield Section("Model", model_items)
        if self.result.linear_model is not None:
            yield _build_coefficient_section(self.result.linear_model, self.result.data.axis_unit)
        if self.result.latent_variables is not None:
            yield _build_pls_section(self.result.latent_variables, self.result.data.axis_unit)
        yield from self._diagnostics_report.build_sections()
        held_out = self.result.cross_validated
        largest_indices = pd.Series(held_out.residuals).abs().nlargest(_MAX_LISTED_ERRORS).index
        largest_errors = _build_residual_table(held_out).iloc[largest_indices]
        yield Section("Largest residuals", [largest_errors], collapsed=True)
        for title, table in self._build_new_sample_tables().items():
            yield Section(title, [table])
        if skipped := self.result.search.skipped:
            yield Section("Skipped candidates", [build_skipped_table(skipped)], collapsed=True)

    def _build_ranking_section(self) -> Section:
        candidates = self.result.candidates
        first_by_method = {candidate["method"]: candidate for candidate in reversed(candidates)}
        leading = [
            entry for entry in candidates if entry["selected"] or first_by_method[entry["method"]] is entry
        ]
        items: list[Item] = [
            "The members of the model, and the best candidate of each method. These errors ranked the "
            "candidates, and are not corrected for the search. Report the RMSECV above.",
            _build_candidate_table(leading),
        ]
        if len(first_by_method) > 1:
            items.append(figures.plot_ranking(candidates, self.result.estimate["rmse_of_mean"]))
        return Section("Candidates", items)

    def _build_error_section(self) -> Section:
        result = self.result
        response, held_out, test = result.model.response, result.cross_validated, None
        if result.test is not None and result.test_predictions is not None:
            test = result.test_predictions.select_evaluable()
        assert result.model.intervals is not None
        items: list[Item] = [
            "In cross-validation, each sample was predicted by a model fitted without it. RMSE is the "
            "root mean squared error, bias the mean of predicted minus measured, and slope that of predicted "
            "on measured. R² is the proportion of the variance explained, and RPD the standard deviation of "
            "the measured values divided by the RMSE. RMSEC describes the fit, and is not an estimate for "
            "new samples.",
            self._build_error_table(),
            figures.plot_predictions(response, held_out, test),
            figures.plot_residuals(response, held_out, test, result.model.intervals),
        ]
        return Section("Prediction error", items)

    def _build_model_items(self) -> list[Item]:
        result = self.result
        items: list[Item] = [
            figures.plot_response_curve(result.model.response, curve, result.data)
            for curve in result.response_curves
        ]
        search = result.bandwidth_search
        if search is not None:
            items += [
                plot_error_curve(search.bandwidths, search.rmse, search.selected, "Bandwidth", "RMSE"),
                "The minimum of this curve is optimistically biased. Report the cross-validated error.",
            ]
        return items

    def _build_error_table(self) -> pd.DataFrame:
        sample_sets = {
            "Calibration (RMSEC)": self.result.calibration,
            "Cross-validation (RMSECV)": self.result.estimate,
            "Test (RMSEP)": self.result.test,
        }
        rows = [{"Samples": name, **metrics} for name, metrics in sample_sets.items() if metrics is not None]
        return pd.DataFrame(rows)[["Samples", *_METRIC_TITLES]].rename(columns=_METRIC_TITLES)

    def _build_new_sample_tables(self) -> dict[str, pd.DataFrame]:
        """Return one table of the test and the unlabeled samples, or no table if there are neither."""
        tables = [
            pd.DataFrame(
                {
                    "Sample": predictions.data.ids,
                    "Measured": predictions.y_true,
                    "Predicted": predictions.y_predicted,
                    "Lower": predictions.lower,
                    "Upper": predictions.upper,
                    "Status": predictions.statuses,
                }
            )
            for predictions in (self.result.test_predictions, self.result.unlabeled_predictions)
            if predictions is not None
        ]
        if not tables:
            return {}
        return {"New samples": pd.concat(tables, ignore_index=True).dropna(axis=1, how="all")}


def _build_residual_table(predictions: Predictions) -> pd.DataFrame:
    columns = {
        "Measured": predictions.y_true,
        "Predicted": predictions.y_predicted,
        "Residual": predictions.residuals,
    }
    return build_sample_table(predictions.data, columns)


def _build_candidate_table(candidates: list[CandidateEntry]) -> pd.DataFrame:
    rows = [
        (
            entry["title"],
            entry["preprocessing"],
            entry["parameter_text"],
            entry["rmse"],
            "yes" * entry["selected"],
        )
        for entry in candidates
    ]
    return pd.DataFrame(rows, columns=["Method", "Preprocessing", "Settings", "RMSE", "In the model"])


def _build_coefficient_table(model: LinearModel) -> pd.DataFrame:
    names, values = [*model.feature_names, "(constant)"], [*model.coefficients, model.intercept]
    return pd.DataFrame({"Variable": names, "Coefficient": values})


def _build_pls_tables(latent: LatentVariables) -> dict[str, pd.DataFrame]:
    t2, q = latent.distances.values.T
    return {
        "VIP": pd.DataFrame({"Variable": latent.model.feature_names, "VIP": latent.vip}),
        "PLS components": pd.DataFrame({"Components": latent.component_counts, "RMSE": latent.rmsecv}),
        "PLS distances": build_sample_table(latent.distances.samples, {"T2": t2, "Q": q}),
    }


def _introduce_model(model: LinearModel) -> str:
    if model.is_saved_model:
        return f"This describes the saved model, {model.description}."
    return f"This describes the best PLS candidate, {model.description}, which is not the saved model."


def _build_coefficient_section(model: LinearModel, axis_unit: str) -> Section:
    items: list[Item] = [
        f"{_introduce_model(model)} The coefficients apply to the preprocessed variables.",
        figures.plot_feature_values(
            "Regression coefficients", model, model.coefficients, "Coefficient", axis_unit
        ),
    ]
    return Section("Coefficients", items)


def _build_pls_section(latent: LatentVariables, axis_unit: str) -> Section:
    distances = latent.distances
    items: list[Item] = [
        f"{_introduce_model(latent.model)} A variable with VIP above 1 is more important than the average "
        "one. T² is a sample's distance from the centre within the components, and Q its squared distance "
        "from them. Both are cross-validated. A sample beyond a limit is unusual, whatever its residual.",
        figures.plot_feature_values("VIP", latent.model, latent.vip, "VIP", axis_unit),
    ]
    if distances.values[:, 1].any():  # Q is zero with as many components as variables
        items.append(
            plot_distances(
                distances.values, distances.samples, latent.limits, distances.test, latent.n_components
            )
        )
    if len(latent.component_counts) > 1:
        items.append(figures.plot_component_errors(latent))
    return Section("PLS components", items)
