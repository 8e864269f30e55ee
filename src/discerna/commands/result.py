"""The base class of what a command returns, and the loading of a saved result."""

import json
import platform
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from discerna.commands import output_files
from discerna.commands.common import batch_report
from discerna.commands.common.batches import BatchValidation
from discerna.commands.common.confounders import Confounder, describe_confounders
from discerna.commands.common.contradiction import MetricComparison, describe_contradictions
from discerna.commands.common.input_summary import InputSummary, describe_input
from discerna.commands.common.quality_control import report as quality_report
from discerna.commands.common.quality_control.result import QualityControl
from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command, load_reference
from discerna.commands.report import CommandReport, build_input_section
from discerna.commands.result_archive import read_result_archive, write_result_archive
from discerna.core.csv_writer import CSV_ENCODING
from discerna.core.dataset import DatasetInfo
from discerna.core.events import notify, report_progress
from discerna.core.files import FileWriter, is_same_file, write_directory
from discerna.core.formatting import format_list
from discerna.core.messages import Message, Option, OptionFormatter
from discerna.figures.base import SpectraSample, plot_spectra_sample
from discerna.models.training_record import Metric, describe_metrics
from discerna.reporting.document import Document
from discerna.reporting.json_values import convert_to_json
from discerna.reporting.sections import Section
lazy from discerna.models.base import Model
lazy from discerna.models.retained_data import list_retained_data
lazy from discerna.reporting import html, workbook
lazy from discerna.reporting.plotly_figures import collect_figures


def get_software_versions() -> dict[str, str]:
    """Return the versions of the software that a result depends on."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return {"discerna": version("discerna"), "Python": platform.python_version(), **libraries}


@dataclass(kw_only=True, repr=False, eq=False)
class Result:
    """The result of an analysis. Each command's subclass adds the keys of its results.json as attributes.

    Parameters
    ----------
    data : DatasetInfo
        The names, labels and origin of the samples that were analysed.
    model : Model, default=None
        The model that `predict` applies, if the analysis gives one.
    batch_validation : BatchValidation, default=None
        The leave-one-batch-out validation, if the samples have batches.
    confounders : list of Confounder, default=[]
        The metadata columns that depend on the class or the response, and any drift along the rows.
    quality_control : QualityControl, default=None
        What quality control measured, corrected and removed.
    non_detect_count : int, default=0
        The number of empty cells that were taken as not detected.
    input_summary : InputSummary, default=None
        The exclusions, the missing values and the size of the test set.
    measured_spectra : SpectraSample, default=None
        The spectra that the report draws, if the samples are spectra.

    Attributes
    ----------
    summary : list of str
        The answer in plain sentences, the headline first.
    methods : str
        A methods paragraph for a paper.
    tables : dict of str to DataFrame
        The sheets of the workbook, by title.
    batches : list of dict or None
        The performance on each batch of a model that was trained on the others.
    notices : list of str
        What the analysis decided automatically.
    recipe : Recipe
        The recipe that repeats the analysis.
    versions : dict of str to str
        The versions of the software that computed the result.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.pca("example:iris", components=2)
    >>> result.tables["Loadings"].shape
    (4, 4)
    """

    json_keys: ClassVar[tuple[str, ...]] = ()
    """The attributes that results.json holds, in order. One that is None is left out."""
    nullable_json_keys: ClassVar[tuple[str, ...]] = ()
    """Those of `json_keys` that results.json holds even when they are None."""
    omission_reason: ClassVar[str] = "for having too many missing values"
    """Why the command leaves out labelled samples that are not empty, for the methods paragraph."""

    data: DatasetInfo
    model: Model | None = None
    batch_validation: BatchValidation | None = None
    confounders: list[Confounder] = field(default_factory=list)
    quality_control: QualityControl | None = None
    non_detect_count: int = 0
    input_summary: InputSummary | None = None
    measured_spectra: SpectraSample | None = None
    # The runner sets the remaining fields.
    recipe: Recipe = field(init=False)
    notices: list[str] = field(init=False, default_factory=list)
    versions: dict[str, str] = field(init=False, default_factory=get_software_versions)
    input_paths: list[Path] = field(init=False, default_factory=list)

    @cached_property
    def summary(self) -> list[str]:
        """The answer in plain sentences. The headline is first, unless the test set contradicts it."""
        contradictions = describe_contradictions(self._report.compare_test_metrics())
        headline, *details = self._report.build_summary()
        batches = (
            [] if self._report.describes_batches else batch_report.summarize_batches(self.batch_validation)
        )
        confounders = describe_confounders(self.confounders)
        if self.quality_control is not None:
            confounders = [*quality_report.describe_limitations(self.quality_control), *confounders]
            details += quality_report.describe_quality(self.quality_control)
        return [*contradictions, headline, *batches, *confounders, *details, *self._describe_model()]

    @cached_property
    def methods(self) -> str:
        """A methods paragraph for a paper."""
        model = None if self._report.describes_imputation else self.model
        sentences = [
            *(describe_input(self.input_summary, self.data, model) if self.input_summary else ()),
            quality_report.describe_method(self.quality_control) if self.quality_control else "",
            quality_report.describe_non_detects(self.non_detect_count) if self.non_detect_count else "",
            self._report.build_methods(),
            batch_report.describe_batch_method(self.batch_validation) if self.batch_validation else "",
        ]
        return " ".join(filter(None, sentences))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The sheets of the workbook, by title."""
        tables = self._report.build_tables()
        if self.batch_validation is not None:
            tables[batch_report.BATCH_TITLE] = batch_report.build_batch_table(self.batch_validation)
        if self.quality_control is not None:
            tables |= quality_report.build_tables(self.quality_control)
        return tables

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of the command's further files, such as system.fis, by file name."""
        return self._report.build_files()

    @property
    def batches(self) -> list[dict[str, Any]] | None:
        """The performance on each batch of a model that was trained on the others."""
        return None if self.batch_validation is None else self.batch_validation.entries

    @property
    def has_samples(self) -> bool:
        """Whether the rows of the input are samples, unlike those of a correlation matrix."""
        return True

    @property
    def seed(self) -> int:
        """The seed of all random choices."""
        return self.recipe.seed

    @property
    def sha256(self) -> str:
        """The hash of the input file, or "" for arrays."""
        return self.recipe.sha256

    def list_metrics(self) -> list[Metric]:
        """Return the held-out performance, for single samples and for specimens.

        Returns
        -------
        list of Metric
            The metrics that the model records. Empty if the analysis validates no predictions.
        """
        return []

    def figures(self) -> dict[str, Any]:
        """Return the figures of the report.

        Returns
        -------
        dict of str to plotly.graph_objects.Figure
            The figures, by title.
        """
        return collect_figures(self._sections)

    def compare_test_metrics(self) -> list[MetricComparison]:
        """Return the metrics of the test set beside the cross-validated ones.

        Returns
        -------
        list of MetricComparison
            Empty without labeled test samples.
        """
        return self._report.compare_test_metrics()

    def to_dict(self, format_option: OptionFormatter | None = None) -> dict[str, Any]:
        """Return the contents of results.json.

        Parameters
        ----------
        format_option : callable, default=None
            Spells the options that messages name. By default they are spelled as Python keywords.

        Returns
        -------
        dict
            Plain lists, dictionaries, numbers and strings.
        """
        values = {key: getattr(self, key) for key in (*self.json_keys, "batches")}
        values["specimen_metrics"] = [
            {name: getattr(metric, name) for name in ("name", "value", "low", "high")}
            for metric in self._specimen_metrics
        ] or None
        values["quality_control"] = self.quality_control and self.quality_control.to_dict()
        values["confounders"] = [vars(confounder) for confounder in self.confounders] or None
        contents = {
            "command": self.recipe.command,
            "summary": self.summary,
            "data": self.data.describe(),
            **{
                key: value
                for key, value in values.items()
                if value is not None or key in self.nullable_json_keys
            },
            "notices": self.notices,
            "seed": self.seed,
            "sha256": self.sha256,
            "versions": self.versions,
            "extra_files": [*self.files, *workbook.find_oversized_tables(self.tables)],
        }
        return convert_to_json(contents, format_option=format_option)

    def to_document(self, format_option: OptionFormatter | None = None) -> Document:
        """Return the content of the report.

        Parameters
        ----------
        format_option : callable, default=None
            Spells the options that messages name. By default they are spelled as Python keywords.

        Returns
        -------
        Document
            The title, summary, notices, sections and tables.
        """
        origin = self.data.origin
        software = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        sentences = [self.methods, f"Software: {software}.", f"Random seed: {self.seed}."]
        if origin.sha256:
            sentences.append(f"Input: {origin.name}, SHA-256 {origin.sha256}.")
        methods = " ".join(filter(None, sentences))
        return Document(
            title=self.recipe.title or f"discerna {self.recipe.command}: {origin.name}",
            comment=self.recipe.comment,
            summary=self.summary,
            notices=self.notices,
            sections=[*self._sections, Section("Methods", [methods])],
            methods=methods,
            tables=self.tables,
        ).format_options(format_option)

    def save(
        self, directory: str | Path, overwrite: bool = False, format_option: OptionFormatter | None = None
    ) -> Path:
        """Write the report, results.json, the workbook, the recipe, the model and the result's archive.

        Either all files are written or the directory is left as it was. An input is never replaced.

        Parameters
        ----------
        directory : str or Path
            The results directory. It is created if necessary.
        overwrite : bool, default=False
            Whether to replace files of the same names. Other files are always kept.
        format_option : callable, default=None
            Spells the options that messages name. By default they are spelled as Python keywords.

        Returns
        -------
        Path
            The results directory.
        """
        directory = Path(directory)
        report_progress("Writing the report")
        writers = self._make_writers(directory, format_option)
        earlier_names = [name for name in output_files.list_result_files(directory) if name not in writers]
        # A recipe that is run into its own directory is an input, and already describes these results.
        if any(is_same_file(directory / output_files.RECIPE_FILE, path) for path in self.input_paths):
            del writers[output_files.RECIPE_FILE]
        write_directory(directory, writers, overwrite, self.input_paths)
        if earlier_names:
            notify(f"{directory} still holds files of an earlier analysis: {format_list(earlier_names)}.")
        return directory

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def _repr_html_(self) -> str:
        return html.render_iframe(self.to_document())

    def _describe_model(self) -> list[str]:
        sentences = []
        if self._specimen_metrics:
            sentences.append(
                f"With one verdict for the replicates of each specimen, "
                f"{describe_metrics(self._specimen_metrics)}."
            )
        if self.model is not None and (clauses := list_retained_data(self.model)):
            sentences.append(
                Message(
                    t"The saved model contains training rows, in {'; '.join(clauses)}. "
                    t"For a model without them, use {Option('shareable', True)}."
                )
            )
        return sentences

    @cached_property
    def _specimen_metrics(self) -> list[Metric]:
        return [metric for metric in self.list_metrics() if metric.scheme == "specimens"]

    @cached_property
    def _report(self) -> CommandReport:
        return load_reference(get_command(self.recipe.command).report)(self)

    @cached_property
    def _sections(self) -> list[Section]:
        sections = list(self._report.build_sections())
        if self.batch_validation is not None:
            sections.insert(0, batch_report.build_batch_section(self.batch_validation))
        if self.quality_control is not None:
            index = 1 if get_command(self.recipe.command).is_inspection else len(sections)
            sections[index:index] = quality_report.build_sections(self.quality_control)
        if self.measured_spectra is not None and not self._report.plots_spectra:
            sections.append(
                Section("Spectra", [plot_spectra_sample("Spectra as measured", self.measured_spectra)])
            )
        if not self._report.has_input_section:
            sections.append(build_input_section(self.data))
        return sections

    def _make_writers(self, directory: Path, format_option: OptionFormatter | None) -> dict[str, FileWriter]:
        document = self.to_document(format_option)
        texts = {
            output_files.REPORT_FILE: html.render_page(document),
            output_files.JSON_FILE: json.dumps(self.to_dict(format_option), indent=1),
            output_files.RECIPE_FILE: self.recipe.to_toml(directory),
            **self.files,
        }
        writers: dict[str, FileWriter] = {
            name: partial(
                Path.write_text, data=text, encoding=CSV_ENCODING if name.endswith(".csv") else "utf-8"
            )
            for name, text in texts.items()
        }
        writers[output_files.WORKBOOK_FILE] = partial(workbook.write_workbook, document)
        for name, table in workbook.find_oversized_tables(self.tables).items():
            writers[name] = partial(workbook.write_oversized_table, table)
        for pipeline in getattr(self.model, "pipelines", ()):
            if reason := getattr(pipeline.method, "unstorable_reason", None):
                notify(f"The report is saved without the model and the result's archive: {reason}.")
                return writers
        writers[output_files.ARCHIVE_FILE] = partial(
            write_result_archive, self, texts[output_files.RECIPE_FILE]
        )
        if self.model is not None:
            writers[output_files.MODEL_FILE] = self.model.save
        return writers


def load_result(directory: str | Path) -> Result:
    """Load the result that an analysis saved, to read it or to render it again. Nothing is refitted.

    Parameters
    ----------
    directory : str or Path
        A results directory, from the command line or from `Result.save`.

    Returns
    -------
    Result
        The result, with its model and its recipe.

    Examples
    --------
    >>> import tempfile, discerna
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     saved = discerna.pca("example:iris", components=2).save(directory)
    ...     discerna.load_result(saved).pca["components"]
    2
    """
    return read_result_archive(Path(directory))
