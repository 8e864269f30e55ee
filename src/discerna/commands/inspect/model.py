"""`discerna inspect` on a saved model: what its recipient needs to know."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from discerna.commands.predict.run import get_alpha
from discerna.commands.recipe import Recipe
from discerna.commands.report import CommandReport
from discerna.commands.result import Result
from discerna.core.dataset import DatasetInfo, Origin
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_assignments, format_count, format_list
from discerna.core.options import serialize_options
from discerna.core.storable import storable
from discerna.estimators.ensemble.average import get_members
from discerna.io.axis import describe_axis
from discerna.models.base import Model
from discerna.models.priors import format_priors
from discerna.models.retained_data import count_training_samples, list_retained_data
from discerna.models.specimens import describe_specimen_rule
from discerna.models.training_record import SCHEME_TITLES, Metric, describe_metrics
from discerna.models.transfer import describe_transfers
from discerna.preprocessing.registry import describe_steps
from discerna.reporting.sections import Section

_MAX_LISTED_NAMES = 20


@storable("inspect.model_result")
@dataclass(kw_only=True, eq=False, repr=False)
class ModelDescription(Result):
    """The result of `discerna.inspect` for a model. Each attribute is also a key of results.json.

    Attributes
    ----------
    method : str
        The description of the model.
    pipelines : list of dict
        The `preprocessing`, the `method` and the `parameters` of each member of the model.
    training : dict or None
        The `command`, the `version`, the `sha256` of the data, and the numbers of `samples`, `specimens` and
        samples of the `classes`. None for a model that does not record them.
    performance : list of dict
        The `name`, `value`, `low`, `high` and `scheme` of each validated metric.
    columns : list of str
        The columns that new samples need.
    levels : dict of str to tuple of str
        The categories of each categorical column.
    settings : dict of str to str
        The classes or the response, alpha, the priors, the axis, the specimen rule and the transfers.
    contains_training_rows : bool
        Whether training rows can be read from the model, or recognized by it.
    retained_data : list of str
        The parts of the model that contain them.
    map_points : int
        The number of training samples in the model's two-dimensional map.
    """

    json_keys: ClassVar[tuple[str, ...]] = (
        *("method", "pipelines", "training", "performance", "columns", "levels", "settings"),
        *("contains_training_rows", "retained_data", "map_points"),
    )
    nullable_json_keys: ClassVar[tuple[str, ...]] = ("training",)

    method: str
    pipelines: list[dict[str, Any]]
    training: dict[str, Any] | None
    performance: list[dict[str, Any]]
    columns: list[str]
    levels: dict[str, tuple[str, ...]]
    settings: dict[str, str]
    retained_data: list[str]
    map_points: int

    @property
    def contains_training_rows(self) -> bool:
        """Whether training rows can be read from the model, or recognized by it."""
        return bool(self.retained_data)

    @cached_property
    def _report(self) -> ModelReport:
        return ModelReport(self)


def describe_model(model: Model, recipe: Recipe, test: Any) -> ModelDescription:
    """Describe `model` from what it stores. Nothing is predicted."""
    if test is not None or recipe.test or serialize_options(recipe.options) or serialize_options(recipe.read):
        raise DiscernaError(
            "The options for data do not apply to a model. To apply it, use `discerna predict`."
        )
    record, schema, no_samples = model.training, model.schema, np.zeros(0, int)
    n_samples, class_counts = count_training_samples(model)
    training: dict[str, Any] | None = None
    if record is not None:
        training = {"command": record.command, "version": record.version, "sha256": record.sha256}
        training |= {"samples": n_samples, "specimens": record.n_specimens, "classes": class_counts}
    return ModelDescription(
        data=DatasetInfo(
            features=schema.features,
            ids=no_samples,
            row_numbers=no_samples,
            classes=no_samples,
            codes=no_samples,
            origin=Origin(Path(str(recipe.data or "model")).name, recipe.sha256),
            source_size={"samples": n_samples, "features": len(schema.features), "classes": class_counts},
        ),
        method=model.description,
        pipelines=list(_describe_pipelines(model)),
        training=training,
        performance=[asdict(metric) for metric in record.metrics] if record else [],
        columns=schema.source_columns,
        levels=schema.levels,
        settings=_list_settings(model),
        retained_data=list_retained_data(model),
        map_points=0 if model.sample_map is None else len(model.sample_map.points),
    )


class ModelReport(CommandReport[ModelDescription]):
    """The description in sentences, then as tables."""

    has_input_section = True

    def build_summary(self) -> list[str]:
        result = self.result
        sentences = [f"Method: {result.method}.", self._describe_training()]
        steps = dict.fromkeys(pipeline["preprocessing"] for pipeline in result.pipelines)
        if steps:
            sentences.append(f"Preprocessing: {'; '.join(steps)}.")
        for scheme, title in SCHEME_TITLES.items():
            if metrics := [Metric(**entry) for entry in result.performance if entry["scheme"] == scheme]:
                sentences.append(f"{title}: {describe_metrics(metrics)}.")
        names = "" if "Axis" in result.settings else f": {format_list(result.columns, _MAX_LISTED_NAMES)}"
        order = "" if result.data.has_feature_names else ", in this order"
        sentences.append(f"New samples need {format_count(len(result.columns), 'column')}{order}{names}.")
        sentences += [f"{name}: {text.removesuffix('.')}." for name, text in result.settings.items()]
        if result.retained_data:
            sentences.append(f"It contains training rows, in {'; '.join(result.retained_data)}.")
        else:
            sentences.append("It contains no training rows, only statistics such as means and ranges.")
        if result.map_points:
            contents = (
                "two coordinates and the class"
                if (result.training or {}).get("classes")
                else "two coordinates"
            )
            sentences.append(f"It has a map with {contents} of {result.map_points:,} training samples.")
        return [*sentences, "It holds no sample names and no metadata."]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        result = self.result
        members = [
            (
                entry["method"],
                entry["preprocessing"],
                ", ".join(f"{k}={v}" for k, v in entry["parameters"].items()),
            )
            for entry in result.pipelines
        ]
        metrics = [
            (SCHEME_TITLES[entry["scheme"]], *(entry[key] for key in ("name", "value", "low", "high")))
            for entry in result.performance
        ]
        columns = [(name, ", ".join(result.levels.get(name, ())) or "a number") for name in result.columns]
        tables = {
            "Members": pd.DataFrame(members, columns=["Method", "Preprocessing", "Parameters"]),
            "Expected performance": pd.DataFrame(
                metrics, columns=["Samples", "Metric", "Value", "Low", "High"]
            ),
            "Required columns": pd.DataFrame(columns, columns=["Column", "Values"]),
        }
        return {title: table for title, table in tables.items() if len(table)}

    def build_sections(self) -> list[Section]:
        return [Section(title, [table]) for title, table in self.result.tables.items()]

    def _describe_training(self) -> str:
        training, size = self.result.training, self.result.data.describe()
        counts = (f"{name}: {count:,}" for name, count in size["classes"].items())
        classes = f" ({format_list(counts, _MAX_LISTED_NAMES)})" if size["classes"] else ""
        if training is None:
            known = (
                f" Its map shows at least {size['samples']:,} samples{classes}." if size["samples"] else ""
            )
            return f"The file does not record its training or its performance.{known}"
        specimens = f" of {training['specimens']:,} specimens" if training["specimens"] else ""
        source = f", from a file with SHA-256 {training['sha256']}" if training["sha256"] else ""
        return (
            f"Trained by `{training['command']}` of discerna {training['version']} on "
            f"{format_count(size['samples'], 'sample')}{classes}{specimens}{source}."
        )


def _describe_pipelines(model: Any) -> Iterator[dict[str, Any]]:
    pipelines = get_members(model.pipeline) if hasattr(model, "pipeline") else getattr(model, "pipelines", ())
    for pipeline in pipelines:
        metadata = getattr(pipeline.method, "metadata", None)
        values = {
            item.name: getattr(pipeline.method, item.name) for item in getattr(metadata, "parameters", ())
        }
        yield {
            "method": metadata.title if metadata else model.description,
            "preprocessing": describe_steps(pipeline.steps),
            "parameters": {name: value for name, value in values.items() if np.isscalar(value)},
        }
    for name, class_model in zip(getattr(model, "classes", ()), getattr(model, "class_models", ())):
        for member in getattr(class_model, "members", [class_model]):
            yield {
                "method": f"Class model of {name}",
                "preprocessing": describe_steps(member.steps),
                "parameters": {"axes": member.n_components},
            }


def _list_settings(model: Any) -> dict[str, str]:
    schema, grouping = model.schema, model.training and model.training.grouping
    priors = getattr(model, "effective_priors", None)
    axis = "" if schema.axis is None else f"{describe_axis(schema.axis)} {schema.axis_unit}".strip()
    transfers = describe_transfers(model.transfers)
    settings = {
        "Axis": axis,
        "Quantity": schema.quantity,
        "Reading options": format_assignments(schema.read_options),
        "Preparation": schema.preparation and schema.preparation.describe(),
        "Classes": format_list(getattr(model, "classes", ()), _MAX_LISTED_NAMES),
        "Response": getattr(model, "response", ""),
        "Alpha": f"{get_alpha(model) or ''}",
        "Priors": "" if priors is None else format_priors(priors, model.classes),
        "Costs": "" if getattr(model, "costs", None) is None else str(model.costs.tolist()),
        "Transfers": transfers and f"{transfers}. The validation above is that of the original instrument",
        "Specimens": grouping and f"found by {grouping.describe()}. {describe_specimen_rule(model)}",
    }
    return {name: text for name, text in settings.items() if text}
