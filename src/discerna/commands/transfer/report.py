"""The report of `discerna transfer`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.report import CommandReport
from discerna.commands.transfer.corrections import NO_CORRECTION
from discerna.commands.transfer.result import Performance, TransferResult
from discerna.figures.base import Figure, make_category_axis, make_figure, make_marker, plot_profiles
from discerna.figures.traces import make_marker_trace, make_reference_line
from discerna.reporting.sections import Item, Section

_STAGES = {"source": "Source instrument", "before": "Target, before", "after": "Target, after"}
_PERFORMANCE_COLUMNS = {
    "samples": "Samples",
    "stage": "Measured on",
    "count": "Rows",
    "foreign": "Foreign",
    "same_class": "Same closest class as on the source",
    "correct": "Correct verdicts",
    "rmse": "RMSE against the reference",
    "coverage": "Coverage of the 95% intervals",
}
_ERROR_UNITS = {"limit": "acceptance limits", "spread": "standard deviations of the standards"}
_LOG_AXIS = {"type": "log", "minorloglabels": "complete", "nticks": 5}
_MAX_HARMLESS_LIMIT_FACTOR = 2.0
"""Beyond this, an adulterant must be at least twice as concentrated to be found, and the summary warns."""
_MIN_RECOMMENDED_STANDARDS = 10


class TransferReport(CommandReport[TransferResult]):
    """The error before and after the transfer, the candidates, and each standard."""

    def build_summary(self) -> list[str]:
        result = self.result
        before, after = result.error["before"], result.error["after"]
        if result.predictions is None:
            subject, unit = "a standard's two measurements", f" {self._unit}"
        else:
            subject, unit = f"the two instruments' predictions of {result.response}", ""
        basis = f"(root mean square over {result.standards} standards)"
        if result.correction == NO_CORRECTION:
            sentences = [
                f"Without correction, {subject} differ by {before:.3g}{unit} {basis}.",
                "No correction does clearly better, so none is applied.",
            ]
        else:
            sentences = [
                f"After the transfer, {subject} differ by {after:.3g}{unit}, against {before:.3g} before "
                f"{basis}.",
                f"The correction is {result.correction}, the choice among {len(result.candidates)} "
                "candidates. Each standard was left out of both the fit and the choice that it validates.",
            ]
        sentences += self._describe_performance()
        sentences += self._describe_widening()
        if result.standards < _MIN_RECOMMENDED_STANDARDS:
            sentences.append("With so few standards the error is uncertain. More would narrow the limits.")
        return sentences

    def build_tables(self) -> dict[str, pd.DataFrame]:
        result = self.result
        performance = pd.DataFrame(result.performance)
        performance["stage"] = performance["stage"].map(_STAGES)
        candidates = pd.DataFrame(result.candidates).set_axis(
            ["Correction", "Cross-validated error", "Selected in folds"], axis=1
        )
        candidates["Selected"] = np.where(candidates["Correction"] == result.correction, "yes", "")
        standards = {"Standard": result.names}
        standards |= {f"Error {stage}": row for stage, row in zip(("before", "after"), result.row_errors)}
        for title, values in (("Prediction", result.predictions), ("Distance", result.distance_ratios)):
            if values is not None:
                standards |= {f"{title}: {stage}": row for stage, row in zip(_STAGES, values)}
        return {
            "Before and after": performance.rename(columns=_PERFORMANCE_COLUMNS),
            "Candidates": candidates,
            "Standards": pd.DataFrame(standards),
        }

    def build_sections(self) -> Iterator[Section]:
        result, tables = self.result, self.build_tables()
        items: list[Item] = [tables["Before and after"]]
        if result.predictions is not None:
            items.append(self._plot_predictions(result.predictions))
        if result.distance_ratios is not None:
            items.append(self._plot_distances(result.distance_ratios))
        items.append(self._plot_differences())
        yield Section("Before and after", items)
        explanation = (
            f"The error is in {self._unit}. The simplest correction with nearly the lowest error, in the "
            "model's outputs and in its distances, is selected. The lowest error in this table is "
            "optimistically biased. The error in the summary comes from nested cross-validation."
        )
        yield Section("Selection of the correction", [explanation, tables["Candidates"]])
        yield Section("Standards", [tables["Standards"]], collapsed=True)

    def build_methods(self) -> str:
        result = self.result
        n_folds = sum(candidate["folds_chosen"] for candidate in result.candidates)
        hashes = "".join(f" SHA-256 of the {name}: {value}." for name, value in result.inputs.items())
        return (
            f"The model, {result.description}, was transferred to a second instrument with "
            f"{result.standards} standards measured on both. The correction ({result.correction}) was chosen "
            f"among {len(result.candidates)} candidates by {n_folds}-fold cross-validation over the "
            "standards, and its error was estimated by nested cross-validation. The root mean square "
            f"difference between the instruments, in {self._unit}, was {result.error['before']:.3g} before "
            f"and {result.error['after']:.3g} after the transfer. Acceptance limits and prediction "
            f"intervals, where the model has them, were widened by that error.{hashes}"
        )

    @property
    def _unit(self) -> str:
        return _ERROR_UNITS.get(self.result.error["measure"], f"units of {self.result.response}")

    def _describe_performance(self) -> Iterator[str]:
        entries = {(entry["samples"], entry["stage"]): entry for entry in self.result.performance}
        source, before, after = (entries["standards", stage] for stage in _STAGES)
        yield (
            f"Foreign measurements of the standards: {after['foreign']} of {after['count']} after the "
            f"transfer, {before['foreign']} before it, and {source['foreign']} on the source instrument."
        )
        if "same_class" in after:
            yield (
                f"The closest class is the same on both instruments for {after['same_class']:.0%} of them, "
                f"against {before['same_class']:.0%} before."
            )
        if ("test", "after") in entries:
            new, old = (_format_performance(entries["test", stage]) for stage in ("after", "before"))
            yield f"On {entries['test', 'after']['count']} test samples: {new}. Before the transfer: {old}."

    def _describe_widening(self) -> Iterator[str]:
        result = self.result
        factors = {"prediction intervals": result.interval_factor, "acceptance limits": result.limit_factor}
        phrases = [
            f"the {name} are {factor:.2f} times as wide"
            for name, factor in factors.items()
            if factor is not None and round(factor, 2) > 1
        ]
        if phrases:
            yield f"To allow for the remaining error, {' and '.join(phrases)}."
        if result.limit_factor is not None and result.limit_factor > _MAX_HARMLESS_LIMIT_FACTOR:
            yield (
                "The new model therefore misses foreign samples that the original would reject. Test it on "
                "some, or train on samples from the target instrument."
            )

    def _make_stage_traces(self, x: np.ndarray, values: np.ndarray, first_stage: int) -> list[dict]:
        return [
            make_marker_trace(title, np.column_stack([x, y]), self.result.names, make_marker(index))
            for index, title, y in zip((2, 1, 0), _STAGES.values(), values)
        ][first_stage:]

    def _plot_predictions(self, predictions: np.ndarray) -> Figure:
        extent = [np.nanmin(predictions[0]), np.nanmax(predictions[0])]
        traces = [
            make_reference_line("", extent, extent),
            *self._make_stage_traces(predictions[0], predictions, 1),
        ]
        x, y = (f"{self.result.response} on the {name} instrument" for name in ("source", "target"))
        return make_figure("Predictions for the standards", traces, x, y, "After: nested cross-validated")

    def _plot_distances(self, ratios: np.ndarray) -> Figure:
        names, positions = np.unique_inverse(self.result.names)
        traces = [make_reference_line("Limit", [-0.5, len(names) - 0.5], [1, 1])]
        return make_figure(
            "Acceptance of the standards",
            traces + self._make_stage_traces(positions, ratios, 0),
            "Standard",
            "Distance / limit",
            "After: nested cross-validated, against the new limit",
            xaxis=make_category_axis(names.tolist()),
            yaxis=_LOG_AXIS,
        )

    def _plot_differences(self) -> Figure:
        data = self.result.data
        curves = dict(zip((_STAGES["after"], _STAGES["before"]), self.result.differences[::-1]))
        figure = plot_profiles(
            "Difference from the source instrument",
            data.features,
            data.axis,
            curves,
            "Root mean square difference",
            data.axis_unit,
        )
        figure["layout"]["yaxis"] |= _LOG_AXIS
        figure["layout"]["meta"] = "wide"
        return figure


def _format_performance(entry: Performance) -> str:
    phrases = [f"{entry['foreign']} foreign"]
    if "correct" in entry:
        phrases.insert(0, f"{entry['correct']:.0%} correct verdicts")
    if "rmse" in entry:
        phrases.insert(0, f"RMSE {entry['rmse']:.3g}")
    return ", ".join(phrases)
