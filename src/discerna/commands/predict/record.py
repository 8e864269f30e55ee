"""The record of one application of a model: its verdicts, their causes, and what identifies the run."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discerna.commands.predict import figures
from discerna.commands.predict.causes import Contributions
from discerna.commands.predict.descriptions import (
    count_verdicts,
    describe_columns,
    get_status_names,
    name_statuses,
)
from discerna.commands.predict.writers import (
    STREAMED_SUFFIXES,
    get_output_suffix,
    write_csv_tables,
    write_verdict_file,
)
from discerna.core.files import check_output_file, write_atomically
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import OptionFormatter, format_message
from discerna.figures.base import Figure
from discerna.figures.contributions import plot_contribution_menu
from discerna.models.authentication import AuthenticationModel
from discerna.models.base import Model
from discerna.models.regression import RegressionModel
from discerna.models.specimens import INTERVAL_COLUMNS, describe_specimen_rule
from discerna.models.training_record import describe_metrics
from discerna.models.transfer import describe_transfers
from discerna.reporting.document import Document
from discerna.reporting.sections import Item, Section
lazy from discerna.reporting import html, workbook
lazy from discerna.reporting.plotly_figures import collect_figures

VERDICTS_TITLE = "Verdicts"
COLUMNS_TITLE = "What the columns mean"
_MAX_PAGE_ROWS = 1000
"""The rows of each table that the page shows, so that it opens quickly. It has the whole tables attached."""
_MAX_PAGE_PROBABILITY_COLUMNS = 8
_COLUMNS_SHOWN_ELSEWHERE = ["priors", "cause", "replicates", "specimen_lower", "specimen_upper"]
_LEADING_COLUMNS = [
    *("input", "id", "verdict", "prediction", *INTERVAL_COLUMNS, "cluster", "status"),
    *("specimen", "specimen_verdict", "specimen_prediction", "specimen_status", "disagreement"),
]


@dataclass(kw_only=True, eq=False, repr=False)
class PredictionRecord:
    """The verdicts of a model on new samples, as `discerna.predict` returns them.

    Attributes
    ----------
    model : Model
        The model, with the alpha and the priors that were applied.
    verdicts : DataFrame
        The output of `Model.predict`. With replicates, it also has the columns of each sample's specimen.
    specimens : DataFrame or None
        One row for each specimen, or None if the samples are not grouped.
    rejected : DataFrame
        The foreign samples, with the variables or bands that contribute most to their distance.
    provenance : dict
        The date, the version, the names and SHA-256 of the model and the input, alpha and the priors.
    notices : list of str
        What was decided automatically.
    """

    model: Model
    verdicts: pd.DataFrame
    specimens: pd.DataFrame | None
    rejected: pd.DataFrame
    provenance: dict[str, Any]
    notices: list[str]
    map_points: np.ndarray | None = None
    class_distances: dict[int, np.ndarray] = field(default_factory=dict)
    contributions: list[Contributions] = field(default_factory=list)
    input_paths: list[Path] = field(default_factory=list)

    @property
    def summary(self) -> list[str]:
        """The counts of the verdicts in plain sentences, those of the specimens first."""
        sentences = [count_verdicts(self.model, self.verdicts, "sample")]
        if self.specimens is not None:
            # In a merged record, the specimens may cover only some of the inputs.
            index = int(self.verdicts["specimen"].isna().any())
            sentences.insert(index, count_verdicts(self.model, self.specimens, "specimen"))
            if len(names := self.specimens["specimen"][self.specimens["disagreement"]]):
                count = format_count(len(names), "specimen")
                sentences.append(f"The replicates of {count} disagree: {format_list(names)}.")
        return sentences

    def figures(self) -> dict[str, Any]:
        """Return the plotly figures of the record, by title."""
        return collect_figures(self.build_sections())

    def save(
        self, path: str | Path, overwrite: bool = False, format_option: OptionFormatter | None = None
    ) -> Path:
        """Write the record. The write is atomic, and the model and the input are never replaced.

        Parameters
        ----------
        path : str or Path
            A .html page that works offline, a .xlsx workbook, or the verdicts alone as .csv or .json.
        overwrite : bool, default=False
            Whether to replace an existing file.
        format_option : callable, default=None
            Spells the options that notices name. By default they are spelled as Python keywords.

        Returns
        -------
        Path
            The file.
        """
        path, suffix = Path(path), get_output_suffix(path)
        check_output_file(path, overwrite, self.input_paths)
        if suffix in STREAMED_SUFFIXES:
            write_verdict_file(iter([self.verdicts]), path)
            return path
        with write_atomically(path) as temporary_path:
            if suffix == ".html":
                page = html.render_page(self._build_document().format_options(format_option))
                temporary_path.write_text(page, encoding="utf-8")
            else:
                notices = [("Notice", format_message(notice, format_option)) for notice in self.notices]
                record = _build_item_table([*self.provenance.items(), *self._describe_method(), *notices])
                workbook.write_tables(self._get_tables() | {"Record": record}, temporary_path)
        return path

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def _repr_html_(self) -> str:
        return html.render_iframe(self._build_document())

    def _get_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Verdicts": self.verdicts, "Specimens": self.specimens, "Rejected": self.rejected}
        return {title: table for title, table in tables.items() if table is not None and len(table)}

    def _describe_method(self) -> list[tuple[str, str]]:
        items = [("Method", self.model.description)]
        metrics = self.model.training.metrics if self.model.training else ()
        if expected := [metric for metric in metrics if metric.scheme == "cross-validation"]:
            scope = " of the original instrument" if self.model.transfers else ""
            items.append(
                (
                    "Validation",
                    f"In cross-validation on the training samples{scope}, {describe_metrics(expected)}.",
                )
            )
        if self.model.transfers:
            items.append(("Transfers", describe_transfers(self.model.transfers)))
        if self.specimens is not None:
            validation = "Training did not validate this rule."
            if expected := [metric for metric in metrics if metric.scheme == "specimens"]:
                validation = f"In cross-validation on the training specimens, {describe_metrics(expected)}."
            items.append(("Specimen rule", f"{describe_specimen_rule(self.model)} {validation}"))
        return items

    def _build_document(self) -> Document:
        attachments = {}
        for title, table in self._get_tables().items():
            write_csv_tables(iter([table]), stream := io.StringIO())
            attachments[f"{title.lower()}.csv"] = stream.getvalue()
        return Document(
            title=f"Prediction record: {self.provenance['Input']}",
            comment="",
            summary=self.summary,
            notices=self.notices,
            sections=self.build_sections(),
            methods="",
            tables={},
            attachments=attachments,
            max_table_rows=_MAX_PAGE_ROWS,
        )

    def build_sections(self) -> list[Section]:
        """Return the sections of the page."""
        record = _build_item_table([*self.provenance.items(), *self._describe_method()])
        sections = [Section("Record", [record])]
        if plots := self._plot_samples():
            sections.append(Section("Plots", [*plots]))
        if self.specimens is not None:
            sections.append(Section("Specimens", self._list_table_items(self.specimens)))
        if len(self.rejected):
            caption = (
                "Percentages are contributions to the distance. High and low refer to the expected value."
            )
            if "closest" in self.rejected and len(self.model.schema.classes) > 1:
                caption += " The distance is from the best-fitting class, which may not be the most probable."
            sections.append(
                Section("Rejected samples", [caption, self.rejected, *self._plot_contributions()])
            )
        verdicts = order_columns(self.verdicts.drop(columns=_COLUMNS_SHOWN_ELSEWHERE, errors="ignore"))
        return [
            *sections,
            Section(VERDICTS_TITLE, self._list_table_items(verdicts)),
            Section(
                COLUMNS_TITLE,
                [describe_columns(self.model, order_columns(self.verdicts).columns)],
                collapsed=True,
            ),
        ]

    def _list_table_items(self, table: pd.DataFrame) -> list[Item]:
        """Return `table` for the page. If it is too long, the rows that need attention come first."""
        probability_names = [name for name in table if name.startswith("p_")]
        if len(probability_names) > _MAX_PAGE_PROBABILITY_COLUMNS:
            table = table.drop(columns=probability_names)
        if len(table) <= _MAX_PAGE_ROWS:
            return [name_statuses(self.model, table)]
        priorities = 2 * (table["status"] != "ok") + np.equal(table.get("disagreement", False), True)
        caption = "The rows without a verdict come first, then those with disagreeing replicates."
        table = table.iloc[np.argsort(-priorities.to_numpy(), kind="stable")]
        return [caption, name_statuses(self.model, table)]

    def _plot_samples(self) -> list[Figure]:
        model, verdicts, plots = self.model, self.verdicts, []
        if isinstance(model, AuthenticationModel):
            for index, distances in self.class_distances.items():
                name, limits = str(model.classes[index]), model.class_models[index].limits
                plots.append(figures.plot_acceptance(name, limits, model.alpha, distances, verdicts))
            if len(plots) != 1 or len(model.classes) > 1:
                plots.insert(0, figures.plot_distance_ratios(verdicts))
        elif isinstance(model, RegressionModel):
            plots.append(figures.plot_predictions(verdicts, model.response))
        if model.sample_map is not None and self.map_points is not None:
            plots.append(figures.plot_sample_map(model.sample_map, self.map_points, verdicts))
        if "typicality" in verdicts and "Alpha" in self.provenance and "times_limit" not in verdicts:
            plots.append(figures.plot_typicality(verdicts, self.provenance["Alpha"]))
        status_names = get_status_names(model)
        for trace in (trace for plot in plots for trace in plot["data"] if trace.get("meta") == "status"):
            trace["name"] = status_names[trace["name"]]
        return plots

    def _plot_contributions(self) -> list[Figure]:
        plots = []
        for item in self.contributions:
            rows = self.rejected.iloc[item.indices]
            labels = [f"{sample_id} (row {row})" for sample_id, row in zip(rows["id"], rows["row"])]
            title = f"Contribution plot{f' for {item.class_name}' if item.class_name else ''}"
            plots.append(
                plot_contribution_menu(
                    title,
                    labels,
                    100 * item.proportions,
                    item.features,
                    item.axis,
                    self.model.schema.axis_unit,
                )
            )
        return plots


def _build_item_table(items: list[tuple[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(items, columns=["Item", "Value"], dtype=object)


def order_columns(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return `verdicts` with the results before the details."""
    return verdicts[list(dict.fromkeys([*verdicts.filter(_LEADING_COLUMNS), *verdicts]))]
